import { groupBy, maxBy, sumOf } from '../../base/collections.ts';
import type { KernelReport } from '../kernels/types.ts';
import { mainVariantOf } from '../kernels/variant-rows.ts';
import type { LineCost } from './types.ts';

export interface CostliestLine {
  /** The kernel in which it costs most, and its cost there. */
  kernel: KernelReport;
  line: LineCost;
  /** Over all the kernels that run it, as those that share a `__device__` function do. */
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
  const parts = maxBy(byPlace.values(), (own) => sumOf(own, ({ totalNs }) => totalNs))?.filter(
    ({ line }) => line.share > 0,
  );
  const main = parts && maxBy(parts, ({ totalNs }) => totalNs);
  return (
    main && {
      ...main,
      kernels: parts.length,
      totalNs: sumOf(parts, ({ totalNs }) => totalNs),
      share: sumOf(parts, ({ share }) => share),
    }
  );
}
