import { maxBy } from '../../../base/collections.ts';
import { counted } from '../../../base/format.ts';
import { WARP_SIZE } from '../../../gpu/hardware.ts';
import type { InstructionIndex } from '../../attribution/program.ts';
import { type Cycles, warpsPerBlock } from '../../kernels/model/workload.ts';
import { phasesOf } from './barrier-phases.ts';
import { busyWarpsAt, everyDemand, type KernelRule, withCode } from './kernel-rule.ts';

/** The busiest warp does at least this many times the average one's work. */
const UNEVEN = 2;

export const barrierImbalance: KernelRule = {
  id: 'barrier-imbalance',
  cause: 'barrier-imbalance',
  needs: 'samples',
  propose: withCode((code, { name, model: { workload } }) => {
    const { criticalRuns, lanes } = code.execution;
    const warps = warpsPerBlock(workload.shape);
    const busyWarps = (instruction: InstructionIndex): number => busyWarpsAt(code, workload.shape, instruction);
    const isFetch = (instruction: InstructionIndex): boolean =>
      code.sampled.program.instructions[instruction].kind.endsWith('load') && criticalRuns[instruction] <= 1;
    const uneven = phasesOf(code)
      .filter(({ longestWork, isLight }) => !isLight && longestWork > warps)
      .flatMap(({ instructions }) =>
        instructions.filter((instruction) => busyWarps(instruction) * UNEVEN <= warps && !isFetch(instruction)),
      );
    const worst = maxBy(uneven, (instruction) => workload.demands.get(instruction)?.latency ?? 0);
    if (worst === undefined) return undefined;
    const factorOf = (instruction: InstructionIndex): Cycles => {
      const laneShare = (lanes[instruction] ?? WARP_SIZE) / WARP_SIZE;
      return {
        ...everyDemand(workload, instruction, laneShare),
        l2: 1,
        dram: 1,
        latency: (laneShare * busyWarps(instruction)) / warps,
      };
    };
    const threads = lanes[worst] && Math.round(busyWarps(worst) * lanes[worst]);
    const workers = threads ? counted(threads, 'thread') : counted(Math.round(busyWarps(worst)), 'warp');
    return {
      change: { factors: new Map(uneven.map((instruction) => [instruction, factorOf(instruction)])) },
      instruction: worst,
      summary: `In ${name}, a block of ${workload.shape.blockThreads} threads waits at a barrier for work that is left to ${workers}.`,
      advice: "Share that work among the block's threads, or compute it beforehand.",
      evidence: { busyWarps: busyWarps(worst), warps },
    };
  }),
};
