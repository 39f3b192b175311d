/** Collects steps in bounded memory, however many a run has. */

import { Tally } from '../../base/collections.ts';
import type { ProcessSteps } from './types.ts';

/** Past this many rows, neighbours are joined in pairs, so that each row stands for twice as many steps. */
const MOST_ROWS = 16_384;
/** Durations are counted at this precision, which bounds how many different ones there are. */
const SIGNIFICANT_DIGITS = 5;

export type StepTimes = Pick<ProcessSteps, 'count' | 'medianNs' | 'p99Ns' | 'maxNs' | 'slowest'>;

function rounded(ns: number): number {
  let unit = 1;
  while (ns >= unit * 10 ** SIGNIFICANT_DIGITS) unit *= 10;
  return Math.round(ns / unit) * unit;
}

export class StepRows {
  startsNs: number[] = [];
  hostStartsNs: number[] = [];
  stepsInARow = 1;
  count = 0;
  /** Where the last step's own work ends. */
  endNs = -Infinity;
  private lastStartNs = -Infinity;
  /** The last step runs to the start of one that was dropped, and has been counted. */
  private isLastCounted = false;
  private readonly durations = new Tally<number>();
  private longest = { ns: 0, number: 1 };

  constructor(private readonly mostRows = MOST_ROWS) {}

  /** Steps come in order. One without a time, as `--deep` leaves them, is skipped. */
  add(reachedNs: number, endNs: number, hostStartNs: number): void {
    if (!Number.isFinite(reachedNs)) return;
    const startNs = Math.max(reachedNs, this.lastStartNs);
    if (this.count > 0) this.countDuration(startNs - this.lastStartNs);
    if (this.count % this.stepsInARow === 0) {
      if (this.startsNs.length === this.mostRows) this.halve();
      this.startsNs.push(startNs);
      this.hostStartsNs.push(hostStartNs);
    }
    this.count += 1;
    this.lastStartNs = startNs;
    this.endNs = Math.max(startNs, endNs);
  }

  extendLast(endNs: number): void {
    this.endNs = Math.max(this.endNs, endNs);
  }

  get isLastSlowest(): boolean {
    return this.count > 1 && this.endNs - this.lastStartNs > this.longest.ns;
  }

  /** Drops the last step, which the end of a window has cut short. */
  dropLast(): void {
    if (this.count === 0) return;
    this.count -= 1;
    this.endNs = this.lastStartNs;
    this.isLastCounted = true;
    if (this.count % this.stepsInARow !== 0) return;
    this.startsNs.pop();
    this.hostStartsNs.pop();
  }

  /** The number of steps that a row stands for. */
  countIn(row: number): number {
    return Math.min(this.stepsInARow, this.count - row * this.stepsInARow);
  }

  endOf(row: number): number {
    return this.startsNs[row + 1] ?? this.endNs;
  }

  /**
   * Call it once, after the last step. That step has no next one to run to, so unless a range says where it ends, it
   * lacks the pause between steps and stays out of the median.
   */
  finish(isLastWhole: boolean): StepTimes {
    const lastNs = this.endNs - this.lastStartNs;
    if (!this.isLastCounted && (isLastWhole || this.count === 1 || lastNs > this.longest.ns))
      this.countDuration(lastNs);
    const sorted = [...this.durations].sort(([a], [b]) => a - b);
    const total = this.durations.total();
    const at = (rank: number): number => {
      let seen = 0;
      for (const [ns, count] of sorted) {
        seen += count;
        if (seen > rank) return seen === total ? this.longest.ns : ns;
      }
      return this.longest.ns;
    };
    return {
      count: this.count,
      medianNs: Math.round((at(Math.floor((total - 1) / 2)) + at(Math.floor(total / 2))) / 2),
      p99Ns: at(Math.ceil(0.99 * total) - 1),
      maxNs: this.longest.ns,
      slowest: this.longest.number,
    };
  }

  private countDuration(ns: number): void {
    this.durations.add(rounded(ns), 1);
    if (ns > this.longest.ns) this.longest = { ns, number: this.count };
  }

  private halve(): void {
    const isEven = (_: number, row: number): boolean => row % 2 === 0;
    this.startsNs = this.startsNs.filter(isEven);
    this.hostStartsNs = this.hostStartsNs.filter(isEven);
    this.stepsInARow *= 2;
  }
}
