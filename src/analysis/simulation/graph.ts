/**
 * The dependency graph of a run. A node is a host call, or a piece of GPU work: a kernel, memcpy or memset.
 *
 *   thread   ── lead ──[ launch ]── lead ──[ synchronize ...... ]──
 *                              \ lead                   / afterWait
 *   stream   ──[ earlier work ]─ afterWait ─[ work ]────
 *
 * A node depends on the previous node of its lane (a thread or a stream), on the call that queued it, on the targets of
 * its edges (events, wait lists, synchronization), and on an engine being free. From those and the node's `Costs`,
 * schedule.ts computes its start. A change edits the costs, and leaves the edges alone.
 *
 * build-graph.ts lists the steps that derive the graph from a recording.
 */

import type { CallIndex, Label, NodeIndex, SimulationEvents, WorkIndex } from './event-types.ts';

/** Stands for no node, edge or engine. */
export const NONE = -1;

/** A dense number for each thread and each stream, across processes and devices. */
export type LaneIndex = number;
/** A dense number for the SMs and each copy engine, across devices. */
export type EngineIndex = number;
/** An index into the lists of `Edges`. */
export type EdgeIndex = number;
/** For each node, another `NodeIndex` or `NONE`. */
export type NodeColumn = Int32Array;
/** For each node, its `LaneIndex`. */
export type LaneColumn = Int32Array;

/** How a node waits, or is waited for. */
export const Mode = {
  /** A call that waits for nothing, or work that keeps its stream's order. */
  plain: 0,
  /** A call that returns only when what it awaits has ended. */
  synchronizing: 1,
  /** A call that returns only when its own work has ended, up to its recorded `endCause`. */
  blocking: 2,
  /** Work that does not wait for its stream. */
  outOfOrder: 3,
  /** Work that its stream does not wait for. */
  detached: 4,
} as const;

/** All that a change can alter, for each node. */
export interface Costs {
  /** The host's time before a call, or the latency from a call's end to its work. */
  leadNs: Float64Array;
  /** The node's duration without any waiting. */
  selfNs: Float64Array;
  /** From the end of what it awaits to a call's return, or to the start of work. */
  afterWaitNs: Float64Array;
  mode: Uint8Array;
}

/** When each node ran, and which node held up its start and its end. */
export interface Schedule {
  startNs: Float64Array;
  endNs: Float64Array;
  startCause: NodeColumn;
  endCause: NodeColumn;
}

/** What each node awaits beyond its thread or stream, as linked lists. */
export class Edges {
  /** For each node, the `EdgeIndex` at the head of its list. */
  readonly first: Int32Array;
  readonly next: EdgeIndex[] = [];
  readonly target: NodeIndex[] = [];
  /** Whether all that came before the target in its stream is awaited too. */
  readonly isWholeStream: boolean[] = [];

  constructor(nodeCount: number) {
    this.first = noNodes(nodeCount);
  }

  add(node: NodeIndex, target: NodeIndex, isWholeStream: boolean): void {
    this.next.push(this.first[node]);
    this.first[node] = this.target.push(target) - 1;
    this.isWholeStream.push(isWholeStream);
  }
}

export interface Graph {
  events: SimulationEvents;
  /** The nodes in topological order. Calls made inside other calls are left out. */
  order: Int32Array;
  /** The previous call of a thread, or the previous work of a stream. */
  previousOf: NodeColumn;
  /** The call that queued a piece of work. */
  callOf: NodeColumn;
  /**
   * The node from whose end `leadNs` counts. For a call it is the thread's previous call, the call that handed over to
   * the thread, or polled work. For work with no recorded call it is the work before it.
   */
  leadFrom: NodeColumn;
  edges: Edges;
  /** The part of the previous work's time that a piece of work may overlap. */
  overlapShare: Float32Array;
  /** The part of a blocking call's own time that follows its work, as a download's copying out of staging does. */
  afterWorkShare: Float32Array;
  /** The `EngineIndex` that a piece of work needs, or `NONE`. */
  engine: Int32Array;
  /** The part of its time for which a piece of work keeps others off its engine. */
  exclusiveShare: Float32Array;
  /** The nodes whose end may be the run's. */
  terminalNodes: NodeIndex[];
  costs: Costs;
  /** The GPU may have been busy before the recording began, so no simulated work starts before this. */
  originNs: number;
  recorded: Schedule;
  inferredDependencies: number;
  polls: number;
  compilingNs: number;
}

export function blocksItsCall(graph: Graph, work: WorkIndex, { mode }: Costs = graph.costs): boolean {
  const call = graph.callOf[work];
  return call !== NONE && mode[call] === Mode.blocking && work <= graph.recorded.endCause[call];
}

/** What a blocking call spends before its work can start. */
export function stagingNsOf({ afterWorkShare }: Graph, { mode, selfNs }: Costs, call: CallIndex): number {
  return mode[call] === Mode.blocking ? selfNs[call] * (1 - afterWorkShare[call]) : 0;
}

export function noNodes(count: number): NodeColumn {
  return new Int32Array(count).fill(NONE);
}

export function labelOf({ labels, label }: SimulationEvents, node: NodeIndex): Label {
  return labels[label[node]];
}

export function isHostDeviceMemcpy({ of, name }: Label): boolean {
  return of === 'copy' && /^(Hto[DA]|[DA]toH)$/.test(name);
}

/** Whether a memcpy between host and device goes to the device. */
export function isUpload({ name }: Label): boolean {
  return name.startsWith('Hto');
}

/** Turns a test of labels into a test of nodes, which runs it once for each label. */
export function labelTest(events: SimulationEvents, test: (label: Label) => boolean): (node: NodeIndex) => boolean {
  const answers = events.labels.map(test);
  return (node) => answers[events.label[node]];
}

/** The number of values up to a limit, in an ascending list. */
export function upperBound(values: ArrayLike<number>, limit: number): number {
  let low = 0;
  let high = values.length;
  while (low < high) {
    const middle = (low + high) >> 1;
    if (values[middle] <= limit) low = middle + 1;
    else high = middle;
  }
  return low;
}
