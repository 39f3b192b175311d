import { sumOf } from '../../../base/collections.ts';
import { counted } from '../../../base/format.ts';
import { WARP_SIZE } from '../../../gpu/hardware.ts';
import { phasesOf } from './barrier-phases.ts';
import { isInCollective, isOverhead, type KernelRule, withCode } from './kernel-rule.ts';

const FEWEST_BARRIERS = 3;
/** A sum over a block by shuffles needs one or two barriers, where a tree in shared memory needs seven to ten. */
const KEPT = 0.25;
/** Shuffles still take their time, but skip the way through shared memory. */
const WORK_KEPT = 0.6;

export const excessBarriers: KernelRule = {
  id: 'excess-barriers',
  cause: 'excess-barriers',
  needs: 'samples',
  propose: withCode((code, { name, model }) => {
    const { serial } = code.execution;
    const light = phasesOf(code).filter(({ isLight, barrier }) => isLight && !isInCollective(code, barrier));
    const barriers = sumOf(light, ({ barrier }) => serial[barrier]);
    if (barriers < FEWEST_BARRIERS) return undefined;
    const factors = new Map<number, number>();
    for (const { barrier, instructions } of light) {
      factors.set(barrier, KEPT);
      for (const at of instructions)
        if (serial[at] * 2 > serial[barrier]) factors.set(at, isOverhead(code, at) ? KEPT : WORK_KEPT);
    }
    const work = sumOf(light, ({ barrier, longestWork }) => serial[barrier] * longestWork) / barriers;
    const isOneWarp = model.workload.shape.blockThreads <= WARP_SIZE;
    return {
      change: { factors },
      at: light.reduce((most, phase) => (serial[phase.barrier] > serial[most.barrier] ? phase : most)).barrier,
      summary: `Each block of ${name} passes ${Math.round(barriers)} barriers with only ${counted(Math.max(1, Math.round(work)), 'instruction')} of work before each.`,
      advice: isOneWarp
        ? 'Its blocks are single warps: keep the values in registers, and exchange them with __shfl_sync.'
        : 'Exchange values within a warp by __shfl_down_sync, which needs no barrier, and between warps only once.',
      evidence: { barriers: Math.round(barriers), instructionsPerBarrier: work },
    };
  }),
};
