/** Guided analysis: from the application, to its kernels, to the limiter of each, to the lines. */

import { placedFindings } from '../../analysis/advice/finding-places.ts';
import { findingRows } from '../../analysis/advice/finding-rows.ts';
import { headroomTexts, kernelPriorities, NOTABLE_SHARE, noAdviceText } from '../../analysis/advice/headroom.ts';
import { causeInWords } from '../../analysis/attribution/causes.ts';
import {
  coverageText,
  demandText,
  levelText,
  occupancyText,
  rooflineText,
} from '../../analysis/kernels/figure-wording.ts';
import type { Verdict } from '../../analysis/kernels/types.ts';
import { type KernelRow, rowsOfKernel } from '../../analysis/kernels/variant-rows.ts';
import { kernelHeading, placeText } from '../../analysis/kernels/wording.ts';
import { extentName } from '../../analysis/report/run-figures.ts';
import type { Report } from '../../analysis/report/types.ts';
import { shownDevices } from '../../analysis/utilization/devices.ts';
import { groupBy, sumOf } from '../../base/collections.ts';
import { printable } from '../../base/escaping.ts';
import { formatDuration, formatShare, listed } from '../../base/format.ts';
import { clip, paragraphs, type Screen, warningLines, wrap } from '../../base/terminal.ts';
import { labelledRows } from './labelled-rows.ts';

const LABEL_WIDTH = 13;

const SHOWN_KERNELS = 8;
const SHOWN_DEVICES = 8;
const SHOWN_CLASSES = 5;

function labelled(label: string, text: string | undefined, screen: Screen): string[] {
  return text ? labelledRows(`  ${label}`, LABEL_WIDTH, text, screen, screen.dim) : [];
}

function applicationRows(report: Report, screen: Screen): string[] {
  const { usage, totals } = report;
  const { windowNs } = totals;
  if (!usage || !windowNs) return [];
  const whole = `${extentName(report).toLowerCase()} of ${formatDuration(windowNs)}`;
  const devices = shownDevices(report).filter(({ busyNs }) => busyNs);
  const copying =
    usage.copyNs > 0
      ? `, memcpys to and from the host for ${formatDuration(usage.copyNs)}, both at once for ${formatDuration(usage.overlapNs)}`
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
      `${formatDuration(usage.spanNs)}${devices.length > 1 ? ' on the busiest GPU' : ''}, ${report.window ? 'compiling' : 'start-up'} aside: kernels run for ${formatDuration(usage.kernelNs)}${copying}`,
      screen,
    ),
  ];
}

function verdictText({ bound, basis, evidence }: Verdict): string {
  if (basis === 'counters') return `${bound}: ${evidence}`;
  const source = basis === 'launch' || basis === 'code' ? `its ${basis}` : basis;
  return `${bound} (estimated from ${source}): ${evidence}`;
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
  const hotLines = lines.filter(({ share }, index) => index === 0 || share >= 2 * NOTABLE_SHARE);
  return [
    kernelHeading(kernel, screen),
    ...labelled('Limiter', verdict && verdictText(verdict), screen),
    ...labelled('Needs', model && demandText(model), screen),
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
    ...hotLines.flatMap((line) =>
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

export function noAdviceRows(report: Report, screen: Screen): string[] {
  return wrap(noAdviceText(report), screen.width).map(screen.good);
}

export function adviceScreen(report: Report, screen: Screen): string {
  const { findings, skippedRules, warnings } = report;
  const kernels = kernelPriorities(report)
    .slice(0, SHOWN_KERNELS)
    .flatMap(rowsOfKernel)
    .filter((row) => row.isMain || (!row.isSuperseded && (row.share ?? 0) >= NOTABLE_SHARE));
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
    ...kernels.map((row) => kernelRows(row, screen)),
    [
      findings.length > 0
        ? screen.bold('What to do') + screen.dim(' · savings are estimates, and may overlap')
        : noAdviceRows(report, screen).join('\n'),
    ],
    ...findingRows(findings, screen, true),
    headroomTexts(report).flatMap((text) => wrap(printable(text), screen.width)),
    skipped,
    warningLines(warnings, screen),
  );
}

/** Findings in the form of GCC's warnings, which the console of any IDE turns into links. */
export function compilerLines(report: Report): string {
  return placedFindings(report)
    .map(
      ({ rule, message, place }) =>
        `${place ? `${place.file}:${place.line}` : 'hotwarp'}: warning: ${message} [${rule}]`,
    )
    .map((line) => `${printable(line)}\n`)
    .join('');
}
