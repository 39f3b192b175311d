/** nvprof's summaries: of activities and calls, of unified memory, and of metrics. */

import type { MetricValue } from '../../analysis/kernels/types.ts';
import type { MigrationSizes } from '../../analysis/memory/unified.ts';
import type { Durations } from '../../analysis/report/durations.ts';
import { groupBy, sumOf } from '../../base/collections.ts';
import { csvCell, printable } from '../../base/escaping.ts';
import { NAMED_METRICS, unitOfMetric } from '../../gpu/named-metrics.ts';
import { type NvprofPrinting, type PrintedColumn, PrintedTable, preciseText, quantityText } from './print-format.ts';

export interface SummaryRow extends Durations {
  name: string;
  count: number;
}

export interface Migrations extends Omit<MigrationSizes, 'device'> {
  device?: string;
}

export interface MetricRow extends MetricValue {
  device: string;
  kernel: string;
}

const MIGRATION_NAMES: Record<string, string> = {
  HtoD: 'Host To Device',
  DtoH: 'Device To Host',
  DtoD: 'Device To Device',
  'GPU fault': 'Gpu page fault groups',
  thrashing: 'Memory thrashes',
};
const LEVELS = ['Idle', 'Low', 'Low', 'Low', 'Mid', 'Mid', 'Mid', 'High', 'High', 'High', 'Max'];

/** `groups` are by their labels, such as "GPU activities". */
export function summaryText(groups: Record<string, SummaryRow[]>, options: NvprofPrinting): string {
  const timesOf = ({ totalNs, count, minNs, maxNs }: SummaryRow): (number | undefined)[] => [
    totalNs,
    totalNs === undefined ? undefined : Math.trunc(totalNs / count),
    minNs,
    maxNs,
  ];
  const firstGroup = Object.values(groups).find((rows) => rows.length > 0) ?? [];
  const [time, mean, min, max] = ['Time', 'Avg', 'Min', 'Max'].map(
    (title, index): PrintedColumn => ({
      title,
      width: 8,
      kind: 'time',
      largest: firstGroup.reduce((most, row) => Math.max(most, timesOf(row)[index] ?? 0), 0),
    }),
  );
  const table = new PrintedTable(
    [
      { title: 'Type', width: 16 },
      { title: 'Time(%)', width: 7, kind: 'percent' },
      time,
      { title: 'Calls', width: 8 },
      mean,
      min,
      max,
      { title: 'Name', width: 0 },
    ],
    options,
  );
  const rows = Object.entries(groups).flatMap(([label, group]) => {
    const allNs = sumOf(group, ({ totalNs }) => totalNs ?? 0) || 1;
    return group
      .toSorted((a, b) => (b.totalNs ?? 0) - (a.totalNs ?? 0))
      .map((row, index) => {
        const [totalNs, ...spread] = timesOf(row);
        const plainLabel = index === 0 ? `${label}:` : '';
        return table.row([
          options.csv ? label : plainLabel,
          (100 * (totalNs ?? 0)) / allNs,
          totalNs ?? 0,
          row.count,
          ...spread,
          row.name,
        ]);
      });
  });
  return rows.length > 0 ? table.heading() + rows.join('') : '';
}

export function migrationsText(migrations: Migrations[], { csv }: NvprofPrinting): string {
  const order = Object.keys(MIGRATION_NAMES);
  const named = migrations
    .filter(({ kind }) => order.includes(kind))
    .sort((a, b) => order.indexOf(a.kind) - order.indexOf(b.kind));
  const sizesOf = ({ bytes, count, minBytes, maxBytes }: Migrations): (number | undefined)[] => [
    bytes === undefined ? undefined : Math.trunc(bytes / count),
    minBytes,
    maxBytes,
    bytes,
  ];
  const faults = sumOf(migrations, ({ kind, count }) => (kind === 'CPU fault' ? count : 0));
  const footer = faults > 0 ? `Total CPU Page faults: ${faults}\n` : '';
  if (csv) {
    const rows = named.map((migration) => {
      const sizes =
        migration.bytes === undefined
          ? ['', '', '', '', `${migration.count}B`]
          : [migration.count, ...sizesOf(migration).map((size) => preciseText('size', size ?? 0))];
      return `${[csvCell(migration.device ?? '', true), ...sizes, preciseText('time', migration.totalNs ?? 0), `"${MIGRATION_NAMES[migration.kind]}"`].join(',')}\n`;
    });
    return `"Device","Count","Avg Size","Min Size","Max Size","Total Size","Total Time",""\n${rows.join('')}${footer}`;
  }
  const widths = [8, 8, 8, 8, 10, 10, 0];
  const aligned = (cells: (string | undefined)[]): string =>
    `${cells.map((cell = '-', index) => cell.padStart(widths[index])).join('  ')}\n`;
  const withSevenDigits = (text: string): string =>
    text.replace(/^\d+\.\d+/, (digits) => Number(digits).toFixed(Math.max(0, 7 - digits.indexOf('.'))));
  const rowOf = (migration: Migrations): string => {
    const [mean, min, max, total] = sizesOf(migration);
    const sizes = [mean, min, max].map((size) => (size === undefined ? undefined : quantityText('size', size)));
    return aligned([
      String(migration.count),
      ...sizes,
      total === undefined ? undefined : withSevenDigits(preciseText('size', total)),
      migration.totalNs ? withSevenDigits(preciseText('time', migration.totalNs)) : undefined,
      MIGRATION_NAMES[migration.kind],
    ]);
  };
  const heading = aligned(['Count', 'Avg Size', 'Min Size', 'Max Size', 'Total Size', 'Total Time', 'Name']);
  const devices = [...groupBy(named, ({ device = '' }) => device)].map(
    ([device, group]) => `Device "${printable(device)}"\n${heading}${group.map(rowOf).join('')}`,
  );
  return devices.join('') + footer;
}

function metricText(metric: string, value: number, csv: boolean): string {
  const unit = unitOfMetric(metric);
  if (unit === 'level')
    return csvCell(`${LEVELS[Math.min(10, Math.ceil(value))]} (${Math.min(10, Math.ceil(value))})`, csv);
  if (unit) return (csv ? preciseText : quantityText)(unit === '%' ? 'percent' : 'rate', value);
  return Number.isInteger(value) || value >= 1e6 ? value.toFixed(0) : value.toFixed(6);
}

export function metricsText(rows: MetricRow[], areEvents: boolean, { csv = false }: NvprofPrinting): string {
  const descriptionOf = (metric: string): string => {
    const { description = metric, isApproximate } = NAMED_METRICS.get(metric) ?? {};
    return `${description}${isApproximate ? ' (approximate)' : ''}`;
  };
  const titles = [
    'Invocations',
    ...(areEvents ? ['Event Name'] : ['Metric Name', 'Metric Description']),
    'Min',
    'Max',
    'Avg',
  ];
  const cellsOf = ({ launches, metric, min, max, mean }: MetricRow): string[] => [
    String(launches),
    ...(areEvents ? [metric] : [metric, descriptionOf(metric)]).map((text) =>
      csv ? csvCell(text, true) : printable(text),
    ),
    ...[min, max, mean].map((value) => metricText(metric, areEvents ? Math.round(value) : value, csv)),
  ];
  if (csv) {
    const lines = [
      ['Device', 'Kernel', ...titles].map((title) => `"${title}"`),
      ...rows.map((row) => [csvCell(row.device, true), csvCell(row.kernel, true), ...cellsOf(row)]),
    ];
    return lines.map((cells) => `${cells.join(',')}\n`).join('');
  }
  const widths = titles.map((title, index) =>
    rows.reduce(
      (widest, row) => Math.max(widest, cellsOf(row)[index].length),
      title.includes(' ') ? 40 : Math.max(10, title.length),
    ),
  );
  const aligned = (cells: string[]): string =>
    `${cells.map((cell, index) => cell.padStart(widths[index])).join('  ')}\n`;
  const kernelsOf = (deviceRows: MetricRow[]): string =>
    [...groupBy(deviceRows, ({ kernel }) => kernel)]
      .map(
        ([kernel, values]) =>
          `    Kernel: ${printable(kernel)}\n${values.map((row) => aligned(cellsOf(row))).join('')}`,
      )
      .join('');
  return (
    aligned(titles) +
    [...groupBy(rows, ({ device }) => device)]
      .map(([device, deviceRows]) => `Device "${printable(device)}"\n${kernelsOf(deviceRows)}`)
      .join('')
  );
}
