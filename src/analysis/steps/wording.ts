/** Steps in words. */

import { sumOf } from '../../base/collections.ts';
import { counted, formatCount, formatDuration } from '../../base/format.ts';
import { callSiteText } from '../host/sites.ts';
import {
  IDLE_PARTS,
  type SavedStep,
  type SlowReason,
  type SlowSteps,
  STEP_PARTS,
  type StepPart,
  type StepParts,
  type Steps,
} from './types.ts';

export interface PartTime {
  part: StepPart;
  timeNs: number;
  share: number;
}

export const NO_STEPS =
  'There are no steps. They need step ranges, or kernels with start times that repeat through most of the run.';

export const PART_TEXTS: Record<StepPart, string> = {
  compute: 'compute',
  communication: 'communication that no compute hides',
  copies: 'memcpy and memset that no kernel hides',
  compilation: 'idle while the host compiles or loads code',
  allocation: 'idle while the host allocates or frees memory',
  data: 'idle while the host waits for data',
  blocked: 'idle while the host is blocked in a system call',
  synchronization: 'idle after a synchronization, until the host launches again',
  launch: 'idle between launches that come too slowly',
  host: 'idle while the host does other work',
  queued: 'idle between kernels that are already queued',
  overhead: "idle for hotwarp's own work (an estimate)",
  unexplained: 'idle for a reason that the profile does not show',
};

/** The same for the first screen, in words that follow a share. */
export const SHORT_PART_TEXTS: Record<StepPart, string> = {
  compute: 'compute',
  communication: 'communication',
  copies: 'copies',
  compilation: 'idle compiling',
  allocation: 'idle allocating',
  data: 'idle for data',
  blocked: 'idle, host blocked',
  synchronization: 'idle after syncs',
  launch: 'idle launching',
  host: 'idle in host code',
  queued: 'idle, work queued',
  overhead: "hotwarp's own",
  unexplained: 'idle, cause unknown',
};

/** In words that follow a time. */
export const REASON_TEXTS: Record<SlowReason, string> = {
  compilation: 'compiling or loading code',
  allocation: 'allocating or freeing memory',
  data: 'waiting for data',
  blocked: 'blocked in system calls',
  synchronization: 'in host code after a synchronization',
  launch: 'in slower launches',
  host: 'in host code',
  queued: 'with queued work held up',
  overhead: "in hotwarp's own work",
  unexplained: 'with the GPU idle',
  communication: 'in communication',
  copies: 'in memcpy and memset',
  'more-kernels': 'in more kernels',
  'other-kernels': 'in other kernels',
  'slower-kernels': 'in slower kernels',
  unknown: 'for a reason that was not measured',
};

/** The parts of the typical step from some share of it on, the largest first. */
export function largestParts({ typical: { partsNs, durationNs } }: Steps, leastShare: number): PartTime[] {
  const parts = STEP_PARTS.flatMap((part) =>
    partsNs ? [{ part, timeNs: partsNs[part], share: partsNs[part] / durationNs }] : [],
  );
  return parts.filter(({ share }) => share >= leastShare).sort((a, b) => b.timeNs - a.timeNs);
}

/** "median 20 ms", "p99 31 ms" and "slowest 1.2 s", or the time of the only step. */
export function timeTexts({ count, medianNs, p99Ns, maxNs }: Steps): string[] {
  if (count === 1) return [formatDuration(medianNs)];
  return [`median ${formatDuration(medianNs)}`, `p99 ${formatDuration(p99Ns)}`, `slowest ${formatDuration(maxNs)}`];
}

/** The program's idle time, without the profiler's. */
export function idleNsOf(partsNs: StepParts): number {
  return sumOf(IDLE_PARTS, (part) => (part === 'overhead' ? 0 : partsNs[part]));
}

export function basisText({ basis, range }: Steps): string {
  return basis === 'range' ? `from the ranges "${range}"` : 'from the pattern of launches';
}

/** "step 3", "steps 9 to 52", "5 steps from 9 to 52". */
export function whichStepsText({ count, first, last }: SlowSteps): string {
  if (count === 1) return `step ${formatCount(first)}`;
  const [from, to] = [first, last].map(formatCount);
  if (count === 2) return `steps ${from} and ${to}`;
  return last - first + 1 === count ? `steps ${from} to ${to}` : `${counted(count, 'step')} from ${from} to ${to}`;
}

/** "compiling or loading code, in aten::linear from main (train.py:12)". */
export function reasonText(slow: SlowSteps, { typical }: Steps): string {
  const { reason, launches = 0, kernel } = slow;
  const parts = [REASON_TEXTS[reason]];
  if (reason === 'more-kernels') parts[0] += ` (${formatCount(launches)} in place of ${formatCount(typical.launches)})`;
  if (kernel) parts.push(`above all ${kernel}`);
  if (slow.function) parts.push(`at ${callSiteText(slow)}`);
  return parts.join(', ');
}

export function slowSentence(slow: SlowSteps, steps: Steps): string {
  const { kind, count, meanNs, excessNs, explainedNs, reason } = slow;
  const which = whichStepsText(slow).replace(/^s/, 'S');
  const took = `${which}${kind === 'warm-up' ? ' (warm-up)' : ''} took ${formatDuration(meanNs)}${count > 1 ? ' on average' : ''}`;
  const more = `${formatDuration(excessNs / count)} more than a typical step`;
  if (reason === 'unknown') return `${took}, ${more}.`;
  const spent = explainedNs > 0 ? `${formatDuration(explainedNs / count)} of that was` : 'That was';
  return `${took}, ${more}. ${spent} spent ${reasonText(slow, steps)}.`;
}

export function savedStepText({ kernel, startNs, durationNs, usualNs, rank, step }: SavedStep): string {
  const lead = `Saved for a slow step${rank === undefined ? '' : ` of rank ${rank}`}`;
  if (!step) {
    const launch = startNs < 0 ? 'its last launch before the window' : `its launch at ${formatDuration(startNs)}`;
    return `${lead}: ${kernel} came ${formatDuration(durationNs)} after ${launch}, and usually comes after ${formatDuration(usualNs)}.`;
  }
  const range = step.range === undefined ? '' : `, the range "${step.range}",`;
  return `${lead}: step ${formatCount(step.number)} of this window${range} took ${formatDuration(step.durationNs)}, against a median of ${formatDuration(step.medianNs)}.`;
}
