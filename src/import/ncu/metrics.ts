/** The details, raw and summary pages of Nsight Compute's --csv. */

import { Counter } from '../../gpu/counters.ts';
import { forEachLine, type Importer } from '../importer.ts';

import type { Line } from '../input-file.ts';
import { dimensionsIn, Header, splitCells, type TableText, unpadded } from '../text-table.ts';
import { shapeOf, type Trace } from '../trace.ts';
import { DEVICE_ATTRIBUTES, metricNamed, ncuTableText, scaleOfUnit } from './csv-format.ts';

const HEADER = /^[^\w\r\n]*(ID\W+)?Process ID\W+Process Name\W.*Kernel Name/im;

interface Launch {
  key: string;
  cell: (...names: string[]) => string | undefined;
  values: Map<string, number>;
  deviceName?: string;
}

class PageReader {
  private header?: Header;
  private units?: string[];
  private launch?: Launch;
  private launches = 0;

  constructor(
    private readonly trace: Trace,
    private readonly table: TableText,
  ) {}

  read(line: Line): void {
    if (HEADER.test(line.text.slice(0, 500))) {
      this.finish();
      this.header = new Header(splitCells(line.text, this.table.delimiter) ?? []);
      this.units = undefined;
      return;
    }
    const { header } = this;
    if (!header || unpadded(line.text).startsWith('==')) return;
    const cells = this.table.cells(line);
    if (!cells) return;
    const cell = header.cellsOf(cells);
    const isRaw = !header.has('Metric Name');
    if (isRaw && !this.units && !cell('Kernel Name')) this.units = cells;
    else if (!cell('Kernel Name') || !/^\d/.test(cell('Process ID') ?? ''))
      this.trace.skip('row', `line ${line.number}`);
    else if (isRaw) this.readRawRow(header, cells, line);
    else this.readMetricRow(cell, line);
  }

  finish(): void {
    const { trace, launch } = this;
    if (!launch) return;
    this.launch = undefined;
    const { cell, values, deviceName } = launch;
    const name = cell('Kernel Name') ?? '';
    const ordinal = Number(cell('Device')) || 0;
    const [computeMajor, computeMinor = 0] = cell('CC')?.split(/[.,]/).map(Number) ?? [];
    const attributes = [...DEVICE_ATTRIBUTES]
      .map(([metric, key]) => [key, values.get(metric)])
      .filter(([, value]) => value !== undefined);
    trace.describeDevice(ordinal, {
      name: deviceName,
      ...(computeMajor ? { computeMajor, computeMinor } : {}),
      ...Object.fromEntries(attributes),
    });
    const sizes = (column: string, metric: string): ReturnType<typeof dimensionsIn> =>
      dimensionsIn(cell(column)) ?? [values.get(metric)];
    const process = this.processOf(launch);
    const device = trace.device(ordinal);
    const shape = shapeOf(sizes('Grid Size', 'launch__grid_size'), sizes('Block Size', 'launch__block_size'));
    const rounded = (value: number | undefined): number | undefined =>
      value === undefined ? undefined : Math.round(value);
    const invocations = Number(cell('Invocations')?.replace(/\D/g, ''));
    if (invocations) {
      const total_ns = rounded(
        values.has(Counter.durationNs) ? Number(values.get(Counter.durationNs)) * invocations : undefined,
      );
      trace.add('totals', {
        process,
        device,
        of: 'kernels',
        name: trace.demangle(name),
        count: invocations,
        total_ns,
        ...shape,
      });
      return;
    }
    const correlation = ++this.launches;
    trace.kernel(name, {
      process,
      device,
      correlation,
      context: Number(cell('Context')),
      stream: Number(cell('Stream')),
      duration_ns: rounded(values.get(Counter.durationNs)),
      ...shape,
      registers: values.get('launch__registers_per_thread'),
      static_shared_bytes: rounded(values.get('launch__shared_mem_per_block_static')),
      dynamic_shared_bytes: rounded(values.get('launch__shared_mem_per_block_dynamic')),
    });
    for (const [metric, value] of values)
      if (!metric.startsWith('device__')) trace.add('counters', { process, correlation, metric, value });
  }

  private processOf({ cell }: Launch): number {
    return this.trace.process(Number(cell('Process ID')?.replace(/\D/g, '')), {
      command: [cell('Process Name') ?? ''],
    });
  }

  /** The rows of one launch, or in a summary of one kernel and shape, lie together. */
  private launchOf(cell: Launch['cell']): Launch {
    const key = ['ID', 'Process ID', 'Kernel Name', 'Grid Size', 'Block Size', 'Device']
      .map((name) => cell(name))
      .join();
    if (this.launch?.key !== key) this.finish();
    this.launch ??= { key, cell, values: new Map() };
    return this.launch;
  }

  private addMetric(launch: Launch, label: string, unit: string, text: string | undefined, line: Line): void {
    const value = Number(this.table.number(text, line)) * scaleOfUnit(unit);
    if (label === 'device__attribute_display_name') launch.deviceName = text;
    else if (Number.isFinite(value)) launch.values.set(metricNamed(label, unit), value);
  }

  /** The raw page has a row for each launch, and a column for each metric. */
  private readRawRow(header: Header, cells: string[], line: Line): void {
    const launch = this.launchOf(header.cellsOf(cells));
    if (line.isUnfinished && cells.length < header.names.length) this.trace.skip('row ending', `line ${line.number}`);
    for (const [index, label] of header.names.entries())
      if (label.includes('__')) this.addMetric(launch, label, this.units?.[index] ?? '', cells[index], line);
  }

  /** The details and summary pages have a row for each metric. */
  private readMetricRow(cell: Launch['cell'], line: Line): void {
    const launch = this.launchOf(cell);
    const label = cell('Metric Name');
    const unit = cell('Metric Unit') ?? '';
    const text = cell('Metric Value', 'Average');
    // Rows of Nsight Compute's own advice have no metric.
    if (label !== '' && text === undefined) this.trace.skip('row', `line ${line.number}`);
    if (!label || text === undefined) return;
    this.addMetric(launch, label, unit, text, line);
    if (!cell('Invocations')) return;
    const [min, max, mean] = ['Minimum', 'Maximum', 'Average'].map(
      (column) => Number(this.table.number(cell(column), line)) * scaleOfUnit(unit),
    );
    const name = this.trace.demangle(cell('Kernel Name') ?? '');
    const launches = this.table.count(cell('Invocations'), line);
    this.trace.add('metric_totals', {
      process: this.processOf(launch),
      name,
      metric: metricNamed(label, unit),
      launches,
      min,
      max,
      mean,
    });
  }
}

export const ncuMetrics: Importer = {
  detect: (head) => HEADER.test(head),
  async read({ file, head }, trace) {
    const reader = new PageReader(trace, ncuTableText(head, HEADER));
    await forEachLine(file, trace, (line) => reader.read(line));
    reader.finish();
    return 'ncu-csv';
  },
};
