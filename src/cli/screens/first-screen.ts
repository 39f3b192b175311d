/** What `record` and `report` print: about 40 rows of 100 columns. */

import type { Finding } from '../../analysis/advice/finding.ts';
import { findingRows } from '../../analysis/advice/finding-rows.ts';
import { headroomTexts } from '../../analysis/advice/headroom.ts';
import { functionText } from '../../analysis/attribution/stacks.ts';
import type { LineCost } from '../../analysis/attribution/types.ts';
import { callSiteText } from '../../analysis/host/sites.ts';
import { limiterText } from '../../analysis/kernels/figure-wording.ts';
import { metricsTable } from '../../analysis/kernels/sections.ts';
import { clippedRowName, type KernelRow, kernelRowsOf, rowName } from '../../analysis/kernels/variant-rows.ts';
import { codeShareText, isOpenCl, lineExplanation, placeText, shapeText } from '../../analysis/kernels/wording.ts';
import { countColumn, durationColumn, share, textColumn } from '../../analysis/report/columns.ts';
import { endingText, extentName, launchesTexts, meanBusyNs, selectionText } from '../../analysis/report/run-figures.ts';
import type { Report } from '../../analysis/report/types.ts';
import { remainingNotices } from '../../analysis/stuck/section.ts';
import { shownDevices } from '../../analysis/utilization/devices.ts';
import { sumOf } from '../../base/collections.ts';
import { printable } from '../../base/escaping.ts';
import { baseName, counted, formatDuration, formatLongDuration, formatShare } from '../../base/format.ts';
import { table } from '../../base/table.ts';
import { clip, paragraphs, type Screen, warningLines, wrap } from '../../base/terminal.ts';
import { stallInWords } from '../../gpu/stalls.ts';
import { noAdviceRows } from './advice.ts';
import { leadRows } from './lead-rows.ts';
import { summaryRows } from './summary-rows.ts';

/** The rows that kernels, summaries, advice and warnings share. Kernels get what is left, or `FEWEST_KERNEL_ROWS`. */
const LIST_ROWS = 34;
const LONGEST_FILE_NAME = 35;
const FEWEST_KERNEL_ROWS = 12;
const SHOWN_FINDINGS = 3;
const SHOWN_METRIC_ROWS = 40;
/** A kernel's costliest line is always shown, and others from this share on. */
const SECOND_LINE_SHARE = 0.2;
const SHOWN_DEVICES = 4;
const DEVICE_NAME_WIDTH = 24;

function busyTexts(report: Report): string[] {
  const devices = shownDevices(report);
  const { windowNs } = report.totals;
  const busyNs = meanBusyNs(report);
  if (!windowNs || busyNs === undefined) return devices.length === 1 ? [devices[0].model ?? devices[0].label] : [];
  if (devices.length > SHOWN_DEVICES)
    return [`${devices.length} GPUs busy ${formatShare(busyNs / windowNs)} on average`];
  return devices.map(({ label, model, busyShare = 0 }) => {
    const shortModel = model && clip(model.replace(/^NVIDIA (GeForce )?/, ''), DEVICE_NAME_WIDTH);
    let name = shortModel || label;
    if (shortModel && report.devices.length > 1) name = `${label} (${shortModel})`;
    return `${name} busy ${formatShare(busyShare)}`;
  });
}

export function headline(report: Report): string {
  const { windowNs } = report.totals;
  const selection = selectionText(report);
  const parts: string[] = [];
  if (selection) parts.push(`Only ${selection}`);
  const place = report.window ? ` after ${formatLongDuration(report.window.ranBeforeNs)}` : '';
  if (windowNs !== undefined)
    parts.push(`${extentName(report).replace(' time', '')} ${formatDuration(windowNs)}${place}`);
  parts.push(...busyTexts(report), ...launchesTexts(report, isOpenCl(report) ? ['kernel', 'kernels'] : undefined));
  if (report.source.format !== 'hotwarp') parts.push(`from ${report.source.format}`);
  else if (report.completeness.ended !== 'running') parts.push(endingText(report.completeness));
  return printable(parts.filter(Boolean).join(' · '));
}

function lineRows(line: LineCost, shareText: string, screen: Screen): string[] {
  const lead = `${shareText.padStart(7)}  `;
  const place = `${clip(printable(baseName(line.file)), LONGEST_FILE_NAME)}:${line.line}`;
  const room = screen.width - lead.length - place.length - 2;
  const source = clip(printable(line.text ?? '').replace(/(?<!\s)\s+(\/\/|# ).*$/, ''), room);
  const why = printable(lineExplanation(line).join(', '));
  const first = `${screen.hot(lead)}${screen.bold(place)}  ${source}`;
  if (source.length + 3 + why.length <= room) return [`${first}${source ? '   ' : ''}${screen.dim(why)}`];
  return [first, ' '.repeat(lead.length) + screen.dim(clip(why, screen.width - lead.length))];
}

function detailRows(kernel: KernelRow, screen: Screen): string[] {
  const { lines = [], instructions = [], stalls = [], library, definedAt } = kernel;
  const origin = kernel.launchedFrom && callSiteText(kernel.launchedFrom[0]);
  const note = (lead: string, text: string): string[] => [
    screen.dim(clip(`${lead.padStart(7)}  ${printable(text)}`, screen.width)),
  ];
  if (kernel.isSuperseded) return note('', 'tried, and then replaced by a faster compilation');
  if (!kernel.isMain && kernel.samples === undefined) return [];
  if (lines.length > 0)
    return lines
      .filter((line, index) => index === 0 || line.share >= SECOND_LINE_SHARE)
      .flatMap((line) => lineRows(line, codeShareText(kernel, line.share), screen));
  if (library && stalls[0]) return note(formatShare(stalls[0].share), `${stalls[0].meaning}, in ${origin ?? library}`);
  if (instructions[0]) {
    const { share: part, mnemonic, pc, stall = '', function: holder } = instructions[0];
    const where = kernel.hasOnlySampledCode
      ? mnemonic.replace(/^\?$/, 'code without lines')
      : `${mnemonic} at 0x${pc.toString(16)} in ${functionText(holder)}`;
    return note(codeShareText(kernel, part), `${where}: ${stallInWords(stall)}`);
  }
  const facts = [
    definedAt ? placeText(definedAt) : undefined,
    shapeText(kernel),
    kernel.registers ? `${kernel.registers} registers` : undefined,
    origin ? `from ${origin}` : undefined,
  ];
  return facts.some(Boolean) ? note('', facts.filter(Boolean).join(', ')) : [];
}

function isEstimated({ verdict, timing, sharesFromCounts }: KernelRow): boolean {
  return Boolean(timing || sharesFromCounts) || (verdict !== undefined && verdict.basis !== 'counters');
}

function kernelRows(report: Report, screen: Screen, rowBudget: number): { rows: string[]; shown: KernelRow[] } {
  const kernels = kernelRowsOf(report.kernels);
  const details: string[][] = [];
  for (const kernel of kernels) {
    const rows = detailRows(kernel, screen);
    if (details.length > 0 && sumOf([...details, rows], (detail) => detail.length + 1) > rowBudget) break;
    details.push(rows);
  }
  if (details.length === 0) return { rows: [], shown: [] };
  const shown = kernels.slice(0, details.length);
  const hasSamples = shown.some(({ samples }) => samples !== undefined);
  const [heading, ...rows] = table<KernelRow>(
    [
      {
        title: 'Time',
        value: (kernel) => kernel.totalNs,
        format: (ns, { timing }) => `${timing ? '~' : ''}${formatDuration(ns)}`,
      },
      { title: 'Share', value: (kernel) => kernel.share, format: share },
      countColumn('Calls', '', (kernel) => kernel.launches),
      durationColumn('Mean', '', (kernel) => kernel.meanNs),
      ...(hasSamples ? [countColumn<KernelRow>('Samples', '', (kernel) => kernel.samples)] : []),
      ...(shown.some(limiterText) ? [textColumn('Limiter', '', limiterText)] : []),
      { title: 'Kernel', value: rowName, clip: clippedRowName, align: 'left' },
    ],
    shown,
  ).text(screen);
  const rest = kernels.slice(shown.length);
  const restShare = formatShare(sumOf(rest, (kernel) => kernel.share ?? 0));
  const more = `… and ${counted(rest.length, rest.some(({ label }) => label) ? 'more row' : 'more kernel')} with ${restShare} of the time (--section kernels)`;
  const listed = rows.flatMap((row, index) => [row, ...details[index]]);
  return { rows: [heading, ...listed, ...(rest.length > 0 ? [screen.dim(more)] : [])], shown };
}

/** The best finding on a kernel always has a place, however much more the host's would save. */
function shownFindings(findings: Finding[]): Finding[] {
  const shown = findings.slice(0, SHOWN_FINDINGS);
  const best = findings.find(({ evidence }) => evidence?.savedShare !== undefined);
  return !best || shown.includes(best) ? shown : [...shown.slice(0, -1), best];
}

function adviceRows(report: Report, screen: Screen, showsEstimates: boolean): string[] {
  // A warning already says how to get lines.
  const findings = report.findings.filter(({ rule }) => rule !== 'missing-lineinfo');
  if ((report.kernels.length === 0 && findings.length === 0) || report.stuck?.verdict === 'stuck') return [];
  const rest = findings.length - SHOWN_FINDINGS;
  const couldGoDeep =
    report.source.format === 'hotwarp' &&
    !isOpenCl(report) &&
    report.kernels.some(({ totalNs }) => totalNs) &&
    !report.kernels.some(({ disturbed }) => disturbed);
  const notes: string[] = [];
  if (rest > 0) notes.push(`${counted(rest, 'more finding')} in hotwarp advise.`);
  if (showsEstimates) notes.push('~ is an estimate.');
  if (couldGoDeep) notes.push('--deep reads hardware counters.');
  return [
    ...(findings.length > 0 ? findingRows(shownFindings(findings), screen).flat() : noAdviceRows(report, screen)),
    ...wrap(printable(headroomTexts(report)[0] ?? ''), screen.width).filter(Boolean),
    ...(notes.length > 0 ? wrap(notes.join(' '), screen.width).map(screen.dim) : []),
  ];
}

export function firstScreen(report: Report, screen: Screen, footer: string[] = []): string {
  const lead = leadRows(report, screen);
  const warnings = warningLines(
    remainingNotices(report).map(({ text }) => text),
    screen,
  );
  const summaries = summaryRows(report, screen);
  const otherRows = lead.length + summaries.length + adviceRows(report, screen, true).length + warnings.length;
  const { rows: kernels, shown } = kernelRows(
    report,
    screen,
    Math.max(FEWEST_KERNEL_ROWS - lead.length, LIST_ROWS - otherRows),
  );
  const advice = adviceRows(report, screen, shown.some(isEstimated));
  const metrics =
    report.source.format === 'hotwarp' || report.totals.kernelTimeNs === undefined
      ? metricsTable(report, SHOWN_METRIC_ROWS)
      : undefined;
  return paragraphs(
    wrap(headline(report), screen.width).map(screen.bold),
    lead,
    kernels,
    metrics?.rowCount ? metrics.text(screen) : [],
    summaries,
    advice,
    warnings,
    footer,
  );
}
