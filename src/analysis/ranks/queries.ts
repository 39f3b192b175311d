/** Each process's compute and communication time. */

import { sqlText, UNION_NS, withRunningEnd } from '../../profile/sql.ts';
import type { ProfileStore } from '../../profile/store.ts';

/** What one process did within the time in which all had started. */
export interface ProcessWork {
  process: number;
  kernelLaunches: number;
  windowNs: number;
  lastNs: number;
  computeNs: number;
  /** In collectives and peer copies, on the GPU or the host. */
  collectiveNs: number;
  samples: number;
}

export interface ProcessKernel {
  process: number;
  name: string;
  timeNs: number;
}

export function processKernels(store: ProfileStore): Promise<ProcessKernel[]> {
  return store.database.rows(
    'SELECT process, name, coalesce(sum(duration_ns), 0) AS timeNs FROM kernels GROUP BY ALL ORDER BY ALL',
  );
}

/** A library's own threads are always inside it, so only those that launch kernels show time spent in collectives. */
export function processWork(store: ProfileStore, collectives: string[]): Promise<ProcessWork[]> {
  const isCollective = `name IN (${collectives.map(sqlText).join(', ') || "''"})`;
  const lengthOf = (intervals: string): string => `(
    SELECT process, ${UNION_NS} AS ns FROM ${withRunningEnd(
      `(SELECT process, greatest(start_ns, from_ns) AS start_ns, least(start_ns + duration_ns, to_ns) AS end_ns
        FROM (${intervals}), common WHERE duration_ns IS NOT NULL)`,
      'process',
    )} GROUP BY process)`;
  return store.database.rows(`
    WITH spans AS (
      SELECT process, count(*) AS launches, min(start_ns) AS first_ns, max(start_ns + duration_ns) AS last_ns
      FROM kernels GROUP BY process
    ), common AS (
      -- Processes that ran one after another have no time in common.
      SELECT if(max(first_ns) < min(last_ns), max(first_ns), min(first_ns)) AS from_ns, max(last_ns) AS to_ns FROM spans
    )
    SELECT process, launches AS kernelLaunches, coalesce(to_ns - from_ns, 0) AS windowNs, coalesce(last_ns, 0) AS lastNs,
      coalesce(compute.ns, 0) AS computeNs, coalesce(collective.ns, 0) AS collectiveNs, coalesce(sampled.count, 0) AS samples
    FROM spans CROSS JOIN common
    LEFT JOIN ${lengthOf(`SELECT process, start_ns, duration_ns FROM kernels WHERE NOT ${isCollective}`)} AS compute USING (process)
    LEFT JOIN ${lengthOf(`
      SELECT process, start_ns, duration_ns FROM kernels WHERE ${isCollective} UNION ALL
      SELECT process, start_ns, duration_ns FROM copies WHERE kind = 'PtoP' UNION ALL
      SELECT process, start_ns, duration_ns FROM host_samples JOIN stacks USING (process, stack)
      SEMI JOIN (SELECT process, thread FROM calls WHERE kind IN ('launch', 'graph-launch')) USING (process, thread)
      WHERE activity = 'communication'`)} AS collective USING (process)
    LEFT JOIN (SELECT process, sum(samples) AS count FROM samples GROUP BY process) AS sampled USING (process)
    ORDER BY process`);
}
