/** Finds the source line that costs most over all kernels. */

import { groupBy, maxBy, sumOf } from '../../base/collections.ts';
import type { KernelReport } from '../kernels/types.ts';
import { mainVariantOf } from '../kernels/variant-rows.ts';
import type { LineCost } from './types.ts';

export interface CostliestLine {
  /** The kernel in which the line costs most, and its cost there. */
  kernel: KernelReport;
  line: LineCost;
  /** The remaining figures cover all kernels that run the line, as those that share a `__device__` function do. */
  kernels: number;
  totalNs: number;
  share: number;
}

export function costliestLine(kernels: KernelReport[]): CostliestLine | undefined {
  const costs = kernels.flatMap((kernel) => {
    const { totalNs = 1, share = 0 } = mainVariantOf(kernel);
    return (kernel.lines ?? []).map((line) => ({
      kernel,
      line,
      totalNs: totalNs * line.share,
      share: share * line.share,
    }));
  });
  const byPlace = groupBy(costs, ({ line }) => `${line.line}:${line.file}`);
  const costliest = maxBy(byPlace.values(), (onLine) => sumOf(onLine, ({ totalNs }) => totalNs)) ?? [];
  const parts = costliest.filter(({ line }) => line.share > 0);
  const main = maxBy(parts, ({ totalNs }) => totalNs);
  if (!main) return undefined;
  return {
    ...main,
    kernels: parts.length,
    totalNs: sumOf(parts, ({ totalNs }) => totalNs),
    share: sumOf(parts, ({ share }) => share),
  };
}
