/** What `whatif` prints. */

import type { PathTotal, Prediction, WhatIf } from '../../analysis/simulation/types.ts';
import { sumOf, unique } from '../../base/collections.ts';
import { printable } from '../../base/escaping.ts';
import { counted, formatDuration, formatShare } from '../../base/format.ts';
import { table } from '../../base/table.ts';
import { paragraphs, type Screen, warningLines, wrap } from '../../base/terminal.ts';
import { labelledRows } from './labelled-rows.ts';

const SHOWN_PARTS = 8;
/** Parts that take less than this share of the path, on it or off it, are added up in one row. */
const NOTABLE_SHARE = 0.005;

type PathRow = Pick<PathTotal, 'timeNs' | 'share'> & { offPathNs?: number; text: string };

const timeText = (ns: number): string => (ns === 0 ? '0' : formatDuration(ns));

function partText({ kind, name, shortName }: PathTotal): string {
  const texts = {
    kernel: `${shortName ?? name}`,
    copy: `memcpy ${name}`,
    fill: 'memset',
    call: `the host, in ${name}`,
    host: 'the host, between calls',
    latency: 'launch latency, and gaps between work',
  };
  return texts[kind];
}

/** The path's main parts, and the main work beside it. */
function pathRows(totals: PathTotal[], screen: Screen): string[] {
  const lengthNs = sumOf(totals, ({ timeNs }) => timeNs);
  const all = totals.map((total): PathRow => {
    const isWork = total.kind !== 'call' && total.totalNs !== undefined;
    return {
      ...total,
      offPathNs: isWork ? Math.max(0, (total.totalNs ?? 0) - total.timeNs) : undefined,
      text: partText(total),
    };
  });
  const weightOf = ({ timeNs, offPathNs = 0 }: PathRow): number => Math.max(timeNs, offPathNs / 2);
  const notable = all
    .filter((row) => weightOf(row) >= lengthNs * NOTABLE_SHARE)
    .sort((a, b) => weightOf(b) - weightOf(a))
    .slice(0, SHOWN_PARTS);
  const rows = all.filter((row) => notable.includes(row));
  const rest = all.filter((row) => row.timeNs > 0 && !notable.includes(row));
  const restNs = sumOf(rest, ({ timeNs }) => timeNs);
  if (rest.length > 0) rows.push({ timeNs: restNs, share: restNs / lengthNs, text: `${rest.length} more` });
  return table<PathRow>(
    [
      { title: 'On it', value: ({ timeNs }) => timeNs, format: timeText },
      { title: 'Share', value: ({ share }) => share, format: (share) => formatShare(share) },
      { title: 'Off it', value: ({ offPathNs }) => offPathNs ?? '', format: timeText },
      { title: 'Spent on', value: ({ text }) => text, align: 'left' },
    ],
    rows,
  ).text(screen);
}

function headline({ wallNs, timeNs, narrowedTo, replay: simulation }: WhatIf): string {
  const { overheadNs = 0, calls, work } = simulation;
  const error = Math.abs(simulation.error);
  const simulated = `${formatDuration(timeNs)}${narrowedTo ? ` (${narrowedTo})` : ''}`;
  const parts = wallNs ? [`Wall ${formatDuration(wallNs)}`, `simulated ${simulated}`] : [`Simulated ${simulated}`];
  if (overheadNs > timeNs * NOTABLE_SHARE) parts.push(`without ${formatDuration(overheadNs)} of overhead`);
  parts.push(
    counted(calls + work, 'event'),
    `simulation error ${error < 0.001 ? 'under 0.1%' : formatShare(error, 1)}`,
  );
  return parts.join(' · ');
}

function shareSaved({ savingNs }: Prediction, { wallNs, timeNs }: WhatIf): number {
  return savingNs / (wallNs ?? (timeNs || 1));
}

/** That a costly kernel gains nothing is news. That another change does is not. */
function worthShowing(whatIf: WhatIf): Prediction[] {
  return whatIf.predictions.filter(
    (prediction) =>
      prediction.changes[0].kind === 'speed-up-kernels' || shareSaved(prediction, whatIf) >= NOTABLE_SHARE,
  );
}

function comparisonRows(whatIf: WhatIf, screen: Screen): string[] {
  const predictions = worthShowing(whatIf);
  if (predictions.length === 0) return [];
  const rows = table<Prediction>(
    [
      { title: 'Saves', value: ({ savingNs }) => savingNs, format: timeText },
      {
        title: 'Share',
        value: (prediction) => Math.max(0, shareSaved(prediction, whatIf)),
        format: (share) => formatShare(share),
      },
      {
        title: whatIf.wallNs ? 'Wall then' : 'Time then',
        value: (prediction) => prediction.wallNs ?? prediction.timeNs,
        format: formatDuration,
      },
      { title: 'With', value: ({ description }) => description, align: 'left' },
    ],
    predictions,
  ).text(screen);
  return [
    screen.bold('What if') + screen.dim(' · each change by itself; hotwarp whatif --help shows how to combine them'),
    ...rows,
  ];
}

function verdictRows(whatIf: WhatIf, screen: Screen): string[] {
  const [prediction] = whatIf.predictions;
  const { description, savingNs, timeNs, wallNs } = prediction;
  const share = shareSaved(prediction, whatIf);
  const change = `${formatDuration(Math.abs(savingNs))} ${savingNs > 0 ? 'less' : 'more'}`;
  const gain = Math.abs(share) < 0.001 ? 'next to no gain' : `${change} (${formatShare(Math.abs(share))})`;
  const paint = share >= 0.001 ? screen.good : screen.warning;
  const times = `${formatDuration(whatIf.wallNs ?? whatIf.timeNs)} → ${formatDuration(wallNs ?? timeNs)}`;
  return [
    ...wrap(printable(`With ${description}`), screen.width).map(screen.bold),
    paint(`${wallNs ? 'Wall' : 'Time'} ${times}: ${gain}`),
  ];
}

/** `isAsked` says that the one prediction is for changes that the user named. */
export function whatifScreen(whatIf: WhatIf, isAsked: boolean, screen: Screen): string {
  const { criticalPath, predictions, warnings } = whatIf;
  const relevant = isAsked ? predictions : worthShowing(whatIf);
  const assumptions = unique(relevant.flatMap((prediction) => prediction.assumptions)).flatMap((text) =>
    labelledRows('-', 2, text, screen).map(screen.dim),
  );
  return paragraphs(
    wrap(printable(headline(whatIf)), screen.width).map(screen.bold),
    [screen.bold('The critical path'), ...pathRows(criticalPath, screen)],
    isAsked ? verdictRows(whatIf, screen) : comparisonRows(whatIf, screen),
    isAsked ? [screen.bold('The critical path then'), ...pathRows(predictions[0].criticalPath, screen)] : [],
    assumptions.length > 0 ? [screen.dim('Assumed:'), ...assumptions] : [],
    warningLines(warnings, screen),
  );
}
