/** nvprof's --print-gpu-trace and --print-api-trace. */

import type { CallEvent, WorkEvent } from '../../export/events.ts';
import type { DeviceInfo } from '../../gpu/device.ts';
import { deviceLabel, memoryKindLabel, nameOfWork } from '../../import/gpu-work.ts';
import { type Cell, type NvprofPrinting, type PrintedColumn, PrintedTable, preciseText } from './print-format.ts';

type Column<Event> = Omit<PrintedColumn, 'largest'> & { cellOf: (event: Event) => Cell; isOptional?: boolean };
/** A trace is read twice, since units and columns depend on all rows. */
type Events<Event> = () => AsyncIterable<Event[]>;

const DEVICE_WIDTH = 15;
const LEGEND: Record<string, string> = {
  'Regs*': 'Regs: Registers of each thread, with those that the driver and tools add.',
  'SSMem*': 'SSMem: Static shared memory of each block.',
  'DSMem*': 'DSMem: Dynamic shared memory of each block.',
  SrcMemType: 'SrcMemType: The kind of memory that a copy reads, or a fill writes.',
  DstMemType: 'DstMemType: The kind of memory that a copy writes.',
};

async function* traceText<Event>(
  candidates: Column<Event>[],
  events: Events<Event>,
  options: NvprofPrinting,
): AsyncGenerator<string> {
  const largest = candidates.map((): number | undefined => undefined);
  let earliest = Infinity;
  for await (const batch of events()) {
    for (const event of batch) {
      earliest = Math.min(earliest, Number(candidates[0].cellOf(event) ?? Infinity));
      for (const [index, { cellOf }] of candidates.entries()) {
        const cell = cellOf(event);
        if (cell !== undefined) largest[index] = Math.max(largest[index] ?? 0, Number(cell) || 0);
      }
    }
  }
  if (largest.every((value) => value === undefined)) return;
  // After a run, times count from its start. From a file, they count from the first row.
  const origin = options.isLive ? 0 : earliest;
  const columns = candidates
    .map((column, index) => ({ ...column, largest: index === 0 ? (largest[0] ?? 0) - origin : largest[index] }))
    .filter((column) => column.largest !== undefined || !column.isOptional);
  const table = new PrintedTable(columns, options);
  const cellsOf = (event: Event): Cell[] =>
    columns.map(({ cellOf }, index) => (index === 0 ? Number(cellOf(event) ?? origin) - origin : cellOf(event)));
  yield table.heading();
  for await (const batch of events()) yield batch.map((event) => table.row(cellsOf(event))).join('');
  const legend = columns.flatMap(({ title }) => LEGEND[title] ?? []);
  if (legend.length > 0 && !options.csv) yield `\n${legend.join('\n')}\n`;
}

function shapeColumns(csv: boolean): Column<WorkEvent>[] {
  return (['grid', 'block'] as const).flatMap((key): Column<WorkEvent>[] => {
    const title = key === 'grid' ? 'Grid' : 'Block';
    const axes = ['x', 'y', 'z'] as const;
    if (csv)
      return axes.map((axis) => ({
        title: `${title} ${axis.toUpperCase()}`,
        width: 0,
        cellOf: (work) => work[`${key}_${axis}`],
      }));
    return [
      {
        title: `${title} Size`,
        width: key === 'grid' ? 19 : 14,
        cellOf: (work) =>
          work[`${key}_x`] ? `(${axes.map((axis) => work[`${key}_${axis}`]).join(' ')})` : work[`${key}_x`],
      },
    ];
  });
}

function unifiedText({ of, bytes, faults, kind }: WorkEvent): string | undefined {
  if (of !== 'unified_memory') return undefined;
  return bytes === undefined ? String(kind === 'CPU fault' ? 1 : faults) : preciseText('size', bytes);
}

export function gpuTraceText(
  events: Events<WorkEvent>,
  devices: DeviceInfo[],
  nameOf: (work: WorkEvent) => string,
  options: NvprofPrinting,
): AsyncIterable<string> {
  const csv = options.csv ?? false;
  const bytesOf = ({ of, bytes }: WorkEvent): number | undefined => (of === 'unified_memory' ? undefined : bytes);
  const columns: Column<WorkEvent>[] = [
    { title: 'Start', width: 8, kind: 'time', cellOf: (work) => work.start_ns ?? work.called_ns },
    {
      title: 'Duration',
      width: 8,
      kind: 'time',
      cellOf: (work) => (work.kind === 'CPU fault' ? undefined : work.duration_ns),
    },
    ...shapeColumns(csv),
    { title: csv ? 'Registers Per Thread' : 'Regs*', width: 8, cellOf: (work) => work.registers },
    { title: csv ? 'Static SMem' : 'SSMem*', width: 8, kind: 'size', cellOf: (work) => work.static_shared_bytes },
    { title: csv ? 'Dynamic SMem' : 'DSMem*', width: 8, kind: 'size', cellOf: (work) => work.dynamic_shared_bytes },
    { title: 'Size', width: 8, kind: 'size', cellOf: bytesOf, isOptional: true },
    {
      title: 'Throughput',
      width: 10,
      kind: 'rate',
      cellOf: (work) => {
        const bytes = bytesOf(work);
        return bytes && work.duration_ns ? (bytes / work.duration_ns) * 1e9 : undefined;
      },
      isOptional: true,
    },
    {
      title: 'SrcMemType',
      width: 10,
      cellOf: (work) => memoryKindLabel(work.of === 'fills' ? 'device' : work.source_memory),
      isOptional: true,
    },
    { title: 'DstMemType', width: 10, cellOf: (work) => memoryKindLabel(work.target_memory), isOptional: true },
    {
      title: 'Device',
      width: DEVICE_WIDTH,
      cellOf: (work) => deviceLabel(devices[work.device ?? -1])?.slice(0, csv ? undefined : DEVICE_WIDTH),
    },
    { title: 'Context', width: 8, cellOf: (work) => work.context?.toString() },
    { title: 'Stream', width: 8, cellOf: (work) => work.stream?.toString() },
    { title: 'Unified Memory', width: 20, cellOf: unifiedText, isOptional: true },
    {
      title: 'Virtual Address',
      width: 15,
      cellOf: ({ address }) => (address === undefined ? undefined : `0x${address.toString(16)}`),
      isOptional: true,
    },
    {
      title: 'Name',
      width: 0,
      cellOf: (work) => {
        if (work.of !== 'kernels') return nameOfWork(work);
        return csv ? nameOf(work) : `${nameOf(work)} [${work.correlation ?? 0}]`;
      },
    },
    ...(csv ? [{ title: 'Correlation_ID', width: 0, cellOf: (work: WorkEvent) => work.correlation }] : []),
  ];
  return traceText(columns, events, options);
}

export function apiTraceText(
  events: Events<CallEvent>,
  nameOf: (kernel: string) => string,
  options: NvprofPrinting,
): AsyncIterable<string> {
  const columns: Column<CallEvent>[] = [
    { title: 'Start', width: 8, kind: 'time', cellOf: (call) => call.start_ns },
    { title: 'Duration', width: 8, kind: 'time', cellOf: (call) => call.duration_ns },
    {
      title: 'Name',
      width: 0,
      cellOf: ({ name, kernel, correlation }) =>
        kernel && !options.csv ? `${name} (${nameOf(kernel)} [${correlation}])` : name,
    },
    ...(options.csv ? [{ title: 'Correlation_ID', width: 0, cellOf: (call: CallEvent) => call.correlation }] : []),
  ];
  return traceText(columns, events, options);
}
