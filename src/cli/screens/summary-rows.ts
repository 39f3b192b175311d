/** The first screen's row for each thing besides kernels. */

import { costliestLine } from '../../analysis/attribution/costliest-line.ts';
import { mainVariantOf } from '../../analysis/kernels/variant-rows.ts';
import { isOpenCl, placeText } from '../../analysis/kernels/wording.ts';
import { bandwidth, copyKindText } from '../../analysis/memory/transfers.ts';
import { unifiedKindText } from '../../analysis/memory/unified.ts';
import { busiestText, stragglerText } from '../../analysis/ranks/section.ts';
import type { Report } from '../../analysis/report/types.ts';
import { activityText } from '../../analysis/utilization/gaps.ts';
import { sumOf } from '../../base/collections.ts';
import { printable } from '../../base/escaping.ts';
import { counted, formatBytes, formatCount, formatDuration, formatShare } from '../../base/format.ts';
import { clip, type Screen } from '../../base/terminal.ts';

type Item = string | false | undefined;

const NOTABLY_MORE = 1.1;
const SHOWN_ITEMS = 4;
const LABEL_WIDTH = 10;
/** Lists say how many of their items do not fit in this many rows. */
const LIST_ROWS: Record<string, number> = {
  Ranks: 2,
  Idle: 1,
  Operators: 1,
  Copies: 3,
  Transfers: 3,
  API: 1,
  Ranges: 1,
};
/** Rows that a choice of kernels narrows. The others are of the whole run, and are not shown beside one. */
const OF_KERNELS = new Set(['Line', 'Operators', 'Ranges']);
/** Of the GPU's span. */
const NOTABLE_IDLE = 0.05;
/** Of the run, or for launches of the GPU's span. */
const NOTABLE_OVERHEAD = 0.1;

/** A label, and as many of the items as fit on its rows. */
function summaryRow(label: string, items: Item[], screen: Screen): string[] {
  const room = screen.width - LABEL_WIDTH;
  const left = items.flatMap((item) => (item ? [printable(item)] : []));
  const rows: string[] = [];
  for (let rowsLeft = LIST_ROWS[label] ?? 1; rowsLeft > 0 && left.length > 0; rowsLeft--) {
    const rest = (count: number): string =>
      count < left.length && rowsLeft === 1 && label in LIST_ROWS ? ` · ${left.length - count} more` : '';
    let count = Math.min(left.length, SHOWN_ITEMS);
    while (count > 1 && left.slice(0, count).join(' · ').length + rest(count).length > room) count--;
    const more = rest(count);
    const shown = clip(left.splice(0, count).join(' · '), room - more.length);
    rows.push(screen.dim((rows.length === 0 ? label : '').padEnd(LABEL_WIDTH)) + shown + (more && screen.dim(more)));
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

function rangeItems({ ranges, kernelFilter }: Report): Item[] {
  if (kernelFilter === undefined)
    return ranges.map(({ totalNs, name, count }) => timed(totalNs, `${name} ×${formatCount(count)}`));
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
    ...host.functions.map(({ name, selfShare }) => selfShare > 0 && `${formatShare(selfShare)} ${name}`),
  ];
}

function memoryItems({ memory: { use, unified } }: Report): Item[] {
  const moved = unified.filter(({ kind }) => /to/.test(kind));
  const unfreedBytes = sumOf(use, (own) => own.unfreedBytes);
  return [
    use[0] && `peak ${formatBytes(use[0].peakBytes)} of ${use[0].kind} memory`,
    ...moved.map((total) => `${formatBytes(total.bytes ?? 0)} migrated ${unifiedKindText(total)}`),
    unfreedBytes > 0 && `${formatBytes(unfreedBytes)} not freed`,
  ];
}

function phaseItems({ phases, source }: Report): Item[] {
  // Another tool's file is often a window into a run, whose first step is no warm-up.
  if (source.format !== 'hotwarp' || !phases.some(({ name }) => name === 'steady')) return [];
  const compilationNs = sumOf(phases, (phase) => phase.compilationNs);
  return [
    ...phases.map(
      ({ name, durationNs }) =>
        name !== 'wind-down' && timed(durationNs, name === 'steady' ? 'steady (--steady)' : name),
    ),
    compilationNs > 0 && `${formatDuration(compilationNs)} of it all compiling`,
  ];
}

function overheadItems({ overhead, totals }: Report): Item[] {
  if (!overhead || totals.kernelLaunches === 0) return [];
  const { setUpNs, measuringNs = 0, perLaunchNs = 0, totalNs } = overhead;
  const launchingNs = totalNs - setUpNs - measuringNs;
  const isInLoop = launchingNs >= (totals.spanNs ?? 0) * NOTABLE_OVERHEAD;
  if (!isInLoop && totalNs < (totals.wallNs ?? totals.spanNs ?? 0) * NOTABLE_OVERHEAD) return [];
  return [
    `hotwarp took ${formatDuration(setUpNs)} to set up and save`,
    measuringNs > 0 && `${formatDuration(measuringNs)} to measure`,
    isInLoop && `about ${formatDuration(perLaunchNs)} a launch, ${formatDuration(launchingNs)} in all`,
  ];
}

/** The rows of kernels do not add up a line that several of them run. */
function sharedLineItems({ kernels }: Report): Item[] {
  const found = costliestLine(kernels);
  if (
    !found ||
    found.kernels < 2 ||
    found.share <= (mainVariantOf(found.kernel).share ?? 0) * found.line.share * NOTABLY_MORE
  )
    return [];
  return [
    `${placeText(found.line)} costs most: ${formatShare(found.share)} of kernel time, over ${found.kernels} kernels`,
  ];
}

export function summaryRows(report: Report, screen: Screen): string[] {
  const { api, idle, job, origins, totals, graphRuns, kernelFilter } = report;
  // In a profile without its overhead, the sampler's set-up looks like one slow launch.
  const notableIdle = idle.filter(
    ({ timeNs, cause, gaps }) =>
      cause && !(gaps === 1 && cause.detail?.includes('Launch')) && timeNs >= (totals.spanNs ?? 0) * NOTABLE_IDLE,
  );
  const rows: [string, Item[]][] = [
    ['Line', sharedLineItems(report)],
    ['Ranks', job ? [counted(job.ranks.length, 'process', 'processes'), stragglerText(job), busiestText(report)] : []],
    ['Idle', notableIdle.map(({ timeNs, cause }) => timed(timeNs, `while the host was ${activityText(cause)}`))],
    ['Operators', origins?.operators.map(({ name, kernelTimeNs }) => timed(kernelTimeNs, name)) ?? []],
    [isOpenCl(report) ? 'Transfers' : 'Copies', copyItems(report)],
    [
      'Graphs',
      [
        graphRuns &&
          timed(
            graphRuns.totalNs,
            `in ${counted(graphRuns.count, 'launch', 'launches')}, whose kernels were not traced`,
          ),
      ],
    ],
    ['API', api.map((call) => timed(call.totalNs, call.name))],
    ['Ranges', rangeItems(report)],
    ['Memory', memoryItems(report)],
    ['Host CPU', hostItems(report)],
    ['Phases', phaseItems(report)],
    ['Overhead', overheadItems(report)],
  ];
  return rows
    .filter(([label]) => kernelFilter === undefined || OF_KERNELS.has(label))
    .flatMap(([label, items]) => summaryRow(label, items, screen));
}
