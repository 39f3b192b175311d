/** What `top` draws in a terminal, and what it prints into a pipe. */

import { placeText } from '../../analysis/kernels/wording.ts';
import { sumOf } from '../../base/collections.ts';
import { printable } from '../../base/escaping.ts';
import { baseName, counted, formatCount, formatDuration, formatShare } from '../../base/format.ts';
import { type Screen, wrap } from '../../base/terminal.ts';
import type { LiveKernel, LiveProcess } from '../../standby/top/types.ts';
import { clipColumns } from '../columns.ts';

export interface TopView {
  processes: LiveProcess[];
  chosenPid?: number;
  /** What to say while there are none. */
  absence: string[];
}

export interface FullScreen extends Screen {
  height: number;
}

/** The kernels keep this many rows, however many processes there are. */
const FEWEST_KERNEL_ROWS = 10;
const MOST_WARNING_ROWS = 3;
const PIPED_KERNELS = 3;
const KEYS = '↑↓ choose · q quit';
const COST = 'Watching costs a program what recording does.';

function known(value: number | undefined, format: (value: number) => string): string {
  return value === undefined ? '-' : format(value);
}

function wrapped(texts: string[], { width }: Screen): string[] {
  return texts.flatMap((text) => wrap(printable(text), width)).flatMap((row) => (row ? clipColumns(row, width) : []));
}

function rateText(perSecond: number): string {
  return perSecond > 0 && perSecond < 10 ? perSecond.toPrecision(2) : formatCount(perSecond);
}

/** Absolute paths lose their folders, which would leave no room for what tells programs apart. */
function commandText({ command }: LiveProcess): string {
  return printable(command.map((word) => (word.startsWith('/') && baseName(word)) || word).join(' '));
}

/** Why it has no figures, in few words. */
function stateText({ state, holder, unfinishedNs }: LiveProcess): string | undefined {
  if (unfinishedNs !== undefined) return `no work seen to end for ${Math.round(unfinishedNs / 1e9)} s`;
  const texts = { waking: 'waking…', silent: 'not responding', held: `held by ${holder}`, failed: 'cannot be watched' };
  return state === 'watching' ? undefined : texts[state];
}

function explanationOf({ pid, state, holder, unfinishedNs, busyShare, kernels }: LiveProcess): string | undefined {
  if (state === 'held') return `Process ${holder}, another attach or top, has it. It shows here once that has let go.`;
  if (state === 'silent') return 'It has written nothing for some seconds. It may be stopped, or in a debugger.';
  if (unfinishedNs !== undefined)
    return `Launched work has not been seen to end: a kernel is long or stuck, or many are queued. Quit, and hotwarp attach ${pid} shows where each thread waits.`;
  if (kernels?.length !== 0) return undefined;
  return busyShare === undefined
    ? 'It has launched nothing since it woke.'
    : 'It has started no kernel since the last refresh.';
}

/** Columns have fixed widths, so that nothing moves as the figures change. */
function processRow(mark: string, pid: string, rank: string | undefined, figures: string, command: string): string {
  return `${mark}${pid.padStart(7)}${rank?.padStart(6) ?? ''}${figures.padStart(31)}  ${command}`;
}

function figureCells(busy: string, launches: string, step: string): string {
  return `${busy}${launches.padStart(12)}${step.padStart(9)}`;
}

function processRows({ processes, chosenPid }: TopView, screen: Screen, most: number): string[] {
  const hasRanks = processes.some(({ rank }) => rank !== undefined);
  const chosen = processes.findIndex(({ pid }) => pid === chosenPid);
  const first = Math.max(0, Math.min(chosen - (most >> 1), processes.length - most));
  const rows = processes.slice(first, first + most).map((process) => {
    const { pid, rank, busyShare, launchesPerSecond, stepNs } = process;
    const figures =
      stateText(process) ??
      figureCells(known(busyShare, formatShare), known(launchesPerSecond, rateText), known(stepNs, formatDuration));
    const mark = pid === chosenPid ? '> ' : '  ';
    const row = processRow(
      mark,
      String(pid),
      hasRanks ? known(rank, String) : undefined,
      figures,
      commandText(process),
    );
    return (pid === chosenPid ? screen.bold : String)(clipColumns(row, screen.width));
  });
  const titles = figureCells('GPU busy', 'Launches/s', 'Step');
  const part = rows.length < processes.length ? ` (${first + 1} to ${first + rows.length} of ${processes.length})` : '';
  const heading = processRow('  ', 'PID', hasRanks ? 'Rank' : undefined, titles, `Command${part}`);
  return [screen.dim(clipColumns(heading, screen.width)), ...rows];
}

/** "62% at zoo.cu:41". */
function lineText({ line }: LiveKernel, shareWidth = 0): string | undefined {
  return line && printable(`${formatShare(line.share).padStart(shareWidth)} at ${placeText(line)}`);
}

function kernelRow(share: string, launches: string, mean: string, name: string): string {
  return `${share.padStart(7)}${launches.padStart(12)}${mean.padStart(9)}  ${name}`;
}

function rowsOfKernel(kernel: LiveKernel, windowNs: number, screen: Screen): string[] {
  const { shortName, share, launches, totalNs, line } = kernel;
  const mean = known(totalNs, (ns) => formatDuration(ns / launches));
  const row = kernelRow(known(share, formatShare), rateText((launches * 1e9) / windowNs), mean, printable(shortName));
  if (!line) return [clipColumns(row, screen.width)];
  const detail = `${lineText(kernel, 13)}  ${printable(line.text ?? '')}`;
  return [clipColumns(row, screen.width), screen.dim(clipColumns(detail, screen.width))];
}

function kernelRows(process: LiveProcess, screen: Screen, most: number): string[] {
  const { pid, kernels = [], distinctKernels = 0, windowNs = 0 } = process;
  if (kernels.length === 0) return wrapped([explanationOf(process) ?? ''], screen);
  const shown: string[][] = [];
  for (const kernel of kernels) {
    const rows = rowsOfKernel(kernel, windowNs, screen);
    const otherRows = shown.length + 1 < distinctKernels ? 2 : 1;
    if (shown.length > 0 && shown.flat().length + rows.length + otherRows > most) break;
    shown.push(rows);
  }
  const restShare = Math.max(0, 1 - sumOf(kernels.slice(0, shown.length), ({ share = 0 }) => share));
  const rest = distinctKernels - shown.length;
  const ofTime = kernels[0].share === undefined ? '' : ` with ${formatShare(restShare)} of the time`;
  let what = `Kernel of ${pid}`;
  if (kernels.some(({ line }) => line)) what += ', and its costliest line';
  else if (kernels.every(({ lineInfo }) => lineInfo === false)) what += ' (none has source lines)';
  const note = (text: string): string => screen.dim(clipColumns(text, screen.width));
  return [
    note(kernelRow('Share', 'Launches/s', 'Mean', what)),
    ...shown.flat(),
    ...(rest > 0 ? [note(`… and ${counted(rest, 'more kernel')}${ofTime}`)] : []),
  ];
}

function detailRows(process: LiveProcess, screen: Screen, most: number): string[] {
  const warnings = wrapped(
    process.warnings.map((text) => `! ${text}`),
    screen,
  )
    .slice(0, MOST_WARNING_ROWS)
    .map(screen.warning);
  return [...kernelRows(process, screen, most - warnings.length), ...warnings].slice(0, Math.max(0, most));
}

/** Exactly as many rows as the screen has. */
export function topScreen(view: TopView, screen: FullScreen): string[] {
  const { processes, chosenPid, absence } = view;
  const chosen = processes.find(({ pid }) => pid === chosenPid);
  // The rest are the headings of the list, the keys, and an empty row between the two tables.
  const room = screen.height - 3;
  const list = processRows(view, screen, Math.max(1, room >> 1, room - FEWEST_KERNEL_ROWS));
  const body = chosen ? [...list, '', ...detailRows(chosen, screen, room + 1 - list.length)] : wrapped(absence, screen);
  const rows = Array.from({ length: screen.height - 1 }, (_, index) => body[index] ?? '');
  return [...rows, screen.dim(clipColumns(chosen ? `${KEYS} · ${COST}` : 'Waiting for one · q quit', screen.width))];
}

/** Each line says when, and of which process, so that any filter leaves it meaningful. */
export function topLines({ processes, absence }: TopView, time: Date): string[] {
  const clock = time.toTimeString().slice(0, 8);
  if (processes.length === 0) return [`${clock}  ${printable(absence[0])}`];
  return processes.flatMap((process) => {
    const { pid, rank, busyShare, launchesPerSecond, stepNs, kernels = [], warnings } = process;
    const lineOf = (...parts: (string | false | undefined)[]): string =>
      [clock, `pid ${pid}`, rank !== undefined && `rank ${rank}`, ...parts].filter(Boolean).join('  ');
    return [
      lineOf(
        stateText(process),
        busyShare !== undefined && `busy ${formatShare(busyShare)}`,
        launchesPerSecond !== undefined && `launches/s ${rateText(launchesPerSecond)}`,
        stepNs !== undefined && `step ${formatDuration(stepNs)}`,
        commandText(process),
      ),
      ...kernels
        .slice(0, PIPED_KERNELS)
        .map((kernel) =>
          lineOf(`kernel ${known(kernel.share, formatShare)}`, printable(kernel.shortName), lineText(kernel)),
        ),
      ...warnings.map((warning) => lineOf(`! ${printable(warning)}`)),
    ];
  });
}
