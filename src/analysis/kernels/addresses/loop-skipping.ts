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

import { type Lane, type LaneMask, WARP_SIZE } from '../../../gpu/hardware.ts';
import { WORD } from '../../../gpu/sass/operations/operation.ts';
import type { InstructionIndex } from '../../attribution/program.ts';
import type { AccessTally } from './access-tallies.ts';
import type { Registers, Slot } from './registers.ts';

/** The iterations in a window, for each attempt. Buffers that take turns make a loop repeat every few. */
const WINDOWS = [4, 4, 12, 12, 20, 28];
const FEWEST_SKIPPED_WINDOWS = 2;
const STEADY_SHARE = 0.03;

/**
 * One executed comparison, with its operands in each lane as numbers that do not wrap. Lanes that took no part, or are
 * not known, have zeros.
 */
export interface Comparison {
  instruction: InstructionIndex;
  left: Float64Array;
  right: Float64Array;
  /** The least value of the operands' type. */
  least: number;
}

/** The loop did not do what was extrapolated. */
export class LoopMispredicted {
  constructor(readonly head: InstructionIndex) {}
}

interface Snapshot {
  values: Int32Array[];
  comparisons: Comparison[];
  /** The transactions of each access so far. */
  transactions: number[];
}

/** How many steps keep a value within `least` and the 32 bits above it. */
function stepsBeforeWrap(value: number, step: number, least: number): number {
  return step === 0 ? Infinity : Math.floor((step > 0 ? least + WORD - 1 - value : least - value) / step);
}

/** For how many more windows a comparison keeps its result in every lane, given its operands in two successive ones. */
function windowsUnchanged(first: Comparison, second: Comparison): number {
  let windows = first.instruction === second.instruction ? Infinity : 0;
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
  /** Whether samples have decided that the loop goes on. */
  dependsOnData = false;
  private iterations = 0;
  private attempts = 0;
  private snapshots: Snapshot[] = [];
  private comparisons: Comparison[] = [];

  constructor(
    readonly head: InstructionIndex,
    readonly lanes: LaneMask,
    private readonly live: Slot[],
    private readonly registers: Registers,
    private readonly tallies: AccessTally[],
  ) {}

  get isWatching(): boolean {
    return this.snapshots.length > 0;
  }

  note(comparison: Comparison): void {
    this.comparisons.push(comparison);
  }

  /** Called when the lanes have left the loop, or diverged. */
  end(): void {
    if (this.weight > 1) throw new LoopMispredicted(this.head);
  }

  onIteration(): void {
    const window = WINDOWS[this.attempts];
    if (window === undefined) return;
    const startsWindow = this.iterations % window === 0;
    this.iterations++;
    if (!startsWindow) return;
    const { values } = this.registers;
    this.snapshots.push({
      values: this.live.map((slot) => values.slice(slot * WARP_SIZE, (slot + 1) * WARP_SIZE)),
      comparisons: this.comparisons,
      transactions: this.tallies.map(({ sums }) => sums.transactions),
    });
    this.comparisons = [];
    if (this.snapshots.length < 3) return;
    if (this.weight === 1) {
      if (this.jump()) return;
      this.attempts++;
    } else {
      if (!this.hasLandedAsPredicted()) throw new LoopMispredicted(this.head);
      this.doubtUnsteadyAccesses();
    }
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

  /**
   * How far a live register moved in each lane, in the window after snapshot `from`. Lanes that are not known do not
   * move.
   */
  private stepsOf(index: number, from: number): Int32Array {
    const unknown = this.registers.unknown[this.live[index]];
    const before = this.snapshots[from].values[index];
    return this.snapshots[from + 1].values[index].map((value, lane) =>
      unknown & (1 << lane) ? 0 : value - before[lane],
    );
  }

  /** Skips as many windows as are safe, and says whether it did. */
  private jump(): boolean {
    const [, first, second] = this.snapshots;
    if (this.dependsOnData || first.comparisons.length !== second.comparisons.length) return false;
    let windows = Infinity;
    for (const [index, comparison] of first.comparisons.entries())
      windows = Math.min(windows, windowsUnchanged(comparison, second.comparisons[index]));
    if (windows === Infinity) return false;
    const steps = this.live.map((_, index) => this.stepsOf(index, 1));
    for (const [index, laneSteps] of steps.entries()) {
      const earlier = this.stepsOf(index, 0);
      for (let lane = 0; lane < WARP_SIZE; lane++) {
        if (laneSteps[lane] !== earlier[lane]) return false;
        windows = Math.min(windows, stepsBeforeWrap(second.values[index][lane] >>> 0, laneSteps[lane], 0));
      }
    }
    if (windows <= FEWEST_SKIPPED_WINDOWS) return false;
    for (const [index, slot] of this.live.entries()) this.registers.advance(slot, steps[index], windows - 1);
    this.weight = windows;
    return true;
  }

  private hasLandedAsPredicted(): boolean {
    const [, first, second, landed] = this.snapshots;
    const isOnLine = (a: ArrayLike<number>, b: ArrayLike<number>, c: ArrayLike<number>, lane: Lane): boolean =>
      (b[lane] + (b[lane] - a[lane]) * this.weight - c[lane]) % WORD === 0;
    const lanes = [...Array(WARP_SIZE).keys()];
    const haveRegistersLanded = this.live.every((slot, index) =>
      lanes.every((lane) => {
        if (this.registers.unknown[slot] & (1 << lane)) return true;
        const step = second.values[index][lane] - first.values[index][lane];
        const predicted = (second.values[index][lane] + Math.imul(step, this.weight)) | 0;
        return predicted === landed.values[index][lane];
      }),
    );
    return (
      haveRegistersLanded &&
      landed.comparisons.length === second.comparisons.length &&
      landed.comparisons.every(({ instruction, left, right }, index) => {
        const a = first.comparisons[index];
        const b = second.comparisons[index];
        return (
          instruction === b.instruction &&
          lanes.every((lane) => isOnLine(a.left, b.left, left, lane) && isOnLine(a.right, b.right, right, lane))
        );
      })
    );
  }
}
