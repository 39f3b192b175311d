/** What the program's threads did on the CPU, from sampled stacks and timed file accesses. */

import { getOrCreate, sumOf } from '../../base/collections.ts';
import { derivedTable } from '../../profile/derived/table.ts';
import type { ProfileStore } from '../../profile/store.ts';
import { windowOf } from '../../profile/window.ts';
import { programsSamples } from '../utilization/overhead.ts';
import type { Site } from './sites.ts';

export interface ThreadTime {
  pid: number;
  thread: number;
  name?: string;
  userNs: number;
  kernelNs: number;
}

export interface HostFunction {
  name: string;
  /** Its source file, or else its executable or library. */
  where?: string;
  selfNs: number;
  totalNs: number;
  /** Shares are of all sampled CPU time. */
  selfShare: number;
  totalShare: number;
}

export interface HostCallNode extends HostFunction {
  children: HostCallNode[];
}

export interface BlockedTime extends Site {
  systemCall: string;
  timeNs: number;
}

export interface FileTime extends Site {
  operation: 'read' | 'write' | 'sync';
  /** The one that took the longest, and how many there were. */
  path: string;
  files: number;
  calls: number;
  bytes: number;
  timeNs: number;
}

export interface HostReport {
  /** The CPU time of all threads over the whole run or window, as the operating system counted it. */
  userNs: number;
  kernelNs: number;
  sampledNs: number;
  threads: ThreadTime[];
  /** The functions with the most self time, costliest first. */
  functions: HostFunction[];
  callTree: HostCallNode[];
  blocked: BlockedTime[];
  files: FileTime[];
}

/** A node of the tree of all sampled stacks, with the CPU time of those that end there. */
export interface WeightedFrame {
  /** An index into the same list, always an earlier one. -1 for none. */
  caller: number;
  name: string;
  where?: string;
  selfNs: number;
}

const LISTED = 50;

/** A window has only what lies between a thread's first and last totals, so its samples may show more. */
function threadsOfWindow(): string {
  const sampled = (state: string): string => `coalesce(sum(duration_ns) FILTER (state = '${state}'), 0)`;
  return `(
    SELECT process, thread, name, if(is_counted, user_ns, sampled_user_ns) AS user_ns, if(is_counted, kernel_ns, sampled_kernel_ns) AS kernel_ns
    FROM (
      SELECT *, user_ns + kernel_ns >= coalesce(sampled_user_ns + sampled_kernel_ns, 0) AS is_counted FROM threads FULL JOIN (
        SELECT process, thread, ${sampled('user')} AS sampled_user_ns, ${sampled('kernel')} AS sampled_kernel_ns
        FROM whole.host_samples WHERE state <> 'blocked' GROUP BY ALL
      ) USING (process, thread)))`;
}

function threadTimes(store: ProfileStore): Promise<ThreadTime[]> {
  const isWindow = windowOf(store.facts) !== undefined;
  return store.rowsIfAny(
    isWindow && store.rowCount('threads') === 0 ? 'host_samples' : 'threads',
    `
    SELECT pid, thread, name, user_ns AS userNs, kernel_ns AS kernelNs
    FROM ${isWindow ? threadsOfWindow() : 'threads'} JOIN processes USING (process)
    WHERE user_ns IS NOT NULL ORDER BY user_ns + kernel_ns DESC, thread`,
  );
}

async function weightedFrames(store: ProfileStore): Promise<WeightedFrame[]> {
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
  const byProcess = new Map<number, WeightedFrame[]>();
  for (const { process, name, where, ids, callers, times } of groups) {
    const frames = getOrCreate(byProcess, process, () => []);
    for (const [index, id] of ids.entries()) frames[id] = { caller: callers[index], name, where, selfNs: times[index] };
  }
  const all: WeightedFrame[] = [];
  for (const frames of byProcess.values()) {
    const first = all.length;
    for (const [id, frame] of Object.values(frames).entries())
      all.push({ ...frame, caller: frame.caller >= 0 && frame.caller < id ? frame.caller + first : -1 });
  }
  return all;
}

/** Libraries keep workers that sleep all their lives, so only the user's code and the main thread count. */
function blockedTimes(store: ProfileStore): Promise<BlockedTime[]> {
  return store.rowsIfAny(
    'host_samples',
    `
    SELECT system_call AS systemCall, function, file, line, sum(duration_ns) AS timeNs
    FROM ${programsSamples(store)} JOIN stacks USING (process, stack) JOIN processes USING (process)
    WHERE state = 'blocked' AND (is_users OR thread = pid) GROUP BY ALL ORDER BY timeNs DESC LIMIT ${LISTED}`,
  );
}

function fileTimes(store: ProfileStore): Promise<FileTime[]> {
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

interface Node {
  name: string;
  where?: string;
  selfNs: number;
  totalNs: number;
  callees: Map<string, Node>;
}

const LISTED_FUNCTIONS = 100;
const SMALLEST_BRANCH = 0.01;
/** Deeper than any recorded stack, so only a damaged profile gets there. */
const MAX_DEPTH = 1000;

function keyOf({ name, where }: Pick<Node, 'name' | 'where'>): string {
  return `${name}\0${where}`;
}

/** Frames differ by line and by process, and functions do not. */
function mergedTree(frames: WeightedFrame[]): Node {
  const totals = frames.map(({ selfNs }) => selfNs);
  for (let index = frames.length - 1; index >= 0; index--)
    if (frames[index].caller >= 0) totals[frames[index].caller] += totals[index];
  const root: Node = { name: '', selfNs: 0, totalNs: 0, callees: new Map() };
  const nodes: Node[] = [];
  for (const [index, { caller, name, where, selfNs }] of frames.entries()) {
    if (totals[index] === 0) continue;
    const create = (): Node => ({ name, where, selfNs: 0, totalNs: 0, callees: new Map() });
    nodes[index] = getOrCreate((nodes[caller] ?? root).callees, keyOf({ name, where }), create);
    nodes[index].selfNs += selfNs;
    nodes[index].totalNs += totals[index];
  }
  return root;
}

function buildHostReport(
  frames: WeightedFrame[],
  threads: ThreadTime[],
  blocked: BlockedTime[],
  files: FileTime[],
): HostReport | undefined {
  if (frames.length + threads.length === 0) return undefined;
  const sampledNs = sumOf(frames, ({ selfNs }) => selfNs);
  const withShares = ({ name, where, selfNs, totalNs }: Omit<Node, 'callees'>): HostFunction => ({
    name,
    where,
    selfNs,
    totalNs,
    selfShare: selfNs / sampledNs,
    totalShare: totalNs / sampledNs,
  });
  const flat = new Map<string, Omit<Node, 'callees'>>();
  const open = new Set<string>();
  const visit = (parent: Node, depth: number): HostCallNode[] =>
    [...(depth < MAX_DEPTH ? parent.callees : [])]
      .flatMap(([key, node]) => {
        const sum = getOrCreate(flat, key, () => ({ name: node.name, where: node.where, selfNs: 0, totalNs: 0 }));
        // A recursive function's time counts once.
        const isOutermost = !open.has(key);
        sum.selfNs += node.selfNs;
        if (isOutermost) sum.totalNs += node.totalNs;
        open.add(key);
        const children = visit(node, depth + 1);
        if (isOutermost) open.delete(key);
        return node.totalNs >= sampledNs * SMALLEST_BRANCH ? [{ ...withShares(node), children }] : [];
      })
      .sort((a, b) => b.totalNs - a.totalNs);
  const callTree = visit(mergedTree(frames), 0);
  const functions = [...flat.values()].sort((a, b) => b.selfNs - a.selfNs || b.totalNs - a.totalNs);
  return {
    userNs: sumOf(threads, ({ userNs }) => userNs),
    kernelNs: sumOf(threads, ({ kernelNs }) => kernelNs),
    sampledNs,
    threads,
    functions: functions.slice(0, LISTED_FUNCTIONS).map(withShares),
    callTree,
    blocked,
    files,
  };
}

export const hostReport = derivedTable<HostReport | undefined>('host', async (store) =>
  buildHostReport(
    ...(await Promise.all([weightedFrames(store), threadTimes(store), blockedTimes(store), fileTimes(store)])),
  ),
);
