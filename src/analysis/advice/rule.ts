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
import type { IdleTime } from '../utilization/gaps.ts';
import type { Bubbles, Usage } from '../utilization/usage.ts';
import type { Finding } from './finding.ts';
import type { FaultEvidence } from './kernel-fault.ts';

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
  fault?: FaultEvidence;
}

/** Its `savingNs` is the time that the fault takes. With a `change`, a replay then tells how much of that the run gains. */
export type Draft = Omit<Finding, 'rule' | 'savingBasis' | 'faultNs'>;

export interface Rule {
  id: string;
  /** Says what the evidence lacks, if the rule cannot be decided. */
  lacks?: (evidence: Evidence) => string | undefined;
  check: (evidence: Evidence) => Draft[];
}

/** Advice on the timeline must be worth this much of the application's time. */
const WORTH_OF_SPAN = 0.1;
export const LEAST_SAVING_NS = 1_000_000;
/** Of a kernel's time. Some is always left, and a factor must be finite. */
const MOST_MENDABLE = 0.999;

export function ownKernels({ kernels }: Evidence): KernelReport[] {
  return kernels.filter(
    ({ library, lineInfo, name, isCommunication }) =>
      library === undefined && !isCommunication && (lineInfo || !isLibraryKernel(name)),
  );
}

/** A template such as CUB's is built with the program, but the library chooses its block size and registers. */
export function isTunedByLibrary({ definedAt }: Pick<KernelReport, 'definedAt'>): boolean {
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

export function lacksCode({ kernels }: Evidence): string | undefined {
  return kernels.some(({ build, library }) => build || library) ? undefined : "the kernels' machine code";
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
