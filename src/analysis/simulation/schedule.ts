/** Runs the graph again: everything starts as soon as what it depends on allows. */

import { maxBy } from '../../base/collections.ts';
import { Bookings } from './engines.ts';
import { type Costs, type Graph, Mode, NONE, noNodes, type Schedule } from './graph.ts';

class Replay implements Schedule {
  readonly startNs: Float64Array;
  readonly endNs: Float64Array;
  readonly startCause: Int32Array;
  readonly endCause: Int32Array;
  /** For each piece of work: the last to end of it and all before it in its stream, and what the stream's next awaits. */
  private readonly lastUpTo: Int32Array;
  private readonly barrier: Int32Array;
  private readonly engines: Bookings[] = [];

  constructor(
    private readonly graph: Graph,
    private readonly costs: Costs,
  ) {
    const { count, callCount } = graph.events;
    [this.startNs, this.endNs] = [new Float64Array(count), new Float64Array(count)];
    [this.startCause, this.endCause] = [noNodes(count), noNodes(count)];
    [this.lastUpTo, this.barrier] = [noNodes(count), noNodes(count)];
    const { order } = graph;
    for (let at = 0; at < order.length; at++) {
      if (order[at] < callCount) this.runCall(order[at]);
      else this.runWork(order[at]);
    }
  }

  private later(one: number, other: number): number {
    return one === NONE || (other !== NONE && this.endNs[other] > this.endNs[one]) ? other : one;
  }

  private lastAwaited(node: number): number {
    const { first, next, target, isWholeStream } = this.graph.edges;
    let last = NONE;
    for (let edge = first[node]; edge !== NONE; edge = next[edge])
      last = this.later(last, isWholeStream[edge] ? this.lastUpTo[target[edge]] : target[edge]);
    return last;
  }

  private delay(node: number, untilNs: number, cause: number): void {
    if (untilNs <= this.startNs[node]) return;
    this.startNs[node] = untilNs;
    this.startCause[node] = cause;
  }

  /** For calls, and for work with no call. The first of them keep their times. */
  private follow(node: number): void {
    const other = this.graph.follows[node];
    this.startNs[node] = other === NONE ? this.graph.events.startNs[node] : this.endNs[other] + this.costs.leadNs[node];
    this.startCause[node] = other;
  }

  private runCall(call: number): void {
    const { startNs, endNs, costs } = this;
    const previous = this.graph.before[call];
    this.follow(call);
    if (previous !== NONE) this.delay(call, endNs[previous], previous);
    endNs[call] = startNs[call] + costs.ownNs[call];
    const awaited = costs.mode[call] === Mode.waits ? this.lastAwaited(call) : NONE;
    if (awaited === NONE || endNs[awaited] + costs.afterNs[call] <= endNs[call]) return;
    endNs[call] = endNs[awaited] + costs.afterNs[call];
    this.endCause[call] = awaited;
  }

  private runWork(work: number): void {
    const { startNs, endNs, graph } = this;
    const { leadNs, ownNs, afterNs, mode } = this.costs;
    const [call, previous] = [graph.callOf[work], graph.before[work]];
    const blocks = call !== NONE && mode[call] === Mode.blocks;
    const overheadNs = blocks && this.endCause[call] === NONE ? ownNs[call] : 0;
    const gapNs = blocks ? 0 : afterNs[work];
    if (call === NONE) this.follow(work);
    else {
      startNs[work] = blocks ? startNs[call] : Math.max(startNs[call], endNs[call] + leadNs[work]);
      this.startCause[work] = call;
    }
    this.delay(work, graph.originNs - overheadNs, NONE);

    const barrier = previous === NONE ? NONE : this.barrier[previous];
    if (barrier !== NONE && mode[work] !== Mode.ahead)
      this.delay(work, endNs[barrier] - graph.overlapShare[work] * ownNs[barrier] + gapNs, barrier);
    const awaited = this.lastAwaited(work);
    if (awaited !== NONE) this.delay(work, endNs[awaited] + gapNs, awaited);
    startNs[work] += overheadNs;
    if (graph.engine[work] !== NONE) {
      this.engines[graph.engine[work]] ??= new Bookings();
      const engine = this.engines[graph.engine[work]];
      const bookedNs = engine.book(work, startNs[work], ownNs[work] * graph.holdShare[work], gapNs);
      this.delay(work, bookedNs, engine.obstacle);
    }

    endNs[work] = startNs[work] + ownNs[work];
    this.lastUpTo[work] = this.later(work, previous === NONE ? NONE : this.lastUpTo[previous]);
    const isOverlapped = mode[work] === Mode.ahead && graph.costs.mode[work] !== Mode.ahead;
    this.barrier[work] = mode[work] === Mode.aside ? barrier : isOverlapped ? this.later(work, barrier) : work;
    if (!blocks) return;
    endNs[call] = Math.max(startNs[call], endNs[work] + afterNs[call]);
    this.endCause[call] = work;
  }
}

export interface Outcome {
  schedule: Schedule;
  /** The node that ends the run. */
  last: number;
}

export function replay(graph: Graph, costs = graph.costs): Outcome {
  const schedule = new Replay(graph, costs);
  const { callCount, count } = graph.events;
  let last = maxBy(graph.finals, (node) => schedule.endNs[node]) as number;
  for (let work = callCount; work < count; work++) if (schedule.endNs[work] > schedule.endNs[last]) last = work;
  return { schedule, last };
}

export function asRecorded({ recorded, finals }: Graph): Outcome {
  return { schedule: recorded, last: maxBy(finals, (node) => recorded.endNs[node]) as number };
}

export function endOf({ schedule, last }: Outcome): number {
  return schedule.endNs[last];
}

/** From the first work's start to the last one's end. */
export function spanOf({ events }: Graph, { startNs, endNs }: Schedule): number {
  let [firstNs, lastNs] = [Infinity, -Infinity];
  for (let work = events.callCount; work < events.count; work++) {
    firstNs = Math.min(firstNs, startNs[work]);
    lastNs = Math.max(lastNs, endNs[work]);
  }
  return lastNs - firstNs;
}
