/** The summaries of a profile. */

import { summedBy } from '../../base/collections.ts';
import { Counter } from '../../gpu/counters.ts';
import { UNION_NS } from '../../profile/intervals.ts';
import { coveredIn } from '../../profile/periods.ts';
import type { ProfileStore } from '../../profile/store.ts';
import { type TableName, WORK_TABLES } from '../../profile/tables.ts';
import { withTotals } from '../report/durations.ts';
import type {
  CallSummary,
  CopySummary,
  FailedCalls,
  GpuState,
  GraphRuns,
  KernelIdentity,
  KernelSummary,
  LaunchHealth,
  ProgramBuild,
  SampleSum,
  SampleTotals,
  Timeline,
} from '../report/summary-types.ts';

/** An exact median holds every value in memory. */
const EXACT_MEDIAN_ROWS = 20_000_000;

export function durationColumns(store: ProfileStore, table: TableName, duration = 'duration_ns'): string {
  const median =
    store.rowCount(table) > EXACT_MEDIAN_ROWS ? `approx_quantile(${duration}, 0.5)` : `median(${duration})`;
  return `sum(${duration}) AS totalNs, avg(${duration}) AS meanNs, ${median} AS medianNs,
    min(${duration}) AS minNs, max(${duration}) AS maxNs, round(stddev_pop(${duration}), 3) AS stddevNs`;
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

export async function kernelSummaries(store: ProfileStore): Promise<KernelSummary[]> {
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
}

function undisturbedSummaries(store: ProfileStore): Promise<KernelSummary[]> {
  return store.database.rows(`
    WITH by_shape AS (
      SELECT kernels.name, api, min(device) AS device, global_x, global_y, global_z, grid_x, grid_y, grid_z, block_x, block_y, block_z, registers, local_bytes,
        coalesce(static_shared_bytes::BIGINT + dynamic_shared_bytes, static_shared_bytes) AS shared_bytes, coalesce(sum(duration_ns), 0) AS time_ns
      FROM kernels LEFT JOIN devices USING (device) GROUP BY ALL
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
    ORDER BY totalNs DESC NULLS LAST, name`);
}

export function kernelIdentities(store: ProfileStore): Promise<KernelIdentity[]> {
  return store.database.rows(`
    SELECT kernels.name, coalesce(symbol, kernels.name) AS symbol,
      coalesce(sum(duration_ns * least(1,
        grid_x::DOUBLE * grid_y * grid_z * least(4, ceil(block_x::DOUBLE * block_y * block_z / 32)) / 4 / sm_count)), 0)
        AS schedulerNs
    FROM kernels LEFT JOIN devices USING (device)
    GROUP BY ALL ORDER BY ALL`);
}

export function copySummaries(store: ProfileStore): Promise<CopySummary[]> {
  const fromEvents = store.database.rows<CopySummary>(`
    SELECT kind, api, hostMemory, count(*) AS count, sum(bytes) AS bytes, ${durationColumns(store, 'copies')},
      1e9 * sum(bytes) FILTER (duration_ns IS NOT NULL) / nullif(sum(duration_ns), 0) AS bytesPerSecond
    FROM (
      SELECT device, kind, bytes, duration_ns,
        CASE WHEN kind LIKE 'H%' THEN source_memory WHEN kind LIKE '%H' THEN target_memory END AS hostMemory
      FROM copies
      UNION ALL SELECT device, 'fill', bytes, duration_ns, NULL FROM fills
    ) LEFT JOIN devices USING (device) GROUP BY kind, api, hostMemory ORDER BY totalNs DESC NULLS LAST, kind`);
  return withTotals(
    store,
    'copies',
    fromEvents,
    (copy) => ({ ...copy, name: copy.kind }),
    ({ name, ...copy }) => ({ ...copy, kind: name }),
  );
}

export function callSummaries(store: ProfileStore): Promise<CallSummary[]> {
  const fromEvents = store.database.rows<CallSummary>(`
    SELECT name, count(*) AS calls, count(error) AS errors, ${durationColumns(store, 'calls')}
    FROM calls GROUP BY name ORDER BY totalNs DESC NULLS LAST, name`);
  return withTotals(
    store,
    'calls',
    fromEvents,
    (call) => ({ ...call, count: call.calls }),
    ({ count, ...call }) => ({ errors: 0, ...call, calls: count }),
  );
}

/** In the order in which they first happened: the first failure tends to cause the rest. */
export function failedCalls(store: ProfileStore): Promise<FailedCalls[]> {
  return store.database.rows(`
    SELECT name, kind, error, count(*) AS count FROM calls WHERE error IS NOT NULL
    GROUP BY ALL ORDER BY min(start_ns)`);
}

/** A graph may consist of copies or fills alone, or have been traced as a whole. */
function graphWork(store: ProfileStore): string {
  const tables = WORK_TABLES.filter((table) => table !== 'kernels' && store.rowCount(table) > 0);
  if (tables.length === 0) return 'false';
  const ids = tables.map((table) => `SELECT process, correlation FROM whole.${table}`).join(' UNION ALL ');
  return `(process, correlation) IN (FROM (${ids}) WHERE correlation IS NOT NULL)`;
}

export function launchHealth(store: ProfileStore): Promise<LaunchHealth> {
  return store.database.row(`
    SELECT count(*) FILTER (is_missing AND NOT is_graph) AS missing,
      count(*) FILTER (is_missing AND is_graph) AS missingGraphs,
      count(DISTINCT (process, correlation)) FILTER (is_graph) AS graphs,
      coalesce(min(called_ns) FILTER (is_missing) < max(called_ns) FILTER (NOT is_missing)
        AND max(called_ns) FILTER (is_missing) > min(called_ns) FILTER (NOT is_missing), false) AS isMissingInside,
      count(*) FILTER (NOT is_graph) AS direct,
      count(*) FILTER (started_ns < called_ns) AS early,
      max(called_ns - started_ns) FILTER (started_ns < called_ns) AS skewNs,
      avg(greatest(0, started_ns - called_ns)) FILTER (started_ns IS NOT NULL) AS meanLatencyNs
    FROM (
      SELECT process, correlation, calls.start_ns AS called_ns, kernels.start_ns AS started_ns, calls.kind = 'graph-launch' AS is_graph,
        kernels.process IS NULL AND NOT (is_graph AND ${graphWork(store)}) AS is_missing
      FROM calls LEFT JOIN whole.kernels USING (process, correlation)
      WHERE calls.kind IN ('launch', 'graph-launch') AND correlation IS NOT NULL AND error IS NULL AND captured IS NOT true)`);
}

export async function graphRunTotals(store: ProfileStore): Promise<GraphRuns | undefined> {
  const [runs] = await store.rowsIfAny<GraphRuns>(
    'graph_runs',
    'SELECT count(*) AS count, sum(duration_ns) AS totalNs FROM graph_runs HAVING count(*) > 0',
  );
  return runs;
}

export async function timeline(store: ProfileStore): Promise<Timeline> {
  const parts = await store.rowsByPeriod<{ device: number; busyNs: number; firstNs: number; lastNs: number }>(
    (period) => `
    SELECT device, ${UNION_NS} AS busyNs, min(start_ns) AS firstNs, max(end_ns) AS lastNs
    FROM ${coveredIn(period)} GROUP BY device`,
  );
  const firstNs = parts.reduce((earliest, part) => Math.min(earliest, part.firstNs), Infinity);
  const lastNs = parts.reduce((latest, part) => Math.max(latest, part.lastNs), -Infinity);
  return {
    spanNs: parts.length > 0 ? lastNs - firstNs : undefined,
    lastNs: parts.length > 0 ? lastNs : undefined,
    busy: summedBy(parts, ({ device }) => device, ['busyNs']).map(({ device, busyNs }) => ({ device, busyNs })),
  };
}

export async function sampleTotals(store: ProfileStore): Promise<SampleTotals | undefined> {
  if (store.rowCount('sample_batches') === 0) return undefined;
  return store.database.row(`
    SELECT (SELECT coalesce(sum(samples), 0) FROM samples) AS samples, coalesce(sum(dropped), 0) AS dropped,
      min(period_cycles) AS shortestPeriodCycles, max(period_cycles) AS longestPeriodCycles
    FROM sample_batches`);
}

export async function sampleSums(store: ProfileStore): Promise<SampleSum[]> {
  type Lists = Pick<SampleSum, 'module' | 'symbol' | 'stall'> &
    Record<'pcs' | 'counts' | 'cycles' | 'notIssued', number[]>;
  // As lists, because fetching a long name for every instruction is most of the cost.
  const groups = await store.database.rows<Lists>(`
    SELECT module, symbol, stall, list(pc ORDER BY pc) AS pcs, list(samples ORDER BY pc) AS counts,
      list(cycles ORDER BY pc) AS cycles, list(not_issued ORDER BY pc) AS notIssued
    FROM (
      SELECT module, symbol, pc, stall, sum(samples)::DOUBLE AS samples,
        sum(samples::DOUBLE * period_cycles) AS cycles, sum(not_issued::DOUBLE * period_cycles) AS not_issued
      FROM samples WHERE stall IS NOT NULL GROUP BY ALL
    ) GROUP BY ALL ORDER BY module, symbol, stall`);
  return groups.flatMap(({ module, symbol, stall, pcs, counts, cycles, notIssued }) =>
    pcs.map((pc, index) => ({
      module,
      symbol,
      stall,
      pc,
      samples: counts[index],
      cycles: cycles[index],
      notIssuedCycles: notIssued[index],
    })),
  );
}

export function programBuilds(store: ProfileStore): Promise<ProgramBuild[]> {
  return store.rowsIfAny(
    'programs',
    `
    SELECT start_ns AS startNs, duration_ns AS durationNs, kernels, nullif(options, '') AS options,
      nullif(trim(log, e' \\n'), '') AS log, error
    FROM programs ORDER BY start_ns`,
  );
}

export function gpuStates(store: ProfileStore): Promise<(GpuState & { device: number })[]> {
  return store.rowsIfAny(
    'gpu_states',
    `
    SELECT device, count(*) AS readings, avg(busy_percent) / 100 AS meanUtilization,
      min(sm_clock_mhz) AS lowestSmClockMhz, max(sm_clock_mhz) AS highestSmClockMhz,
      avg(power_mw) / 1000 AS meanPowerW, max(power_mw) / 1000 AS highestPowerW, max(celsius) AS highestCelsius,
      count(throttling) / count(*) AS throttledShare, mode(throttling) AS throttledBy
    FROM gpu_states GROUP BY device`,
  );
}
