/** What `diff` prints. */

import { kernelsTable, omittedKernelsText, partsTable, timesTable } from '../../analysis/compare/tables.ts';
import type { ChangeCause, ComparedSide, Comparison } from '../../analysis/compare/types.ts';
import { signedDuration } from '../../analysis/compare/wording.ts';
import { printable } from '../../base/escaping.ts';
import { counted } from '../../base/format.ts';
import { markdownText, type Table } from '../../base/table.ts';
import { clip, paragraphs, type Screen, warningLines, wrap } from '../../base/terminal.ts';
import { labelledRows } from './labelled-rows.ts';

const SHOWN_CAUSES = 5;
const SHOWN_DIFFERENCES = 4;
const DELTA_WIDTH = 11;
const OTHERS_HEADING = 'Also different, with no time put down to it:';
const INDENT = '   ';

/** Users' text as Markdown that stays text. */
export function inMarkdown(text: string): string {
  return markdownText(printable(text));
}

function sideText({ label, command, devices }: ComparedSide): string {
  return [label, command?.join(' '), ...devices].filter(Boolean).join(' · ');
}

/** Binaries have no times, so every difference is in the first list. */
function shownCauses({ of, causes }: Comparison): { main: ChangeCause[]; others: ChangeCause[]; more?: string } {
  const isMain = ({ deltaNs }: ChangeCause): boolean => of === 'binaries' || Boolean(deltaNs);
  const main = causes.filter(isMain).slice(0, SHOWN_CAUSES);
  const others = causes.filter((cause) => !isMain(cause) && cause.kind !== 'call-count').slice(0, SHOWN_DIFFERENCES);
  const calls = causes.filter(({ kind }) => kind === 'call-count');
  const rest = causes.length - main.length - others.length - calls.length;
  return {
    main,
    others: [...others, ...calls],
    more: rest > 0 ? `… and ${counted(rest, 'more difference')} (--json)` : undefined,
  };
}

function causeRows({ summary, evidence, advice, deltaNs }: ChangeCause, index: number, screen: Screen): string[] {
  const room = screen.width - INDENT.length;
  const [first, ...rest] = wrap(printable(summary), room - DELTA_WIDTH);
  const paint = Number(deltaNs) > 0 ? screen.hot : screen.good;
  const delta = deltaNs ? paint(signedDuration(deltaNs).padStart(DELTA_WIDTH)) : '';
  const details = [
    ...rest,
    ...evidence.map((text) => screen.dim(clip(printable(text), room))),
    ...(advice ? wrap(printable(`→ ${advice}`), room) : []),
  ];
  return [
    `${screen.bold(`${index + 1}.`)} ${first.padEnd(room - DELTA_WIDTH)}${delta}`,
    ...details.map((row) => INDENT + row),
  ];
}

function tablesOf(comparison: Comparison): Table[] {
  return [timesTable(comparison), kernelsTable(comparison), partsTable(comparison)];
}

export function diffScreen(comparison: Comparison, screen: Screen): string {
  const { main, others, more } = shownCauses(comparison);
  const [times, kernels, parts] = tablesOf(comparison).map((table) => (table.rowCount > 0 ? table.text(screen) : []));
  const note = (text: string | undefined): string[] => (text ? [screen.dim(text)] : []);
  const bullet = ({ summary }: ChangeCause): string[] => labelledRows('·', 2, summary, screen);
  return paragraphs(
    wrap(printable(comparison.headline), screen.width).map(screen.bold),
    [`A  ${sideText(comparison.before)}`, `B  ${sideText(comparison.after)}`].map((row) =>
      screen.dim(clip(printable(row), screen.width)),
    ),
    warningLines(
      comparison.warnings.map(({ text }) => text),
      screen,
    ),
    times,
    [...kernels, ...note(omittedKernelsText(comparison))],
    parts,
    main.flatMap((cause, index) => causeRows(cause, index, screen)),
    [...note(others.length > 0 ? OTHERS_HEADING : undefined), ...others.flatMap(bullet), ...note(more)],
  );
}

/** The comparison without its headline, as paragraphs of lines. */
export function diffMarkdownBody(comparison: Comparison): string[][] {
  const { main, others, more } = shownCauses(comparison);
  const [times, kernels, parts] = tablesOf(comparison).map((table) => (table.rowCount > 0 ? table.markdown() : []));
  const note = (text: string | undefined): string[] => (text ? [text] : []);
  return [
    [`- A: ${inMarkdown(sideText(comparison.before))}`, `- B: ${inMarkdown(sideText(comparison.after))}`],
    comparison.warnings
      .map(({ text }) => `> **Warning:** ${inMarkdown(text)}`)
      .flatMap((row, index) => (index > 0 ? ['>', row] : [row])),
    main.flatMap(({ summary, evidence, advice, deltaNs }, index) => [
      `${index + 1}. ${deltaNs ? `**${signedDuration(deltaNs)}** ` : ''}${inMarkdown(summary)}`,
      ...[...evidence, ...note(advice)].map((text) => `${INDENT}- ${inMarkdown(text)}`),
    ]),
    times,
    kernels,
    note(omittedKernelsText(comparison)),
    parts,
    note(others.length > 0 ? OTHERS_HEADING : undefined),
    others.map(({ summary }) => `- ${inMarkdown(summary)}`),
    note(more),
  ];
}

export function diffMarkdown(comparison: Comparison): string {
  return paragraphs([`**${inMarkdown(comparison.headline)}**`], ...diffMarkdownBody(comparison));
}
