import { sumOf } from '../../../base/collections.ts';
import { fullLanes } from '../../kernels/model/execution.ts';
import { type Cycles, warpsPerBlock } from '../../kernels/model/workload.ts';
import { executedIn, type KernelRule, withCode } from './kernel-rule.ts';

const SPARSE = 0.75;

export const divergence: KernelRule = {
  id: 'divergence',
  cause: 'divergence',
  needs: 'addresses',
  propose: withCode((code, { name, model: { workload } }) => {
    const { executed, serial, lanes } = code.execution;
    const { shape, gpu } = workload;
    const busyWarps = (at: number): number => executed[at] / shape.blocks / serial[at];
    const usedOf = (at: number): number => (lanes[at] ?? Infinity) / fullLanes(shape);
    // Gathering the work of a single warp would free no other, unless the SM has others' blocks to run.
    const areBlocksWarps = warpsPerBlock(shape) === 1 && shape.blocks > gpu.smCount;
    const sparse = executedIn(code).filter(
      (at) => usedOf(at) <= SPARSE && usedOf(at) > 0 && (busyWarps(at) > 1.5 || areBlocksWarps),
    );
    if (sparse.length === 0) return undefined;
    const factorOf = (at: number): Cycles => {
      const own = Object.fromEntries(
        Object.keys(workload.demands.get(at) ?? {}).map((resource) => [resource, usedOf(at)]),
      );
      return { ...own, l2: 1, dram: 1, atomics: 1, latency: (1 + usedOf(at)) / 2 };
    };
    const activeThreads = sumOf(sparse, (at) => executed[at] * (lanes[at] ?? 0)) / sumOf(sparse, (at) => executed[at]);
    const share = sumOf(sparse, (at) => executed[at]) / sumOf(executed, (count) => count);
    return {
      change: { factors: new Map(sparse.map((at) => [at, factorOf(at)])) },
      summary: `${name} runs ${Math.round(share * 100)}% of its instructions with ${activeThreads.toFixed(1)} of a warp's 32 threads active.`,
      advice:
        'Let the threads of a warp take the same path: sort or compact the work, or branch on the warp and not the thread.',
      evidence: { activeThreads, share },
    };
  }),
};
