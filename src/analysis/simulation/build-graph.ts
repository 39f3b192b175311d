import type { DeviceInfo } from '../../gpu/device.ts';
import { linkDependencies } from './dependencies.ts';
import { enginesOf } from './engines.ts';
import type { SimulationEvents } from './event-types.ts';
import { Edges, type Graph, Mode, NONE, noNodes } from './graph.ts';
import { hostOrder, laneNumbers } from './host-order.ts';
import { setLatencies } from './latencies.ts';
import { linkPolling } from './polling.ts';

/** Splits each call's time into what it spent waiting, which a replay works out anew, and what it needs anyway. */
function setHostCosts({ events, order, follows, callOf, costs, recorded }: Graph, readyNs: Float64Array): void {
  const { callCount, startNs, endNs } = events;
  const { leadNs, ownNs, afterNs, mode } = costs;
  const hasBegun = new Uint8Array(callCount);
  for (const node of order) {
    const call = callOf[node];
    if (call === NONE && follows[node] !== NONE) {
      const gapNs = startNs[node] - endNs[follows[node]];
      leadNs[node] = node < callCount ? Math.max(0, gapNs) : gapNs;
      recorded.startCause[node] = follows[node];
    }
    if (mode[node] === Mode.waits) {
      afterNs[node] = endNs[node] - Math.max(startNs[node], readyNs[node]);
      if (ownNs[node] === endNs[node] - startNs[node]) ownNs[node] = Math.max(0, afterNs[node]);
      if (readyNs[node] <= startNs[node]) recorded.endCause[node] = NONE;
    } else if (call !== NONE && mode[call] === Mode.blocks) {
      // What a blocking call takes beyond the work that it waits for is spent before that work, on staging.
      const waitedNs = hasBegun[call] ? 0 : Math.max(0, readyNs[node] - startNs[call]);
      const overheadNs = ownNs[call] + afterNs[call] - waitedNs - ownNs[node];
      [ownNs[call], afterNs[call]] = [Math.max(0, overheadNs), Math.min(0, overheadNs)];
      hasBegun[call] = 1;
    }
  }
}

/** Engines serve work in the order in which it is replayed, so that should be the recorded one as far as it can. */
function inRecordedOrder({ events, order, before, follows, callOf, edges, costs }: Graph): Int32Array {
  const [turnsNs, lastTurnsNs] = [new Float64Array(events.count), new Float64Array(events.count)];
  const places = new Int32Array(events.count);
  for (let place = 0; place < order.length; place++) {
    const node = order[place];
    const call = callOf[node];
    let turnNs = call === NONE ? events.startNs[node] : Math.max(events.startNs[node], lastTurnsNs[call]);
    if (before[node] !== NONE) turnNs = Math.max(turnNs, lastTurnsNs[before[node]]);
    if (follows[node] !== NONE) turnNs = Math.max(turnNs, lastTurnsNs[follows[node]]);
    for (let edge = edges.first[node]; edge !== NONE; edge = edges.next[edge])
      turnNs = Math.max(turnNs, lastTurnsNs[edges.target[edge]]);
    turnsNs[node] = lastTurnsNs[node] = turnNs;
    places[node] = place;
    if (call !== NONE && costs.mode[call] === Mode.blocks) lastTurnsNs[call] = turnNs;
  }
  return Int32Array.from(Array.from(order).sort((a, b) => turnsNs[a] - turnsNs[b] || places[a] - places[b]));
}

/** A thread that never touches the GPU's work, such as a watchdog, does not decide when the run ends. */
function finalsOf({ events, order, costs }: Graph, lanes: Int32Array, workCount: Int32Array): number[] {
  const [last, matters]: [number[], boolean[]] = [[], []];
  for (const node of order) {
    const lane = lanes[node];
    if (node < events.callCount || last[lane] === undefined || events.endNs[node] >= events.endNs[last[lane]])
      last[lane] = node;
    matters[lane] ||= node >= events.callCount || workCount[node] > 0 || costs.mode[node] === Mode.waits;
  }
  return last.filter((_, lane) => matters[lane]);
}

export function buildGraph(events: SimulationEvents, devices: DeviceInfo[]): Graph {
  const { count, startNs, endNs } = events;
  const lanes = laneNumbers(events);
  const host = hostOrder(events, lanes);
  const graph: Graph = {
    events,
    order: host.issued,
    before: host.before,
    callOf: host.callOf,
    follows: host.follows,
    edges: new Edges(count),
    overlapShare: new Float32Array(count),
    engine: enginesOf(events, devices),
    holdShare: new Float32Array(count).fill(1),
    finals: [],
    costs: {
      leadNs: new Float64Array(count),
      ownNs: endNs.map((end, node) => end - startNs[node]),
      afterNs: new Float64Array(count),
      mode: new Uint8Array(count),
    },
    originNs: startNs[events.callCount],
    recorded: { startNs, endNs, startCause: noNodes(count), endCause: noNodes(count) },
    inferredDependencies: 0,
    polls: 0,
    compilingNs: 0,
  };
  const readyNs = linkDependencies(graph, host, lanes);
  graph.polls = linkPolling(graph, lanes);
  setLatencies(graph, readyNs, devices);
  setHostCosts(graph, readyNs);
  return { ...graph, order: inRecordedOrder(graph), finals: finalsOf(graph, lanes, host.workCount) };
}
