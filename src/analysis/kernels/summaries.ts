/** Each kernel's launches, summed by name. */

import { Counter } from '../../gpu/counters.ts';
import type { GpuApi } from '../../gpu/device.ts';
import type { Dimensions } from '../../gpu/dimensions.ts';
import { derivedTable } from '../../profile/derived/table.ts';
import type { ProfileStore } from '../../profile/store.ts';
import { type Durations, durationColumns, withTotals } from '../report/durations.ts';
import { queryKernelSums } from './sums.ts';

export interface KernelSummary extends Durations {
  name: string;
  launches: number;
  untimed: number;
  api?: GpuApi;
  /** An index into the report's devices. */
  device?: number;
  /** Launches that `--deep` slowed down. They count towards the total at the mean of the others. */
  disturbed?: number;
  /** Set where no launch was undisturbed: the times are those of a replay, are estimated from counts, or are slowed. */
  timing?: 'replayed' | 'estimated' | 'disturbed';
  /** The launch shape that took the most time, and how many there were. */
  grid?: Dimensions;
  block?: Dimensions;
  /** OpenCL's global size, in work-items. `block` is then absent where the runtime was left to choose it. */
  globalSize?: Dimensions;
  shapes?: number;
  /** For a variant whose grids differ: the fewest and the most blocks. */
  blockRange?: [number, number];
  registers?: number;
  sharedBytes?: number;
  localBytes?: number;
}

/** What ties a kernel to its code and samples. */
export interface KernelIdentity {
  name: string;
  symbol: string;
  /** Its time, scaled by the part of the GPU's warp schedulers that its grid can fill. */
  schedulerNs: number;
}

/** Stand-in times for disturbed launches: the mean of like launches, else of a replay, else the slowed time itself. */
function disturbedTimes(
  store: ProfileStore,
): Promise<{ name: string; launches: number; timeNs?: number; isReplayed: boolean }[]> {
  const shape = 'name, grid_x, grid_y, grid_z, block_x, block_y, block_z';
  return store.rowsIfAny(
    'disturbances',
    `SELECT name, sum(launches) AS launches, sum(launches * coalesce(own_ns, replayed_ns, least(slowed_ns, kernel_ns))) AS timeNs,
      count(replayed_ns) > 0 AS isReplayed
    FROM (
      SELECT ${shape}, count(*) FILTER (disturbed) AS launches, avg(duration_ns) AS own_ns, avg(value) AS replayed_ns,
        min(disturbed_ns) AS slowed_ns, avg(avg(duration_ns)) OVER (PARTITION BY name) AS kernel_ns
      FROM kernels LEFT JOIN (FROM whole.counters WHERE metric = '${Counter.durationNs}') USING (process, correlation)
      GROUP BY ${shape}
    ) WHERE launches > 0 GROUP BY name`,
  );
}

export const kernelSummaries = derivedTable<KernelSummary[]>('kernel-summaries', async (store) => {
  const [summaries, disturbed] = await Promise.all([
    withTotals(
      store,
      'kernels',
      undisturbedSummaries(store),
      (kernel) => ({ ...kernel, count: kernel.launches }),
      ({ count, bytes: _, ...kernel }): KernelSummary => ({
        ...kernel,
        launches: count,
        untimed: kernel.totalNs === undefined ? count : 0,
      }),
    ),
    disturbedTimes(store),
  ]);
  const byName = new Map(summaries.map((summary) => [summary.name, summary]));
  for (const { name, launches, timeNs, isReplayed } of disturbed) {
    const summary = byName.get(name) as KernelSummary;
    Object.assign(summary, { disturbed: launches, untimed: summary.untimed - launches });
    if (summary.totalNs === undefined)
      Object.assign(summary, { timing: isReplayed ? 'replayed' : 'disturbed', meanNs: timeNs && timeNs / launches });
    if (timeNs !== undefined) summary.totalNs = Math.round((summary.totalNs ?? 0) + timeNs);
  }
  return summaries;
});

function undisturbedSummaries(store: ProfileStore): Promise<KernelSummary[]> {
  return queryKernelSums(
    store,
    `
    WITH by_shape AS (
      SELECT kernel_sums.name, api, min(device) AS device, global_x, global_y, global_z, grid_x, grid_y, grid_z, block_x, block_y, block_z, registers, local_bytes,
        coalesce(static_shared_bytes::BIGINT + dynamic_shared_bytes, static_shared_bytes) AS shared_bytes, coalesce(sum(time_ns), 0) AS time_ns
      FROM kernel_sums LEFT JOIN devices USING (device) GROUP BY ALL
    ), shapes AS (
      SELECT name, api, device,
        CASE WHEN global_x IS NOT NULL THEN [global_x, global_y, global_z] END AS globalSize,
        CASE WHEN grid_x IS NOT NULL THEN [grid_x, grid_y, grid_z] END AS grid,
        CASE WHEN block_x IS NOT NULL THEN [block_x, block_y, block_z] END AS block,
        nullif(count(coalesce(grid_x, global_x)) OVER (PARTITION BY name), 0) AS shapes,
        registers, shared_bytes AS sharedBytes, local_bytes AS localBytes
      FROM by_shape
      QUALIFY row_number() OVER (PARTITION BY name ORDER BY time_ns DESC, grid_x, grid_y, block_x) = 1
    )
    SELECT * FROM (
      SELECT name, count(*) AS launches, count(*) - count(duration_ns) AS untimed, ${durationColumns(store, 'kernels')}
      FROM kernels GROUP BY name
    ) JOIN shapes USING (name)
    ORDER BY totalNs DESC NULLS LAST, name`,
  );
}

export const kernelIdentities = derivedTable<KernelIdentity[]>('kernel-identities', (store) =>
  queryKernelSums(
    store,
    `
    SELECT kernel_sums.name, coalesce(symbol, kernel_sums.name) AS symbol,
      coalesce(sum(time_ns * least(1,
        grid_x::DOUBLE * grid_y * grid_z * least(4, ceil(block_x::DOUBLE * block_y * block_z / 32)) / 4 / sm_count)), 0)
        AS schedulerNs
    FROM kernel_sums LEFT JOIN devices USING (device)
    GROUP BY ALL ORDER BY ALL`,
  ),
);

export const kernelNames = derivedTable<string[]>('kernel-names', async (store) => {
  const rows = await store.database.rows<{ name: string }>(
    `SELECT DISTINCT name FROM kernels WHERE name IS NOT NULL UNION SELECT name FROM totals WHERE "of" = 'kernels'`,
  );
  return rows.map(({ name }) => name);
});
