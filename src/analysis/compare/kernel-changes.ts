/** How the time of one kernel changed, and that of its functions and lines. */

import { Tally, unique } from '../../base/collections.ts';
import type { Place } from '../../base/format.ts';
import type { LineCost } from '../attribution/types.ts';
import { baseNameOf } from '../kernels/names.ts';
import { mapBoth, ofBoth } from './both.ts';
import type { KernelPair } from './kernel-pairs.ts';
import { Allowance, allowedNs, largestChangeFirst, measuredMarginNs, timeChange, usesCpuDevice } from './noise.ts';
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
  /** The part of the change's margin that is independent of other kernels. */
  ownMarginNs: number;
}

/** Each launch's time is uncertain by the timer's resolution, and the first launch's by its cold start. */
const LAUNCH_JITTER_NS = 100;
const COLD_START_NS = 5000;
/** The allowance for times that `--deep` replayed or estimated. */
const REPLAYED_ALLOWANCE = 0.3;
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

/** The margin for a CPU device. Other programs take it away for whole runs, which shows only in the fastest launch. */
function contentionNs({ before, after }: KernelPair, measuredNs: number): number {
  const lostNs = [before, after].map(
    (kernel) => (kernel?.totalNs ?? 0) - (kernel?.minNs ?? 0) * (kernel?.launches ?? 0),
  );
  // Launches may also differ by design, but then the two runs agree batch by batch.
  return Math.min(Math.max(...lostNs), CONTENTION_FACTOR * measuredNs);
}

/** A kernel's part of the time lost to page faults on managed memory, which varies as copies do. */
function pageFaultNs({ report }: Run, kernel: SubjectKernel | undefined): number {
  return (report.memory.unified.find(({ kind }) => kind === 'GPU fault')?.totalNs ?? 0) * (kernel?.share ?? 0);
}

function ownMarginNs(pair: KernelPair, runs: Both<Run>, timesNs: Both<number>): number {
  const kernels = [pair.before, pair.after].filter((kernel) => kernel !== undefined);
  const batchMeans = {
    before: pair.before && runs.before.kernelBatchMeans.get(pair.before.name),
    after: pair.after && runs.after.kernelBatchMeans.get(pair.after.name),
  };
  // A file of totals has no launches to pair, but may give their spread.
  const spreadsNs = kernels.map(({ stddevNs = 0, launches }) => 2 * stddevNs * Math.sqrt(launches));
  const measuredNs =
    batchMeans.before && batchMeans.after ? measuredMarginNs(batchMeans, timesNs) : Math.hypot(...spreadsNs);
  return Math.hypot(
    measuredNs,
    usesCpuDevice(mapBoth(runs, ({ report }) => report.devices)) ? contentionNs(pair, measuredNs) : 0,
    allowedNs(Allowance.copies, {
      before: pageFaultNs(runs.before, pair.before),
      after: pageFaultNs(runs.after, pair.after),
    }),
    COLD_START_NS + LAUNCH_JITTER_NS * Math.min(...kernels.map(({ launches }) => launches)),
    kernels.some(({ timing }) => timing) ? allowedNs(REPLAYED_ALLOWANCE, timesNs) : 0,
  );
}

/** The change in a function or line. Its shares are estimated from samples, so each has a binomial error. */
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
  const kernelName = baseNameOf(kernels.after.name);
  const shares = mapBoth(kernels, ({ name: kernel, functions = [] }) => {
    const tally = new Tally<string>();
    for (const { name, fullName, selfShare } of functions)
      tally.add(fullName === kernel ? kernelName : baseNameOf(name), selfShare);
    return tally;
  });
  return unique([...shares.after.keys(), ...shares.before.keys()])
    .map((name) => ({ name, functionShares: mapBoth(shares, (tally) => tally.get(name) ?? 0) }))
    .filter(({ functionShares }) => Math.max(functionShares.before, functionShares.after) >= LEAST_LISTED_SHARE)
    .map(({ name, functionShares }) => ({ name, time: partChange(functionShares, kernels, whole) }))
    .sort(largestChangeFirst);
}

function lineChanges(kernels: Both<SubjectKernel>, whole: TimeChange, sources: SourcePairs): LineChange[] {
  const lines = ofBoth(kernels, (kernel) => kernel.lines);
  if (!lines) return [];
  const keyOf = ({ file, line }: Place): string => `${line} ${file}`;
  const sideOf = ({ file, line, share, cause, text }: LineCost): LineSide => ({ file, line, share, cause, text });
  const placeInB = sources.placeMapper(kernels);
  const pairs = new Map<string, Partial<Both<LineSide>>>(
    lines.after.map((cost) => [keyOf(cost), { after: sideOf(cost) }]),
  );
  for (const cost of lines.before) {
    const moved = placeInB(cost);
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
  // A kernel that one side lacks took no time there.
  const totals = { before: before ?? { totalNs: 0 }, after: after ?? { totalNs: 0 } };
  const timesNs = runs ? ofBoth(totals, ({ totalNs }) => totalNs) : undefined;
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
