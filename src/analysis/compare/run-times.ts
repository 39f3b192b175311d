/** How the time of the whole changed. */

import { sumOf } from '../../base/collections.ts';
import type { Usage } from '../utilization/usage.ts';
import { mapBoth, ofBoth } from './both.ts';
import type { ComparedKernel } from './kernel-changes.ts';
import { Allowance, allowedNs, measuredMarginNs, timeChange } from './noise.ts';
import type { Run } from './subject.ts';
import type { Both, Comparison, TimeChange } from './types.ts';

/** One late wake-up of a host thread. */
export const HOST_JITTER_NS = 500_000;
/** How much the start of a driver varies, however short the rest of the start-up. */
const START_UP_JITTER_NS = 500e6;

/** Absent where the stretch from the first kernel to the last is not the same thing in both runs. */
export function comparableUsage(runs: Both<Run>): Both<Usage> | undefined {
  return ofBoth(runs, ({ report, isFiltered }) =>
    isFiltered || report.kernels.some(({ disturbed }) => disturbed) ? undefined : report.usage,
  );
}

function kernelTimes(runs: Both<Run>, kernels: ComparedKernel[], allowance: number): TimeChange | undefined {
  const timesNs = ofBoth(runs, ({ report }) => report.totals.kernelTimeNs);
  const measuredNs = Math.sqrt(sumOf(kernels, ({ ownMarginNs }) => ownMarginNs ** 2));
  return timesNs && timeChange(timesNs, measuredNs, allowedNs(allowance, timesNs));
}

function workTimes(runs: Both<Run>, usage: Both<Usage>, kernels: TimeChange): Comparison['times'] {
  const partOf = (read: (own: Usage) => number): Both<number> => mapBoth(usage, read);
  const [copyNs, idleNs] = [partOf((own) => own.copyNs), partOf((own) => own.spanNs - own.busyNs)];
  // Copies that overlap kernels set the pace only where they take longer than those.
  const pacingCopyNs = partOf((own) => (own.copyNs > own.kernelNs ? own.copyNs : own.copyNs - own.overlapNs));
  const pausesNs = measuredMarginNs(
    mapBoth(runs, (run) => run.pauseStretches),
    partOf((own) => own.spanNs - own.kernelNs),
  );
  const idle = timeChange(idleNs, pausesNs, allowedNs(Allowance.host, idleNs), HOST_JITTER_NS);
  // Kernels side by side, or on other GPUs, add up to more than they take here.
  const kernelPart = (usage.before.kernelNs + usage.after.kernelNs) / (kernels.beforeNs + kernels.afterNs || 1);
  return {
    work: timeChange(
      partOf((own) => own.spanNs),
      kernels.marginNs * Math.min(1, kernelPart),
      idle.marginNs,
      allowedNs(Allowance.copies, pacingCopyNs),
    ),
    copies:
      copyNs.before + copyNs.after > 0
        ? timeChange(copyNs, allowedNs(Allowance.copies, copyNs), HOST_JITTER_NS)
        : undefined,
    idle,
  };
}

/** The time before the first kernel and after the last. */
export function outsideWork(wall: Pick<TimeChange, 'beforeNs' | 'afterNs'>, work: TimeChange): TimeChange {
  const [before, after] = [wall.beforeNs - work.beforeNs, wall.afterNs - work.afterNs].map((ns) => Math.max(0, ns));
  return timeChange({ before, after }, Allowance.startUp * Math.min(before, after), START_UP_JITTER_NS);
}

export function runTimes(runs: Both<Run>, compared: ComparedKernel[], allowance: number): Comparison['times'] {
  const [kernels, usage] = [kernelTimes(runs, compared, allowance), comparableUsage(runs)];
  const { work, copies, idle } = kernels && usage ? workTimes(runs, usage, kernels) : ({} as Comparison['times']);
  const [wallNs, inner] = [ofBoth(runs, ({ report }) => report.totals.wallNs), work ?? kernels];
  const wall =
    wallNs &&
    inner &&
    timeChange(wallNs, inner.marginNs, outsideWork({ beforeNs: wallNs.before, afterNs: wallNs.after }, inner).marginNs);
  return { wall, work, kernels, copies, idle };
}
