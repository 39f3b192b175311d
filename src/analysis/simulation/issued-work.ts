/** What one process has queued so far, as its calls are gone through in order. */

import type { SimulationEvents } from './event-types.ts';
import { countUpTo, NONE } from './graph.ts';

/** Work that ended at about the same time, but was queued later, is passed over this often. */
const MOST_PASSED_OVER = 8;

export class IssuedWork {
  /** By the program's own numbers: each stream's last work, what its next must await, and what each event stands for. */
  readonly lastInStream = new Map<number, number>();
  readonly pending = new Map<number, number[]>();
  readonly recordedEvents = new Map<number, number[]>();
  /** The last work of each stream that may still be running, by lane. */
  readonly open = new Map<number, number>();
  /** Of all that was queued, the work that ended last. */
  latest = NONE;
  private count = 0;
  private byEnd?: { work: number[]; endsNs: Float64Array };

  constructor(
    private readonly events: SimulationEvents,
    private readonly all: number[],
    private readonly isIssued: Uint8Array,
  ) {}

  add(work: number, lane: number): void {
    const { endNs } = this.events;
    this.lastInStream.set(this.events.lane[work], work);
    this.open.set(lane, work);
    this.isIssued[work] = 1;
    this.count++;
    if (this.latest === NONE || endNs[work] >= endNs[this.latest]) this.latest = work;
  }

  /** All that work queued on a stream now would have to wait for. */
  frontOf(stream: number): number[] {
    const last = this.lastInStream.get(stream);
    return [...(last === undefined ? [] : [last]), ...(this.pending.get(stream) ?? [])];
  }

  unfinishedAt(timeNs: number): number {
    return this.count - countUpTo(this.sorted().endsNs, timeNs);
  }

  lastToEnd(afterNs: number, upToNs: number): number {
    const { work, endsNs } = this.sorted();
    const ended = countUpTo(endsNs, upToNs);
    for (let at = ended - 1; at >= Math.max(0, ended - MOST_PASSED_OVER) && endsNs[at] > afterNs; at--)
      if (this.isIssued[work[at]]) return work[at];
    return NONE;
  }

  private sorted(): { work: number[]; endsNs: Float64Array } {
    if (this.byEnd) return this.byEnd;
    const { endNs } = this.events;
    const work = this.all.sort((a, b) => endNs[a] - endNs[b]);
    this.byEnd = { work, endsNs: new Float64Array(work).map((node) => endNs[node]) };
    return this.byEnd;
  }
}
