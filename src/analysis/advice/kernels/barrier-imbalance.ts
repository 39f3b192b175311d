import { maxBy } from '../../../base/collections.ts';
import { counted } from '../../../base/format.ts';
import { WARP_SIZE } from '../../../gpu/hardware.ts';
import { type Cycles, warpsPerBlock } from '../../kernels/model/workload.ts';
import { phasesOf } from './barrier-phases.ts';
import { type KernelRule, withCode } from './kernel-rule.ts';

/** The busiest warp does at least this many times the average one's work. */
const UNEVEN = 2;

export const barrierImbalance: KernelRule = {
  id: 'barrier-imbalance',
  cause: 'barrier-imbalance',
  needs: 'samples',
  propose: withCode((code, { name, model: { workload } }) => {
    const { executed, serial, lanes } = code.execution;
    const warps = warpsPerBlock(workload.shape);
    const busyWarps = (at: number): number => executed[at] / workload.shape.blocks / serial[at];
    const isFetch = (at: number): boolean =>
      code.sampled.program.instructions[at].kind.endsWith('load') && serial[at] <= 1;
    const uneven = phasesOf(code)
      .filter(({ longestWork, isLight }) => !isLight && longestWork > warps)
      .flatMap(({ instructions }) => instructions.filter((at) => busyWarps(at) * UNEVEN <= warps && !isFetch(at)));
    const worst = maxBy(uneven, (at) => workload.demands.get(at)?.latency ?? 0);
    if (worst === undefined) return undefined;
    const factorOf = (at: number): Cycles => {
      const laneShare = (lanes[at] ?? WARP_SIZE) / WARP_SIZE;
      const own = Object.fromEntries(
        Object.keys(workload.demands.get(at) ?? {}).map((resource) => [resource, laneShare]),
      );
      return { ...own, l2: 1, dram: 1, latency: (laneShare * busyWarps(at)) / warps };
    };
    const threads = lanes[worst] && Math.round(busyWarps(worst) * lanes[worst]);
    const workers = threads ? counted(threads, 'thread') : counted(Math.round(busyWarps(worst)), 'warp');
    return {
      change: { factors: new Map(uneven.map((at) => [at, factorOf(at)])) },
      at: worst,
      summary: `In ${name}, a block of ${workload.shape.blockThreads} threads waits at a barrier for work that is left to ${workers}.`,
      advice: "Share that work among the block's threads, or compute it beforehand.",
      evidence: { busyWarps: busyWarps(worst), warps },
    };
  }),
};
