/** How the time of one kernel changed, and that of its functions and lines. */

import { Tally, unique } from '../../base/collections.ts';
import type { Place } from '../../base/format.ts';
import type { LineCost } from '../attribution/types.ts';
import { baseNameOf } from '../kernels/names.ts';
import { mapBoth, ofBoth } from './both.ts';
import type { KernelPair } from './kernel-pairs.ts';
import { Allowance, allowedNs, largestChangeFirst, measuredMarginNs, timeChange, usesProcessor } from './noise.ts';
import type { SourcePairs } from './source-pairs.ts';
import type { Run, SubjectKernel } from './subject.ts';
import type { Both, FunctionChange, KernelChange, KernelSide, LineChange, LineSide, TimeChange } from './types.ts';

export interface KernelContext {
  runs?: Both<Run>;
  allowance: number;
  sources: SourcePairs;
}

/** A change, with all that is known of both kernels. */
export interface ComparedKernel {
  pair: KernelPair;
  change: KernelChange;
  /** The part of its margin that no other kernel shares. */
  ownMarginNs: number;
}

/** The timer's step, for each launch, and the cold start of the first. */
const LAUNCH_JITTER_NS = 100;
const COLD_START_NS = 5000;
/** For times that `--deep` replayed or estimated. */
const DISTURBED_ALLOWANCE = 0.3;
/** Shares differ by this much between runs, however many samples there are. */
const SHARE_ALLOWANCE = 0.02;
const CONTENTION_FACTOR = 6;
const LEAST_LISTED_SHARE = 0.005;
const MOST_EDITS = 20;

function kernelSide(kernel: SubjectKernel, hasRun: boolean): KernelSide {
  const { name, shortName, meanNs, grid, block, globalSize, bound, build, programOptions, architectures } = kernel;
  return {
    name,
    shortName,
    launches: hasRun ? kernel.launches : undefined,
    meanNs,
    grid,
    block,
    globalSize,
    registers: kernel.registers ?? build?.registers,
    bound,
    build,
    programOptions,
    architectures,
    definedAt: kernel.definedAt,
  };
}

/** Other programs take a processor away for whole runs, which shows only as launches slower than the fastest. */
function contentionNs({ before, after }: KernelPair, measuredNs: number): number {
  const lostNs = [before, after].map(
    (kernel) => (kernel?.totalNs ?? 0) - (kernel?.minNs ?? 0) * (kernel?.launches ?? 0),
  );
  // Launches may also differ by design, but then the two runs agree stretch by stretch.
  return Math.min(Math.max(...lostNs), CONTENTION_FACTOR * measuredNs);
}

/** A kernel's part of the time lost to faults on managed memory, which varies as copies do. */
function faultNs({ report }: Run, kernel: SubjectKernel | undefined): number {
  return (report.memory.unified.find(({ kind }) => kind === 'GPU fault')?.totalNs ?? 0) * (kernel?.share ?? 0);
}

function ownMarginNs(pair: KernelPair, runs: Both<Run>, timesNs: Both<number>): number {
  const kernels = [pair.before, pair.after].filter((kernel) => kernel !== undefined);
  const stretches = {
    before: pair.before && runs.before.kernelStretches.get(pair.before.name),
    after: pair.after && runs.after.kernelStretches.get(pair.after.name),
  };
  // A file of totals has no launches to pair, but may give their spread.
  const spreadsNs = kernels.map(({ stddevNs = 0, launches }) => 2 * stddevNs * Math.sqrt(launches));
  const measuredNs =
    stretches.before && stretches.after ? measuredMarginNs(stretches, timesNs) : Math.hypot(...spreadsNs);
  return Math.hypot(
    measuredNs,
    usesProcessor(mapBoth(runs, ({ report }) => report.devices)) ? contentionNs(pair, measuredNs) : 0,
    allowedNs(Allowance.copies, { before: faultNs(runs.before, pair.before), after: faultNs(runs.after, pair.after) }),
    COLD_START_NS + LAUNCH_JITTER_NS * Math.min(...kernels.map(({ launches }) => launches)),
    kernels.some(({ timing }) => timing) ? allowedNs(DISTURBED_ALLOWANCE, timesNs) : 0,
  );
}

/** The change in a part of a kernel. Its shares rest on a finite number of samples. */
function partChange(shares: Both<number>, kernels: Both<SubjectKernel>, whole: TimeChange): TimeChange {
  const samplingNs = (share: number, { samples = 1, totalNs = 0 }: SubjectKernel): number =>
    totalNs * Math.hypot(2 * Math.sqrt(Math.max(0, share * (1 - share)) / samples), SHARE_ALLOWANCE * Math.sqrt(share));
  return timeChange(
    { before: shares.before * whole.beforeNs, after: shares.after * whole.afterNs },
    whole.marginNs * Math.max(shares.before, shares.after),
    samplingNs(shares.before, kernels.before),
    samplingNs(shares.after, kernels.after),
  );
}

function functionChanges(kernels: Both<SubjectKernel>, whole: TimeChange): FunctionChange[] {
  const ownName = baseNameOf(kernels.after.name);
  const shares = mapBoth(kernels, ({ name: kernel, functions = [] }) => {
    const tally = new Tally<string>();
    for (const { name, fullName, selfShare } of functions)
      tally.add(fullName === kernel ? ownName : baseNameOf(name), selfShare);
    return tally;
  });
  return unique([...shares.after.keys(), ...shares.before.keys()])
    .map((name) => ({ name, own: mapBoth(shares, (tally) => tally.get(name) ?? 0) }))
    .filter(({ own }) => Math.max(own.before, own.after) >= LEAST_LISTED_SHARE)
    .map(({ name, own }) => ({ name, time: partChange(own, kernels, whole) }))
    .sort(largestChangeFirst);
}

function lineChanges(kernels: Both<SubjectKernel>, whole: TimeChange, sources: SourcePairs): LineChange[] {
  const lines = ofBoth(kernels, (kernel) => kernel.lines);
  if (!lines) return [];
  const keyOf = ({ file, line }: Place): string => `${line} ${file}`;
  const sideOf = ({ file, line, share, cause, text }: LineCost): LineSide => ({ file, line, share, cause, text });
  const follow = sources.follower(kernels);
  const pairs = new Map<string, Partial<Both<LineSide>>>(
    lines.after.map((cost) => [keyOf(cost), { after: sideOf(cost) }]),
  );
  for (const cost of lines.before) {
    const moved = follow(cost);
    const key = moved ? keyOf(moved) : `gone ${keyOf(cost)}`;
    pairs.set(key, { before: sideOf(cost), after: pairs.get(key)?.after });
  }
  return [...pairs.values()]
    .map((pair) => ({ pair, shares: { before: pair.before?.share ?? 0, after: pair.after?.share ?? 0 } }))
    .filter(({ shares }) => Math.max(shares.before, shares.after) >= LEAST_LISTED_SHARE)
    .map(({ pair, shares }) => ({ ...pair, time: partChange(shares, kernels, whole) }))
    .sort(largestChangeFirst);
}

/** The line that moved most the way its kernel did. */
export function leadingLine({ time, lines }: Pick<KernelChange, 'time' | 'lines'>): LineChange | undefined {
  return lines.find((line) => line.time.trend !== 'same' && line.time.trend === time?.trend);
}

export function compareKernel(pair: KernelPair, { runs, allowance, sources }: KernelContext): ComparedKernel {
  const { before, after, matchedBy } = pair;
  const timesNs =
    runs && ofBoth({ before: before ?? { totalNs: 0 }, after: after ?? { totalNs: 0 } }, (own) => own.totalNs);
  const marginNs = runs && timesNs ? ownMarginNs(pair, runs, timesNs) : 0;
  const time = timesNs && timeChange(timesNs, marginNs, allowedNs(allowance, timesNs));
  const kernels = ofBoth(pair, (kernel) => kernel);
  const isSampled = kernels && time && ofBoth(kernels, ({ samples }) => samples);
  const lines = isSampled ? lineChanges(kernels, time, sources) : [];
  return {
    pair,
    ownMarginNs: marginNs,
    change: {
      name: (after ?? before)?.shortName ?? '',
      before: before && kernelSide(before, runs !== undefined),
      after: after && kernelSide(after, runs !== undefined),
      matchedBy,
      time,
      functions: isSampled ? functionChanges(kernels, time) : [],
      lines,
      edits: kernels ? sources.editsOf(kernels, leadingLine({ time, lines })?.after).slice(0, MOST_EDITS) : [],
    },
  };
}
