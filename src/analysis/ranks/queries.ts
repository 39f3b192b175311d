/** What the analyses of ranks and phases start from. */

import { sqlText } from '../../profile/duckdb/database.ts';
import { UNION_NS, withCover } from '../../profile/intervals.ts';
import type { ProfileStore } from '../../profile/store.ts';
import { programsSamples } from '../utilization/overhead.ts';
import type { KernelVariant, Phase, PhaseBounds, ProcessKernel, ProcessWork } from './types.ts';

export function processKernels(store: ProfileStore): Promise<ProcessKernel[]> {
  return store.database.rows(
    'SELECT process, name, coalesce(sum(duration_ns), 0) AS timeNs FROM kernels GROUP BY ALL ORDER BY ALL',
  );
}

/** A library's own threads are always inside it, so only those that launch kernels show time spent in collectives. */
export function processWork(store: ProfileStore, collectives: string[]): Promise<ProcessWork[]> {
  const isCollective = `name IN (${collectives.map(sqlText).join(', ') || "''"})`;
  const lengthOf = (intervals: string): string => `(
    SELECT process, ${UNION_NS} AS ns FROM ${withCover(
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

/** In the order of their first launches. */
export function kernelVariants(store: ProfileStore): Promise<KernelVariant[]> {
  return store.rowsIfAny(
    'kernels',
    `
    WITH variants AS (
      SELECT name, min(start_ns) AS first_ns, max(start_ns + duration_ns) AS last_ns FROM kernels WHERE start_ns IS NOT NULL
      GROUP BY process, name, block_x, block_y, block_z, registers, static_shared_bytes
    )
    SELECT name, first_ns AS firstNs, last_ns AS lastNs, launches AS launchesUntilNext, time_ns AS kernelTimeUntilNextNs
    FROM variants JOIN (
      SELECT first_ns, count(*) AS launches, sum(duration_ns) AS time_ns
      FROM kernels ASOF JOIN (SELECT DISTINCT first_ns FROM variants) ON start_ns >= first_ns GROUP BY first_ns
    ) USING (first_ns) ORDER BY first_ns`,
  );
}

export async function measurePhases(store: ProfileStore, bounds: PhaseBounds[]): Promise<Phase[]> {
  if (bounds.length === 0) return [];
  const tuples = bounds.map(({ startNs, durationNs }, phase) => `(${phase}, ${startNs}, ${startNs + durationNs})`);
  const timeIn = (intervals: string, name: string): string => `(
    SELECT phase, ${UNION_NS} AS ${name} FROM ${withCover(
      `(SELECT phase, greatest(start_ns, from_ns) AS start_ns, least(start_ns + duration_ns, to_ns) AS end_ns
        FROM phases, (${intervals}) WHERE duration_ns IS NOT NULL)`,
      'phase',
    )} GROUP BY phase)`;
  const compiling = `
    SELECT start_ns, duration_ns FROM calls WHERE kind = 'compile' UNION ALL
    SELECT start_ns, duration_ns FROM compilations UNION ALL
    SELECT start_ns, duration_ns FROM ${programsSamples(store)} JOIN stacks USING (process, stack) WHERE activity = 'compilation'`;
  const figures = await store.database.rows<Omit<Phase, keyof PhaseBounds>>(`
    WITH phases(phase, from_ns, to_ns) AS (VALUES ${tuples.join(', ')})
    SELECT coalesce(launches, 0) AS kernelLaunches, coalesce(time_ns, 0) AS kernelTimeNs, coalesce(compilation_ns, 0) AS compilationNs,
      nullif(overhead_ns, 0) AS overheadNs
    FROM phases
    LEFT JOIN (
      SELECT phase, count(*) AS launches, sum(duration_ns) AS time_ns
      FROM phases JOIN kernels ON start_ns >= from_ns AND start_ns < to_ns GROUP BY phase
    ) USING (phase)
    LEFT JOIN ${timeIn(compiling, 'compilation_ns')} USING (phase)
    LEFT JOIN ${timeIn('FROM overheads', 'overhead_ns')} USING (phase)
    ORDER BY phase`);
  return bounds.map((phase, index) => ({
    ...phase,
    ...figures[index],
    durationNs: phase.durationNs - (figures[index].overheadNs ?? 0),
  }));
}
