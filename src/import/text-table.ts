/** Delimited text as tools write it, and as spreadsheets save it again. */

import { maxBy } from '../base/collections.ts';
import { HotwarpError } from '../base/errors.ts';
import type { Dimensions } from '../gpu/dimensions.ts';
import type { Line } from './input-file.ts';

const DELIMITERS = [',', ';', '\t', '|'];
const EXAMINED_LINES = 3000;
/** A quoted cell may hold line breaks, but not without end. */
const MOST_LINES_IN_ROW = 200;

const GROUPING_SPACE = /(?<=\d)[ '’](?=\d{3}(?!\d))/g;
const NUMBER = /^([+-]?(?:\d[\d.,]*|[.,]\d+))(e[+-]?\d+)?\s*([^\d\s.,:(-][^\s]*)?$/i;
/** 1,234 is a thousand or so to some, and about one to others. */
const AMBIGUOUS = /^[+-]?[1-9]\d{0,2}[.,]\d{3}$/;
const MISSING = /^(|-+|none|null|n\/?a|nan|#n\/a)$/i;

const NS_PER_UNIT: Record<string, number> = {
  ns: 1,
  nsecond: 1,
  us: 1e3,
  µs: 1e3,
  μs: 1e3,
  usecond: 1e3,
  ms: 1e6,
  msecond: 1e6,
  s: 1e9,
  second: 1e9,
};

export function nanosecondsIn(unit: string | undefined): number | undefined {
  return unit !== undefined && Object.hasOwn(NS_PER_UNIT, unit) ? NS_PER_UNIT[unit] : undefined;
}

/** `kilo` is 1024 for nvprof, and 1000 for Nsight. */
export function scaleOfPrefix(unit = '', kilo = 1000): number {
  const [, prefix = '', binary] = /^([KMGT])(i)?(?:B|byte|hz)/i.exec(unit) ?? [];
  return (binary ? 1024 : kilo) ** (prefix ? 'KMGT'.indexOf(prefix.toUpperCase()) + 1 : 0);
}

/** "(128, 1, 1)", "128 1 1" or "128". */
export function dimensionsIn(text = ''): Partial<Dimensions> | undefined {
  return text.match(/\d+/g)?.slice(0, 3).map(Number) as Partial<Dimensions> | undefined;
}

/**
 * Undefined if a quote is left open. Tables stand between other text, so they are split line by line. For that, Papa
 * Parse took twice as long and misread a space before a quote, and csv-parse took forty times as long.
 */
export function splitCells(text: string, delimiter: string): string[] | undefined {
  if (!text.includes('"')) return text.split(delimiter).map((cell) => cell.trim());
  const cells: string[] = [];
  for (let offset = 0; offset <= text.length; offset++) {
    while (text[offset] === ' ') offset++;
    let cell = '';
    while (text[offset] === '"') {
      const closing = text.indexOf('"', offset + 1);
      if (closing < 0) return undefined;
      cell += text.slice(offset + 1, closing + Number(text[closing + 1] === '"'));
      offset = closing + 1;
    }
    const end = text.indexOf(delimiter, offset);
    cells.push((cell + text.slice(offset, end < 0 ? undefined : end)).trim());
    offset = end < 0 ? text.length : end;
  }
  return cells;
}

export function delimiterOf(header: string): string {
  return maxBy(DELIMITERS, (delimiter) => splitCells(header, delimiter)?.length ?? 0) ?? ',';
}

/** A line without the empty cells and the quotes that a spreadsheet has added to it. */
export function unpadded(text: string): string {
  // A pattern that ends in $ would try again from every place in a long run of padding.
  let end = text.length;
  while (end > 0 && (text.endsWith('""', end) || /[,;|\s]/.test(text[end - 1]))) end -= text[end - 1] === '"' ? 2 : 1;
  const trimmed = text.slice(0, end).trim();
  return /^"([^"]|"")*"$/.test(trimmed) ? trimmed.slice(1, -1).replaceAll('""', '"') : trimmed;
}

/** The mark before the decimals, where the number alone shows it. */
function decimalMarkIn(digits: string): string | undefined {
  const marks = digits.replace(/[^.,]/g, '');
  if (marks === '' || AMBIGUOUS.test(digits)) return undefined;
  const last = marks[marks.length - 1];
  const isGrouping = marks.length > 1 && marks[0] === last;
  if (isGrouping && !/^[+-]?\d{1,3}([.,]\d{2,3})*[.,]\d{3}$/.test(digits)) return undefined;
  return isGrouping === (last === ',') ? '.' : ',';
}

export class TableText {
  /** The decimal marks that the file's own numbers prove. */
  private readonly marks = new Set<string>();
  private pending?: Line & { lines: number };

  /** `groupsDigits` says whether the tool itself ever writes thousands separators. */
  constructor(
    readonly delimiter: string,
    sample: string,
    private readonly groupsDigits = false,
  ) {
    for (const line of sample.split('\n', EXAMINED_LINES)) {
      for (const cell of splitCells(line, delimiter) ?? []) {
        const digits = NUMBER.exec(cell.replace(GROUPING_SPACE, ''))?.[1];
        // Versions and addresses have points in any language.
        if (!digits || /^\d{1,2}\.\d$|^127\./.test(digits)) continue;
        const mark = decimalMarkIn(digits);
        if (mark) this.marks.add(mark);
      }
    }
  }

  /** Undefined for an empty row, and for a line whose row goes on in the next. */
  cells(line: Line): string[] | undefined {
    const { pending } = this;
    const text = pending ? `${pending.text}\n${line.text}` : line.text;
    const cells = splitCells(text, this.delimiter);
    const lines = (pending?.lines ?? 0) + 1;
    this.pending = cells || line.isUnfinished ? undefined : { ...(pending ?? line), text, lines };
    if (lines > MOST_LINES_IN_ROW)
      throw new HotwarpError(`The quote that opens on line ${pending?.number} is never closed`);
    if (!cells) return line.isUnfinished ? [text] : undefined;
    return cells.some(Boolean) ? cells : undefined;
  }

  /** A number and its unit. Undefined for a cell that says "not applicable", and NaN for one that is no number. */
  quantity(cell: string | undefined, line: Line): { value: number; unit?: string } | undefined {
    if (cell === undefined || MISSING.test(cell)) return undefined;
    const [, digits, exponent = '', unit] = NUMBER.exec(cell.replace(GROUPING_SPACE, '').replace('−', '-')) ?? [];
    if (digits === undefined) return { value: NaN };
    const mark =
      AMBIGUOUS.test(digits) && !exponent
        ? this.markFor(digits, line)
        : (decimalMarkIn(digits) ?? /[.,]/.exec(digits)?.[0]);
    const plain = mark === ',' ? digits.replaceAll('.', '').replace(',', '.') : digits.replaceAll(',', '');
    return { value: Number(plain + exponent), unit };
  }

  /** For a column whose unit is known, or that has none. */
  number(cell: string | undefined, line: Line): number | undefined {
    const quantity = this.quantity(cell, line);
    return quantity?.unit && quantity.unit !== '%' ? NaN : quantity?.value;
  }

  /** For a column of counts, in which any mark must be a thousands separator. */
  count(cell: string | undefined, line: Line): number | undefined {
    return cell && AMBIGUOUS.test(cell) ? Number(cell.replace(/[.,]/, '')) : this.number(cell, line);
  }

  private markFor(digits: string, line: Line): string {
    const writtenMark = digits.includes(',') ? ',' : '.';
    if (this.marks.size === 1) return [...this.marks][0];
    if (this.marks.size === 0 && (writtenMark === '.' || !this.groupsDigits)) return writtenMark;
    if (this.delimiter === ',' && this.groupsDigits && !this.marks.has(',')) return '.';
    throw new HotwarpError(
      `On line ${line.number}, ${digits} could have a decimal mark or a thousands separator, and the file's other numbers do not settle it. Save it without thousands separators`,
    );
  }
}

/** Finds cells by their columns' names, whatever the case and spacing. */
export class Header {
  private readonly indices = new Map<string, number>();

  constructor(readonly names: string[]) {
    for (const [index, name] of [...names.entries()].reverse()) this.indices.set(Header.key(name), index);
  }

  private static key(name: string): string {
    return name.toLowerCase().replace(/[\s*_]/g, '');
  }

  indexOf(...names: string[]): number {
    for (const name of names) {
      const index = this.indices.get(Header.key(name));
      if (index !== undefined) return index;
    }
    return -1;
  }

  has(...names: string[]): boolean {
    return this.indexOf(...names) >= 0;
  }

  cellsOf(cells: string[]): (...names: string[]) => string | undefined {
    return (...names) => cells[this.indexOf(...names)];
  }
}
