/** The tables of a comparison, for the terminal and for Markdown. */

import { counted, formatCount } from '../../base/format.ts';
import { type Column, type Table, table } from '../../base/table.ts';
import { clip } from '../../base/terminal.ts';
import { functionText } from '../attribution/stacks.ts';
import { placeText } from '../kernels/wording.ts';
import { durationColumn, textColumn } from '../report/columns.ts';
import type { Comparison, KernelChange, KernelSide, LineChange, TimeChange } from './types.ts';
import { deltaText, fromTo, intervalText } from './wording.ts';

interface NamedTime {
  name: string;
  time: TimeChange;
}

const SHOWN_KERNELS = 12;
const OPENED_KERNELS = 3;
const SHOWN_PARTS = 2;
const KERNEL_NAME_WIDTH = 20;
/** A part is shown if it holds this share of the change that it belongs to. */
const NOTABLE_PART = 0.1;

const TIME_NAMES: Record<keyof Comparison['times'], string> = {
  step: 'Median step',
  wall: 'Wall',
  work: 'Start-up aside',
  kernels: 'Kernels',
  copies: 'Memcpy',
  idle: 'GPU idle',
};

function timeColumns<Row extends { time?: TimeChange }>(
  has: (row: Row, side: 'before' | 'after') => boolean,
): Column<Row>[] {
  const isInBoth = (row: Row): boolean => has(row, 'before') && has(row, 'after');
  return [
    durationColumn('A', '', (row) => (has(row, 'before') ? row.time?.beforeNs : undefined)),
    durationColumn('B', '', (row) => (has(row, 'after') ? row.time?.afterNs : undefined)),
    { title: 'Change', value: ({ time }) => (time ? deltaText(time) : undefined) },
    { title: '95% interval', value: (row) => (row.time && isInBoth(row) ? intervalText(row.time) : undefined) },
  ];
}

function sidesText(kernel: KernelChange, read: (side: KernelSide) => string | number | undefined): string | undefined {
  const [before, after] = [kernel.before, kernel.after].map((side) => {
    const value = side && read(side);
    return typeof value === 'number' ? formatCount(value) : value;
  });
  return before && after && before !== after ? fromTo(before, after) : (after ?? before);
}

function kernelName({ name, before, after }: KernelChange): string {
  if (!before || !after) return `${name} (${after ? 'new' : 'gone'})`;
  return before.shortName === after.shortName ? name : `${name} (was ${before.shortName})`;
}

export function namedTimes({ times, steps }: Comparison): NamedTime[] {
  const names = steps?.compared ? { ...TIME_NAMES, work: counted(steps.compared, 'step') } : TIME_NAMES;
  return Object.entries(names).flatMap(([key, name]) => {
    const time = times[key as keyof typeof times];
    return time ? [{ name, time }] : [];
  });
}

export function timesTable(comparison: Comparison): Table {
  const columns = [...timeColumns<NamedTime>(() => true), textColumn<NamedTime>('Time', '', ({ name }) => name)];
  return table(columns, namedTimes(comparison));
}

export function kernelsTable({ of, kernels }: Comparison): Table {
  const name = textColumn('Kernel', '', kernelName);
  const sides = (title: string, read: (side: KernelSide) => number | undefined): Column<KernelChange> => ({
    title,
    value: (kernel) => sidesText(kernel, read),
  });
  const columns =
    of === 'runs'
      ? [
          ...timeColumns<KernelChange>((kernel, side) => kernel[side] !== undefined),
          sides('Calls', (side) => side.launches),
        ]
      : [
          sides('Regs', (side) => side.registers),
          sides('Stack bytes', (side) => side.build?.stackBytes),
          sides('Spills', (side) => side.build?.spills),
          textColumn<KernelChange>('Differs in', '', ({ cause }) => cause),
        ];
  return table([...columns, name], kernels.slice(0, SHOWN_KERNELS));
}

export function omittedKernelsText({ kernels }: Comparison): string | undefined {
  const rest = kernels.slice(SHOWN_KERNELS);
  const changed = rest.filter(({ cause }) => cause).length;
  return rest.length > 0
    ? `… and ${counted(rest.length, 'more kernel')}, of which ${changed || 'none'} changed (--json)`
    : undefined;
}

function lineName({ before, after }: LineChange): string {
  const side = after ?? before;
  if (!side) return '';
  let origin = '';
  if (!after) origin = ' of A';
  else if (before && before.line !== after.line) origin = ` (was ${before.line})`;
  return `${placeText(side)}${origin}  ${side.text ?? ''}`;
}

function notable<Part extends { time?: TimeChange }>(parts: Part[], whole: TimeChange | undefined): Part[] {
  return parts.filter(
    ({ time }) => time && time.trend !== 'same' && Math.abs(time.deltaNs / Number(whole?.deltaNs)) >= NOTABLE_PART,
  );
}

/** The functions and lines that hold the change of the kernels that changed most. */
export function partsTable({ kernels }: Comparison): Table {
  const opened = notable(kernels, kernels[0]?.time).filter(({ cause }) => cause !== 'launch-count');
  const rows = opened.slice(0, OPENED_KERNELS).flatMap(({ name: kernel, time: whole, functions, lines }) =>
    [
      notable(functions.length > 1 ? functions : [], whole).map(({ name, time }) => ({
        name: functionText(name),
        time,
      })),
      notable(lines, whole).map((line) => ({ name: lineName(line), time: line.time })),
    ].flatMap((parts) => parts.slice(0, SHOWN_PARTS).map((part) => ({ ...part, kernel }))),
  );
  return table<NamedTime & { kernel: string }>(
    [
      ...timeColumns<NamedTime>(({ time }, side) => time[`${side}Ns`] > 0).slice(0, -1),
      textColumn('In', '', ({ kernel }) => clip(kernel, KERNEL_NAME_WIDTH)),
      textColumn('Function or line', '', ({ name }) => name),
    ],
    rows,
  );
}
