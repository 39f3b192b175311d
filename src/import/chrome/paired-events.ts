/** Joins the events that a trace gives as a start and an end into complete ones. */

import { getOrCreate, sumOf } from '../../base/collections.ts';
import { microsecondsBetween } from './dialect.ts';
import type { TraceEvent } from './trace-event.ts';

const OPENING = new Set(['B', 'b', 'S']);
const CLOSING = new Set(['E', 'e', 'F']);

/** A thread's events nest, and its ends need no name. Asynchronous ones are told apart by their ids. */
function stackKeyOf({ ph, pid, tid, cat, id, name }: TraceEvent): string {
  return JSON.stringify(ph === 'B' || ph === 'E' ? [pid, tid] : [pid, cat, id, name]);
}

export class EventPairs {
  private readonly stacks = new Map<string, TraceEvent[]>();
  private strayEnds = 0;

  static isStartOrEnd({ ph = '' }: TraceEvent): boolean {
    return OPENING.has(ph) || CLOSING.has(ph);
  }

  /** Starts that never ended, and ends that never started. */
  get unpaired(): number {
    return this.strayEnds + sumOf([...this.stacks.values()], ({ length }) => length);
  }

  /** Returns the complete event once its end has come, with the `ph` of its start. */
  add(event: TraceEvent): TraceEvent | undefined {
    const key = stackKeyOf(event);
    const stack = getOrCreate(this.stacks, key, () => []);
    if (OPENING.has(event.ph ?? '')) {
      stack.push(event);
      return undefined;
    }
    const start = stack.pop();
    if (stack.length === 0) this.stacks.delete(key);
    if (start) return { ...start, dur: microsecondsBetween(start, event), args: { ...start.args, ...event.args } };
    this.strayEnds += 1;
    return undefined;
  }
}
