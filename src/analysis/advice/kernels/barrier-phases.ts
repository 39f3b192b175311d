/** The stretches of a kernel's code that end at a barrier. */

import { sumOf } from '../../../base/collections.ts';
import { walkBack } from '../../attribution/control-flow.ts';
import type { InstructionIndex } from '../../attribution/program.ts';
import type { ModelledCode } from '../../kernels/model/model-launch.ts';
import { executedIn, isOverhead } from './kernel-rule.ts';

export interface Phase {
  barrier: InstructionIndex;
  instructions: InstructionIndex[];
  /** How many instructions the busiest warp runs in the phase, less indexing and loop control. */
  longestWork: number;
  /** Whether the phase does next to nothing, and does not fetch from global memory. */
  isLight: boolean;
}

/** A barrier costs a warp about as much as this many dependent instructions. */
const LIGHT_WORK = 12;

export function phasesOf(code: ModelledCode): Phase[] {
  const { program } = code.sampled;
  const { executed, criticalRuns } = code.execution;
  const kindOf = (instruction: InstructionIndex): string => program.instructions[instruction].kind;
  return executedIn(code)
    .filter((instruction) => kindOf(instruction) === 'barrier')
    .map((barrier) => {
      const all: InstructionIndex[] = [];
      walkBack(program, barrier, (instruction) => {
        if (kindOf(instruction) === 'barrier' || !(executed[instruction] > 0)) return false;
        all.push(instruction);
        return true;
      });
      const longestWork =
        sumOf(all, (instruction) => (isOverhead(code, instruction) ? 0 : criticalRuns[instruction])) /
        criticalRuns[barrier];
      const fetches = all.some(
        (instruction) =>
          /^(global-load|async|texture)/.test(kindOf(instruction)) &&
          criticalRuns[instruction] * 2 > criticalRuns[barrier],
      );
      return { barrier, instructions: all, longestWork, isLight: longestWork <= LIGHT_WORK && !fetches };
    });
}
