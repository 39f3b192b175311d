/** The order of the host's calls, within threads and between them, and of the work that they queue. */
import type { SimulationEvents } from './event-types.ts';
import { labelOf, labelTest, NONE, noNodes } from './graph.ts';

/** A thread that makes this many calls in a row has the floor. A watchdog makes fewer. */
const TURN_CALLS = 3;
/** Work with no call that starts this soon after its stream's last was queued with that. */
const QUEUED_TOGETHER_NS = 50_000;

export interface HostOrder {
  /** Each call, followed by the work that it queued. */
  issued: Int32Array;
  before: Int32Array;
  follows: Int32Array;
  callOf: Int32Array;
  /** The number of pieces of work that each call queued. */
  workCount: Int32Array;
  callWith(process: number, correlation: number): number;
}

const keyOf = (process: number, id: number): number => process * 2 ** 33 + id;

/** Numbers each thread, and each stream of each device. */
export function laneNumbers({ count, callCount, process, device, lane }: SimulationEvents): Int32Array {
  const numbers = new Int32Array(count);
  const owners = new Map<number, Map<number, number>>();
  let lanes = 0;
  for (let node = 0; node < count; node++) {
    const owner = process[node] * 4096 + (node < callCount ? 0 : 1 + (device[node] || 0));
    const own = owners.get(owner) ?? new Map<number, number>();
    if (own.size === 0) owners.set(owner, own);
    if (!own.has(lane[node])) own.set(lane[node], lanes++);
    numbers[node] = own.get(lane[node]) as number;
  }
  return numbers;
}

/**
 * No recording says when a thread wakes another. One that falls silent just before another resumes is taken to have
 * handed over, as a framework's backward thread does. A new thread follows its process, and a new process those that
 * have ended.
 */
function handOvers(events: SimulationEvents, calls: number[], before: Int32Array): Int32Array {
  const { startNs, endNs, process } = events;
  const follows = before.slice();
  const next = noNodes(events.callCount);
  const lastOfProcess = new Map<number, number>();
  for (const call of calls) {
    if (before[call] !== NONE) next[before[call]] = call;
    lastOfProcess.set(process[call], call);
  }
  const turns = new Map<number, { latest: number; length: number; lastOfTurn: number }>();
  let lastOfEnded = NONE;
  for (const call of calls) {
    const turn = turns.get(process[call]) ?? { latest: lastOfEnded, length: 0, lastOfTurn: NONE };
    if (turn.length === 0) turns.set(process[call], turn);
    const [own, other] = [before[call], turn.lastOfTurn];
    if (own === NONE) {
      const isRunning = turn.latest !== NONE && endNs[turn.latest] > startNs[call];
      follows[call] = isRunning ? before[turn.latest] : turn.latest;
    } else if (other > own && startNs[other] >= endNs[own] && endNs[other] <= startNs[call]) {
      const silenceNs = next[other] === NONE ? Infinity : startNs[next[other]] - endNs[other];
      if (silenceNs > 2 * (startNs[call] - endNs[other])) follows[call] = other;
    }
    turn.length = own !== NONE && own === turn.latest ? turn.length + 1 : 1;
    turn.latest = call;
    if (turn.length >= TURN_CALLS) turn.lastOfTurn = call;
    if (lastOfProcess.get(process[call]) === call) lastOfEnded = call;
  }
  return follows;
}

/** For each piece of work, the call after which it was queued. */
function slotsOf(events: SimulationEvents, lanes: Int32Array, callOf: Int32Array, calls: number[]): Int32Array {
  const { count, callCount, startNs, endNs } = events;
  const slots = callOf.slice();
  const lastInStream: number[] = [];
  let begun = 0;
  for (let work = callCount; work < count; work++) {
    const previous = lastInStream[lanes[work]];
    lastInStream[lanes[work]] = work;
    while (begun < calls.length && startNs[calls[begun]] <= startNs[work]) begun++;
    if (callOf[work] !== NONE) continue;
    const isTogether = previous !== undefined && startNs[work] - endNs[previous] < QUEUED_TOGETHER_NS;
    slots[work] = isTogether ? slots[previous] : (calls[begun - 1] ?? NONE);
  }
  return slots;
}

function interleaved({ count, callCount }: SimulationEvents, calls: number[], slots: Int32Array): Int32Array {
  const [firstInSlot, nextInSlot] = [noNodes(callCount + 1), noNodes(count)];
  for (let work = count - 1; work >= callCount; work--) {
    nextInSlot[work] = firstInSlot[slots[work] + 1];
    firstInSlot[slots[work] + 1] = work;
  }
  const issued = new Int32Array(calls.length + count - callCount);
  let length = 0;
  for (const call of [NONE, ...calls]) {
    if (call !== NONE) issued[length++] = call;
    for (let work = firstInSlot[call + 1]; work !== NONE; work = nextInSlot[work]) issued[length++] = work;
  }
  return issued;
}

export function hostOrder(events: SimulationEvents, lanes: Int32Array): HostOrder {
  const { count, callCount, process, correlation, startNs, endNs } = events;
  const [before, callOf, workCount] = [noNodes(count), noNodes(count), new Int32Array(callCount)];
  const byCorrelation = new Map<number, number>();
  const callWith = (own: number, id: number): number => byCorrelation.get(keyOf(own, id)) ?? NONE;
  const isQuery = labelTest(events, ({ name }) => /(Event|Stream)Query$|^clGetEventInfo/.test(name));
  const [calls, lastOnThread]: number[][] = [[], []];
  for (let call = 0; call < callCount; call++) {
    const previous = lastOnThread[lanes[call]] ?? NONE;
    // Some tools list the driver's calls inside the runtime's.
    const isInner = previous !== NONE && startNs[call] < endNs[previous] && endNs[call] <= endNs[previous];
    // How often a loop polls depends on how long the GPU takes, so its calls count as silence.
    if (previous !== NONE && isQuery(call) && isQuery(previous)) continue;
    if (!isInner) {
      before[call] = previous;
      lastOnThread[lanes[call]] = call;
      calls.push(call);
    }
    const isNamed = labelOf(events, call).callKind !== 'other' || callWith(process[call], correlation[call]) === NONE;
    if (isNamed && !Number.isNaN(correlation[call]))
      byCorrelation.set(keyOf(process[call], correlation[call]), isInner ? previous : call);
  }
  for (let work = callCount; work < count; work++) {
    callOf[work] = callWith(process[work], correlation[work]);
    if (callOf[work] !== NONE) workCount[callOf[work]]++;
  }
  const issued = interleaved(events, calls, slotsOf(events, lanes, callOf, calls));
  return { issued, before, follows: handOvers(events, calls, before), callOf, workCount, callWith };
}
