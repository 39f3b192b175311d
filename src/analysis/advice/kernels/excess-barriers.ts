import { sumOf } from '../../../base/collections.ts';
import { counted } from '../../../base/format.ts';
import { WARP_SIZE } from '../../../gpu/hardware.ts';
import type { InstructionIndex } from '../../attribution/program.ts';
import { phasesOf } from './barrier-phases.ts';
import { isInCollective, isOverhead, type KernelRule, withCode } from './kernel-rule.ts';

const FEWEST_BARRIERS = 3;
/** A sum over a block by shuffles needs one or two barriers, where a tree in shared memory needs seven to ten. */
const REMAINING_SHARE = 0.25;
/** Shuffles still take their time, but skip the way through shared memory. */
const REMAINING_WORK_SHARE = 0.6;

export const excessBarriers: KernelRule = {
  id: 'excess-barriers',
  cause: 'excess-barriers',
  needs: 'samples',
  propose: withCode((code, { name, model }) => {
    const { criticalRuns } = code.execution;
    const light = phasesOf(code).filter(({ isLight, barrier }) => isLight && !isInCollective(code, barrier));
    const barriers = sumOf(light, ({ barrier }) => criticalRuns[barrier]);
    if (barriers < FEWEST_BARRIERS) return undefined;
    const factors = new Map<InstructionIndex, number>();
    for (const { barrier, instructions } of light) {
      factors.set(barrier, REMAINING_SHARE);
      for (const instruction of instructions)
        if (criticalRuns[instruction] * 2 > criticalRuns[barrier])
          factors.set(instruction, isOverhead(code, instruction) ? REMAINING_SHARE : REMAINING_WORK_SHARE);
    }
    const work = sumOf(light, ({ barrier, longestWork }) => criticalRuns[barrier] * longestWork) / barriers;
    const isOneWarp = model.workload.shape.blockThreads <= WARP_SIZE;
    return {
      change: { factors },
      instruction: light.reduce((most, phase) =>
        criticalRuns[phase.barrier] > criticalRuns[most.barrier] ? phase : most,
      ).barrier,
      summary: `Each block of ${name} passes ${Math.round(barriers)} barriers with only ${counted(Math.max(1, Math.round(work)), 'instruction')} of work before each.`,
      advice: isOneWarp
        ? 'Its blocks are single warps: keep the values in registers, and exchange them with __shfl_sync.'
        : 'Exchange values within a warp by __shfl_down_sync, which needs no barrier, and between warps only once.',
      evidence: { barriers: Math.round(barriers), instructionsPerBarrier: work },
    };
  }),
};
