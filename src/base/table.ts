/** One description of a table serves the terminal, Markdown and CSV. */

import { csvCell, printable } from './escaping.ts';
import type { Place } from './format.ts';
import { clip, type Screen } from './terminal.ts';

export type Value = string | number | boolean | null | undefined;

export interface Column<Row> {
  /** The heading for people. Without one, the column is only in CSV. */
  title?: string;
  /** The heading in CSV. Without one, the column is only for people. */
  key?: string;
  value: (row: Row) => Value;
  /** How a number reads for people. */
  format?: (value: number, row: Row) => string;
  align?: 'left';
  /** Shortens the last column's cell for a terminal, where cutting its end off would lose too much. */
  clip?: (row: Row, width: number) => string;
  /** Its values are kernels' short names, which a page links to their source. */
  isKernel?: boolean;
}

export interface Grid {
  columns: { title: string; isText: boolean; isKernel?: boolean }[];
  /** Each row's `place` is the source line that it is about, if any. */
  rows: { cells: { value: Value; text: string }[]; place?: Place }[];
}

export interface Table {
  text(screen: Screen): string[];
  markdown(): string[];
  csv(): string;
  /** The columns and rows that are for people, for a page to lay out. */
  grid(): Grid;
  readonly rowCount: number;
}

const GAP = '  ';
const NARROWEST_LAST_COLUMN = 24;

function cellText<Row>({ value, format }: Column<Row>, row: Row): string {
  const cell = value(row);
  if (cell === undefined || cell === null) return '-';
  return printable(typeof cell === 'number' && format ? format(cell, row) : String(cell));
}

function placeIn<Row>(columns: Column<Row>[], row: Row): Place | undefined {
  const file = columns.find(({ key }) => key === 'file')?.value(row);
  const line = columns.find(({ key }) => key === 'line')?.value(row);
  return typeof file === 'string' && typeof line === 'number' ? { file, line } : undefined;
}

export function markdownText(text: string): string {
  return text
    .replace(/[\\`*_[\]|~$#!@]/g, '\\$&')
    .replaceAll('&', '&amp;')
    .replaceAll('<', '&lt;')
    .replaceAll('>', '&gt;');
}

export function table<Row>(columns: Column<Row>[], rows: Row[], { clipLast = true, shownRows = Infinity } = {}): Table {
  const titled = columns.filter(({ title }) => title !== undefined);
  const cells = (): string[][] => [
    titled.map(({ title = '' }) => printable(title)),
    ...rows.slice(0, shownRows).map((row) => titled.map((column) => cellText(column, row))),
  ];
  return {
    rowCount: rows.length,
    text(screen) {
      const lines = cells();
      const widths = titled.map((_, index) => lines.reduce((widest, line) => Math.max(widest, line[index].length), 0));
      const last = titled.length - 1;
      const lastColumnWidth = screen.width - widths.slice(0, -1).reduce((sum, width) => sum + width + GAP.length, 0);
      const pad = (cell: string, index: number, row?: Row): string => {
        if (titled[index].align !== 'left') return cell.padStart(widths[index]);
        if (index < last) return cell.padEnd(widths[index]);
        if (!clipLast) return cell;
        const width = Math.max(lastColumnWidth, NARROWEST_LAST_COLUMN);
        const { clip: clipRow } = titled[index];
        return clipRow && row !== undefined ? clipRow(row, width) : clip(cell, width);
      };
      const [heading, ...body] = lines.map((line, number) =>
        line.map((cell, index) => pad(cell, index, rows[number - 1])).join(GAP),
      );
      const more = rows.length > shownRows ? [screen.dim(`… and ${rows.length - shownRows} more (--json)`)] : [];
      return [screen.dim(heading), ...body, ...more];
    },
    markdown() {
      const [heading, ...body] = cells().map((line) => `| ${line.map(markdownText).join(' | ')} |`);
      return [heading, `| ${titled.map(({ align }) => (align === 'left' ? '---' : '---:')).join(' | ')} |`, ...body];
    },
    grid: () => ({
      columns: titled.map(({ title = '', align, isKernel }) => ({ title, isText: align === 'left', isKernel })),
      rows: rows.map((row) => ({
        cells: titled.map((column) => ({ value: column.value(row), text: cellText(column, row) })),
        place: placeIn(columns, row),
      })),
    }),
    csv() {
      const keyed = columns.filter(({ key }) => key !== undefined);
      const lines = [keyed.map(({ key }) => key), ...rows.map((row) => keyed.map(({ value }) => value(row)))];
      return lines.map((line) => `${line.map((cell) => csvCell(cell)).join(',')}\n`).join('');
    },
  };
}
