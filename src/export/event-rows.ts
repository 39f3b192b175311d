/** Makes events of a batch's columns. Each is one literal, since adding keys one by one takes ten times as long. */
import type { ColumnBatch } from '../profile/duckdb/chunk-reader.ts';
import type { Row } from '../profile/tables.ts';
import type { CallEvent, WorkEvent } from './events.ts';

export type EventMaker<Event> = (columns: ColumnBatch<Event>['columns'], row: number) => Event;

export const workAt: EventMaker<WorkEvent> = (columns, row) => ({
  of: columns.of?.[row] ?? 'kernels',
  process: columns.process?.[row],
  device: columns.device?.[row],
  context: columns.context?.[row],
  stream: columns.stream?.[row],
  correlation: columns.correlation?.[row],
  start_ns: columns.start_ns?.[row],
  duration_ns: columns.duration_ns?.[row],
  called_ns: columns.called_ns?.[row],
  call_duration_ns: columns.call_duration_ns?.[row],
  name: columns.name?.[row],
  symbol: columns.symbol?.[row],
  grid_x: columns.grid_x?.[row],
  grid_y: columns.grid_y?.[row],
  grid_z: columns.grid_z?.[row],
  block_x: columns.block_x?.[row],
  block_y: columns.block_y?.[row],
  block_z: columns.block_z?.[row],
  registers: columns.registers?.[row],
  static_shared_bytes: columns.static_shared_bytes?.[row],
  dynamic_shared_bytes: columns.dynamic_shared_bytes?.[row],
  disturbed: columns.disturbed?.[row],
  metrics: columns.metrics?.[row],
  amounts: columns.amounts?.[row],
  kind: columns.kind?.[row],
  bytes: columns.bytes?.[row],
  source_memory: columns.source_memory?.[row],
  target_memory: columns.target_memory?.[row],
  address: columns.address?.[row],
  faults: columns.faults?.[row],
});

export const callAt: EventMaker<CallEvent> = (columns, row) => ({
  process: columns.process?.[row],
  thread: columns.thread?.[row],
  correlation: columns.correlation?.[row],
  start_ns: columns.start_ns?.[row],
  duration_ns: columns.duration_ns?.[row],
  name: columns.name?.[row],
  kind: columns.kind?.[row],
  error: columns.error?.[row],
  kernel: columns.kernel?.[row],
});

export const rangeAt: EventMaker<Row<'ranges'>> = (columns, row) => ({
  process: columns.process?.[row],
  thread: columns.thread?.[row],
  start_ns: columns.start_ns?.[row],
  duration_ns: columns.duration_ns?.[row],
  name: columns.name?.[row],
  domain: columns.domain?.[row],
  kind: columns.kind?.[row],
});
