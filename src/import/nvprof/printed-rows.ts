/** The rows of nvprof's printed tables. */

import { getOrCreate } from '../../base/collections.ts';
import { addTotal, addWork, directionIn, memoryKindIn, workNamed } from '../gpu-work.ts';
import type { Line } from '../input-file.ts';
import { dimensionsIn, type Header, nanosecondsIn, scaleOfPrefix, type TableText } from '../text-table.ts';
import { shapeOf, type Trace } from '../trace.ts';

export interface PrintedTable {
  header: Header;
  numbers: TableText;
  /** From the row under the header, where cells do not carry their own. */
  units: string[];
}

const KILO = 1024;

class Cells {
  readonly text: (...names: string[]) => string | undefined;

  constructor(
    private readonly table: PrintedTable,
    cells: string[],
    private readonly line: Line,
  ) {
    this.text = table.header.cellsOf(cells);
  }

  count(...names: string[]): number | undefined {
    return this.table.numbers.count(this.text(...names), this.line);
  }

  ns(name: string): number | undefined {
    return this.scaled(name, (unit) => nanosecondsIn(unit) ?? NaN);
  }

  bytes(name: string): number | undefined {
    return this.scaled(name, (unit) => scaleOfPrefix(unit, KILO));
  }

  /** Levels read "Mid (4)". */
  metric(name: string): number | undefined {
    const level = /\((\d+)\)$/.exec(this.text(name) ?? '')?.[1];
    const quantity = level ? { value: Number(level) } : this.table.numbers.quantity(this.text(name), this.line);
    return quantity ? quantity.value * scaleOfPrefix(quantity.unit, KILO) : undefined;
  }

  private scaled(name: string, scaleOf: (unit: string | undefined) => number): number | undefined {
    const quantity = this.table.numbers.quantity(this.text(name), this.line);
    if (!quantity) return undefined;
    // A zero needs no unit.
    if (quantity.value === 0) return 0;
    return Math.round(quantity.value * scaleOf(quantity.unit ?? this.table.units[this.table.header.indexOf(name)]));
  }
}

export class PrintedRows {
  /** Which of a summary's groups the rows belong to. */
  group = 'GPU activities';
  process?: number;
  private device?: string;
  private kernel?: string;
  private readonly timedNames = new Set<string>();
  /** The launch counts of kernels with metrics, by process, device and name. */
  private readonly invocations = new Map<string, { process: number; name: string; count: number }>();

  constructor(private readonly trace: Trace) {}

  /** False unless the line is a heading, which names the device, kernel or range of the rows below it. */
  readHeading(text: string): boolean {
    const [, what, rest] = /^(Device|Kernel:|Range|Thread|Domain) (.*)/.exec(text) ?? [];
    if (what === 'Device') this.device = rest.replaceAll('"', '');
    if (what === 'Kernel:') this.kernel = rest;
    return what !== undefined;
  }

  /** False if the row makes no sense. */
  read(table: PrintedTable, texts: string[], line: Line): boolean {
    const { header } = table;
    const cells = new Cells(table, texts, line);
    const process = this.process ?? this.trace.process();
    // An NVTX result repeats the rows above it, range by range.
    if (this.group === 'other') return true;
    if (header.has('Invocations')) return this.readMetric(cells, process);
    if (header.has('Avg Size')) return this.readUnifiedTotal(cells, texts.findLast(Boolean) ?? '', process);
    const name = cells.text('Name');
    const isCut = line.isUnfinished && name?.split('(').length !== name?.split(')').length;
    if (!name || isCut) return false;
    return header.has('Calls') ? this.readTotal(cells, name, process) : this.readEvent(cells, name, process, header);
  }

  addCpuFaults(count: number): void {
    this.trace.add('totals', {
      process: this.process ?? this.trace.process(),
      of: 'unified_memory',
      name: 'CPU fault',
      count,
    });
  }

  finish(): void {
    for (const { process, name, count } of this.invocations.values())
      if (!this.timedNames.has(name)) this.trace.add('totals', { process, of: 'kernels', name, count });
  }

  private readTotal(cells: Cells, name: string, process: number): boolean {
    const total = {
      process,
      count: cells.count('Calls'),
      total_ns: cells.ns('Time'),
      min_ns: cells.ns('Min'),
      max_ns: cells.ns('Max'),
    };
    if (!(Number(total.count) > 0 && Number(total.total_ns) >= 0)) return false;
    const group = cells.text('Type')?.replace(/:$/, '');
    if (group) this.group = /^(GPU|API)/.test(group) ? group : 'regions';
    if (this.group === 'API calls') this.trace.add('totals', { ...total, of: 'calls', name });
    else if (this.group === 'GPU activities') addTotal(this.trace, name, total);
    this.timedNames.add(name);
    return true;
  }

  private readEvent(cells: Cells, printedName: string, process: number, header: Header): boolean {
    const { trace } = this;
    const [, name = printedName, id] = /^(.*) \[(\d+)\]$/s.exec(printedName) ?? [];
    const start_ns = cells.ns('Start');
    const duration_ns = cells.ns('Duration');
    if (start_ns === undefined || Number.isNaN(start_ns) || Number.isNaN(duration_ns)) return false;
    const isUntimed = start_ns === 0 && duration_ns === 0;
    const event = {
      process,
      correlation: id ? Number(id) : cells.count('Correlation_ID'),
      ...(isUntimed ? {} : { start_ns, duration_ns }),
    };
    // With both traces in one table, a call is a row with no device.
    const work = workNamed(name);
    const isOnDevice = /\w/.test(cells.text('Device') ?? '') || work.table !== 'kernels';
    if (!isOnDevice) {
      if (!name.startsWith('[')) trace.call(name.replace(/ \(.*/s, ''), event);
      return true;
    }
    const sizes = (prefix: string): ReturnType<typeof dimensionsIn> =>
      header.has(`${prefix} X`)
        ? [cells.count(`${prefix} X`), cells.count(`${prefix} Y`), cells.count(`${prefix} Z`)]
        : dimensionsIn(cells.text(`${prefix} Size`));
    const isFault = work.table === 'unified_memory' && /fault/i.test(name);
    addWork(trace, name, {
      ...event,
      ...shapeOf(sizes('Grid'), sizes('Block')),
      device: trace.labelledDevice(cells.text('Device')?.replace(/^-$/, '')),
      context: cells.count('Context'),
      stream: cells.count('Stream'),
      registers: cells.count('Regs', 'Registers Per Thread'),
      static_shared_bytes: cells.bytes('SSMem') ?? cells.bytes('Static SMem'),
      dynamic_shared_bytes: cells.bytes('DSMem') ?? cells.bytes('Dynamic SMem'),
      bytes: isFault ? undefined : (cells.bytes('Size') ?? cells.bytes('Unified Memory')),
      faults: isFault ? cells.count('Unified Memory') || 1 : undefined,
      address: Number(cells.text('Virtual Address')),
      source_memory: memoryKindIn(cells.text('SrcMemType')),
      target_memory: memoryKindIn(cells.text('DstMemType')),
    });
    this.timedNames.add(name);
    return true;
  }

  private readMetric(cells: Cells, process: number): boolean {
    const kernel = cells.text('Kernel') ?? this.kernel;
    const device = cells.text('Device') ?? this.device;
    const metric = cells.text('Metric Name', 'Event Name');
    const launches = cells.count('Invocations');
    if (!kernel || !metric || !launches || !cells.text('Avg')) return false;
    const name = this.trace.demangle(kernel);
    this.trace.labelledDevice(device);
    const invoked = getOrCreate(this.invocations, `${process}:${device}:${name}`, () => ({ process, name, count: 0 }));
    invoked.count = Math.max(invoked.count, launches);
    // A counter that overflowed has a word in place of a number, and no value.
    this.trace.add('metric_totals', {
      process,
      name,
      metric,
      launches,
      min: cells.metric('Min'),
      max: cells.metric('Max'),
      mean: cells.metric('Avg'),
    });
    return true;
  }

  private readUnifiedTotal(cells: Cells, label: string, process: number): boolean {
    const isFaults = /fault/i.test(label);
    // The CSV form prints the number of fault groups as a size.
    const count = cells.count('Count') ?? cells.bytes('Total Size');
    const migrationKind = /thrash/i.test(label) ? 'thrashing' : directionIn(label);
    const name = isFaults ? 'GPU fault' : migrationKind;
    const total_ns = cells.ns('Total Time') || undefined;
    if (count)
      this.trace.add('totals', {
        process,
        of: 'unified_memory',
        name,
        count,
        bytes: isFaults ? undefined : cells.bytes('Total Size'),
        total_ns,
      });
    return Boolean(count);
  }
}
