/** The stretches of a kernel's code that end at a barrier. */

import { sumOf } from '../../../base/collections.ts';
import { walkBack } from '../../attribution/control-flow.ts';
import type { ModelledCode } from '../../kernels/model/model-launch.ts';
import { executedIn, isOverhead } from './kernel-rule.ts';

export interface Phase {
  barrier: number;
  instructions: number[];
  /** The instructions that the busiest warp runs in it, less indexing and loop control. */
  longestWork: number;
  /** It does next to nothing, and does not fetch from global memory. */
  isLight: boolean;
}

/** A barrier costs a warp about as much as this many dependent instructions. */
const LIGHT_WORK = 12;

export function phasesOf(code: ModelledCode): Phase[] {
  const { program } = code.sampled;
  const { executed, serial } = code.execution;
  const kindOf = (at: number): string => program.instructions[at].kind;
  return executedIn(code)
    .filter((at) => kindOf(at) === 'barrier')
    .map((barrier) => {
      const all: number[] = [];
      walkBack(program, barrier, (at) => {
        if (kindOf(at) !== 'barrier' && executed[at] > 0) all.push(at);
        return kindOf(at) !== 'barrier' && executed[at] > 0;
      });
      const longestWork = sumOf(all, (at) => (isOverhead(code, at) ? 0 : serial[at])) / serial[barrier];
      const fetches = all.some(
        (at) => /^(global-load|async|texture)/.test(kindOf(at)) && serial[at] * 2 > serial[barrier],
      );
      return { barrier, instructions: all, longestWork, isLight: longestWork <= LIGHT_WORK && !fetches };
    });
}
