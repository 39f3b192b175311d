/** The first screen's row for each thing besides kernels. */

import { costliestLine } from '../../analysis/attribution/costliest-line.ts';
import { collectiveItems } from '../../analysis/collectives/section.ts';
import { mainVariantOf } from '../../analysis/kernels/variant-rows.ts';
import { isOpenCl, placeText } from '../../analysis/kernels/wording.ts';
import { bandwidth, copyKindText } from '../../analysis/memory/transfers.ts';
import { isMigration, unifiedKindText } from '../../analysis/memory/unified.ts';
import { costliestModuleParts } from '../../analysis/operators/modules-section.ts';
import { rankTexts } from '../../analysis/ranks/section.ts';
import type { Report } from '../../analysis/report/types.ts';
import { familyOf } from '../../analysis/steps/range-cuts.ts';
import type { Steps } from '../../analysis/steps/types.ts';
import { largestParts, reasonText, SHORT_PART_TEXTS, timeTexts, whichStepsText } from '../../analysis/steps/wording.ts';
import { activityText, notableIdle } from '../../analysis/utilization/gaps.ts';
import { sumOf } from '../../base/collections.ts';
import { printable } from '../../base/escaping.ts';
import { counted, formatBytes, formatCount, formatDuration, formatShare } from '../../base/format.ts';
import { clip, type Screen } from '../../base/terminal.ts';

type Item = string | undefined;

interface Summary {
  label: string;
  items: Item[];
  /** Set for a list, which may take this many rows and then says how many items it leaves out. */
  listRows?: number;
  /** Set where `--kernels` narrows it. The other summaries are of the whole run, and are hidden by that filter. */
  isOfKernels?: boolean;
}

/** A line that several kernels share is shown if its sum is this many times its time in one of them. */
const NOTABLY_MORE = 1.1;
const SHOWN_ITEMS = 4;
const LABEL_WIDTH = 10;
/** Overhead is shown from this share of the run on, or for launches from this share of the GPU's span. */
const NOTABLE_OVERHEAD = 0.1;

/** A part of a step, and the excess of slow steps, are shown from this share on. */
const NOTABLE_OF_STEPS = 0.05;

/** A label, and as many of the items as fit on its rows. */
function summaryRow({ label, items, listRows }: Summary, screen: Screen): string[] {
  const room = screen.width - LABEL_WIDTH;
  const remaining = items.flatMap((item) => (item ? [printable(item)] : []));
  const rows: string[] = [];
  for (let rowsLeft = listRows ?? 1; rowsLeft > 0 && remaining.length > 0; rowsLeft--) {
    const rest = (count: number): string =>
      count < remaining.length && rowsLeft === 1 && listRows !== undefined ? ` · ${remaining.length - count} more` : '';
    let count = Math.min(remaining.length, SHOWN_ITEMS);
    while (count > 1 && remaining.slice(0, count).join(' · ').length + rest(count).length > room) count--;
    const more = rest(count);
    const shown = clip(remaining.splice(0, count).join(' · '), room - more.length);
    rows.push(screen.dim((rows.length === 0 ? label : '').padEnd(LABEL_WIDTH)) + shown + screen.dim(more));
  }
  return rows;
}

function timed(totalNs: number | undefined, text: string): string {
  return totalNs === undefined ? text : `${formatDuration(totalNs)} ${text}`;
}

function copyItems({ copies }: Report): Item[] {
  return copies.map((copy) => {
    const rate =
      copy.bytes && copy.bytesPerSecond ? `, ${formatBytes(copy.bytes)} at ${bandwidth(copy.bytesPerSecond)}` : '';
    return timed(copy.totalNs, copyKindText(copy) + rate);
  });
}

function rangeItems({ ranges, kernelFilter, steps }: Report): Item[] {
  if (kernelFilter === undefined)
    return ranges
      .filter(({ name }) => familyOf(name) !== steps?.range)
      .map(({ totalNs, name, count }) => timed(totalNs, count > 0 ? `${name} ×${formatCount(count)}` : `of ${name}`));
  return ranges
    .filter(({ kernelTimeNs }) => kernelTimeNs > 0)
    .sort((a, b) => b.kernelTimeNs - a.kernelTimeNs)
    .map(({ kernelTimeNs, name }) => timed(kernelTimeNs, `of these kernels in ${name}`));
}

function hostItems({ host, narrowedTo }: Report): Item[] {
  if (!host?.sampledNs) return [];
  return [
    // User and kernel time are known only for the whole run.
    narrowedTo
      ? formatDuration(host.sampledNs)
      : `${formatDuration(host.userNs)} user, ${formatDuration(host.kernelNs)} kernel`,
    ...host.functions.map(({ name, selfShare }) => (selfShare > 0 ? `${formatShare(selfShare)} ${name}` : undefined)),
  ];
}

function memoryItems({ memory: { use, unified, isPartial } }: Report): Item[] {
  const migrations = unified.filter(isMigration);
  const unfreedBytes = isPartial ? 0 : sumOf(use, (memoryUse) => memoryUse.unfreedBytes);
  const most = use.find(({ peakBytes }) => peakBytes > 0 || !isPartial);
  const amount = most && `${formatBytes(most.peakBytes)} of ${most.kind} memory`;
  return [
    amount && (isPartial ? `up to ${amount} added to an unknown amount` : `peak ${amount}`),
    ...migrations.map((total) => `${formatBytes(total.bytes ?? 0)} migrated ${unifiedKindText(total)}`),
    unfreedBytes > 0 ? `${formatBytes(unfreedBytes)} not freed` : undefined,
  ];
}

/** The times of steps, the parts of a typical one, and the slow ones that cost most. Warm-up is expected to be slow. */
function stepSummaries(steps: Steps | undefined): Summary[] {
  if (!steps) return [];
  const { count, medianNs, warmUpCount } = steps;
  const warmUp = warmUpCount > 0 ? `, ${formatCount(warmUpCount)} of them warm-up` : '';
  const parts = largestParts(steps, NOTABLE_OF_STEPS).map(
    ({ part, share }) => `${formatShare(share)} ${SHORT_PART_TEXTS[part]}`,
  );
  const times = [formatCount(count) + warmUp, ...timeTexts(steps)];
  const slow = steps.slow.find(
    ({ kind, excessNs }) => kind === 'slow' && excessNs >= count * medianNs * NOTABLE_OF_STEPS,
  );
  return [
    ...(parts.length > 1
      ? [
          { label: 'Steps', items: times },
          { label: '', items: parts },
        ]
      : [{ label: 'Steps', items: [[...times, ...parts].join(' · ')] }]),
    {
      label: '',
      items: [
        slow &&
          `${whichStepsText(slow)}: ${formatDuration(slow.explainedNs || slow.excessNs)} ${reasonText(slow, steps)}`,
      ],
    },
  ];
}

function phaseItems({ phases, source, steps }: Report): Item[] {
  if (steps) return [];
  // Another tool's file is often a window into a run, whose first step is no warm-up.
  if (source.format !== 'hotwarp' || !phases.some(({ name }) => name === 'steady')) return [];
  const compilationNs = sumOf(phases, (phase) => phase.compilationNs);
  const items = phases
    .filter(({ name }) => name !== 'wind-down')
    .map(({ name, durationNs }) => timed(durationNs, name === 'steady' ? 'steady (--steady)' : name));
  if (compilationNs > 0) items.push(`${formatDuration(compilationNs)} of it all compiling`);
  return items;
}

function overheadItems({ overhead, totals }: Report): Item[] {
  if (!overhead || totals.kernelLaunches === 0) return [];
  const { setUpNs, measuringNs = 0, perLaunchNs = 0, totalNs } = overhead;
  const launchingNs = totalNs - setUpNs - measuringNs;
  const isInLoop = launchingNs >= (totals.spanNs ?? 0) * NOTABLE_OVERHEAD;
  if (!isInLoop && totalNs < (totals.wallNs ?? totals.spanNs ?? 0) * NOTABLE_OVERHEAD) return [];
  const items = [`hotwarp took ${formatDuration(setUpNs)} to set up and save`];
  if (measuringNs > 0) items.push(`${formatDuration(measuringNs)} to measure`);
  if (isInLoop) items.push(`about ${formatDuration(perLaunchNs)} a launch, ${formatDuration(launchingNs)} in all`);
  return items;
}

/** The rows of kernels do not add up a line that several of them run. */
function sharedLineItems({ kernels }: Report): Item[] {
  const costliest = costliestLine(kernels);
  if (
    !costliest ||
    costliest.kernels < 2 ||
    costliest.share <= (mainVariantOf(costliest.kernel).share ?? 0) * costliest.line.share * NOTABLY_MORE
  )
    return [];
  return [
    `${placeText(costliest.line)} costs most: ${formatShare(costliest.share)} of kernel time, over ${costliest.kernels} kernels`,
  ];
}

function rankItems(report: Report): Item[] {
  const { job } = report;
  if (!job?.ranks.length) return [];
  return [counted(job.ranks.length, 'process', 'processes'), ...rankTexts(report)];
}

function idleItems(report: Report): Item[] {
  return notableIdle(report).map(({ timeNs, cause }) => timed(timeNs, `while the host was ${activityText(cause)}`));
}

function operatorItems({ operators, operatorTotals }: Report): Item[] {
  const named = (operatorTotals?.byName ?? operators).filter(({ kernelTimeNs }) => kernelTimeNs > 0);
  // Without it, operators that own a sliver of the time would read as the costliest work.
  const outside = { name: 'in no operator', kernelTimeNs: operatorTotals?.outsideNs ?? 0 };
  return (outside.kernelTimeNs > named[0]?.kernelTimeNs ? [outside, ...named] : named).map(({ name, kernelTimeNs }) =>
    timed(kernelTimeNs, name),
  );
}

function moduleItems({ modules }: Report): Item[] {
  return costliestModuleParts(modules).map(([name, timeNs]) => timed(timeNs, name));
}

function graphItems({ graphRuns, source }: Report): Item[] {
  if (!graphRuns) return [];
  if (source.format === 'hotwarp')
    return [timed(graphRuns.totalNs, `in ${counted(graphRuns.count, 'run')} of command buffers`)];
  return [
    timed(graphRuns.totalNs, `in ${counted(graphRuns.count, 'launch', 'launches')}, whose kernels were not traced`),
  ];
}

export function summaryRows(report: Report, screen: Screen): string[] {
  const { api, kernelFilter } = report;
  const modules = moduleItems(report);
  const steps = stepSummaries(report.steps).filter(({ items }) => items.some(Boolean));
  // Steps take the row of the phases, and their further rows from the transfers, as do modules.
  const copyRows = Math.max(1, Math.min(3, 4 - steps.length) - (modules.length > 0 ? 1 : 0));
  const summaries: Summary[] = [
    { label: 'Line', items: sharedLineItems(report), isOfKernels: true },
    { label: 'Ranks', items: rankItems(report), listRows: 2 },
    { label: 'Comms', items: collectiveItems(report) },
    ...steps,
    { label: 'Idle', items: idleItems(report), listRows: 1 },
    { label: 'Operators', items: operatorItems(report), listRows: 1, isOfKernels: true },
    { label: 'Modules', items: modules, listRows: 1, isOfKernels: true },
    { label: isOpenCl(report) ? 'Transfers' : 'Memcpy', items: copyItems(report), listRows: copyRows },
    { label: 'Graphs', items: graphItems(report) },
    { label: 'API', items: api.map((call) => timed(call.totalNs, call.name)), listRows: 1 },
    { label: 'Ranges', items: rangeItems(report), listRows: 1, isOfKernels: true },
    { label: 'Memory', items: memoryItems(report) },
    { label: 'Host CPU', items: hostItems(report) },
    { label: 'Phases', items: phaseItems(report) },
    { label: 'Overhead', items: overheadItems(report) },
  ];
  return summaries
    .filter(({ isOfKernels }) => kernelFilter === undefined || isOfKernels)
    .flatMap((summary) => summaryRow(summary, screen));
}
