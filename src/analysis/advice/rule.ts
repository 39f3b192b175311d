/** What a rule is. docs/architecture.md says how to add one. */

import type { CauseShare } from '../../model/attribution.ts';
import type { HostBuild } from '../../model/build.ts';
import type { Cause } from '../../model/causes.ts';
import { sumOf } from '../../model/collections.ts';
import type { IdleTime, Site } from '../../model/host.ts';
import type { DeviceInfo } from '../../model/manifest.ts';
import type { Finding, KernelReport } from '../../model/report.ts';
import { isLibraryKernel, Origin, originOf } from '../../model/source-origin.ts';
import type { FailedCalls, ProgramBuild } from '../../model/summaries.ts';
import type { Bubbles, Rebuilds, Thrashing, Usage } from '../../model/usage.ts';
import { siteText } from '../../model/wording.ts';

/** All that rules may look at. A binary has kernels and nothing else. */
export interface Evidence {
  kernels: KernelReport[];
  devices: DeviceInfo[];
  hostBuilds: HostBuild[];
  /** Absent without a whole, undisturbed timeline. */
  usage?: Usage;
  /** From the first kernel on. */
  idle?: IdleTime[];
  thrashing?: Thrashing;
  jit?: { kind: string; count: number; timeNs: number }[];
  programs?: ProgramBuild[];
  rebuilds?: Rebuilds;
  failures?: FailedCalls[];
}

/** Its `savingNs` is the time that the fault takes. With a `change`, a replay then tells how much of that the run gains. */
export type Draft = Omit<Finding, 'rule' | 'savingBasis' | 'faultNs'>;

export interface Rule {
  id: string;
  /** Says what the evidence lacks, if the rule cannot be decided. */
  lacks?: (evidence: Evidence) => string | undefined;
  check: (evidence: Evidence) => Draft[];
}

/** Advice must be worth this much of the kernel's time, or the application's. */
const WORTH_OF_KERNEL = 0.2;
const WORTH_OF_ALL_KERNELS = 0.02;
const WORTH_OF_SPAN = 0.1;
export const LEAST_SAVING_NS = 1_000_000;
/** Shorter kernels are all start and end. */
const SHORTEST_KERNEL_NS = 5000;
const FEWEST_SAMPLES = 50;
/** Of a kernel's time. Some is always left, and a factor must be finite. */
const MOST_MENDABLE = 0.999;

export function ownKernels({ kernels }: Evidence): KernelReport[] {
  return kernels.filter(({ library, lineInfo, name }) => library === undefined && (lineInfo || !isLibraryKernel(name)));
}

/** A template such as CUB's is built with the program, but the library chooses its block size and registers. */
export function isTunedByLibrary({ definedAt }: KernelReport): boolean {
  return definedAt !== undefined && originOf(definedAt.file) === Origin.toolkit;
}

/** One finding about how several kernels were built. */
export function about(kernels: KernelReport[]): Pick<Draft, 'kernel' | 'file' | 'line'> {
  return { kernel: kernels[0].name, ...kernels[0].definedAt };
}

export function placeOf({ file, line }: Site = {}): Pick<Draft, 'file' | 'line'> {
  return file && line ? { file, line } : {};
}

/** " in load (app.cpp:12)", or nothing. */
export function inSite(site: Site | undefined): string {
  return site?.function ? ` in ${siteText(site)}` : '';
}

/** The saving and the change of taking a share of some kernels' time away. */
export function mending(kernels: KernelReport[], share: number): Pick<Draft, 'savingNs' | 'change'> {
  const mended = Math.min(MOST_MENDABLE, share);
  const savingNs = sumOf(kernels, ({ totalNs }) => totalNs ?? 0) * mended;
  const names = kernels.map(({ name }) => name);
  return savingNs > 0
    ? { savingNs, change: { kind: 'speed-up-kernels', factor: 1 / (1 - mended), kernels: names } }
    : {};
}

/** `mendable` is the part of the kernel's time that the advice would save. */
export type KernelDraft = Omit<Draft, 'savingNs' | 'kernel'> & { mendable: number };

export function eachKernel(
  evidence: Evidence,
  check: (kernel: KernelReport, device: DeviceInfo | undefined) => KernelDraft | undefined | false,
): Draft[] {
  const allNs = sumOf(evidence.kernels, ({ totalNs }) => totalNs ?? 0);
  // A kernel that waits for its pages looks slow for any number of other reasons.
  if ((evidence.thrashing?.timeNs ?? 0) > allNs * WORTH_OF_KERNEL) return [];
  return ownKernels(evidence).flatMap((kernel) => {
    const isJudged = !kernel.build?.debug && (kernel.meanNs ?? Infinity) >= SHORTEST_KERNEL_NS;
    const found = isJudged && check(kernel, evidence.devices[kernel.device ?? -1]);
    if (!found || found.mendable < WORTH_OF_KERNEL || found.mendable * (kernel.share ?? 1) < WORTH_OF_ALL_KERNELS)
      return [];
    const { mendable, ...draft } = found;
    return [
      {
        kernel: kernel.name,
        ...kernel.definedAt,
        ...draft,
        ...mending([kernel], mendable),
      },
    ];
  });
}

function hasCauses({ causes, samples = 0, sharesFromCounts }: KernelReport): boolean {
  return causes !== undefined && (samples >= FEWEST_SAMPLES || sharesFromCounts === true);
}

export function causeIn(kernel: KernelReport, cause: Cause): CauseShare | undefined {
  return hasCauses(kernel) ? kernel.causes?.find((own) => own.cause === cause) : undefined;
}

export function lacksSamples(evidence: Evidence): string | undefined {
  return ownKernels(evidence).some(hasCauses) ? undefined : 'samples of your own kernels';
}

export function lacksCounts(evidence: Evidence): string | undefined {
  return ownKernels(evidence).some(({ counts }) => counts) ? undefined : 'instruction counts (record with --deep)';
}

export function lacksCounters(evidence: Evidence): string | undefined {
  return ownKernels(evidence).some(({ sharesOfPeak }) => sharesOfPeak)
    ? undefined
    : 'hardware counters (record with --deep)';
}

export function lacksCode({ kernels }: Evidence): string | undefined {
  return kernels.some(({ build, library }) => build || library) ? undefined : "the kernels' machine code";
}

/** The findings of a cause of lines, at the line that has most of it. */
export function eachWithCause(
  evidence: Evidence,
  cause: Cause,
  describe: (kernel: KernelReport, share: number, device: DeviceInfo | undefined) => KernelDraft | undefined | false,
): Draft[] {
  return eachKernel(evidence, (kernel, device) => {
    const found = causeIn(kernel, cause);
    const draft = found && describe(kernel, found.share, device);
    return (
      draft && {
        ...found.place,
        confidence: found.confidence,
        ...draft,
        evidence: { share: found.share, ...draft.evidence },
      }
    );
  });
}

/** Where wasted transactions clog a unit, its other users wait too, so mending them saves their whole part. */
export function withVictims(share: number, excess: number): number {
  return share > WORTH_OF_KERNEL * 1.5 ? Math.max(share, excess) : share;
}

/** Own kernels whose build can be judged, but not their time. */
export function unmeasuredKernels(evidence: Evidence): KernelReport[] {
  return ownKernels(evidence).filter((kernel) => kernel.build && !kernel.build.debug && !kernel.causes);
}

/** A rule about the timeline. */
export function usageRule(id: string, check: (usage: Usage, evidence: Evidence) => Draft | undefined | false): Rule {
  return {
    id,
    lacks: ({ usage }) => (usage ? undefined : 'a whole timeline'),
    check(evidence) {
      const { usage } = evidence;
      const draft = usage && check(usage, evidence);
      return draft && (draft.savingNs ?? 0) >= Math.max(LEAST_SAVING_NS, usage.spanNs * WORTH_OF_SPAN) ? [draft] : [];
    },
  };
}

/** The idle stretches of some kinds, less those that small copies explain, with the costliest group's call and place. */
export function bubblesAfter({ bubbles }: Usage, ...kinds: Bubbles['after'][]): Bubbles | undefined {
  const groups = bubbles.filter(({ after }) => kinds.includes(after));
  const timeNs = sumOf(groups, (group) => group.timeNs - group.beforeSmallCopyNs);
  return groups[0] && { ...groups[0], timeNs, count: sumOf(groups, ({ count }) => count) };
}

export function isOpenClUsage({ device }: Usage, { devices }: Evidence): boolean {
  return devices[device]?.api === 'opencl';
}
