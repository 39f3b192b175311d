/** Numbers and rows as nvprof prints them. */
import { csvCell, printable } from '../../base/escaping.ts';

export type TimeUnit = 's' | 'ms' | 'us' | 'ns';

export interface NvprofPrinting {
  csv?: boolean;
  /** "col" gives each column the unit that suits it. */
  timeUnit?: TimeUnit | 'col' | 'auto';
  demangling?: boolean;
  gpuSummary?: boolean;
  apiSummary?: boolean;
  summaryPerGpu?: boolean;
  gpuTrace?: boolean;
  apiTrace?: boolean;
  /** Leaves out the runtime's calls, or the driver's. */
  api?: 'none' | 'runtime' | 'driver' | 'all';
  /** Which of the metrics were asked for as events. */
  events?: string[];
  /** Banners name the process, as they do after a run. */
  isLive?: boolean;
}

export type Cell = string | number | undefined;

export interface PrintedColumn {
  title: string;
  width: number;
  /** Numbers of these kinds get a unit. A count has none. */
  kind?: 'time' | 'size' | 'rate' | 'percent';
  /** Decides the unit where a column has only one. */
  largest?: number;
  /** Numbers get six decimals, however large they are. */
  isPrecise?: boolean;
}

const TIME_UNITS: [TimeUnit, number][] = [
  ['s', 1e9],
  ['ms', 1e6],
  ['us', 1e3],
  ['ns', 1],
];
const SIZE_UNITS: [string, number][] = [
  ['TB', 2 ** 40],
  ['GB', 2 ** 30],
  ['MB', 2 ** 20],
  ['KB', 2 ** 10],
  ['B', 1],
];

function unitFor(kind: PrintedColumn['kind'], value: number): [name: string, scale: number] {
  if (kind === 'percent' || kind === undefined) return [kind ? '%' : '', 1];
  const units = kind === 'time' ? TIME_UNITS : SIZE_UNITS;
  // Sizes change their unit at 1,000, though they count in 1,024s.
  const [name, scale] =
    units.find(([, unitScale]) => value >= (kind === 'time' ? unitScale : (unitScale / 1024) * 1000)) ??
    units[units.length - 1];
  return [kind === 'rate' ? `${name}/s` : name, scale];
}

/** Rounds a tie up, which toFixed does not where the quotient has no exact binary form. */
function withDigits(value: number, digits: number): string {
  return (value * (1 + 4 * Number.EPSILON)).toFixed(Math.max(0, digits - String(Math.trunc(value)).length));
}

/** "1.2396ms", "781.25MB" or "896ns". */
export function quantityText(kind: PrintedColumn['kind'], value: number): string {
  const [unit, scale] = unitFor(kind, value);
  if (kind === 'percent') return `${value.toFixed(2)}%`;
  if (scale === 1 && kind !== 'rate') return `${Math.trunc(value)}${unit}`;
  return `${withDigits(value / scale, unit === 's' ? 6 : 5)}${unit}`;
}

/** A quantity with six decimals, as in CSV. */
export function preciseText(kind: PrintedColumn['kind'], value: number): string {
  const [unit, scale] = unitFor(kind, value);
  return `${(value / scale).toFixed(6)}${unit}`;
}

/** A number with no unit, in scientific form where its decimals do not fit the column. */
function bareText(value: number): string {
  const fits = value === 0 || (value >= 0.01 && value < 1000);
  return fits
    ? withDigits(value, 7)
    : (value * (1 + 4 * Number.EPSILON)).toExponential(2).replace(/(e[+-])(\d)$/, '$10$2');
}

/** nvprof's demangler puts a space between const and a pointer's star. */
export function nvprofName(name: string): string {
  return name.replace(/const(?=[*&])/g, 'const ');
}

export class PrintedTable {
  /** The unit of each column whose cells do not carry their own. */
  private readonly units: ([string, number] | undefined)[];

  constructor(
    private readonly columns: PrintedColumn[],
    private readonly options: NvprofPrinting,
  ) {
    const { csv, timeUnit = 'auto' } = options;
    this.units = columns.map(({ kind, largest = 0 }) => {
      const fixed = kind === 'time' ? TIME_UNITS.find(([name]) => name === timeUnit) : undefined;
      return kind && (csv || (timeUnit !== 'auto' && kind !== 'size' && kind !== 'rate'))
        ? (fixed ?? unitFor(kind, largest))
        : undefined;
    });
  }

  heading(): string {
    const units = this.units.map((unit) => unit?.[0] ?? '');
    const titles = this.row(this.columns.map(({ title }) => title));
    if (!units.some(Boolean)) return titles;
    return `${titles}${this.options.csv ? units.join(',') : this.aligned(units).trimEnd()}\n`;
  }

  row(cells: Cell[]): string {
    const texts = cells.map((cell, index) => this.textOf(cell, index));
    return `${this.options.csv ? texts.join(',') : this.aligned(texts)}\n`;
  }

  private aligned(texts: string[]): string {
    return texts.map((text, index) => text.padStart(this.columns[index].width)).join('  ');
  }

  private textOf(cell: Cell, index: number): string {
    const { kind, isPrecise } = this.columns[index];
    const unit = this.units[index];
    const { csv } = this.options;
    if (typeof cell === 'string') return csv ? csvCell(cell, true) : printable(cell);
    if (cell === undefined) return csv ? '' : '-';
    if (!unit && isPrecise && cell >= 1000) return preciseText(kind, cell);
    if (!unit) return kind ? quantityText(kind, cell) : String(cell);
    const [unitName, scale] = unit;
    if (csv || isPrecise) return (cell / scale).toFixed(unitName === 'B' ? 0 : 6);
    if (kind === 'percent') return cell.toFixed(2);
    return unitName === 'ns' && cell < 1000 ? String(cell) : bareText(cell / scale);
  }
}
