/**
 * Cuts launches into steps by a loop's anchor. The anchor lies anywhere in the iteration, so each cut is moved back to
 * where the program's iteration begins:
 *
 *     … optimizer │ upload forward loss backward optimizer │ upload forward loss …
 *                 ├─── lead ───────┤ anchor ──── tail ─────┤
 *
 * The beginning is voted for by where the repetition starts and ends, and by what programs do between iterations. It is
 * then found again in each step by its opening, the few launches that come nowhere else in the iteration.
 */

import { maxBy } from '../../base/collections.ts';
import { continued, emptyLaunches, type Launches, type LaunchSymbol } from './launches.ts';
import { isAnchorAt, type Loop, type Segment } from './loops.ts';
import { Role } from './roles.ts';
import type { StepRows } from './step-rows.ts';

/** A first iteration often differs, so its start says less than the last one's end. */
const Vote = { repetitionEnds: 2, repetitionStarts: 1.5, afterOptimizer: 1.2, upload: 1, afterWait: 0.8, hostPause: 1 };
const LONGEST_OPENING = 8;
/** A first step can have an autotuner's launches inside it. So far from the anchor, an opening must match for longer. */
const FAR_OPENING = 3;
/** What lies this many usual steps from an anchor is far from it. */
const HORIZON_STEPS = 4;

function symbolsOf({ symbols }: Launches, { from, to }: Segment): LaunchSymbol[] {
  return [...symbols.subarray(from, to)];
}

/** The launch, from `first` to `last`, before which the host paused longest. Absent for a file without calls. */
function afterLongestPause({ callStartsNs, callEndsNs }: Launches, first: number, last: number): number | undefined {
  const indices = Array.from({ length: last - first + 1 }, (_, offset) => first + offset);
  return maxBy(indices, (index) => callStartsNs[index] - callEndsNs[index - 1]);
}

/** How many launches from an anchor the next iteration begins. `unit` are the symbols of `segment`. */
function votedTail(launches: Launches, roles: number[], loop: Loop, segment: Segment, showsEnds: boolean): number {
  const { symbols } = launches;
  const unit = symbolsOf(launches, segment);
  const at = (offset: number): LaunchSymbol => unit[(offset + unit.length) % unit.length];
  const votes = unit.map(() => 0);
  const vote = (offset: number, weight: number): void => {
    let start = offset;
    while (roles[at(start)] === Role.wait) start += 1;
    votes[start % unit.length] += weight;
  };
  if (showsEnds) {
    let after = 0;
    while (after < unit.length && symbols[loop.last.to + after] === unit[after]) after += 1;
    vote(after, Vote.repetitionEnds);
    let before = 0;
    while (before < unit.length && symbols[loop.first.from - before - 1] === at(-before - 1)) before += 1;
    vote(unit.length - before, Vote.repetitionStarts);
  }
  const offsets = [...unit.keys()];
  const voteAtLongest = (role: number, side: 'start' | 'end', weight: number): void => {
    // Several launches in a row may have the role. Their group starts after, and ends before, the longest stretch without it.
    const withRole = offsets.filter((offset) => roles[unit[offset]] & role);
    const stretchAfter = (index: number): number =>
      (withRole[index + 1] ?? withRole[0] + unit.length) - withRole[index];
    const last = maxBy(withRole.keys(), stretchAfter);
    if (last !== undefined) vote(side === 'end' ? withRole[last] + 1 : withRole[(last + 1) % withRole.length], weight);
  };
  voteAtLongest(Role.optimizer, 'end', Vote.afterOptimizer);
  voteAtLongest(Role.upload, 'start', Vote.upload);
  voteAtLongest(Role.wait | Role.download, 'end', Vote.afterWait);
  const afterPause = afterLongestPause(launches, segment.from + 1, segment.to);
  if (afterPause !== undefined) vote(afterPause - segment.from, Vote.hostPause);
  return maxBy(offsets, (offset) => votes[offset]) ?? 0;
}

/** The shortest start of an iteration that it holds only once. Empty where there is none. */
function openingOf(iteration: LaunchSymbol[]): LaunchSymbol[] {
  let rivals = [...iteration.keys()].slice(1);
  for (let length = 1; length <= Math.min(LONGEST_OPENING, iteration.length); length++) {
    rivals = rivals.filter((start) => iteration[(start + length - 1) % iteration.length] === iteration[length - 1]);
    if (rivals.length === 0) return iteration.slice(0, length);
  }
  return [];
}

export class PatternCutter {
  private readonly length: number;
  private readonly lead: number;
  private readonly opening: LaunchSymbol[];
  private readonly farOpening: LaunchSymbol[];
  private readonly horizon: number;
  /** The launches at hand, which begin with the end of the previous period, and how many of them are dealt with. */
  private launches = emptyLaunches(0);
  private done = 0;
  /** For each symbol, the last count of the core in which it was met. */
  private readonly metIn: number[] = [];
  private counts = 0;

  /** `sample` are the launches in which the loop was found. Where they are a part of the run, their ends mean nothing. */
  constructor(
    sample: Launches,
    private readonly roles: number[],
    private readonly loop: Loop,
    isWholeRun: boolean,
    /** The launches may begin in the middle of a step, which is then left out. */
    private readonly isWindow = false,
  ) {
    const isExact = symbolsOf(sample, loop.last).join() === symbolsOf(sample, loop.beforeLast).join();
    const segment = isExact ? loop.last : loop.usual;
    const unit = symbolsOf(sample, segment);
    const tail = votedTail(sample, roles, loop, segment, isExact && isWholeRun && !isWindow);
    this.length = unit.length;
    this.lead = (unit.length - tail) % unit.length;
    const iteration = [...unit.slice(tail), ...unit.slice(0, tail)];
    this.opening = openingOf(iteration);
    this.farOpening = iteration.slice(0, Math.max(FAR_OPENING, this.opening.length));
    this.horizon = HORIZON_STEPS * unit.length;
  }

  /** Takes each period's launches in turn. Steps near a period's end wait for the next one. */
  cut(next: Launches, isLast: boolean, rows: StepRows): void {
    const kept = Math.min(this.launches.symbols.length, 4 * this.horizon);
    this.done -= this.launches.symbols.length - kept;
    this.launches = continued(this.launches, kept, next);
    const { symbols, reachedNs, endsNs, callStartsNs } = this.launches;
    const limit = isLast ? symbols.length : symbols.length - 2 * this.horizon;
    const starts = this.starts();
    for (const [index, start] of starts.entries()) {
      if (start < this.done || start >= limit) continue;
      const nextStart = starts[index + 1] ?? symbols.length;
      if (!this.hasCore(start, nextStart)) continue;
      rows.add(reachedNs[start], endsNs[this.endOf(start, nextStart) - 1], callStartsNs[start]);
    }
    this.done = Math.max(this.done, limit);
  }

  /** Where the step of each anchor starts. */
  private starts(): number[] {
    const { symbols } = this.launches;
    const starts: number[] = [];
    let previous = -1;
    for (let anchor = 0; anchor < symbols.length; anchor++) {
      if (!isAnchorAt(symbols, anchor, this.loop.anchor)) continue;
      let start = this.startOf(anchor, previous);
      while (start < anchor && this.roles[symbols[start]] === Role.wait) start += 1;
      if (!this.isWindow || anchor >= this.lead) starts.push(start);
      previous = anchor;
    }
    return starts;
  }

  private startOf(anchor: number, previous: number): number {
    const { lead } = this;
    const { symbols } = this.launches;
    if (lead === 0) return anchor;
    for (let start = anchor; this.opening.length > 0 && start > previous; start--) {
      const opening = anchor - start > this.horizon ? this.farOpening : this.opening;
      if (symbols[start] === opening[0] && opening.every((symbol, offset) => symbols[start + offset] === symbol))
        return start;
    }
    // A step may open otherwise, as a prefill does. It then starts soon after the one before it, if there is one.
    const afterPrevious = previous + this.length - lead;
    const usualStart = Math.max(previous + 1, anchor - lead);
    if (previous < 0 || afterPrevious > anchor || anchor - afterPrevious >= 2 * lead) return usualStart;
    return afterLongestPause(this.launches, afterPrevious, usualStart) ?? afterPrevious;
  }

  /** An anchor that the program also launches elsewhere, as in its set-up, starts no step there. */
  private hasCore(from: number, to: number): boolean {
    const { core } = this.loop;
    this.counts += 1;
    let distinct = 0;
    for (let index = from; index < to && 2 * distinct <= core.size; index++) {
      const symbol = this.launches.symbols[index];
      if (this.metIn[symbol] !== this.counts && core.has(symbol)) distinct += 1;
      this.metIn[symbol] = this.counts;
    }
    return 2 * distinct > core.size;
  }

  /** Where a step's own launches end, which matters for the last one. */
  private endOf(start: number, nextStart: number): number {
    let anchor = start;
    while (anchor < nextStart && !isAnchorAt(this.launches.symbols, anchor, this.loop.anchor)) anchor += 1;
    return Math.min(nextStart, anchor + this.length - this.lead);
  }
}
