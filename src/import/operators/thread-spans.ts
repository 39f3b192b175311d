/** One thread's operators, modules and API calls, which may come in any order. */
import { LIMITS } from '../../base/limits.ts';
import { GrowingColumn, sortedIndices } from './columns.ts';

export const NO_SEQUENCE = -1;
const CALLS_BETWEEN_YIELDS = 8192;

/** What a walk in the order of time meets. Each span gets a state, which is made from that of the span around it. */
export interface Visitor<State> {
  outside: State;
  enter(parent: State, label: number, sequence: number, rank: number): State;
  call?(state: State, correlation: number): void;
}

export class ThreadSpans {
  private readonly starts = new GrowingColumn(Float64Array);
  private readonly ends = new GrowingColumn(Float64Array);
  private readonly labels = new GrowingColumn(Int32Array);
  private readonly sequences = new GrowingColumn(Int32Array);
  private readonly callTimes = new GrowingColumn(Float64Array);
  private readonly correlations = new GrowingColumn(Float64Array);
  private spanAt?: (rank: number) => number;

  get hasCalls(): boolean {
    return this.callTimes.length > 0;
  }

  get spanCount(): number {
    return this.starts.length;
  }

  addSpan(startNs: number, durationNs: number, label: number, sequence: number): void {
    this.starts.push(startNs);
    this.ends.push(startNs + durationNs);
    this.labels.push(label);
    this.sequences.push(sequence);
  }

  /** A call is placed by its middle. Old traces count whole microseconds, so its start may be a neighbour's end. */
  addCall(startNs: number, durationNs: number, correlation: number): void {
    this.callTimes.push(startNs + durationNs / 2);
    this.correlations.push(correlation);
  }

  /** Yields now and then, so that the caller can store rows. No span may be added once a walk has begun. */
  *walk<State>(visitor: Visitor<State>): Generator<void> {
    const { starts, ends, callTimes } = this;
    this.spanAt ??= sortedIndices(starts.length, (a, b) => starts.at(a) - starts.at(b) || ends.at(b) - ends.at(a));
    const { spanAt } = this;
    const openEnds = [Infinity];
    const states = [visitor.outside];
    const closeBefore = (ns: number): void => {
      while (openEnds[openEnds.length - 1] < ns) {
        openEnds.pop();
        states.pop();
      }
    };
    let rank = 0;
    const enterUntil = (ns: number): void => {
      for (; rank < starts.length && starts.at(spanAt(rank)) <= ns; rank++) {
        const span = spanAt(rank);
        closeBefore((starts.at(span) + ends.at(span)) / 2);
        if (states.length > LIMITS.callDepth) continue;
        states.push(visitor.enter(states[states.length - 1], this.labels.at(span), this.sequences.at(span), rank));
        openEnds.push(ends.at(span));
      }
    };
    if (!visitor.call) return enterUntil(Infinity);
    const callAt = sortedIndices(callTimes.length, (a, b) => callTimes.at(a) - callTimes.at(b));
    for (let callRank = 0; callRank < callTimes.length; callRank++) {
      const call = callAt(callRank);
      enterUntil(callTimes.at(call));
      closeBefore(callTimes.at(call));
      visitor.call(states[states.length - 1], this.correlations.at(call));
      if ((callRank + 1) % CALLS_BETWEEN_YIELDS === 0) yield;
    }
  }

  /** A walk that meets no calls. */
  visitSpans<State>(visitor: Omit<Visitor<State>, 'call'>): void {
    this.walk(visitor).next();
  }
}
