/** What ran on a device. The offsets are those of collector/spool/records.h. */

import { COPY_KINDS, MEMORY_KINDS, WAIT_KINDS } from '../../gpu/cupti-codes.ts';
import type { BatchColumns } from '../../profile/row-batch.ts';
import { Pass } from '../../profile/tables.ts';
import type { RecordReaders, SpoolContext } from './spool-context.ts';
import { type RecordBody, RecordType } from './spool-file.ts';

const JIT_OPERATIONS = [undefined, 'cache load', 'cache store', 'compile'];
const COOPERATIVE = 1;
const GLOBAL_SIZE = 2;
const OPENCL_COPY_KINDS: Record<number, string> = { 32: 'map', 33: 'unmap', 34: 'migrate' };

function setWork(
  spool: SpoolContext,
  body: RecordBody,
  columns: Omit<BatchColumns<'fills'>, 'bytes'>,
  row: number,
): void {
  const { start_ns, duration_ns } = spool.interval(body, 0);
  columns.process.set(row, spool.process);
  columns.start_ns.set(row, start_ns);
  columns.duration_ns.set(row, duration_ns);
  columns.queued_ns.set(row, spool.time(body, 16));
  columns.submitted_ns.set(row, spool.time(body, 24));
  columns.graph_node.set(row, body.u64(32) || NaN);
  columns.device.set(row, spool.device(body.u32(40)));
  columns.context.set(row, body.u32(44));
  columns.stream.set(row, body.u32(48));
  columns.correlation.set(row, body.u32(52) || NaN);
  columns.graph.set(row, body.u32(56) || NaN);
  if (body.u32(56)) columns.capture_correlation.set(row, spool.captures.get(body.u64(32)) ?? NaN);
}

/** OpenCL counts work-items, and has a number of work-groups only if the program chose their size. */
function setGlobalSize(body: RecordBody, columns: BatchColumns<'kernels'>, row: number): void {
  for (const [index, axis] of (['x', 'y', 'z'] as const).entries()) {
    const items = body.optional(68 + 4 * index);
    columns[`global_${axis}`].set(row, items);
    columns[`grid_${axis}`].set(row, Math.ceil(items / (body.optional(80 + 4 * index) || NaN)));
  }
}

function readGraphNode(spool: SpoolContext, body: RecordBody): void {
  const [node, original, correlation] = [body.u64(0), body.u64(8) || NaN, body.u32(16) || NaN];
  spool.captures.set(node, spool.captures.get(original) ?? correlation);
  spool.sink.batch('graph_nodes').add({ process: spool.process, node, original, correlation });
}

function kernelReader(spool: SpoolContext, launchedSymbols: Set<string>): (body: RecordBody) => void {
  return (body) => {
    const batch = spool.sink.batch('kernels');
    const [columns, row] = [batch.columns, batch.addEmpty()];
    const symbol = spool.text(body, 64) ?? '(unnamed)';
    setWork(spool, body, columns, row);
    launchedSymbols.add(symbol);
    columns.symbol.set(row, symbol);
    columns.name.set(row, spool.demangle(symbol));
    columns.grid_x.set(row, body.optional(68));
    columns.grid_y.set(row, body.optional(72));
    columns.grid_z.set(row, body.optional(76));
    columns.block_x.set(row, body.optional(80));
    columns.block_y.set(row, body.optional(84));
    columns.block_z.set(row, body.optional(88));
    columns.registers.set(row, body.optional(92));
    columns.static_shared_bytes.set(row, body.optional(96));
    columns.dynamic_shared_bytes.set(row, body.optional(100));
    columns.local_bytes.set(row, body.optional(104));
    columns.cluster_blocks.set(row, body.u32(108) || NaN);
    columns.cooperative.set(row, body.u32(60) & COOPERATIVE);
    if (body.u32(60) & GLOBAL_SIZE) setGlobalSize(body, columns, row);
    const pass = spool.disturbed.get(body.u32(52));
    columns.pass.set(row, pass ?? Pass.none);
    columns.disturbed.set(row, Number(pass !== undefined));
    if (pass === undefined) return;
    columns.disturbed_ns.set(row, columns.duration_ns.values[row]);
    columns.duration_ns.set(row, NaN);
    const original = spool.originals.get(body.u32(52));
    if (!original) return;
    columns.registers.set(row, original.registers);
    columns.local_bytes.set(row, original.localBytes);
  };
}

function readCopy(spool: SpoolContext, body: RecordBody): void {
  if (spool.ownStreams.has(body.u32(48))) return;
  const batch = spool.sink.batch('copies');
  const [columns, row] = [batch.columns, batch.addEmpty()];
  setWork(spool, body, columns, row);
  columns.bytes.set(row, Number.isNaN(body.optional(68)) ? NaN : body.u64(64));
  columns.kind.set(row, COPY_KINDS[body.u8(72)] ?? OPENCL_COPY_KINDS[body.u8(72)] ?? 'unknown');
  columns.source_memory.set(row, MEMORY_KINDS[body.u8(73)]);
  columns.target_memory.set(row, MEMORY_KINDS[body.u8(74)]);
  columns.peer_device.set(row, spool.device(body.optional(76)));
}

function readFill(spool: SpoolContext, body: RecordBody): void {
  const batch = spool.sink.batch('fills');
  const row = batch.addEmpty();
  setWork(spool, body, batch.columns, row);
  batch.columns.bytes.set(row, body.u64(64));
}

export function workReaders(spool: SpoolContext, launchedSymbols: Set<string>): RecordReaders {
  const { sink, process } = spool;
  return {
    [RecordType.kernel]: [112, kernelReader(spool, launchedSymbols)],
    [RecordType.copy]: [80, (body) => readCopy(spool, body)],
    [RecordType.fill]: [72, (body) => readFill(spool, body)],
    [RecordType.allocation]: [
      40,
      (body) =>
        spool.isOwnTime(body, 0) ||
        sink.batch('allocations').add({
          process,
          start_ns: spool.time(body, 0),
          address: body.u64(8),
          bytes: body.u64(16),
          device: spool.device(body.optional(24)),
          stream: body.optional(28),
          correlation: body.u32(32),
          released: body.u16(36) !== 0,
          memory: MEMORY_KINDS[body.u16(38)],
        }),
    ],
    [RecordType.wait]: [
      40,
      (body) =>
        spool.isOwnTime(body, 0) ||
        sink.batch('waits').add({
          process,
          ...spool.interval(body, 0),
          kind: WAIT_KINDS[body.u32(16)],
          context: body.optional(20),
          stream: body.optional(24),
          event: body.optional(28),
          correlation: body.u32(32),
        }),
    ],
    [RecordType.eventRecord]: [
      16,
      (body) =>
        sink
          .batch('event_records')
          .add({ process, context: body.u32(0), stream: body.u32(4), event: body.u32(8), correlation: body.u32(12) }),
    ],
    [RecordType.compilation]: [
      24,
      (body) =>
        spool.isOwnTime(body, 0) ||
        sink
          .batch('compilations')
          .add({ process, ...spool.interval(body, 0), kind: JIT_OPERATIONS[body.u32(16)], correlation: body.u32(20) }),
    ],
    [RecordType.graphNode]: [24, (body) => readGraphNode(spool, body)],
  };
}
