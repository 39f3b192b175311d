/** What a rule is. docs/architecture.md says how to add one. */

import { sumOf } from '../../base/collections.ts';
import type { HostBuild } from '../../binary/host-build.ts';
import type { DeviceInfo } from '../../gpu/device.ts';
import { isLibraryKernel, Origin, originOf } from '../../profile/source-origin.ts';
import type { ProgramBuild, Rebuilds } from '../build/programs.ts';
import type { FailedCalls } from '../calls/summaries.ts';
import { type Site, siteText } from '../host/sites.ts';
import type { KernelReport } from '../kernels/types.ts';
import type { Thrashing } from '../memory/unified.ts';
import type { OperatorGroup } from '../operators/summaries.ts';
import type { IdleTime } from '../utilization/gaps.ts';
import type { Bubbles, Usage } from '../utilization/usage.ts';
import type { Finding } from './finding.ts';
import type { Framework } from './framework.ts';
import type { FaultEvidence } from './kernel-fault.ts';
import type { Loop } from './steps/loop.ts';

/** All that rules may look at. A binary has kernels and nothing else. */
export interface Evidence {
  kernels: KernelReport[];
  devices: DeviceInfo[];
  hostBuilds: HostBuild[];
  /** Absent without a whole, undisturbed timeline. */
  usage?: Usage;
  /** The GPU's idle time from the first kernel on, by what the host was doing. */
  idle?: IdleTime[];
  thrashing?: Thrashing;
  jit?: { kind: string; count: number; timeNs: number }[];
  programs?: ProgramBuild[];
  rebuilds?: Rebuilds;
  failures?: FailedCalls[];
  fault?: FaultEvidence;
  framework?: Framework;
  /** A framework's steady steps. */
  loop?: Loop;
  /** The whole time of a framework's run that has no steps. */
  steplessRunNs?: number;
  operators?: OperatorGroup[];
  /** The program also ran unseen, so the memory that it holds is not known. */
  lacksHistory?: boolean;
}

/**
 * A finding as a rule gives it. Its `savingNs` is the time that the issue takes. With a `change`, a simulation of the
 * timeline then tells how much of that the run gains.
 */
export type FindingDraft = Omit<Finding, 'rule' | 'savingBasis' | 'faultNs' | 'captureCommand'>;

export interface Rule {
  id: string;
  /**
   * Puts the rule's findings first, the highest foremost: until a program works and is optimised, no saving means much.
   */
  urgency?: number;
  /** Says what the evidence lacks, if the rule cannot be decided. */
  lacks?: (evidence: Evidence) => string | undefined;
  check: (evidence: Evidence) => FindingDraft[];
}

/** Advice on the timeline must be worth this much of the application's time. */
const WORTH_OF_SPAN = 0.1;
/** A framework's run without steps is mostly the set-up of libraries, which the span does not wholly leave out. */
const WORTH_OF_STEPLESS_RUN = 0.01;
export const LEAST_SAVING_NS = 1_000_000;
/** The largest share of a kernel's time that a change can recover. Some is always left, and a factor must be finite. */
const MOST_RECOVERABLE = 0.999;

export function userKernels({ kernels }: Evidence): KernelReport[] {
  return kernels.filter(
    (kernel) =>
      kernel.library === undefined &&
      !kernel.isCommunication &&
      (kernel.lineInfo ? !isOfPythonLibrary(kernel) : !isLibraryKernel(kernel.name)),
  );
}

/** Triton gives lines to a package's kernels too, and to those that torch.compile generates, which no user edits. */
export function isOfPythonLibrary({ name, definedAt }: Pick<KernelReport, 'name' | 'definedAt'>): boolean {
  return Boolean(
    definedAt?.file.endsWith('.py') && (isLibraryKernel(name) || originOf(definedAt.file) !== Origin.user),
  );
}

/** A template such as CUB's is built with the program, but the library chooses its block size and registers. */
export function isTunedByLibrary({ definedAt }: Pick<KernelReport, 'definedAt'>): boolean {
  return definedAt !== undefined && originOf(definedAt.file) === Origin.toolkit;
}

/** The kernel and place of one finding about several kernels, which are those of the first. */
export function aboutKernels(kernels: KernelReport[]): Pick<FindingDraft, 'kernel' | 'file' | 'line'> {
  return { kernel: kernels[0].name, ...kernels[0].definedAt };
}

export function placeOf({ file, line }: Site = {}): Pick<FindingDraft, 'file' | 'line'> {
  return file && line ? { file, line } : {};
}

/** " in load (app.cpp:12)", or nothing. */
export function inSite(site: Site | undefined): string {
  return site?.function ? ` in ${siteText(site)}` : '';
}

/** The saving and the change of taking a share of some kernels' time away. */
export function recovering(kernels: KernelReport[], share: number): Pick<FindingDraft, 'savingNs' | 'change'> {
  const recovered = Math.min(MOST_RECOVERABLE, share);
  const savingNs = sumOf(kernels, ({ totalNs }) => totalNs ?? 0) * recovered;
  const names = kernels.map(({ name }) => name);
  return savingNs > 0
    ? { savingNs, change: { kind: 'speed-up-kernels', factor: 1 / (1 - recovered), kernels: names } }
    : {};
}

export function lacksCode({ kernels }: Evidence): string | undefined {
  return kernels.some(({ build, library }) => build || library) ? undefined : "the kernels' machine code";
}

/** The user's kernels whose build can be judged, but not their time. */
export function unmeasuredKernels(evidence: Evidence): KernelReport[] {
  return userKernels(evidence).filter((kernel) => kernel.build && !kernel.build.debug && !kernel.causes);
}

/** A rule about the timeline. A framework's steps have rules of their own, in `steps`. */
export function usageRule(id: string, check: (usage: Usage, evidence: Evidence) => FindingDraft | undefined): Rule {
  return {
    id,
    lacks: ({ usage }) => (usage ? undefined : 'a whole timeline'),
    check(evidence) {
      const { usage, loop, steplessRunNs = 0 } = evidence;
      if (!usage || loop) return [];
      const draft = check(usage, evidence);
      const leastNs = Math.max(LEAST_SAVING_NS, usage.spanNs * WORTH_OF_SPAN, steplessRunNs * WORTH_OF_STEPLESS_RUN);
      return draft && (draft.savingNs ?? 0) >= leastNs ? [draft] : [];
    },
  };
}

/**
 * The idle stretches of some kinds, less those that small copies explain, with the costliest group's call and place.
 */
export function bubblesAfter({ bubbles }: Usage, ...kinds: Bubbles['after'][]): Bubbles | undefined {
  const groups = bubbles.filter(({ after }) => kinds.includes(after));
  if (groups.length === 0) return undefined;
  const timeNs = sumOf(groups, (group) => group.timeNs - group.beforeSmallCopyNs);
  return { ...groups[0], timeNs, count: sumOf(groups, ({ count }) => count) };
}

export function copyTotals(groups: Usage['copies']): { count: number; bytes: number; timeNs: number } {
  return {
    count: sumOf(groups, ({ count }) => count),
    bytes: sumOf(groups, ({ bytes }) => bytes),
    timeNs: sumOf(groups, ({ timeNs }) => timeNs),
  };
}

export function isOpenClUsage({ device }: Usage, { devices }: Evidence): boolean {
  return devices[device]?.api === 'opencl';
}
