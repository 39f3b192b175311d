/** How the time of the whole changed. */

import { sumOf } from '../../base/collections.ts';
import type { Usage } from '../utilization/usage.ts';
import { mapBoth, ofBoth } from './both.ts';
import type { ComparedKernel } from './kernel-changes.ts';
import { Allowance, allowedNs, measuredMarginNs, timeChange } from './noise.ts';
import type { Run } from './subject.ts';
import type { Both, Comparison, TimeChange } from './types.ts';

/** The margin for one late wake-up of a host thread. */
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
  const partOf = (read: (side: Usage) => number): Both<number> => mapBoth(usage, read);
  const copyNs = partOf((side) => side.copyNs);
  const idleNs = partOf((side) => side.spanNs - side.busyNs);
  // Copies that overlap kernels set the pace only where they take longer than those.
  const pacingCopyNs = partOf((side) => (side.copyNs > side.kernelNs ? side.copyNs : side.copyNs - side.overlapNs));
  const gapMarginNs = measuredMarginNs(
    mapBoth(runs, (run) => run.gapBatchMeans),
    partOf((side) => side.spanNs - side.kernelNs),
  );
  const idle = timeChange(idleNs, gapMarginNs, allowedNs(Allowance.host, idleNs), HOST_JITTER_NS);
  // Kernels side by side, or on other GPUs, add up to more than they take here.
  const kernelPart = (usage.before.kernelNs + usage.after.kernelNs) / (kernels.beforeNs + kernels.afterNs || 1);
  return {
    work: timeChange(
      partOf((side) => side.spanNs),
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
  const before = Math.max(0, wall.beforeNs - work.beforeNs);
  const after = Math.max(0, wall.afterNs - work.afterNs);
  return timeChange({ before, after }, Allowance.startUp * Math.min(before, after), START_UP_JITTER_NS);
}

export function runTimes(runs: Both<Run>, compared: ComparedKernel[], allowance: number): Comparison['times'] {
  const kernels = kernelTimes(runs, compared, allowance);
  const usage = comparableUsage(runs);
  const { work, copies, idle }: Comparison['times'] = kernels && usage ? workTimes(runs, usage, kernels) : {};
  // A window lasts as long as it was asked to.
  const wallNs = ofBoth(runs, ({ wallNs, report }) => (report.window ? undefined : (wallNs ?? report.totals.wallNs)));
  const inner = work ?? kernels;
  let wall: TimeChange | undefined;
  if (wallNs && inner) {
    const outside = outsideWork({ beforeNs: wallNs.before, afterNs: wallNs.after }, inner);
    wall = timeChange(wallNs, inner.marginNs, outside.marginNs);
  }
  return { wall, work, kernels, copies, idle };
}
