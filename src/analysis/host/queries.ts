/** The host's threads, and the host code behind GPU work. */

import { getOrCreate } from '../../base/collections.ts';
import type { ProfileStore } from '../../profile/store.ts';
import { programsSamples } from '../utilization/overhead.ts';
import type { BlockedTime, FileTime, SiteTime, ThreadTime, WeighedFrame } from './types.ts';

const LISTED = 50;

export function threadTimes(store: ProfileStore): Promise<ThreadTime[]> {
  return store.rowsIfAny(
    'threads',
    `
    SELECT pid, thread, name, user_ns AS userNs, kernel_ns AS kernelNs
    FROM threads JOIN processes USING (process) ORDER BY user_ns + kernel_ns DESC, thread`,
  );
}

export async function weighedFrames(store: ProfileStore): Promise<WeighedFrame[]> {
  if (store.rowCount('host_samples') === 0) return [];
  // Names are fetched once and not for each of their frames, which is most of the cost.
  const groups = await store.database.rows<
    { process: number; name: string; where?: string } & Record<'ids' | 'callers' | 'times', number[]>
  >(`
    SELECT process, function AS name, coalesce(file, object) AS "where", list(frame::INTEGER) AS ids,
      list(coalesce(caller, -1)::INTEGER) AS callers, list(coalesce(self_ns, 0)::DOUBLE) AS times
    FROM frames LEFT JOIN (
      SELECT process, frame, sum(duration_ns) AS self_ns FROM ${programsSamples(store)} JOIN stacks USING (process, stack)
      WHERE state <> 'blocked' GROUP BY ALL
    ) USING (process, frame) GROUP BY ALL`);
  const byProcess = new Map<number, WeighedFrame[]>();
  for (const { process, name, where, ids, callers, times } of groups) {
    const frames = getOrCreate(byProcess, process, () => []);
    for (const [index, id] of ids.entries()) frames[id] = { caller: callers[index], name, where, selfNs: times[index] };
  }
  const all: WeighedFrame[] = [];
  for (const frames of byProcess.values()) {
    const first = all.length;
    for (const [id, frame] of Object.values(frames).entries())
      all.push({ ...frame, caller: frame.caller >= 0 && frame.caller < id ? frame.caller + first : -1 });
  }
  return all;
}

/** Libraries keep workers that sleep all their lives, so only the user's code and the main thread count. */
export function blockedTimes(store: ProfileStore): Promise<BlockedTime[]> {
  return store.rowsIfAny(
    'host_samples',
    `
    SELECT system_call AS systemCall, function, file, line, sum(duration_ns) AS timeNs
    FROM ${programsSamples(store)} JOIN stacks USING (process, stack) JOIN processes USING (process)
    WHERE state = 'blocked' AND (is_users OR thread = pid) GROUP BY ALL ORDER BY timeNs DESC LIMIT ${LISTED}`,
  );
}

export function fileTimes(store: ProfileStore): Promise<FileTime[]> {
  return store.rowsIfAny(
    'file_accesses',
    `
    SELECT operation, function, file, line, arg_max(path, time_ns) AS path, count(*) AS files,
      sum(calls) AS calls, sum(bytes) AS bytes, sum(time_ns) AS timeNs
    FROM (
      SELECT operation, function, file, line, path, sum(calls) AS calls, sum(bytes) AS bytes, sum(duration_ns) AS time_ns
      FROM file_accesses LEFT JOIN stacks USING (process, stack) GROUP BY ALL
    ) GROUP BY ALL ORDER BY timeNs DESC LIMIT ${LISTED}`,
  );
}

/** `rows` have a name, a duration and a stack, which stands for as many calls as its weight says. */
function siteTimes(store: ProfileStore, rows: string): Promise<SiteTime[]> {
  return store.rowsIfAny(
    'stacks',
    `
    SELECT * EXCLUDE (time_ns), time_ns / sum(time_ns) OVER (PARTITION BY name) AS share FROM (
      SELECT name, function, file, line, operator, is_users AS isUsers,
        sum(greatest(1, duration_ns)::DOUBLE * stack_weight) AS time_ns
      FROM ${rows} JOIN stacks USING (process, stack) GROUP BY ALL
    ) ORDER BY share DESC, function, line`,
  );
}

/** A graph's kernels come from where they were captured, if that call has a stack. */
export function kernelSites(store: ProfileStore): Promise<SiteTime[]> {
  const stacked = '(SELECT process, correlation, stack, stack_weight FROM whole.calls WHERE stack IS NOT NULL)';
  return siteTimes(
    store,
    `(
    SELECT kernels.process, name, duration_ns, coalesce(capture.stack, launch.stack) AS stack,
      coalesce(capture.stack_weight, launch.stack_weight) AS stack_weight
    FROM kernels
    LEFT JOIN ${stacked} AS launch ON launch.process = kernels.process AND launch.correlation = kernels.correlation
    LEFT JOIN ${stacked} AS capture ON capture.process = kernels.process AND capture.correlation = capture_correlation)`,
  );
}

export function callSites(store: ProfileStore): Promise<SiteTime[]> {
  return siteTimes(store, 'calls');
}
