import { sumOf } from '../../../base/collections.ts';
import type { InstructionIndex } from '../../attribution/program.ts';
import { fullLanes } from '../../kernels/model/execution.ts';
import { type Cycles, warpsPerBlock } from '../../kernels/model/workload.ts';
import { busyWarpsAt, everyDemand, executedIn, type KernelRule, withCode } from './kernel-rule.ts';

/** An instruction is divergent if at most this share of its warp's threads are active. */
const SPARSE = 0.75;

export const divergence: KernelRule = {
  id: 'divergence',
  cause: 'divergence',
  needs: 'addresses',
  propose: withCode((code, { name, model: { workload } }) => {
    const { executed, lanes } = code.execution;
    const { shape, gpu } = workload;

    const usedOf = (instruction: InstructionIndex): number => (lanes[instruction] ?? Infinity) / fullLanes(shape);
    // Gathering the work of a single warp would free no other, unless the SM has others' blocks to run.
    const areBlocksWarps = warpsPerBlock(shape) === 1 && shape.blocks > gpu.smCount;
    const sparse = executedIn(code).filter(
      (instruction) =>
        usedOf(instruction) <= SPARSE &&
        usedOf(instruction) > 0 &&
        (busyWarpsAt(code, shape, instruction) > 1.5 || areBlocksWarps),
    );
    if (sparse.length === 0) return undefined;
    const factorOf = (instruction: InstructionIndex): Cycles => {
      return {
        ...everyDemand(workload, instruction, usedOf(instruction)),
        l2: 1,
        dram: 1,
        atomics: 1,
        latency: (1 + usedOf(instruction)) / 2,
      };
    };
    const activeThreads =
      sumOf(sparse, (instruction) => executed[instruction] * (lanes[instruction] ?? 0)) /
      sumOf(sparse, (instruction) => executed[instruction]);
    const share = sumOf(sparse, (instruction) => executed[instruction]) / sumOf(executed, (count) => count);
    return {
      change: { factors: new Map(sparse.map((instruction) => [instruction, factorOf(instruction)])) },
      summary: `${name} runs ${Math.round(share * 100)}% of its instructions with ${activeThreads.toFixed(1)} of a warp's 32 threads active.`,
      advice:
        'Let the threads of a warp take the same path: sort or compact the work, or branch on the warp and not the thread.',
      evidence: { activeThreads, share },
    };
  }),
};
