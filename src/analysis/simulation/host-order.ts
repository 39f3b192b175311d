/** The order of the host's calls, within threads and between them, and of the work that they queue. */

import type { CallIndex, CorrelationId, ProcessIndex, SimulationEvents, WorkIndex } from './event-types.ts';
import { type LaneColumn, type LaneIndex, labelOf, labelTest, NONE, type NodeColumn, noNodes } from './graph.ts';

/** A thread that makes this many calls in a row is the one that drives its process. A watchdog makes fewer. */
const TURN_CALLS = 3;
/** Work with no call that starts this soon after its stream's previous work was queued together with it. */
const QUEUED_TOGETHER_NS = 50_000;

export interface HostOrder {
  /** Each call, followed by the work that it queued. */
  issueOrder: Int32Array;
  /** These three become the `Graph`'s columns of the same names. */
  previousOf: NodeColumn;
  leadFrom: NodeColumn;
  callOf: NodeColumn;
  /** The number of pieces of work that each call queued. */
  workCount: Int32Array;
  callWith(process: ProcessIndex, correlation: CorrelationId): CallIndex;
}

const correlationKey = (process: ProcessIndex, correlation: CorrelationId): number => process * 2 ** 33 + correlation;

/** Numbers each thread, and each stream of each device. */
export function laneIndicesOf({ count, callCount, process, device, lane }: SimulationEvents): LaneColumn {
  const lanes = new Int32Array(count);
  // An owner is the host side of a process, or one of its devices. Ids are unique only within an owner.
  const lanesByOwner = new Map<number, Map<number, LaneIndex>>();
  let laneCount = 0;
  for (let node = 0; node < count; node++) {
    const owner = process[node] * 4096 + (node < callCount ? 0 : 1 + (device[node] || 0));
    const lanesById = lanesByOwner.get(owner) ?? new Map<number, LaneIndex>();
    if (lanesById.size === 0) lanesByOwner.set(owner, lanesById);
    if (!lanesById.has(lane[node])) lanesById.set(lane[node], laneCount++);
    lanes[node] = lanesById.get(lane[node]) as LaneIndex;
  }
  return lanes;
}

/**
 * No recording says when a thread wakes another. One that falls silent just before another resumes is taken to have
 * handed over, as a framework's backward thread does. A new thread follows its process, and a new process those that
 * have ended.
 */
function handOvers(events: SimulationEvents, calls: CallIndex[], previousOf: NodeColumn): NodeColumn {
  const { startNs, endNs, process } = events;
  const leadFrom = previousOf.slice();
  const next = noNodes(events.callCount);
  const lastOfProcess = new Map<ProcessIndex, CallIndex>();
  for (const call of calls) {
    if (previousOf[call] !== NONE) next[previousOf[call]] = call;
    lastOfProcess.set(process[call], call);
  }
  // A turn is a row of calls by one thread. `lastOfTurn` ends the latest one with `TURN_CALLS` or more.
  const turns = new Map<ProcessIndex, { latest: CallIndex; length: number; lastOfTurn: CallIndex }>();
  let lastOfEnded = NONE;
  for (const call of calls) {
    const turn = turns.get(process[call]) ?? { latest: lastOfEnded, length: 0, lastOfTurn: NONE };
    if (turn.length === 0) turns.set(process[call], turn);
    const previous = previousOf[call];
    const handingOver = turn.lastOfTurn;
    if (previous === NONE) {
      const isRunning = turn.latest !== NONE && endNs[turn.latest] > startNs[call];
      leadFrom[call] = isRunning ? previousOf[turn.latest] : turn.latest;
    } else if (
      handingOver > previous &&
      startNs[handingOver] >= endNs[previous] &&
      endNs[handingOver] <= startNs[call]
    ) {
      const silenceNs = next[handingOver] === NONE ? Infinity : startNs[next[handingOver]] - endNs[handingOver];
      if (silenceNs > 2 * (startNs[call] - endNs[handingOver])) leadFrom[call] = handingOver;
    }
    turn.length = previous !== NONE && previous === turn.latest ? turn.length + 1 : 1;
    turn.latest = call;
    if (turn.length >= TURN_CALLS) turn.lastOfTurn = call;
    if (lastOfProcess.get(process[call]) === call) lastOfEnded = call;
  }
  return leadFrom;
}

/** For each piece of work, the call after which it was queued. */
function queuedAfterOf(
  events: SimulationEvents,
  lanes: LaneColumn,
  callOf: NodeColumn,
  calls: CallIndex[],
): NodeColumn {
  const { count, callCount, startNs, endNs } = events;
  const queuedAfter = callOf.slice();
  const lastInStream: WorkIndex[] = [];
  let startedCalls = 0;
  for (let work = callCount; work < count; work++) {
    const previous = lastInStream[lanes[work]];
    lastInStream[lanes[work]] = work;
    while (startedCalls < calls.length && startNs[calls[startedCalls]] <= startNs[work]) startedCalls++;
    if (callOf[work] !== NONE) continue;
    const isTogether = previous !== undefined && startNs[work] - endNs[previous] < QUEUED_TOGETHER_NS;
    queuedAfter[work] = isTogether ? queuedAfter[previous] : (calls[startedCalls - 1] ?? NONE);
  }
  return queuedAfter;
}

function issueOrderOf({ count, callCount }: SimulationEvents, calls: CallIndex[], queuedAfter: NodeColumn): Int32Array {
  // A linked list of work for each call. The first list is for work that was queued before any call.
  const firstAfterCall = noNodes(callCount + 1);
  const nextAfterCall = noNodes(count);
  for (let work = count - 1; work >= callCount; work--) {
    nextAfterCall[work] = firstAfterCall[queuedAfter[work] + 1];
    firstAfterCall[queuedAfter[work] + 1] = work;
  }
  const issueOrder = new Int32Array(calls.length + count - callCount);
  let length = 0;
  for (const call of [NONE, ...calls]) {
    if (call !== NONE) issueOrder[length++] = call;
    for (let work = firstAfterCall[call + 1]; work !== NONE; work = nextAfterCall[work]) issueOrder[length++] = work;
  }
  return issueOrder;
}

export function hostOrder(events: SimulationEvents, lanes: LaneColumn): HostOrder {
  const { count, callCount, process, correlation, startNs, endNs } = events;
  const previousOf = noNodes(count);
  const callOf = noNodes(count);
  const workCount = new Int32Array(callCount);
  const byCorrelation = new Map<number, CallIndex>();
  const callWith: HostOrder['callWith'] = (process, correlation) =>
    byCorrelation.get(correlationKey(process, correlation)) ?? NONE;
  const isQuery = labelTest(events, ({ name }) => /(Event|Stream)Query$|^clGetEventInfo/.test(name));
  const calls: CallIndex[] = [];
  const lastOnThread: CallIndex[] = [];
  for (let call = 0; call < callCount; call++) {
    const previous = lastOnThread[lanes[call]] ?? NONE;
    // Some tools list the driver's calls inside the runtime's.
    const isNested = previous !== NONE && startNs[call] < endNs[previous] && endNs[call] <= endNs[previous];
    // How often a loop polls depends on how long the GPU takes, so its calls count as silence.
    if (previous !== NONE && isQuery(call) && isQuery(previous)) continue;
    if (!isNested) {
      previousOf[call] = previous;
      lastOnThread[lanes[call]] = call;
      calls.push(call);
    }
    // Where calls share a correlation, one of a known kind wins.
    const ownsCorrelation =
      labelOf(events, call).callKind !== 'other' || callWith(process[call], correlation[call]) === NONE;
    if (ownsCorrelation && !Number.isNaN(correlation[call]))
      byCorrelation.set(correlationKey(process[call], correlation[call]), isNested ? previous : call);
  }
  for (let work = callCount; work < count; work++) {
    callOf[work] = callWith(process[work], correlation[work]);
    if (callOf[work] !== NONE) workCount[callOf[work]]++;
  }
  const issueOrder = issueOrderOf(events, calls, queuedAfterOf(events, lanes, callOf, calls));
  return { issueOrder, previousOf, leadFrom: handOvers(events, calls, previousOf), callOf, workCount, callWith };
}
