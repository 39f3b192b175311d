/**
 * A thread that polls the GPU, or sleeps until a callback, makes no call that says so. It gives itself away by resuming
 * just as its work ends, nearly every time.
 */

import { getOrCreate } from '../../base/collections.ts';
import type { CallIndex, LabelIndex, WorkIndex } from './event-types.ts';
import { type Graph, type LaneColumn, labelOf, Mode, NONE } from './graph.ts';

/** A silence is the time between two calls of a thread. */
const SHORTEST_SILENCE_NS = 200_000;
/** How soon the thread must resume: at most, and as a share of its silence. */
const LONGEST_RESPONSE_NS = 250_000;
const RESPONSE_SHARE = 0.05;
const NEARLY_ALWAYS = 0.75;

/** Makes each call that ends such a silence follow the work, and returns how many there are. */
export function linkPolling({ events, order, previousOf, leadFrom, callOf, costs }: Graph, lanes: LaneColumn): number {
  const { callCount, startNs, endNs, label } = events;
  const lastQueuedByLane: WorkIndex[] = [];
  const silencesByLabel = new Map<LabelIndex, { count: number; polls: [call: CallIndex, work: WorkIndex][] }>();
  for (const node of order) {
    if (callOf[node] !== NONE) lastQueuedByLane[lanes[callOf[node]]] = node;
    const previous = previousOf[node];
    const work = lastQueuedByLane[lanes[node]];
    if (node >= callCount || work === undefined || leadFrom[node] !== previous) continue;
    const silenceNs = startNs[node] - endNs[previous];
    if (silenceNs < SHORTEST_SILENCE_NS || endNs[work] <= endNs[previous]) continue;
    const tally = getOrCreate(silencesByLabel, label[work], () => ({ count: 0, polls: [] }));
    tally.count++;
    const responseNs = startNs[node] - endNs[work];
    const isPrompt = responseNs >= 0 && responseNs <= Math.min(LONGEST_RESPONSE_NS, silenceNs * RESPONSE_SHARE);
    const waitsAnyway = costs.mode[node] === Mode.synchronizing && labelOf(events, node).callKind === 'wait';
    if (isPrompt && !waitsAnyway) tally.polls.push([node, work]);
  }
  const polls = [...silencesByLabel.values()].flatMap((tally) =>
    tally.polls.length >= tally.count * NEARLY_ALWAYS ? tally.polls : [],
  );
  for (const [call, work] of polls) leadFrom[call] = work;
  return polls.length;
}
