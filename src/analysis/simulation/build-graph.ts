/**
 * Derives the dependency graph (graph.ts) from a recording, in these steps:
 * 1. host-order.ts orders the calls of each thread, and finds the call that queued each piece of work.
 * 2. engines.ts gives each piece of work the engine that it occupies.
 * 3. dependencies.ts finds what each node waited for, and polling.ts the threads that waited without a call.
 * 4. latencies.ts sets the costs before GPU work, and `setHostCosts` those of calls.
 * 5. `inRecordedOrder` sorts the nodes for the scheduler.
 */

import type { DeviceInfo } from '../../gpu/device.ts';
import { linkDependencies } from './dependencies.ts';
import { enginesOf } from './engines.ts';
import type { NodeIndex, SimulationEvents } from './event-types.ts';
import { blocksItsCall, Edges, type Graph, type LaneColumn, Mode, NONE, noNodes } from './graph.ts';
import { hostOrder, laneIndicesOf } from './host-order.ts';
import { setLatencies } from './latencies.ts';
import { linkPolling } from './polling.ts';

/** Splits each call's time into what it spent waiting, which a simulation works out anew, and what it needs anyway. */
function setHostCosts(graph: Graph, readyNs: Float64Array): void {
  const { events, order, leadFrom, callOf, costs, recorded } = graph;
  const { callCount, startNs, endNs } = events;
  const { leadNs, selfNs, afterWaitNs, mode } = costs;
  const hasBegun = new Uint8Array(callCount);
  for (const node of order) {
    const call = callOf[node];
    if (call === NONE && leadFrom[node] !== NONE) {
      const gapNs = startNs[node] - endNs[leadFrom[node]];
      leadNs[node] = node < callCount ? Math.max(0, gapNs) : gapNs;
      recorded.startCause[node] = leadFrom[node];
    }
    if (mode[node] === Mode.synchronizing) {
      afterWaitNs[node] = endNs[node] - Math.max(startNs[node], readyNs[node]);
      if (selfNs[node] === endNs[node] - startNs[node]) selfNs[node] = Math.max(0, afterWaitNs[node]);
      if (readyNs[node] <= startNs[node]) recorded.endCause[node] = NONE;
    } else if (blocksItsCall(graph, node)) {
      // What a blocking call takes beyond the work that it waits for is its own, spent on staging.
      const waitedNs = hasBegun[call] ? 0 : Math.max(0, readyNs[node] - startNs[call]);
      const overheadNs = selfNs[call] + afterWaitNs[call] - waitedNs - selfNs[node];
      selfNs[call] = Math.max(0, overheadNs);
      afterWaitNs[call] = Math.min(0, overheadNs);
      const afterWorkNs = Math.max(0, endNs[call] - endNs[node]);
      graph.afterWorkShare[call] = overheadNs > 0 ? Math.min(1, afterWorkNs / overheadNs) : 0;
      hasBegun[call] = 1;
    }
  }
}

/**
 * Engines serve work in the order in which it is scheduled, so that should be the recorded order. The sort key of a
 * node is its recorded start, raised to the keys of all that it depends on, which keeps the order topological.
 */
function inRecordedOrder(graph: Graph): Int32Array {
  const { events, order, previousOf, leadFrom, callOf, edges } = graph;
  const sortKeysNs = new Float64Array(events.count);
  // A blocking call returns after its work, so what depends on the call must sort after that work.
  const doneKeysNs = new Float64Array(events.count);
  const positions = new Int32Array(events.count);
  for (let position = 0; position < order.length; position++) {
    const node = order[position];
    const call = callOf[node];
    let keyNs = call === NONE ? events.startNs[node] : Math.max(events.startNs[node], doneKeysNs[call]);
    if (previousOf[node] !== NONE) keyNs = Math.max(keyNs, doneKeysNs[previousOf[node]]);
    if (leadFrom[node] !== NONE) keyNs = Math.max(keyNs, doneKeysNs[leadFrom[node]]);
    for (let edge = edges.first[node]; edge !== NONE; edge = edges.next[edge])
      keyNs = Math.max(keyNs, doneKeysNs[edges.target[edge]]);
    sortKeysNs[node] = keyNs;
    doneKeysNs[node] = keyNs;
    positions[node] = position;
    if (blocksItsCall(graph, node)) doneKeysNs[call] = keyNs;
  }
  return Int32Array.from(
    Array.from(order).sort((a, b) => sortKeysNs[a] - sortKeysNs[b] || positions[a] - positions[b]),
  );
}

/** The last node of each lane. A thread that never touches GPU work, such as a watchdog, does not end the run. */
function terminalNodesOf({ events, order, costs }: Graph, lanes: LaneColumn, workCount: Int32Array): NodeIndex[] {
  const lastInLane: NodeIndex[] = [];
  const touchesGpu: boolean[] = [];
  for (const node of order) {
    const lane = lanes[node];
    if (
      node < events.callCount ||
      lastInLane[lane] === undefined ||
      events.endNs[node] >= events.endNs[lastInLane[lane]]
    )
      lastInLane[lane] = node;
    touchesGpu[lane] ||= node >= events.callCount || workCount[node] > 0 || costs.mode[node] === Mode.synchronizing;
  }
  return lastInLane.filter((_, lane) => touchesGpu[lane]);
}

export function buildGraph(events: SimulationEvents, devices: DeviceInfo[]): Graph {
  const { count, startNs, endNs } = events;
  const lanes = laneIndicesOf(events);
  const host = hostOrder(events, lanes);
  const graph: Graph = {
    events,
    order: host.issueOrder,
    previousOf: host.previousOf,
    callOf: host.callOf,
    leadFrom: host.leadFrom,
    edges: new Edges(count),
    overlapShare: new Float32Array(count),
    afterWorkShare: new Float32Array(events.callCount),
    engine: enginesOf(events, devices),
    exclusiveShare: new Float32Array(count).fill(1),
    terminalNodes: [],
    costs: {
      leadNs: new Float64Array(count),
      selfNs: endNs.map((end, node) => end - startNs[node]),
      afterWaitNs: new Float64Array(count),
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
  return { ...graph, order: inRecordedOrder(graph), terminalNodes: terminalNodesOf(graph, lanes, host.workCount) };
}
