/** Reasons why a kernel's lines are missing or doubtful. */

import { groupBy, sumOf, unique } from '../../base/collections.ts';
import { counted, formatDuration, formatShare, listed } from '../../base/format.ts';
import type { Notice, SourceInfo } from '../../profile/manifest.ts';
import { Origin, originOf } from '../../profile/source-origin.ts';
import { namesOf } from '../kernels/names.ts';
import type { KernelReport } from '../kernels/types.ts';
import { ENOUGH_SAMPLES } from './attribute.ts';
import type { SampleTotals } from './samples.ts';
import type { UnknownCode } from './unknown-code.ts';

export interface CodeEvidence {
  kernels: KernelReport[];
  /** Whether the GPU was being sampled, even if no sample came. */
  sampled: boolean;
  sampling?: SampleTotals;
  /** CUPTI may not know all of the program's code. */
  sleptDeeply?: boolean;
  /** Where the report is narrowed to a range: each kernel's launches in the whole run. */
  wholeLaunches?: Map<string, number>;
  stateOf: (file: string) => SourceInfo['state'];
}

const NOTABLE_SHARE = 0.05;
/** The shortest period at which a busy GPU still takes some milliseconds to fill its buffer. */
const FINEST_ADVISED_PERIOD = 32;
const CYCLES_PER_NS = 1.5;

function* lineInfoNotices({ kernels }: CodeEvidence): Generator<Notice> {
  const lacking = groupBy(
    kernels.filter(({ lineInfo }) => lineInfo === false),
    ({ library }) => library !== undefined,
  );
  const userKernels = lacking.get(false);
  if (userKernels?.every(({ build }) => !build)) {
    yield {
      code: 'no-line-info',
      text: `The file has no source lines for ${namesOf(userKernels)}. They need -lineinfo, and from Nsight Compute --print-source cuda,sass.`,
    };
  } else if (userKernels) {
    yield {
      code: 'no-line-info',
      text: `No source lines for ${namesOf(userKernels)}: compile with -lineinfo, which does not slow the code (Numba: lineinfo=True). Until then, see hotwarp functions and hotwarp sass.`,
    };
  }
  const ofLibraries = lacking.get(true);
  if (ofLibraries) {
    const libraries = listed(unique(ofLibraries.flatMap(({ library }) => library ?? [])));
    yield {
      code: 'library-kernels',
      text: `No source lines for ${counted(ofLibraries.length, 'kernel')} from ${libraries}: libraries ship without them.`,
    };
  }
}

function samplesOf(kernel: KernelReport): number {
  return sumOf(kernel.variants ?? [kernel], ({ samples = 0 }) => samples);
}

/** CUPTI discards the samples of code that it does not know, which shows where a long kernel has none. */
function kernelsWithoutCode({ kernels, sampled, sampling, sleptDeeply }: CodeEvidence): KernelReport[] {
  const longNs = (ENOUGH_SAMPLES * (sampling?.longestPeriodCycles ?? Infinity)) / CYCLES_PER_NS;
  const hasLostSamples = kernels.some((kernel) => (kernel.totalNs ?? 0) > longNs && samplesOf(kernel) === 0);
  const lacksCode = (kernel: KernelReport): boolean =>
    kernel.api !== 'opencl' &&
    Boolean(kernel.totalNs) &&
    (kernel.lineInfo === undefined || (hasLostSamples && samplesOf(kernel) === 0));
  return sampled && sleptDeeply ? kernels.filter(lacksCode) : [];
}

function* sampleNotices(evidence: CodeEvidence): Generator<Notice> {
  const { kernels, sampled, sampling } = evidence;
  const withoutCode = kernelsWithoutCode(evidence);
  if (sumOf(withoutCode, ({ share = 0 }) => share) >= NOTABLE_SHARE)
    yield {
      code: 'code-missing',
      text: `No samples of ${namesOf(withoutCode)}: CUPTI misses code that it first meets between windows, or that is in a graph from before the first. Start the program with --no-deep-sleep or --keep-last.`,
    };
  const isNotable = ({ share = 0 }: KernelReport): boolean => share >= NOTABLE_SHARE || kernels.length === 1;
  const scarce = kernels.filter(
    (kernel) =>
      kernel.api !== 'opencl' &&
      !withoutCode.includes(kernel) &&
      !kernel.counts &&
      !kernel.timing &&
      !kernel.launchesKernels &&
      kernel.totalNs &&
      isNotable(kernel) &&
      samplesOf(kernel) < ENOUGH_SAMPLES,
  );
  if (sampled && scarce.length > 0) {
    const totalNs = sumOf(scarce, (kernel) => kernel.totalNs ?? 0);
    // The period at which the shortest of these kernels would get several times enough samples.
    const wanted = ((scarce.at(-1)?.totalNs ?? 0) * CYCLES_PER_NS) / (8 * ENOUGH_SAMPLES);
    const finer = Math.min(wanted, (sampling?.shortestPeriodCycles ?? Infinity) / 2);
    const period = Math.max(FINEST_ADVISED_PERIOD, 2 ** Math.floor(Math.log2(finer)));
    const samples = sumOf(scarce, samplesOf);
    yield {
      code: 'few-samples',
      text: `${namesOf(scarce)} ran for ${formatDuration(totalNs)} and got ${counted(samples, 'sample')}, too few to rank lines with confidence${scarce.some(({ sharesFromCounts }) => sharesFromCounts) ? ', so the shares are estimated from the code' : ''}. Record with --sampling-period ${period}, or give it more work.`,
    };
  }
  const droppedShare = sampling ? sampling.dropped / (sampling.samples + sampling.dropped) : 0;
  if (droppedShare >= NOTABLE_SHARE) {
    yield {
      code: 'samples-dropped',
      text: `The GPU dropped ${formatShare(droppedShare)} of its samples. Record with a longer --sampling-period.`,
    };
  }
}

function* scopeNotices({ kernels, wholeLaunches }: CodeEvidence): Generator<Notice> {
  const mixed = kernels.filter(({ name, launches, samples }) => samples && launches < (wholeLaunches?.get(name) ?? 0));
  if (mixed.length > 0)
    yield {
      code: 'samples-not-narrowed',
      text: `${namesOf(mixed)} also ran outside this range, and a sample does not say which launch it is from. Times and launch shapes are the range's, while lines and stalls, which verdicts and advice draw on, are the whole run's.`,
    };
  const parents = kernels.filter(({ launchesKernels }) => launchesKernels);
  if (parents.length > 0)
    yield {
      code: 'child-kernels-missing',
      text: `${namesOf(parents)} can launch kernels from the GPU. CUPTI does not trace those, so their launches and time are missing here.`,
    };
}

function* unknownCodeNotices({ kernels }: CodeEvidence): Generator<Notice> {
  const unknownOf = (kernel: KernelReport): UnknownCode | undefined =>
    [kernel, ...(kernel.variants ?? [])].find(({ unknownCode }) => unknownCode)?.unknownCode;
  for (const [architecture, affected] of groupBy(kernels, (kernel) => unknownOf(kernel)?.architecture)) {
    if (architecture === undefined) continue;
    const opcodes = unique(affected.flatMap((kernel) => unknownOf(kernel)?.opcodes ?? []));
    const what =
      opcodes.length > 0
        ? `some of the sm_${architecture} instructions in ${namesOf(affected)} (${listed(opcodes)})`
        : `the instructions of sm_${architecture}, which ${namesOf(affected)} ran`;
    yield {
      code: 'unknown-opcodes',
      text: `hotwarp does not know ${what}, so it draws no limiter, cause or advice from that code. Times and samples are as measured, but a stall may show on the line that waits and not the one that causes it.`,
    };
  }
}

function* sourceNotices({ kernels, stateOf }: CodeEvidence): Generator<Notice> {
  const files = unique(kernels.flatMap(({ lines = [] }) => lines.map(({ file }) => file)));
  const byState = groupBy(files, stateOf);
  const missing = byState.get('missing');
  if (missing) {
    yield {
      code: 'source-missing',
      text: `Source not found: ${listed(missing)}. If it has moved, or the run was on another host, name its folder with --source-root.`,
    };
  }
  // Installing a toolkit or package gives its files new dates.
  const newer = byState.get('newer')?.filter((file) => originOf(file) === Origin.user);
  if (newer?.length) {
    yield {
      code: 'source-newer',
      text: `Source newer than the compiled code: ${listed(newer)}. The text shown may not match its line numbers: rebuild.`,
    };
  }
}

export function codeNotices(evidence: CodeEvidence): Notice[] {
  return [scopeNotices, unknownCodeNotices, lineInfoNotices, sampleNotices, sourceNotices].flatMap((check) => [
    ...check(evidence),
  ]);
}
