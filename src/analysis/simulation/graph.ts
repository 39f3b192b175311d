/**
 * The dependency graph. A node is an event's index: a host call, or a piece of GPU work.
 *
 *   thread   ── host ──[ launch ]── host ──[ wait ........... ]──
 *                             \ lead                   / after
 *   stream   ──[ earlier work ]─ after ─[ work ]──────
 */
import type { Label, SimulationEvents } from './event-types.ts';

export const NONE = -1;

/** How far the host's clock and the GPU's may disagree. */
export const CLOCK_SLACK_NS = 5000;

export const Mode = {
  /** A call that waits for nothing, or work that keeps its stream's order. */
  plain: 0,
  /** A call that returns only when what it awaits has ended. */
  waits: 1,
  /** A call that returns only when its own work has ended. */
  blocks: 2,
  /** Work that does not wait for its stream. */
  ahead: 3,
  /** Work that its stream does not wait for. */
  aside: 4,
} as const;

/** All that a change can alter, for each node. */
export interface Costs {
  /** The host's time before a call, or the latency from a call's end to its work. */
  leadNs: Float64Array;
  /** Without any waiting. */
  ownNs: Float64Array;
  /** From the end of what it awaits to a call's return, or to the start of work. */
  afterNs: Float64Array;
  mode: Uint8Array;
}

/** When each node ran, and which node held up its start and its end. */
export interface Schedule {
  startNs: Float64Array;
  endNs: Float64Array;
  startCause: Int32Array;
  endCause: Int32Array;
}

/** What each node awaits beyond its thread or stream, as linked lists. */
export class Edges {
  readonly first: Int32Array;
  readonly next: number[] = [];
  readonly target: number[] = [];
  /** Whether all that came before the target in its stream is awaited too. */
  readonly isWholeStream: boolean[] = [];

  constructor(nodes: number) {
    this.first = noNodes(nodes);
  }

  add(node: number, target: number, isWholeStream: boolean): void {
    this.next.push(this.first[node]);
    this.first[node] = this.target.push(target) - 1;
    this.isWholeStream.push(isWholeStream);
  }
}

export interface Graph {
  events: SimulationEvents;
  /** Every node comes after all that it depends on. Calls made inside other calls are left out. */
  order: Int32Array;
  /** The previous call of a thread, or the previous work of a stream. */
  before: Int32Array;
  /** The call that queued a piece of work. */
  callOf: Int32Array;
  /** What `leadNs` counts from: for a call, `before`, the call that handed over to its thread, or polled work. */
  follows: Int32Array;
  edges: Edges;
  /** The part of the previous work's time that a piece of work may overlap. */
  overlapShare: Float32Array;
  /** The copy engine, or the SMs, that a piece of work needs, and the part of its time for which it keeps others out. */
  engine: Int32Array;
  holdShare: Float32Array;
  /** The nodes whose end may be the run's. */
  finals: number[];
  costs: Costs;
  /** The GPU may have been busy before the recording began, so no work is replayed before this. */
  originNs: number;
  recorded: Schedule;
  inferredDependencies: number;
  polls: number;
  compilingNs: number;
}

export function noNodes(count: number): Int32Array {
  return new Int32Array(count).fill(NONE);
}

export function labelOf({ labels, label }: SimulationEvents, node: number): Label {
  return labels[label[node]];
}

export function crossesLink({ of, name }: Label): boolean {
  return of === 'copy' && /^(Hto[DA]|[DA]toH)$/.test(name);
}

/** A test of labels, answered once for each. */
export function labelTest(events: SimulationEvents, test: (label: Label) => boolean): (node: number) => boolean {
  const answers = events.labels.map(test);
  return (node) => answers[events.label[node]];
}

/** The number of values up to a limit, in an ascending list. */
export function countUpTo(values: ArrayLike<number>, limit: number): number {
  let [low, high] = [0, values.length];
  while (low < high) {
    const middle = (low + high) >> 1;
    if (values[middle] <= limit) low = middle + 1;
    else high = middle;
  }
  return low;
}
