/** Ties launch calls to their kernels, to find launch latency and work that is missing. */
import { maxBy, summedBy } from '../../base/collections.ts';
import { derivedTable, type MemberValue } from '../../profile/derived/table.ts';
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
  /** The kernel and graph launch calls whose work is not in the profile. */
  missing: number;
  missingGraphs: number;
  /** Whether work is missing between recorded work, and not only before or after it. */
  isMissingInside: boolean;
  /** Kernels that seem to start before their call, and by how much at most. */
  early: number;
  skewNs?: number;
  meanLatencyNs?: number;
}

/** A graph may consist of memcpy or memset nodes alone, or have been traced as a whole. */
function graphWork(store: ProfileStore): string {
  const tables = WORK_TABLES.filter((table) => table !== 'kernels' && store.rowCount(table) > 0);
  if (tables.length === 0) return 'false';
  const ids = tables.map((table) => `SELECT process, correlation FROM whole.${table}`).join(' UNION ALL ');
  return `(process, correlation) IN (FROM (${ids}) WHERE correlation IS NOT NULL)`;
}

/** What can be added up over profiles. The moments are those of the first and last calls with and without their work. */
interface LaunchSums extends Omit<LaunchStatistics, 'isMissingInside' | 'meanLatencyNs'> {
  started: number;
  latencyNs: number;
  missingSpanNs?: [first: number, last: number];
  recordedSpanNs?: [first: number, last: number];
}

function mergeSums(parts: MemberValue<LaunchSums>[]): LaunchSums {
  const spanOf = (key: 'missingSpanNs' | 'recordedSpanNs'): [number, number] | undefined => {
    const moments = parts.flatMap(({ member, value }) => value[key]?.map((ns) => ns + member.shiftNs) ?? []);
    return moments.length > 0 ? [Math.min(...moments), Math.max(...moments)] : undefined;
  };
  const values = parts.map(({ value }) => value);
  const amounts = ['direct', 'graphs', 'missing', 'missingGraphs', 'early', 'started', 'latencyNs'] as const;
  return {
    ...summedBy(values, () => 'all', amounts)[0],
    skewNs: maxBy(values, ({ skewNs = 0 }) => skewNs)?.skewNs,
    missingSpanNs: spanOf('missingSpanNs'),
    recordedSpanNs: spanOf('recordedSpanNs'),
  };
}

function callSpan(condition: string): string {
  const first = `min(called_ns) FILTER (${condition})`;
  return `if(${first} IS NULL, NULL, [${first}, max(called_ns) FILTER (${condition})])`;
}

const launchSums = derivedTable<LaunchSums>(
  'launch-sums',
  (store) =>
    store.database.row(`
      SELECT count(*) FILTER (is_missing AND NOT is_graph) AS missing,
        count(*) FILTER (is_missing AND is_graph) AS missingGraphs,
        count(DISTINCT (process, correlation)) FILTER (is_graph) AS graphs,
        ${callSpan('is_missing')} AS missingSpanNs, ${callSpan('NOT is_missing')} AS recordedSpanNs,
        count(*) FILTER (NOT is_graph) AS direct,
        count(*) FILTER (started_ns < called_ns) AS early,
        max(called_ns - started_ns) FILTER (started_ns < called_ns) AS skewNs,
        count(started_ns) AS started, coalesce(sum(greatest(0, started_ns - called_ns)), 0) AS latencyNs
      FROM (
        SELECT process, correlation, calls.start_ns AS called_ns, kernels.start_ns AS started_ns, calls.kind = 'graph-launch' AS is_graph,
          kernels.process IS NULL AND NOT (is_graph AND ${graphWork(store)}) AS is_missing
        FROM calls LEFT JOIN whole.kernels USING (process, correlation)
        WHERE calls.kind IN ('launch', 'graph-launch') AND correlation IS NOT NULL AND error IS NULL AND captured IS NOT true)`),
  mergeSums,
);

export async function launchStatistics(store: ProfileStore): Promise<LaunchStatistics> {
  const { started, latencyNs, missingSpanNs: missing, recordedSpanNs: recorded, ...counts } = await launchSums(store);
  return {
    ...counts,
    isMissingInside: Boolean(missing && recorded && missing[0] < recorded[1] && missing[1] > recorded[0]),
    meanLatencyNs: started > 0 ? latencyNs / started : undefined,
  };
}

export const graphRunTotals = derivedTable<GraphRuns | undefined>('graph-runs', async (store) => {
  const [runs] = await store.rowsIfAny<GraphRuns>(
    'graph_runs',
    'SELECT count(*) AS count, sum(duration_ns) AS totalNs FROM graph_runs HAVING count(*) > 0',
  );
  return runs;
});
