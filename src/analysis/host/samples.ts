/** From sampled stacks to the host's functions, flat and as a tree. */

import { getOrCreate, sumOf } from '../../base/collections.ts';
import type {
  BlockedTime,
  FileTime,
  HostCallNode,
  HostFunction,
  HostReport,
  ThreadTime,
  WeighedFrame,
} from './types.ts';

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
function mergedTree(frames: WeighedFrame[]): Node {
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

export function hostReport(
  frames: WeighedFrame[],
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
