/**
 * Finds the loops in a sequence of launches, at every depth.
 *
 * A loop is known by an anchor: a launch, or a pair of neighbours, that comes once in each iteration. The anchor's
 * occurrences cut the sequence into segments.
 *
 *     init init  embed L L L head  embed L L L head  embed L L L head
 *                           ├── segment ────┼── segment ────┤             anchor "head"
 *                      ├─┼─┼────────────┼─┼─┼────────────┼─┼─┤            anchor "L"
 *
 * The symbols that nearly all segments have are the loop's core, and a segment that has most of the core is regular. The
 * loop's coverage is the share of all work that is core work in regular segments. Sets of symbols are compared, and not
 * their order, so a loop survives batches of varying length, kernels that change with shapes, and streams that interleave.
 *
 * Measuring an anchor takes two passes. One pass first rates all anchors by the lengths of their segments, and only the
 * best few for each size of loop are measured. So the time is linear in the launches.
 */

import { groupBy, medianOf } from '../../base/collections.ts';
import type { Launches, LaunchSymbol } from './launches.ts';
import { Role } from './roles.ts';

export interface Anchor {
  symbol: LaunchSymbol;
  /** Set where the anchor is a pair: the symbol that must come just before. */
  previous?: LaunchSymbol;
}

/** Indices into the launches, from one occurrence of an anchor up to the next. */
export interface Segment {
  from: number;
  to: number;
}

export interface Loop {
  anchor: Anchor;
  core: Set<LaunchSymbol>;
  /** The roles of all the core's symbols. */
  roles: number;
  iterations: number;
  coverage: number;
  /** The first regular segment, the last two, and one of the usual length. */
  first: Segment;
  beforeLast: Segment;
  last: Segment;
  usual: Segment;
}

/** Two rounds of something may be chance. */
const FEWEST_ITERATIONS = 3;
const CORE_SHARE = 0.8;
/** A prefill, or a batch of another shape, runs other kernels for some of the core's. */
const REGULAR_SHARE = 0.6;
/** Anchors whose counts are within this factor compete for the few places of one size of loop. */
const SIZE_FACTOR = 1.3;
const ANCHORS_OF_A_SIZE = 3;
const LEAST_RATING = 0.25;
/** A median is taken from about this many segments. */
const MEDIAN_SAMPLE = 1000;

export function isAnchorAt(symbols: Int32Array, index: number, { symbol, previous }: Anchor): boolean {
  return symbols[index] === symbol && (previous === undefined || symbols[index - 1] === previous);
}

interface Candidate extends Anchor {
  count: number;
  lastIndex: number;
  lastLength: number;
  /** The weight of the segments that are about as long as the one before. */
  rating: number;
}

function sampledMedian(values: number[]): number {
  // An odd stride does not keep step with segments that alternate.
  const stride = Math.floor(values.length / MEDIAN_SAMPLE) | 1;
  return medianOf(values.filter((_, index) => index % stride === 0));
}

export class LoopFinder {
  private readonly symbols: Int32Array;
  /** Each launch's share of the work: half by count and half by time, so that neither tiny nor long kernels decide. */
  private readonly weights: Float64Array;

  /** Looks only at the launches from `from` on. */
  constructor(
    { symbols, sizes, timesNs }: Launches,
    private readonly roles: number[],
    private readonly from: number,
  ) {
    this.symbols = symbols;
    this.weights = new Float64Array(symbols.length);
    const sizeAt = (index: number): number => (roles[symbols[index]] === Role.wait ? 0 : sizes[index]);
    let size = 0;
    let timeNs = 0;
    for (let index = from; index < symbols.length; index++) {
      size += sizeAt(index);
      timeNs += timesNs[index];
    }
    for (let index = from; index < symbols.length; index++) {
      const byCount = sizeAt(index) / (size || 1);
      this.weights[index] = timeNs > 0 ? (byCount + timesNs[index] / timeNs) / 2 : byCount;
    }
  }

  loops(): Loop[] {
    const promising = this.ratedCandidates().filter(
      ({ count, rating }) => count >= FEWEST_ITERATIONS && rating >= LEAST_RATING,
    );
    // A single launch is the sturdier anchor, since its neighbours may change.
    const scoreOf = ({ rating, previous }: Candidate): number => rating * (previous === undefined ? 1 : 0.95);
    promising.sort((a, b) => scoreOf(b) - scoreOf(a));
    const bestOfEachCount = [...groupBy(promising, ({ count }) => count).values()].map(([best]) => best);
    const sizes = groupBy(bestOfEachCount, ({ count }) => Math.round(Math.log(count) / Math.log(SIZE_FACTOR)));
    return [...sizes.values()]
      .flatMap((ofSize) => ofSize.slice(0, ANCHORS_OF_A_SIZE))
      .flatMap(({ symbol, previous }) => this.measure({ symbol, previous }) ?? []);
  }

  private ratedCandidates(): Candidate[] {
    const { symbols, weights, from } = this;
    const symbolCount = this.roles.length;
    const candidates = new Map<number, Candidate>();
    const weightBefore = new Float64Array(symbols.length + 1);
    const meet = (index: number, previous?: LaunchSymbol): void => {
      const key = ((previous ?? -1) + 1) * symbolCount + symbols[index];
      const candidate = candidates.get(key);
      if (!candidate) {
        candidates.set(key, { symbol: symbols[index], previous, count: 1, lastIndex: index, lastLength: 0, rating: 0 });
        return;
      }
      const length = index - candidate.lastIndex;
      const { lastLength } = candidate;
      if (lastLength === 0 || (length < 2 * lastLength && lastLength < 2 * length))
        candidate.rating += weightBefore[index] - weightBefore[candidate.lastIndex];
      candidate.count += 1;
      candidate.lastIndex = index;
      candidate.lastLength = length;
    };
    for (let index = from; index < symbols.length; index++) {
      weightBefore[index + 1] = weightBefore[index] + weights[index];
      meet(index);
      if (index > from) meet(index, symbols[index - 1]);
    }
    return [...candidates.values()];
  }

  private coreOf(cuts: number[]): Set<LaunchSymbol> {
    const lastSeenIn = new Int32Array(this.roles.length).fill(-1);
    const segmentsWith = new Int32Array(this.roles.length);
    for (let segment = 0; segment + 1 < cuts.length; segment++)
      for (let index = cuts[segment]; index < cuts[segment + 1]; index++) {
        const symbol = this.symbols[index];
        if (lastSeenIn[symbol] !== segment) segmentsWith[symbol] += 1;
        lastSeenIn[symbol] = segment;
      }
    const least = CORE_SHARE * (cuts.length - 1);
    return new Set([...segmentsWith.keys()].filter((symbol) => segmentsWith[symbol] >= least));
  }

  private measure(anchor: Anchor): Loop | undefined {
    const { symbols, weights, roles } = this;
    const cuts: number[] = [];
    for (let index = this.from; index < symbols.length; index++)
      if (isAnchorAt(symbols, index, anchor)) cuts.push(index);
    const core = this.coreOf(cuts);
    const isCore = Uint8Array.from(roles, (_, symbol) => Number(core.has(symbol)));
    const lastSeenIn = new Int32Array(roles.length).fill(-1);
    const regular: number[] = [];
    const coreLaunches: number[] = [];
    const coreWeights: number[] = [];
    for (let segment = 0; segment + 1 < cuts.length; segment++) {
      let distinct = 0;
      let launches = 0;
      let weight = 0;
      for (let index = cuts[segment]; index < cuts[segment + 1]; index++) {
        const symbol = symbols[index];
        if (!isCore[symbol]) continue;
        if (lastSeenIn[symbol] !== segment) distinct += 1;
        lastSeenIn[symbol] = segment;
        launches += 1;
        weight += weights[index];
      }
      if (distinct < REGULAR_SHARE * core.size) continue;
      regular.push(segment);
      coreLaunches.push(launches);
      coreWeights.push(weight);
    }
    if (regular.length + 1 < FEWEST_ITERATIONS) return undefined;

    // A segment that holds the core several times over has missed some anchors, and counts once.
    const usualLaunches = sampledMedian(coreLaunches);
    const covered = coreWeights.reduce(
      (sum, weight, at) => sum + weight * Math.min(1, usualLaunches / coreLaunches[at]),
      0,
    );
    const segmentAt = (at: number): Segment => ({ from: cuts[regular[at]], to: cuts[regular[at] + 1] });
    const lengths = regular.map((segment) => cuts[segment + 1] - cuts[segment]);
    const usualLength = sampledMedian(lengths);
    // One iteration lies outside the segments, before the first anchor and after the last.
    const scale = (regular.length + 1) / regular.length;
    return {
      anchor,
      core,
      roles: [...core].reduce((all, symbol) => all | roles[symbol], 0),
      iterations: regular.length + 1,
      coverage: Math.min(1, covered * scale),
      first: segmentAt(0),
      beforeLast: segmentAt(regular.length - 2),
      last: segmentAt(regular.length - 1),
      usual: segmentAt(
        lengths.reduce(
          (best, length, at) => (Math.abs(length - usualLength) <= Math.abs(lengths[best] - usualLength) ? at : best),
          0,
        ),
      ),
    };
  }
}
