/** Files such as nvprof's summary have only totals. These join them to what was added up from events. */

import { groupBy, maxBy, sumOf } from '../../base/collections.ts';
import type { ProfileStore } from '../../profile/store.ts';
import type { Dimensions, Durations } from './summary-types.ts';

export interface Total extends Durations {
  name: string;
  count: number;
  bytes?: number;
  device?: number;
  grid?: Dimensions;
  block?: Dimensions;
  shapes?: number;
}

function extreme(pick: (...values: number[]) => number, values: (number | undefined)[]): number | undefined {
  return values.includes(undefined) ? undefined : (values as number[]).reduce((a, b) => pick(a, b));
}

/** A median or a spread cannot be had from those of the parts. */
export function pooled<Part extends Total>(parts: Part[]): Part {
  const costliest = maxBy(parts, ({ totalNs }) => totalNs ?? 0) as Part;
  const timed = parts.filter(({ totalNs }) => totalNs !== undefined);
  const totalNs = timed.length > 0 ? sumOf(timed, (part) => part.totalNs ?? 0) : undefined;
  return {
    ...costliest,
    ...(parts.length > 1 && { medianNs: undefined, stddevNs: undefined }),
    count: sumOf(parts, ({ count }) => count),
    bytes: parts.some(({ bytes }) => bytes === undefined) ? undefined : sumOf(parts, ({ bytes = 0 }) => bytes),
    totalNs,
    meanNs: totalNs && totalNs / sumOf(timed, ({ count }) => count),
    minNs: extreme(
      Math.min,
      parts.map(({ minNs }) => minNs),
    ),
    maxNs: extreme(
      Math.max,
      parts.map(({ maxNs }) => maxNs),
    ),
    shapes: new Set(parts.flatMap(({ grid, block }) => (grid ? [`${grid}:${block}`] : []))).size || undefined,
  };
}

/** `fromEvents` with the totals of the same table, by name and costliest first. Where there are none it is left as it is. */
export async function withTotals<Summary extends Durations>(
  store: ProfileStore,
  table: 'kernels' | 'copies' | 'calls' | 'unified_memory',
  fromEvents: Promise<Summary[]>,
  asTotal: (summary: Summary) => Total,
  fromTotal: (total: Total) => Summary,
): Promise<Summary[]> {
  const [summaries, totals] = await Promise.all([
    fromEvents,
    store.rowsIfAny<Total>(
      'totals',
      `SELECT name, count, bytes, device, total_ns AS totalNs, median_ns AS medianNs, min_ns AS minNs, max_ns AS maxNs, stddev_ns AS stddevNs,
        if(grid_x IS NULL, NULL, [grid_x, grid_y, grid_z]) AS grid, if(block_x IS NULL, NULL, [block_x, block_y, block_z]) AS block
      FROM totals WHERE "of" = '${table}'`,
    ),
  ]);
  if (totals.length === 0) return summaries;
  const groups = groupBy([...summaries.map(asTotal), ...totals], ({ name }) => name);
  return [...groups.values()]
    .map((parts) => fromTotal(pooled(parts)))
    .sort((a, b) => (b.totalNs ?? -1) - (a.totalNs ?? -1));
}
