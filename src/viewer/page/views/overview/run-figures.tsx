import type { JSX } from 'preact';
import {
  endingText,
  extentName,
  launchesTexts,
  meanBusyNs,
  selectionText,
} from '../../../../analysis/report/run-figures.ts';
import type { Report } from '../../../../analysis/report/types.ts';
import { shownDevices } from '../../../../analysis/utilization/devices.ts';
import { sumOf, unique } from '../../../../base/collections.ts';
import {
  counted,
  formatCount,
  formatDuration,
  formatLongDuration,
  formatShare,
  listed,
  shellQuote,
} from '../../../../base/format.ts';
import { Figures } from '../../parts/card.tsx';
import { ask, profileId, session, shownTrial } from '../../state/profile.ts';

function originText({ source, completeness }: Report): string {
  return source.format === 'hotwarp' ? endingText(completeness) : `imported from ${source.format}`;
}

export function RunFigures({ report }: { report: Report }): JSX.Element {
  const { totals, copies, completeness } = report;
  const { windowNs, kernelLaunches } = totals;
  const devices = shownDevices(report);
  const busyNs = meanBusyNs(report);
  const copyNs = report.kernelFilter === undefined ? sumOf(copies, ({ totalNs = 0 }) => totalNs) : 0;
  const figures: [string, string | undefined][] = [
    [extentName(report), windowNs ? formatDuration(windowNs) : undefined],
    [
      devices.length > 1 ? 'Mean GPU busy' : 'GPU busy',
      windowNs && busyNs ? formatShare(busyNs / windowNs) : undefined,
    ],
    ['Kernel time', totals.kernelTimeNs ? formatDuration(totals.kernelTimeNs) : undefined],
    ['Launches', formatCount(kernelLaunches)],
    ['Memcpy and memset', copyNs ? formatDuration(copyNs) : undefined],
  ];
  const names = listed(unique(devices.map(({ model, label }) => model ?? label)), 2);
  const selection = selectionText(report);
  const about = [
    selection ? `only ${selection}` : undefined,
    devices.length > 1 ? `${counted(devices.length, 'GPU')}: ${names}` : names,
    ...(completeness.missingLaunches > 0 || completeness.graphLaunches ? launchesTexts(report) : []),
    report.window && `${formatLongDuration(report.window.ranBeforeNs)} into the run`,
    originText(report),
  ];
  const variantName = shownTrial.value && session.value.value?.profiles[profileId.value];
  const title = ask('summary').value?.command?.map(shellQuote).join(' ') ?? variantName;
  return (
    <div class="run-figures">
      <div class="run-name">
        <h1 class="clip" title={title}>
          {title ?? counted(totals.distinctKernels, 'kernel')}
        </h1>
        <p class="dim">{about.filter(Boolean).join(' · ')}</p>
      </div>
      <Figures figures={figures} />
    </div>
  );
}
