/** Finds what cannot be true in a profile, as it is opened, so that no query builds on it. */

import { sumOf } from '../base/collections.ts';
import { counted, formatDuration } from '../base/format.ts';
import { derivedTable } from './derived/table.ts';
import type { Notice } from './manifest.ts';
import { sqlNumber } from './sql.ts';
import type { ProfileStore } from './store.ts';
import { type TableName, WORK_TABLES } from './tables.ts';

/** Work with less than this part of all GPU time is not checked: it could not change a report. */
const LEAST_SHARE = 0.001;
/** A stream runs its work in order. Dependent launches overlap their neighbours, but never this many. */
const LEAST_CONTAINED = 8;

/** Work that is said to outlast what followed it on its stream. */
interface ImpossibleWork {
  table: TableName;
  process: number;
  startNs: number;
  durationNs: number;
  contained: number;
}

export interface Anomalies {
  impossible: ImpossibleWork[];
  /** Launch calls whose correlation id another launch call of their process has too. */
  ambiguousLaunches: number;
}

export const NO_ANOMALIES: Anomalies = { impossible: [], ambiguousLaunches: 0 };

const sharedIdsIn = (calls: string): string => `
  SELECT process, correlation, count(*) AS launches FROM ${calls}
  WHERE kind IN ('launch', 'graph-launch') AND correlation IS NOT NULL GROUP BY ALL HAVING count(*) > 1`;

/** Time is cut into buckets as long as the shortest suspect, so that a hash join finds what each one contains. */
async function impossibleWork(store: ProfileStore): Promise<ImpossibleWork[]> {
  const tables = WORK_TABLES.filter((table) => store.rowCount(table) > 0);
  if (sumOf(tables, (table) => store.rowCount(table)) <= LEAST_CONTAINED) return [];
  // An OpenCL queue may run out of order.
  const ordered = store.facts.devices.flatMap(({ api }, device) => (api === 'opencl' ? [] : [device]));
  const rows = tables.map(
    (table) =>
      `SELECT '${table}' AS source, process, device, context, stream, correlation, start_ns, duration_ns FROM ${table}`,
  );
  const work = `(FROM (${rows.join(' UNION ALL ')}) WHERE duration_ns > 0 AND device IN (${[...ordered, 'NULL'].join(', ')}))`;
  const { totalNs = 0, longestNs = 0 } = await store.database.row<{ totalNs?: number; longestNs?: number }>(
    `SELECT sum(duration_ns)::DOUBLE AS totalNs, max(duration_ns) AS longestNs FROM ${work}`,
  );
  const bucketNs = Math.max(1, Math.ceil(totalNs * LEAST_SHARE));
  if (longestNs < bucketNs) return [];
  return store.database.rows(`
    SELECT suspect.source AS "table", suspect.process, suspect.start_ns AS startNs, suspect.duration_ns AS durationNs, count(*) AS contained
    FROM ${work} AS later JOIN (
      SELECT *, unnest(generate_series(start_ns // ${bucketNs}, (start_ns + duration_ns) // ${bucketNs})) AS bucket
      FROM ${work} WHERE duration_ns >= ${bucketNs}
    ) AS suspect ON later.start_ns // ${bucketNs} = bucket AND later.process = suspect.process AND later.device = suspect.device
      AND later.stream = suspect.stream AND later.context IS NOT DISTINCT FROM suspect.context
    -- The nodes of one graph launch run side by side under one stream's number.
    WHERE coalesce(later.correlation <> suspect.correlation, true)
      AND later.start_ns > suspect.start_ns AND later.start_ns + later.duration_ns < suspect.start_ns + suspect.duration_ns
    GROUP BY ALL HAVING count(*) >= ${LEAST_CONTAINED} ORDER BY durationNs DESC`);
}

const hasToldOfSharedIds = ({ facts }: ProfileStore): boolean =>
  facts.notices.some(({ code }) => code === 'shared-correlation-ids');

/** Ids repeat in joined traces, and once CUPTI has lost a thread. The collector tells of that, perhaps before a window. */
async function ambiguousLaunches(store: ProfileStore): Promise<number> {
  const { source, processes } = store.facts;
  if (source.format === 'hotwarp' && !hasToldOfSharedIds(store) && !processes.some(({ window }) => window)) return 0;
  const [found] = await store.rowsIfAny<{ launches?: number }>(
    'calls',
    `SELECT sum(launches) AS launches FROM (${sharedIdsIn('calls')})`,
  );
  return found?.launches ?? 0;
}

export function hasAnomalies({ impossible, ambiguousLaunches }: Anomalies): boolean {
  return impossible.length > 0 || ambiguousLaunches > 0;
}

export const findAnomalies = derivedTable<Anomalies>(
  'anomalies',
  async (store) => {
    const [impossible, ambiguous] = await Promise.all([impossibleWork(store), ambiguousLaunches(store)]);
    return { impossible, ambiguousLaunches: ambiguous };
  },
  // Nothing is merged unless every member is free of them.
  () => NO_ANOMALIES,
);

/** The rows of a table, with NULL for the values that cannot be true. */
export function withoutAnomalies(rows: string, table: TableName, anomalies: Anomalies): string {
  if (table === 'calls' && anomalies.ambiguousLaunches > 0)
    return `
      SELECT calls.* REPLACE (if(launches IS NULL, correlation, NULL) AS correlation)
      FROM (${rows}) AS calls LEFT JOIN (${sharedIdsIn(`(${rows})`)}) USING (process, correlation)`;
  const ofTable = anomalies.impossible.filter((work) => work.table === table);
  if (ofTable.length === 0) return rows;
  const keys = ofTable.map(
    ({ process, startNs, durationNs }) => `[${[process, startNs, durationNs].map(sqlNumber).join(', ')}]`,
  );
  // Doubles, because that is what these values were read as.
  const isImpossible = `list_contains([${keys.join(', ')}]::DOUBLE[][], [process, start_ns, duration_ns]::DOUBLE[])`;
  const cleared = (column: string): string => `if(${isImpossible}, NULL, ${column}) AS ${column}`;
  return `SELECT * REPLACE (${cleared('start_ns')}, ${cleared('duration_ns')}) FROM (${rows})`;
}

export function* anomalyNotices(store: ProfileStore, { impossible, ambiguousLaunches }: Anomalies): Generator<Notice> {
  if (impossible.length > 0) {
    const [{ durationNs, startNs, contained }] = impossible;
    const count = impossible.every(({ table }) => table === 'kernels')
      ? counted(impossible.length, 'kernel has', 'kernels have')
      : counted(impossible.length, 'piece of GPU work has', 'pieces of GPU work have');
    yield {
      code: 'impossible-duration',
      text: `${count} an impossible duration, which sums and advice leave out: ${impossible.length > 1 ? 'the longest' : 'it'} starts at ${formatDuration(startNs)} and is said to last ${formatDuration(durationNs)}, while ${counted(contained, 'later launch', 'later launches')} ran on the same stream.`,
    };
  }
  if (ambiguousLaunches > 0 && !hasToldOfSharedIds(store)) {
    const [cause, remedy] =
      store.facts.source.format === 'hotwarp'
        ? ['since CUPTI has lost track of a thread', 'Some may be missing']
        : ['as when the traces of several processes are joined', "Open each process's own file"];
    yield {
      code: 'shared-correlation-ids',
      text: `${counted(ambiguousLaunches, 'launch call')} share their correlation ids, ${cause}. Their kernels are not tied to calls or ranges. ${remedy}.`,
    };
  }
  const graphRuns = store.rowCount('graph_runs');
  // The collector traces a CUDA graph by its nodes.
  if (graphRuns > 0 && store.facts.source.format === 'hotwarp')
    yield {
      code: 'command-buffers',
      text: `OpenCL times a command buffer only as a whole (${counted(graphRuns, 'run')}). That time counts as busy. The kernels in it are counted but have no times, and its copies and fills are not listed.`,
    };
  else if (graphRuns > 0)
    yield {
      code: 'graphs-untraced',
      text: `${counted(graphRuns, 'graph launch was traced as a whole', 'graph launches were traced as wholes')}. That time counts as busy, but the kernels in it are not in this file. Record with nsys --cuda-graph-trace=node.`,
    };
}
