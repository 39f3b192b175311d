/** Walks back from the end of a run, each time to whatever held things up. */

import { getOrCreate } from '../../base/collections.ts';
import { shortNames } from '../kernels/names.ts';
import { type Graph, labelOf, Mode, NONE } from './graph.ts';
import { endOf, type Outcome } from './schedule.ts';
import type { PathSegment, PathTotal, SegmentKind } from './types.ts';

/** `lead` is the time before the node's start: the host's before a call, or latency before work. */
type Visit = (node: number, isLead: boolean, startNs: number, endNs: number) => void;

/** Visits the path from its end to its start, which it returns. */
function walk({ events, callOf }: Graph, outcome: Outcome, visit: Visit): number {
  const { startNs, endNs, startCause, endCause } = outcome.schedule;
  const floorNs = events.isExcerpt ? events.startNs[events.callCount] : -Infinity;
  const isVisited = new Uint8Array(events.count);
  let [node, nowNs, isAtReturn] = [outcome.last, endOf(outcome), true];
  const backTo = (timeNs: number, isLead: boolean): void => {
    const fromNs = Math.max(timeNs, floorNs);
    if (fromNs >= nowNs) return;
    visit(node, isLead, fromNs, nowNs);
    nowNs = fromNs;
  };
  while (nowNs > floorNs) {
    const awaited = isAtReturn ? endCause[node] : NONE;
    if (awaited !== NONE && !isVisited[awaited]) {
      backTo(endNs[awaited], false);
      node = awaited;
    }
    isVisited[node] = 1;
    backTo(startNs[node], false);
    const cause = startCause[node];
    if (cause === NONE || isVisited[cause]) break;
    // Work that its own call waits for leads into that call, not to its return.
    isAtReturn = cause !== callOf[node] || endCause[cause] === NONE || callOf[endCause[cause]] !== cause;
    if (isAtReturn) backTo(endNs[cause], true);
    node = cause;
  }
  return nowNs;
}

/** The gap before work with no call is most likely the host's. */
function kindOf({ events, callOf }: Graph, node: number, isLead: boolean): SegmentKind {
  return isLead ? (callOf[node] === NONE ? 'host' : 'latency') : labelOf(events, node).of;
}

export function pathStart(graph: Graph, outcome: Outcome): number {
  return walk(graph, outcome, () => {});
}

export function pathTotals(graph: Graph, outcome: Outcome): PathTotal[] {
  const { events, order, costs } = graph;
  const { startNs, endNs, endCause } = outcome.schedule;
  const names = shortNames(events.labels.flatMap(({ of, name }) => (of === 'kernel' ? [name] : [])));
  const totals = new Map<string, PathTotal>();
  const byLabel = events.labels.map(({ of: kind, name }) =>
    getOrCreate(totals, `${kind} ${name}`, () => ({
      kind,
      name,
      shortName: kind === 'kernel' ? names.get(name) : undefined,
      timeNs: 0,
      share: 0,
      totalNs: 0,
      waitingNs: kind === 'call' ? 0 : undefined,
    })),
  ) as Required<PathTotal>[];
  const lengthNs =
    endOf(outcome) -
    walk(graph, outcome, (node, isLead, fromNs, toNs) => {
      const kind = kindOf(graph, node, isLead);
      const total = isLead
        ? getOrCreate(totals, kind, () => ({ kind, timeNs: 0, share: 0 }))
        : byLabel[events.label[node]];
      total.timeNs += toNs - fromNs;
    });
  for (const node of order) {
    const [total, awaited] = [byLabel[events.label[node]], endCause[node]];
    total.totalNs += endNs[node] - startNs[node];
    if (awaited === NONE) continue;
    const stagingNs = costs.mode[node] === Mode.blocks ? costs.ownNs[node] : 0;
    total.waitingNs += Math.max(0, Math.min(endNs[awaited], endNs[node]) - startNs[node] - stagingNs);
  }
  const rounded = (ns: number | undefined): number | undefined => ns && Math.round(ns);
  return [...totals.values()]
    .map((total) => ({
      ...total,
      timeNs: Math.round(total.timeNs),
      share: total.timeNs / (lengthNs || 1),
      totalNs: rounded(total.totalNs),
      waitingNs: rounded(total.waitingNs),
    }))
    .sort(
      (a, b) => b.timeNs - a.timeNs || (b.waitingNs ?? 0) - (a.waitingNs ?? 0) || (b.totalNs ?? 0) - (a.totalNs ?? 0),
    );
}

function segmentOf(graph: Graph, node: number, isLead: boolean, startNs: number, endNs: number): PathSegment {
  const { events } = graph;
  const kind = kindOf(graph, node, isLead);
  const known = (values: Float64Array): number | undefined => (Number.isNaN(values[node]) ? undefined : values[node]);
  const place =
    node < events.callCount
      ? { thread: known(events.lane) }
      : { device: known(events.device), stream: known(events.lane) };
  const event = kind === 'host' ? {} : { name: labelOf(events, node).name, correlation: known(events.correlation) };
  return { kind, startNs, endNs, process: events.process[node], ...place, ...event };
}

/** Past `most` segments, neighbouring short ones are merged. */
export function pathSegments(graph: Graph, outcome: Outcome, most: number): PathSegment[] {
  let count = 0;
  const lengthNs = endOf(outcome) - walk(graph, outcome, () => count++);
  const shortestNs = count > most ? (2 * lengthNs) / Math.max(1, most - 1) : 0;
  const segments: PathSegment[] = [];
  let longestNs = 0;
  walk(graph, outcome, (node, isLead, startNs, endNs) => {
    const later = segments.at(-1);
    if (!later || later.endNs - startNs > shortestNs) {
      segments.push(segmentOf(graph, node, isLead, startNs, endNs));
      longestNs = endNs - startNs;
      return;
    }
    const merged = { startNs, endNs: later.endNs, merged: (later.merged ?? 1) + 1 };
    if (endNs - startNs <= longestNs) Object.assign(later, merged);
    else segments[segments.length - 1] = { ...segmentOf(graph, node, isLead, startNs, endNs), ...merged };
    longestNs = Math.max(longestNs, endNs - startNs);
  });
  return segments.reverse();
}
