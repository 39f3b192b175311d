/**
 * The scheduler: gives each node the earliest start that its dependencies allow.
 *
 * It is list scheduling in one pass over `graph.order`, which is topological, so it needs no event queue.
 * - A call starts `leadNs` after its `leadFrom` node, and takes `selfNs`. A synchronizing call also lasts until
 *   `afterWaitNs` past the last work that it awaits.
 * - Work starts at the latest of its call's end plus `leadNs`, and the ends of its stream's previous work and of its
 *   edges' targets plus `afterWaitNs`. It then takes the first gap on its engine that is long enough.
 * - A blocking call spends `selfNs` on staging, part before its work and part after it, as it did when recorded.
 *
 * Whichever dependency comes last is noted as the cause, which critical-path.ts follows.
 */

import { maxBy } from '../../base/collections.ts';
import { EngineTimeline } from './engines.ts';
import type { CallIndex, NodeIndex, WorkIndex } from './event-types.ts';
import {
  blocksItsCall,
  type Costs,
  type Graph,
  Mode,
  NONE,
  type NodeColumn,
  noNodes,
  type Schedule,
  stagingNsOf,
} from './graph.ts';

class Scheduler implements Schedule {
  readonly startNs: Float64Array;
  readonly endNs: Float64Array;
  readonly startCause: NodeColumn;
  readonly endCause: NodeColumn;
  /** For each piece of work, the last to end of it and all before it in its stream. */
  private readonly lastUpTo: NodeColumn;
  /** For each piece of work, the work that its stream's next must wait for. Mostly that is itself. */
  private readonly barrier: NodeColumn;
  /** The busy intervals of each `EngineIndex`. */
  private readonly engines: EngineTimeline[] = [];

  constructor(
    private readonly graph: Graph,
    private readonly costs: Costs,
  ) {
    const { count, callCount } = graph.events;
    this.startNs = new Float64Array(count);
    this.endNs = new Float64Array(count);
    this.startCause = noNodes(count);
    this.endCause = noNodes(count);
    this.lastUpTo = noNodes(count);
    this.barrier = noNodes(count);
    const { order } = graph;
    for (let position = 0; position < order.length; position++) {
      const node = order[position];
      if (node < callCount) this.runCall(node);
      else this.runWork(node);
    }
  }

  private laterToEnd(one: NodeIndex, other: NodeIndex): NodeIndex {
    return one === NONE || (other !== NONE && this.endNs[other] > this.endNs[one]) ? other : one;
  }

  private lastAwaited(node: NodeIndex): WorkIndex {
    const { first, next, target, isWholeStream } = this.graph.edges;
    let last = NONE;
    for (let edge = first[node]; edge !== NONE; edge = next[edge])
      last = this.laterToEnd(last, isWholeStream[edge] ? this.lastUpTo[target[edge]] : target[edge]);
    return last;
  }

  private delayStart(node: NodeIndex, untilNs: number, cause: NodeIndex): void {
    if (untilNs <= this.startNs[node]) return;
    this.startNs[node] = untilNs;
    this.startCause[node] = cause;
  }

  /** Starts a call, or work with no call, after its lead time. A node that follows nothing keeps its recorded start. */
  private startAfterLead(node: NodeIndex): void {
    const other = this.graph.leadFrom[node];
    this.startNs[node] = other === NONE ? this.graph.events.startNs[node] : this.endNs[other] + this.costs.leadNs[node];
    this.startCause[node] = other;
  }

  private runCall(call: CallIndex): void {
    const { startNs, endNs, costs } = this;
    const previous = this.graph.previousOf[call];
    this.startAfterLead(call);
    if (previous !== NONE) this.delayStart(call, endNs[previous], previous);
    endNs[call] = startNs[call] + costs.selfNs[call];
    const awaited = costs.mode[call] === Mode.synchronizing ? this.lastAwaited(call) : NONE;
    if (awaited === NONE || endNs[awaited] + costs.afterWaitNs[call] <= endNs[call]) return;
    endNs[call] = endNs[awaited] + costs.afterWaitNs[call];
    this.endCause[call] = awaited;
  }

  private runWork(work: WorkIndex): void {
    const { startNs, endNs, graph } = this;
    const { leadNs, selfNs, afterWaitNs, mode } = this.costs;
    const call = graph.callOf[work];
    const previous = graph.previousOf[work];
    const isBlocking = blocksItsCall(graph, work, this.costs);
    const stagingNs = isBlocking && this.endCause[call] === NONE ? stagingNsOf(graph, this.costs, call) : 0;
    const gapNs = isBlocking ? 0 : afterWaitNs[work];
    if (call === NONE) this.startAfterLead(work);
    else {
      startNs[work] = isBlocking ? startNs[call] : Math.max(startNs[call], endNs[call] + leadNs[work]);
      this.startCause[work] = call;
    }
    this.delayStart(work, graph.originNs - stagingNs, NONE);

    const barrier = previous === NONE ? NONE : this.barrier[previous];
    if (barrier !== NONE && mode[work] !== Mode.outOfOrder)
      this.delayStart(work, endNs[barrier] - graph.overlapShare[work] * selfNs[barrier] + gapNs, barrier);
    const awaited = this.lastAwaited(work);
    if (awaited !== NONE) this.delayStart(work, endNs[awaited] + gapNs, awaited);
    startNs[work] += stagingNs;
    if (graph.engine[work] !== NONE) {
      this.engines[graph.engine[work]] ??= new EngineTimeline();
      const engine = this.engines[graph.engine[work]];
      const reservedNs = engine.reserve(work, startNs[work], selfNs[work] * graph.exclusiveShare[work], gapNs);
      this.delayStart(work, reservedNs, engine.blocker);
    }

    endNs[work] = startNs[work] + selfNs[work];
    this.lastUpTo[work] = this.laterToEnd(work, previous === NONE ? NONE : this.lastUpTo[previous]);
    // Work that a change lets start early still leaves the rest of its stream in order.
    const isMovedAhead = mode[work] === Mode.outOfOrder && graph.costs.mode[work] !== Mode.outOfOrder;
    if (mode[work] === Mode.detached) this.barrier[work] = barrier;
    else this.barrier[work] = isMovedAhead ? this.laterToEnd(work, barrier) : work;
    if (!isBlocking) return;
    endNs[call] = Math.max(startNs[call], endNs[work] + selfNs[call] * graph.afterWorkShare[call] + afterWaitNs[call]);
    this.endCause[call] = work;
  }
}

export interface ScheduledRun {
  schedule: Schedule;
  /** The node that ends the run. */
  last: NodeIndex;
}

export function simulate(graph: Graph, costs = graph.costs): ScheduledRun {
  const schedule = new Scheduler(graph, costs);
  const { callCount, count } = graph.events;
  let last = maxBy(graph.terminalNodes, (node) => schedule.endNs[node]) as NodeIndex;
  for (let work = callCount; work < count; work++) if (schedule.endNs[work] > schedule.endNs[last]) last = work;
  return { schedule, last };
}

export function asRecorded({ recorded, terminalNodes }: Graph): ScheduledRun {
  return { schedule: recorded, last: maxBy(terminalNodes, (node) => recorded.endNs[node]) as NodeIndex };
}

export function endOf({ schedule, last }: ScheduledRun): number {
  return schedule.endNs[last];
}

/** From the first work's start to the last one's end. */
export function spanOf({ events }: Graph, { startNs, endNs }: Schedule): number {
  let firstNs = Infinity;
  let lastNs = -Infinity;
  for (let work = events.callCount; work < events.count; work++) {
    firstNs = Math.min(firstNs, startNs[work]);
    lastNs = Math.max(lastNs, endNs[work]);
  }
  return lastNs - firstNs;
}
