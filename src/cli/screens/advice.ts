/** Guided analysis: from the application, to its kernels, to what bounds each, to the lines. */

import { findingRows } from '../../analysis/advice/finding-rows.ts';
import { causeInWords } from '../../analysis/attribution/causes.ts';
import {
  coverageText,
  levelText,
  needsText,
  occupancyText,
  rooflineText,
} from '../../analysis/kernels/figure-wording.ts';
import { RESOURCE_WORDS } from '../../analysis/kernels/types.ts';
import { type KernelRow, kernelRowsOf, rowsOfKernel } from '../../analysis/kernels/variant-rows.ts';
import { kernelHeading, placeText } from '../../analysis/kernels/wording.ts';
import { shownDevices, windowName } from '../../analysis/report/run-figures.ts';
import type { KernelReport, Report } from '../../analysis/report/types.ts';
import { groupBy, sumOf } from '../../base/collections.ts';
import { formatDuration, formatShare, listed } from '../../base/format.ts';
import { clip, paragraphs, type Screen, safe, warningLines, wrap } from '../../base/terminal.ts';

const LABEL_WIDTH = 13;
const NEAR_LIMIT = 0.8;
/** Of all kernel time: kernels without a finding are shown only if they have this much. */
const NOTABLE_SHARE = 0.1;
const SHOWN_KERNELS = 8;
const SHOWN_DEVICES = 8;
const SHOWN_CLASSES = 5;

function labelled(label: string, text: string | undefined | false, screen: Screen): string[] {
  const rows = text ? wrap(safe(text), screen.width - LABEL_WIDTH) : [];
  return rows.map((row, index) => screen.dim((index === 0 ? `  ${label}` : '').padEnd(LABEL_WIDTH)) + row);
}

function applicationRows(report: Report, screen: Screen): string[] {
  const { usage, totals } = report;
  const { windowNs } = totals;
  if (!usage || !windowNs) return [];
  const whole = `${windowName(report) === 'Wall' ? 'wall time' : 'span'} of ${formatDuration(windowNs)}`;
  const devices = shownDevices(report).filter(({ busyNs }) => busyNs);
  const copying =
    usage.copyNs > 0
      ? `, copies for ${formatDuration(usage.copyNs)}, both at once for ${formatDuration(usage.overlapNs)}`
      : '';
  return [
    screen.bold('The application'),
    ...devices
      .slice(0, SHOWN_DEVICES)
      .flatMap(({ ordinal, busyShare = 0 }) =>
        labelled(
          report.devices.length > 1 ? `GPU ${ordinal}` : 'GPU',
          `busy ${formatShare(busyShare)} of the ${whole}`,
          screen,
        ),
      ),
    ...labelled(
      'Judged',
      `${formatDuration(usage.spanNs)}${devices.length > 1 ? ' on the busiest GPU' : ''}, start-up aside: kernels run for ${formatDuration(usage.kernelNs)}${copying}`,
      screen,
    ),
  ];
}

function kernelRows(kernel: KernelRow, screen: Screen): string[] {
  const {
    verdict,
    model,
    addressAnalysis,
    occupancy,
    memoryLevels,
    roofline,
    instructionMix = {},
    lines = [],
  } = kernel;
  const mix = Object.entries(instructionMix)
    .slice(0, SHOWN_CLASSES)
    .filter(([, share]) => share >= 0.01);
  const hot = lines.filter(({ share }, index) => index === 0 || share >= 2 * NOTABLE_SHARE);
  return [
    kernelHeading(kernel, screen),
    ...labelled(
      'Bound by',
      verdict &&
        `${verdict.bound}${verdict.basis === 'counters' ? '' : ` (estimated from ${verdict.basis === 'launch' || verdict.basis === 'code' ? `its ${verdict.basis}` : verdict.basis})`}: ${verdict.evidence}`,
      screen,
    ),
    ...labelled('Needs', model && needsText(model), screen),
    ...labelled('Addresses', addressAnalysis && coverageText(addressAnalysis), screen),
    ...labelled('Occupancy', occupancy && occupancyText(occupancy), screen),
    ...labelled(
      'Memory',
      memoryLevels
        ?.filter((level) => (level.bytesPerSecond ?? level.hitRate ?? level.shareOfPeak) !== undefined)
        .map(levelText)
        .join(' · '),
      screen,
    ),
    ...labelled('Roofline', roofline && rooflineText(roofline), screen),
    ...labelled('Mix', mix.map(([name, share]) => `${formatShare(share)} ${name}`).join(', '), screen),
    ...hot.flatMap((line) =>
      labelled(
        'Line',
        clip(
          `${placeText(line)}, ${formatShare(line.share)}${line.cause ? `: ${causeInWords(line.cause, line.confidence)}` : ''}`,
          screen.width * 2,
        ),
        screen,
      ),
    ),
  ];
}

/** Those with the most to gain first, then the costliest. */
export function kernelPriorities({ kernels, findings }: Report): KernelReport[] {
  const savings = groupBy(findings, ({ kernel }) => kernel);
  const gainOf = ({ name }: KernelReport): number =>
    Math.max(0, ...(savings.get(name) ?? []).map(({ savingNs = 0 }) => savingNs));
  return kernels
    .filter((kernel, index) => index === 0 || gainOf(kernel) > 0 || (kernel.share ?? 0) >= NOTABLE_SHARE)
    .sort((a, b) => gainOf(b) - gainOf(a));
}

function costlyRows({ kernels }: Report): KernelRow[] {
  return kernelRowsOf(kernels).filter(
    (row, index) => !row.isSuperseded && (index === 0 || (row.share ?? 0) >= NOTABLE_SHARE),
  );
}

/** For each costly kernel that is far from every limit, and has no finding to say why. */
export function headroomTexts(report: Report): string[] {
  const advised = new Set(report.findings.flatMap(({ kernel, change }) => (change ? kernel : [])));
  const unexplained = costlyRows(report).filter(({ name, model }) => model?.headroom && !advised.has(name));
  return [...groupBy(unexplained, ({ name }) => name).values()].flatMap(
    ([costliest]) => costliest.model?.headroom ?? [],
  );
}

/** Only kernels that are near a limit of the hardware are said to look right. */
export function noAdviceText(report: Report): string {
  const costly = costlyRows(report);
  if (headroomTexts(report).length > 0) return 'No advice: no known change would save much.';
  const { model } = costly[0] ?? {};
  if (model && costly.every((row) => row.model && row.bound !== undefined && row.model.limiter !== 'latency')) {
    const share = model.needs[model.limiter] ?? 0;
    const need = `${RESOURCE_WORDS[model.limiter]} for ${formatShare(share)} of its time`;
    return share >= NEAR_LIMIT
      ? `No advice: nothing looks wrong. The costliest kernel is near a limit: it needs ${need}.`
      : `No advice: no known change would save much. The costliest kernel needs ${need}, and no other unit for longer.`;
  }
  return report.usage
    ? 'No advice: no known fault shows in the timeline, and there is too little to judge the kernels by.'
    : 'No advice: this profile has too little to judge by.';
}

export function noAdviceRows(report: Report, screen: Screen): string[] {
  return wrap(noAdviceText(report), screen.width).map(screen.good);
}

export function adviceScreen(report: Report, screen: Screen): string {
  const { findings, skippedRules, warnings } = report;
  const kernels = kernelPriorities(report).slice(0, SHOWN_KERNELS);
  const covered = formatShare(sumOf(kernels, ({ share = 0 }) => share));
  const skipped = [...groupBy(skippedRules, ({ needs }) => needs)].flatMap(([needs, rules]) =>
    wrap(
      `Not checked for lack of ${needs}: ${listed(
        rules.map(({ rule }) => rule),
        20,
      )}.`,
      screen.width,
    ).map(screen.dim),
  );
  return paragraphs(
    applicationRows(report, screen),
    kernels.length > 0
      ? [screen.bold('The kernels worth a look') + screen.dim(kernels[0].share ? ` · ${covered} of kernel time` : '')]
      : [],
    ...kernels
      .flatMap(rowsOfKernel)
      .filter((row) => row.isMain || (!row.isSuperseded && (row.share ?? 0) >= NOTABLE_SHARE))
      .map((row) => kernelRows(row, screen)),
    [
      findings.length > 0
        ? screen.bold('What to do') + screen.dim(' · savings are estimates, and may overlap')
        : noAdviceRows(report, screen).join('\n'),
    ],
    ...findingRows(findings, screen, true),
    headroomTexts(report).flatMap((text) => wrap(safe(text), screen.width)),
    skipped,
    warningLines(warnings, screen),
  );
}
