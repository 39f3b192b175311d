/** Statistics of durations, from events and from files that have only totals, such as nvprof's summary. */

import { groupBy, maxBy, sumOf } from '../../base/collections.ts';
import type { Dimensions } from '../../gpu/dimensions.ts';
import type { ProfileStore } from '../../profile/store.ts';
import type { TableName } from '../../profile/tables.ts';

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
    medianNs: parts.length > 1 ? undefined : costliest.medianNs,
    stddevNs: parts.length > 1 ? undefined : costliest.stddevNs,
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

export interface Durations {
  totalNs?: number;
  meanNs?: number;
  medianNs?: number;
  minNs?: number;
  maxNs?: number;
  stddevNs?: number;
}

/** An exact median holds every value in memory. */
const EXACT_MEDIAN_ROWS = 20_000_000;

export function durationColumns(store: ProfileStore, table: TableName, duration = 'duration_ns'): string {
  const median =
    store.rowCount(table) > EXACT_MEDIAN_ROWS ? `approx_quantile(${duration}, 0.5)` : `median(${duration})`;
  return `sum(${duration}) AS totalNs, avg(${duration}) AS meanNs, ${median} AS medianNs,
    min(${duration}) AS minNs, max(${duration}) AS maxNs, round(stddev_pop(${duration}), 3) AS stddevNs`;
}
