/** Each process's compute and communication time. */

import { unique } from '../../base/collections.ts';
import { concatenateByProcess, derivedTable } from '../../profile/derived/table.ts';
import { sqlNumber, sqlText, UNION_NS, withRunningEnd } from '../../profile/sql.ts';
import type { ProfileStore } from '../../profile/store.ts';
import type { ProcessIndex } from '../../profile/tables.ts';
import { windowOf } from '../../profile/window.ts';
import { queryKernelSums } from '../kernels/sums.ts';
import { isCommunication } from './communication.ts';

/** What one process did within the time in which all had started. */
export interface ProcessWork {
  process: ProcessIndex;
  kernelLaunches: number;
  windowNs: number;
  lastNs: number;
  computeNs: number;
  /** The time in collectives and peer copies, on the GPU or the host. */
  collectiveNs: number;
  samples: number;
}

export interface ProcessKernel {
  process: ProcessIndex;
  name: string;
  timeNs: number;
}

export const processKernels = derivedTable<ProcessKernel[]>('process-kernels', (store) =>
  queryKernelSums(
    store,
    'SELECT process, name, coalesce(sum(time_ns), 0) AS timeNs FROM kernel_sums GROUP BY ALL ORDER BY ALL',
  ),
);

/** The length of the union of a process's intervals of each kind. */
type BusyByKind = Pick<ProcessWork, 'process' | 'computeNs' | 'collectiveNs'>;

/**
 * `part` cuts each interval down, as SQL for the rows that it leaves of `intervals`. A library's own threads are always
 * inside it, so only those that launch kernels show time spent in collectives.
 */
async function busyByKind(store: ProfileStore, part = 'FROM intervals'): Promise<BusyByKind[]> {
  const collectives = unique((await processKernels(store)).map(({ name }) => name)).filter(isCommunication);
  const isCollective = `name IN (${collectives.map(sqlText).join(', ') || "''"})`;
  return store.database.rows(`
    WITH intervals AS NOT MATERIALIZED (
      SELECT process, is_collective, start_ns, start_ns + duration_ns AS end_ns FROM (
        SELECT process, ${isCollective} AS is_collective, start_ns, duration_ns FROM kernels UNION ALL
        SELECT process, true, start_ns, duration_ns FROM copies WHERE kind = 'PtoP' UNION ALL
        SELECT process, true, start_ns, duration_ns FROM host_samples JOIN stacks USING (process, stack)
        SEMI JOIN (SELECT process, thread FROM calls WHERE kind IN ('launch', 'graph-launch')) USING (process, thread)
        WHERE activity = 'communication'
      ) WHERE end_ns IS NOT NULL
    )
    SELECT process, coalesce(${UNION_NS} FILTER (NOT is_collective), 0) AS computeNs, coalesce(${UNION_NS} FILTER (is_collective), 0) AS collectiveNs
    FROM ${withRunningEnd(`(${part})`, 'process, is_collective')} GROUP BY process`);
}

const busyInWholeRun = derivedTable<BusyByKind[]>('process-busy', (store) => busyByKind(store), concatenateByProcess);

const processSamples = derivedTable<Pick<ProcessWork, 'process' | 'samples'>[]>(
  'process-samples',
  (store) => store.rowsIfAny('samples', 'SELECT process, sum(samples) AS samples FROM samples GROUP BY process'),
  concatenateByProcess,
);

/** Times count only from when the last process began. Each process's whole is stored, and what lies outside is taken off. */
export const processWork = derivedTable<ProcessWork[]>('process-work', async (store) => {
  const spans = await queryKernelSums<{ process: ProcessIndex; launches: number; firstNs?: number; lastNs?: number }>(
    store,
    `
    SELECT process, sum(launches) AS launches, min(first_start_ns) AS firstNs, max(last_end_ns) AS lastNs
    FROM kernel_sums GROUP BY process ORDER BY process`,
  );
  const firstsNs = spans.flatMap(({ firstNs }) => firstNs ?? []);
  const lastsNs = spans.flatMap(({ lastNs }) => lastNs ?? []);
  // Processes that ran one after another have no time in common.
  const haveCommonTime = Math.max(...firstsNs) < Math.min(...lastsNs);
  const fromNs = haveCommonTime ? Math.max(...firstsNs) : Math.min(...firstsNs);
  // The windows of ranks do not close at one moment.
  const toNs = haveCommonTime && windowOf(store.facts) ? Math.min(...lastsNs) : Math.max(...lastsNs);
  const from = sqlNumber(fromNs);
  const to = sqlNumber(toNs);
  const outsideWindow = `
    SELECT process, is_collective, unnest([start_ns, greatest(start_ns, ${to})]) AS start_ns, unnest([least(end_ns, ${from}), end_ns]) AS end_ns
    FROM intervals WHERE start_ns < ${from} OR end_ns > ${to}`;
  const [whole, outside, samples] = await Promise.all([
    busyInWholeRun(store).then(byProcess),
    busyByKind(store, `FROM (${outsideWindow}) WHERE end_ns > start_ns`).then(byProcess),
    processSamples(store).then(byProcess),
  ]);
  return spans.map(({ process, launches, lastNs = 0 }) => {
    const inWindow = (kind: 'computeNs' | 'collectiveNs'): number =>
      (whole.get(process)?.[kind] ?? 0) - (outside.get(process)?.[kind] ?? 0);
    return {
      process,
      kernelLaunches: launches,
      windowNs: lastsNs.length > 0 ? toNs - fromNs : 0,
      lastNs,
      computeNs: inWindow('computeNs'),
      collectiveNs: inWindow('collectiveNs'),
      samples: samples.get(process)?.samples ?? 0,
    };
  });
});

function byProcess<Row extends { process: ProcessIndex }>(rows: Row[]): Map<ProcessIndex, Row> {
  return new Map(rows.map((row) => [row.process, row]));
}
