/**
 * Extrapolates long loops. A loop is watched for two windows of a few iterations. If every live register moves by the
 * same step in both, and so do the operands of every comparison, then it is known how many more windows pass before any
 * comparison changes or any value wraps. The registers jump there, and one more window runs, counting for all those
 * that were skipped.
 *
 *   iterations   | watch | watch | ............ skipped ............ | check | the rest, as they come
 *   weight           1       1                                         n + 1
 *
 * That window also checks the guess. If it does not end as predicted, as with `i % 100`, the analysis starts again and
 * leaves the loop alone. An access whose cost differs among the three windows is extrapolated too, but is not exact.
 */
import { WARP_SIZE } from '../../../gpu/hardware.ts';
import type { Registers } from './registers.ts';
import type { AccessTally } from './tallies.ts';

/** The iterations in a window, for each attempt. Buffers that take turns make a loop repeat every few. */
const WINDOWS = [4, 4, 12, 12, 20, 28];
const FEWEST_SKIPPED_WINDOWS = 2;
const STEADY_SHARE = 0.03;
const WORD = 2 ** 32;

/** Its operands in each lane, as numbers that do not wrap. Lanes that took no part, or are not known, have zeros. */
export interface Comparison {
  at: number;
  left: Float64Array;
  right: Float64Array;
  least: number;
}

/** The loop did not do what was extrapolated. */
export class Mispredicted {
  constructor(readonly head: number) {}
}

interface Snapshot {
  values: Int32Array[];
  comparisons: Comparison[];
  /** Of each access so far. */
  transactions: number[];
}

/** How many steps keep a value within `least` and the 32 bits above it. */
function stepsBeforeWrap(value: number, step: number, least: number): number {
  return step === 0 ? Infinity : Math.floor((step > 0 ? least + WORD - 1 - value : least - value) / step);
}

function windowsUnchanged(first: Comparison, second: Comparison): number {
  let windows = first.at === second.at ? Infinity : 0;
  for (let lane = 0; lane < WARP_SIZE; lane++) {
    const before = first.left[lane] - first.right[lane];
    const gap = second.left[lane] - second.right[lane];
    if (Math.sign(before) !== Math.sign(gap)) return 0;
    if (Math.abs(gap) < Math.abs(before)) windows = Math.min(windows, Math.ceil(gap / (before - gap)) - 1);
    for (const side of ['left', 'right'] as const)
      windows = Math.min(
        windows,
        stepsBeforeWrap(second[side][lane], second[side][lane] - first[side][lane], first.least),
      );
  }
  return windows;
}

/** One run of one loop by one group of lanes. */
export class LoopWatch {
  /** What an instruction in the loop counts for. */
  weight = 1;
  /** It is set when samples have decided whether the loop goes on. */
  dependsOnData = false;
  private iterations = 0;
  private attempts = 0;
  private snapshots: Snapshot[] = [];
  private comparisons: Comparison[] = [];

  constructor(
    readonly head: number,
    readonly lanes: number,
    private readonly live: number[],
    private readonly registers: Registers,
    private readonly tallies: AccessTally[],
  ) {}

  get isWatching(): boolean {
    return this.snapshots.length > 0;
  }

  note(comparison: Comparison): void {
    this.comparisons.push(comparison);
  }

  /** The lanes have left the loop, or parted. */
  end(): void {
    if (this.weight > 1) throw new Mispredicted(this.head);
  }

  onIteration(): void {
    const window = WINDOWS[this.attempts];
    if (window === undefined || this.iterations++ % window !== 0) return;
    const { values } = this.registers;
    this.snapshots.push({
      values: this.live.map((slot) => values.slice(slot * WARP_SIZE, (slot + 1) * WARP_SIZE)),
      comparisons: this.comparisons,
      transactions: this.tallies.map(({ sums }) => sums.transactions),
    });
    this.comparisons = [];
    if (this.snapshots.length < 3 || (this.weight === 1 && this.jump())) return;
    if (this.weight > 1 && !this.hasLandedAsPredicted()) throw new Mispredicted(this.head);
    if (this.weight > 1) this.doubtUnsteadyAccesses();
    this.attempts += Number(this.weight === 1);
    this.weight = 1;
    this.iterations = 0;
    this.snapshots = [];
  }

  private doubtUnsteadyAccesses(): void {
    for (const [index, tally] of this.tallies.entries()) {
      const [start, first, second, landed] = this.snapshots.map(({ transactions }) => transactions[index]);
      const costs = [first - start, second - first, (landed - second) / this.weight];
      const mean = (second - start) / 2;
      if (costs.some((cost) => Math.abs(cost - mean) > STEADY_SHARE * mean)) tally.isExact = false;
    }
  }

  /** Lanes that are not known do not move. */
  private stepsOf(index: number, from: number): Int32Array {
    const unknown = this.registers.unknown[this.live[index]];
    const before = this.snapshots[from].values[index];
    return this.snapshots[from + 1].values[index].map((value, lane) =>
      unknown & (1 << lane) ? 0 : value - before[lane],
    );
  }

  private jump(): boolean {
    const [, first, second] = this.snapshots;
    if (this.dependsOnData || first.comparisons.length !== second.comparisons.length) return false;
    let windows = Infinity;
    for (const [index, comparison] of first.comparisons.entries())
      windows = Math.min(windows, windowsUnchanged(comparison, second.comparisons[index]));
    if (windows === Infinity) return false;
    const steps = this.live.map((_, index) => this.stepsOf(index, 1));
    for (const [index, own] of steps.entries()) {
      const earlier = this.stepsOf(index, 0);
      for (let lane = 0; lane < WARP_SIZE; lane++) {
        if (own[lane] !== earlier[lane]) return false;
        windows = Math.min(windows, stepsBeforeWrap(second.values[index][lane] >>> 0, own[lane], 0));
      }
    }
    if (windows <= FEWEST_SKIPPED_WINDOWS) return false;
    for (const [index, slot] of this.live.entries()) this.registers.advance(slot, steps[index], windows - 1);
    this.weight = windows;
    return true;
  }

  private hasLandedAsPredicted(): boolean {
    const [, first, second, landed] = this.snapshots;
    const isOnLine = (a: ArrayLike<number>, b: ArrayLike<number>, c: ArrayLike<number>, lane: number): boolean =>
      (b[lane] + (b[lane] - a[lane]) * this.weight - c[lane]) % WORD === 0;
    const lanes = [...Array(WARP_SIZE).keys()];
    const haveRegistersLanded = this.live.every((slot, index) =>
      lanes.every(
        (lane) =>
          this.registers.unknown[slot] & (1 << lane) ||
          ((second.values[index][lane] +
            Math.imul(second.values[index][lane] - first.values[index][lane], this.weight)) |
            0) ===
            landed.values[index][lane],
      ),
    );
    return (
      haveRegistersLanded &&
      landed.comparisons.length === second.comparisons.length &&
      landed.comparisons.every(({ at, left, right }, index) => {
        const a = first.comparisons[index];
        const b = second.comparisons[index];
        return (
          at === b.at &&
          lanes.every((lane) => isOnLine(a.left, b.left, left, lane) && isOnLine(a.right, b.right, right, lane))
        );
      })
    );
  }
}
