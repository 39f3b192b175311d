/** Where each process's GPU work stood at the end of its window. These read the whole profile, whatever the selection. */

import { derivedTable } from '../../profile/derived/table.ts';
import type { ProfileStore } from '../../profile/store.ts';
import { type ProcessIndex, WORK_TABLES } from '../../profile/tables.ts';
import type { Site } from '../host/sites.ts';
import type { CollectiveCall } from './types.ts';

/** Ends of work are put into buckets of this length, so that finding the longest pause needs no sort of all events. */
const BUCKET_NS = 1_000_000;

const NAMES = { kernels: 'name', copies: "'memcpy'", fills: "'memset'", graph_runs: "'a command buffer'" };
const WORK = `(${WORK_TABLES.map(
  (table) => `
    SELECT process, context, stream, correlation, capture_correlation, graph_node, start_ns, start_ns + duration_ns AS end_ns,
      ${NAMES[table as keyof typeof NAMES]} AS name FROM whole.${table}`,
).join(' UNION ALL ')})`;
const LAUNCH_CALLS =
  "(FROM whole.calls WHERE kind IN ('launch', 'graph-launch') AND error IS NULL AND captured IS NOT true)";

/** A time is absent where the process has no such event. */
export interface Pace {
  process: ProcessIndex;
  firstCallNs?: number;
  firstLaunchNs?: number;
  lastLaunchNs?: number;
  firstWorkNs?: number;
  lastEndNs?: number;
  /** The most time between the ends of two pieces of work, or that one of them took. */
  longestPauseNs?: number;
}

export const paces = derivedTable<Pace[]>('paces', ({ database }) =>
  database.rows(`
    WITH buckets AS (
      SELECT process, min(start_ns) AS first_ns, max(end_ns) AS last_ns, max(end_ns - start_ns) AS longest_ns,
        max(end_ns) - min(end_ns) AS within_ns, min(end_ns) - lag(max(end_ns)) OVER (PARTITION BY process ORDER BY min(end_ns)) AS pause_ns
      FROM ${WORK} WHERE end_ns IS NOT NULL GROUP BY process, end_ns // ${BUCKET_NS}
    )
    FROM (
      SELECT process, min(first_ns) AS firstWorkNs, max(last_ns) AS lastEndNs,
        max(greatest(longest_ns, within_ns, pause_ns)) AS longestPauseNs
      FROM buckets GROUP BY process
    )
    FULL JOIN (SELECT process, min(start_ns) AS firstCallNs FROM whole.calls GROUP BY process) USING (process)
    FULL JOIN (SELECT process, min(start_ns) AS firstLaunchNs, max(start_ns) AS lastLaunchNs FROM ${LAUNCH_CALLS} GROUP BY process) USING (process)`),
);

export interface FirstUnfinished extends Site, Partial<CollectiveCall> {
  process: ProcessIndex;
  name?: string;
  calledNs?: number;
  behind: number;
}

/**
 * Work has not finished if it was written without times, or if a process that was killed has only its call. Later work
 * of its stream that did finish, or a wait that returned, shows that only its record was lost. A call alone names no
 * stream, so any later work or wait clears it. A collective's is cleared once it, or a later one of its communicator, has
 * finished in any rank: CUPTI holds back the finished records that share a buffer with an unfinished one.
 */
export function firstUnfinished({ database }: ProfileStore): Promise<FirstUnfinished[]> {
  return database.rows(`
    WITH finished AS NOT MATERIALIZED (FROM ${WORK} WHERE start_ns IS NOT NULL),
    finished_collectives AS (FROM whole.collectives SEMI JOIN finished USING (process, correlation)),
    untimed AS (
      -- A command buffer's kernels never have times, and a ring that was cut twice may have a record twice.
      SELECT DISTINCT process, context, stream, correlation, capture_correlation, graph_node, name FROM (FROM ${WORK} WHERE start_ns IS NULL)
      ANTI JOIN (FROM whole.graph_runs WHERE start_ns IS NOT NULL) USING (process, correlation)
      ANTI JOIN (FROM finished WHERE graph_node IS NULL) USING (process, correlation)
    ), suspects AS (
      FROM untimed UNION ALL BY NAME
      SELECT process, correlation FROM ${LAUNCH_CALLS} ANTI JOIN ${WORK} USING (process, correlation)
    ), described AS (
      SELECT suspects.*, call.start_ns AS called_ns, call.stack, operation, communicator, sequence,
        greatest(input_bytes, output_bytes) AS bytes
      FROM suspects LEFT JOIN whole.calls AS call USING (process, correlation)
      LEFT JOIN (FROM whole.collectives QUALIFY row_number() OVER (PARTITION BY process, correlation ORDER BY sequence, operation) = 1) AS told
        ON told.process = suspects.process AND told.correlation = coalesce(capture_correlation, suspects.correlation)
    ), clearances AS (
      SELECT process, context, stream, NULL AS communicator, false AS is_total, max(correlation) AS correlation FROM finished GROUP BY ALL
      UNION ALL
      SELECT process, NULL, NULL, communicator, false, max(correlation) + 1 FROM (
        FROM finished_collectives UNION ALL
        FROM whole.collectives SEMI JOIN finished_collectives USING (communicator, operation, sequence)
      ) GROUP BY ALL
      UNION ALL
      SELECT process, NULL, NULL, NULL, regexp_matches(name, '(Device|Ctx)Synchronize'), max(correlation) FROM whole.calls
      WHERE kind = 'wait' AND error IS NULL GROUP BY ALL
      UNION ALL
      SELECT process, context, if(kind = 'stream', stream, NULL), NULL, kind = 'device', max(correlation) FROM whole.waits
      WHERE kind IN ('stream', 'device') GROUP BY ALL
    ), unfinished AS (
      FROM described AS work WHERE NOT EXISTS (
        FROM clearances AS later WHERE later.process = work.process AND later.correlation > work.correlation AND CASE
          WHEN later.is_total THEN coalesce(later.context = work.context, true)
          WHEN work.stream IS NOT NULL THEN later.stream = work.stream AND coalesce(later.context = work.context, true)
          ELSE work.communicator IS NULL OR later.communicator = work.communicator END)
    )
    SELECT process, name, called_ns AS calledNs, operation, communicator, sequence, bytes, function, file, line,
      count(*) OVER (PARTITION BY process) - 1 AS behind
    FROM unfinished LEFT JOIN whole.stacks USING (process, stack)
    QUALIFY row_number() OVER (PARTITION BY process ORDER BY correlation, graph_node, name) = 1`);
}

export interface LastCollective extends CollectiveCall {
  process: ProcessIndex;
  sequence: number;
}

/** How far each process has launched each operation of each communicator. */
export function lastCollectives(store: ProfileStore): Promise<LastCollective[]> {
  return store.rowsIfAny(
    'collectives',
    `SELECT process, communicator, operation, max(sequence) AS sequence FROM whole.collectives
    WHERE sequence IS NOT NULL AND operation IS NOT NULL GROUP BY ALL ORDER BY ALL`,
  );
}
