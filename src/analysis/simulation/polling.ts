/**
 * A thread that polls the GPU, or sleeps until a callback, makes no call that says so. It gives itself away by resuming
 * just as its work ends, nearly every time.
 */

import { getOrCreate } from '../../base/collections.ts';
import { type Graph, labelOf, Mode, NONE } from './graph.ts';

const SHORTEST_SILENCE_NS = 200_000;
/** How soon the thread must resume: at most, and as a share of its silence. */
const LONGEST_RESPONSE_NS = 250_000;
const RESPONSE_SHARE = 0.05;
const NEARLY_ALWAYS = 0.75;

/** Makes each call that ends such a silence follow the work, and returns how many there are. */
export function linkPolling({ events, order, before, follows, callOf, costs }: Graph, lanes: Int32Array): number {
  const { callCount, startNs, endNs, label } = events;
  const lastOfThread: number[] = [];
  const silences = new Map<number, { count: number; polls: [call: number, work: number][] }>();
  for (const node of order) {
    if (callOf[node] !== NONE) lastOfThread[lanes[callOf[node]]] = node;
    const [previous, work] = [before[node], lastOfThread[lanes[node]]];
    if (node >= callCount || work === undefined || follows[node] !== previous) continue;
    const silenceNs = startNs[node] - endNs[previous];
    if (silenceNs < SHORTEST_SILENCE_NS || endNs[work] <= endNs[previous]) continue;
    const own = getOrCreate(silences, label[work], () => ({ count: 0, polls: [] }));
    own.count++;
    const responseNs = startNs[node] - endNs[work];
    const isPrompt = responseNs >= 0 && responseNs <= Math.min(LONGEST_RESPONSE_NS, silenceNs * RESPONSE_SHARE);
    const waitsAnyway = costs.mode[node] === Mode.waits && labelOf(events, node).callKind === 'wait';
    if (isPrompt && !waitsAnyway) own.polls.push([node, work]);
  }
  const polls = [...silences.values()].flatMap((own) =>
    own.polls.length >= own.count * NEARLY_ALWAYS ? own.polls : [],
  );
  for (const [call, work] of polls) follows[call] = work;
  return polls.length;
}
