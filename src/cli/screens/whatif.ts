import type { PathTotal, Prediction, WhatIf } from '../../analysis/simulation/types.ts';
import { sumOf, unique } from '../../base/collections.ts';
import { printable } from '../../base/escaping.ts';
import { counted, formatDuration, formatShare } from '../../base/format.ts';
import { table } from '../../base/table.ts';
import { paragraphs, type Screen, warningLines, wrap } from '../../base/terminal.ts';

const SHOWN_PARTS = 8;
/** Of the path. Parts that take less, on it or off it, are added up in one row. */
const NOTABLE_SHARE = 0.005;

type PathRow = Pick<PathTotal, 'timeNs' | 'share'> & { offPathNs?: number; text: string };

function partText({ kind, name, shortName }: PathTotal): string {
  const texts = {
    kernel: `${shortName ?? name}`,
    copy: `copies, ${name}`,
    fill: 'fills',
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
  const timeText = (ns: number): string => (ns === 0 ? '0' : formatDuration(ns));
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

function headline({ wallNs, timeNs, narrowedTo, replay }: WhatIf): string {
  const replayed = `${formatDuration(timeNs)}${narrowedTo ? ` (${narrowedTo})` : ''}`;
  const match = Math.abs(replay.error) < 0.001 ? 'error under 0.1%' : `error ${formatShare(Math.abs(replay.error), 1)}`;
  return [
    wallNs && `Wall ${formatDuration(wallNs)}`,
    `${wallNs ? 'replayed' : 'Replayed'} ${replayed}`,
    (replay.overheadNs ?? 0) > timeNs * NOTABLE_SHARE &&
      `without ${formatDuration(replay.overheadNs ?? 0)} of overhead`,
    counted(replay.calls + replay.work, 'event'),
    `replay ${match}`,
  ]
    .filter(Boolean)
    .join(' · ');
}

function shareSaved({ savingNs }: Prediction, { wallNs, timeNs }: WhatIf): number {
  return savingNs / (wallNs ?? (timeNs || 1));
}

/** That a costly kernel gains nothing is news. That another change does is not. */
function worthShowing(found: WhatIf): Prediction[] {
  return found.predictions.filter(
    (own) => own.changes[0].kind === 'speed-up-kernels' || shareSaved(own, found) >= NOTABLE_SHARE,
  );
}

function comparisonRows(found: WhatIf, screen: Screen): string[] {
  const rows = table<Prediction>(
    [
      { title: 'Saves', value: ({ savingNs }) => savingNs, format: (ns) => (ns === 0 ? '0' : formatDuration(ns)) },
      { title: 'Share', value: (own) => Math.max(0, shareSaved(own, found)), format: (share) => formatShare(share) },
      {
        title: found.wallNs ? 'Wall then' : 'Time then',
        value: (own) => own.wallNs ?? own.timeNs,
        format: formatDuration,
      },
      { title: 'With', value: ({ description }) => description, align: 'left' },
    ],
    worthShowing(found),
  ).text(screen);
  return [
    screen.bold('What if') + screen.dim(' · each change by itself; hotwarp whatif --help shows how to combine them'),
    ...rows,
  ];
}

function verdictRows(found: WhatIf, screen: Screen): string[] {
  const [prediction] = found.predictions;
  const { description, savingNs, timeNs, wallNs } = prediction;
  const share = shareSaved(prediction, found);
  const gain =
    Math.abs(share) < 0.001
      ? 'next to no gain'
      : `${formatDuration(Math.abs(savingNs))} ${savingNs > 0 ? 'less' : 'more'} (${formatShare(Math.abs(share))})`;
  const times = `${formatDuration(found.wallNs ?? found.timeNs)} → ${formatDuration(wallNs ?? timeNs)}`;
  return [
    ...wrap(printable(`With ${description}`), screen.width).map(screen.bold),
    (share >= 0.001 ? screen.good : screen.warning)(`${wallNs ? 'Wall' : 'Time'} ${times}: ${gain}`),
  ];
}

/** `isAsked` says that the one prediction is for changes that the user named. */
export function whatifScreen(found: WhatIf, isAsked: boolean, screen: Screen): string {
  const { criticalPath, predictions, warnings } = found;
  const relevant = isAsked ? predictions : worthShowing(found);
  const assumptions = unique(relevant.flatMap((own) => own.assumptions)).flatMap((text) =>
    wrap(printable(text), screen.width - 2).map((row, index) => screen.dim(`${index === 0 ? '-' : ' '} ${row}`)),
  );
  return paragraphs(
    wrap(printable(headline(found)), screen.width).map(screen.bold),
    [screen.bold('The critical path'), ...pathRows(criticalPath, screen)],
    isAsked ? verdictRows(found, screen) : relevant.length > 0 ? comparisonRows(found, screen) : [],
    isAsked ? [screen.bold('The critical path then'), ...pathRows(predictions[0].criticalPath, screen)] : [],
    assumptions.length > 0 ? [screen.dim('Assumed:'), ...assumptions] : [],
    warningLines(warnings, screen),
  );
}
