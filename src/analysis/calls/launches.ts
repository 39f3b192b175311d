/** Ties launch calls to their kernels, to find launch latency and work that is missing. */
import type { ProfileStore } from '../../profile/store.ts';
import { WORK_TABLES } from '../../profile/tables.ts';

/** Graph launches that were traced as wholes, without their kernels. */
export interface GraphRuns {
  count: number;
  totalNs?: number;
}

export interface LaunchStatistics {
  /** Calls that succeeded in launching a kernel, and a graph. */
  direct: number;
  graphs: number;
  /** Those of them whose work is not in the profile. */
  missing: number;
  missingGraphs: number;
  /** Whether work is missing between recorded work, and not only before or after it. */
  isMissingInside: boolean;
  /** Kernels that seem to start before their call, and by how much at most. */
  early: number;
  skewNs?: number;
  meanLatencyNs?: number;
}

/** A graph may consist of copies or fills alone, or have been traced as a whole. */
function graphWork(store: ProfileStore): string {
  const tables = WORK_TABLES.filter((table) => table !== 'kernels' && store.rowCount(table) > 0);
  if (tables.length === 0) return 'false';
  const ids = tables.map((table) => `SELECT process, correlation FROM whole.${table}`).join(' UNION ALL ');
  return `(process, correlation) IN (FROM (${ids}) WHERE correlation IS NOT NULL)`;
}

export function launchStatistics(store: ProfileStore): Promise<LaunchStatistics> {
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
