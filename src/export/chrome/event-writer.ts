/** Writes single events of a Chrome trace, each after the comma that parts it from the one before. */

import { safeJson } from '../../base/escaping.ts';
import { memoryKindLabel } from '../../import/gpu-work.ts';
import type { Row } from '../../profile/tables.ts';
import type { CallEvent, WorkEvent } from '../events.ts';
import { bytesOf, encoderFor, TextBuffer } from '../text-buffer.ts';

/** An event's row and time. */
interface Position {
  pid: number;
  tid: number;
  startNs: number;
  durationNs: number;
}

const QUEUING_CALLS = /launch|copy|fill/;

const opening = (members: string): Uint8Array => bytesOf(`,\n{${members}`);
const key = (name: string): Uint8Array => bytesOf(`,"${name}":`);

const OPENING = {
  kernels: opening('"ph":"X","cat":"kernel"'),
  copies: opening('"ph":"X","cat":"gpu_memcpy"'),
  fills: opening('"ph":"X","cat":"gpu_memset","name":"Memset (Device)"'),
  graph_runs: opening('"ph":"X","cat":"cuda_graph","name":"Graph"'),
  call: opening('"ph":"X","cat":"cuda_runtime"'),
  range: opening('"ph":"X"'),
  mark: opening('"ph":"i"'),
  flowStart: opening('"ph":"s","cat":"ac2g","name":"ac2g","id":'),
  flowFinish: opening('"ph":"f","cat":"ac2g","name":"ac2g","id":'),
};
const KEY = {
  name: key('name'),
  pid: key('pid'),
  tid: key('tid'),
  ts: key('ts'),
  dur: key('dur'),
  device: key('device'),
  context: key('context'),
  stream: key('stream'),
  correlation: key('correlation'),
  grid: key('grid'),
  block: key('block'),
  registers: key('registers per thread'),
  sharedMemory: key('shared memory'),
  bytes: key('bytes'),
  error: key('error'),
  domain: key('domain'),
};
const PIECE = {
  operator: bytesOf(',"cat":"cpu_op"'),
  annotation: bytesOf(',"cat":"user_annotation"'),
  argsOfProcess: bytesOf(',"args":{"process":'),
  disturbed: bytesOf(',"disturbed":true'),
  listStart: bytesOf('['),
  comma: bytesOf(','),
  null: bytesOf('null'),
  listEnd: bytesOf(']'),
  eventEnd: bytesOf('}}'),
  flowStartEnd: bytesOf('}'),
  flowFinishEnd: bytesOf(',"bp":"e"}'),
};

/** An event that lacks either time has 0 for both. */
function positionOf(pid: number, tid: number, startNs: number | undefined, durationNs: number | undefined): Position {
  if (startNs === undefined || durationNs === undefined) return { pid, tid, startNs: 0, durationNs: 0 };
  return { pid, tid, startNs, durationNs };
}

function copyName({ kind, source_memory, target_memory }: WorkEvent): string {
  return `Memcpy ${kind} (${memoryKindLabel(source_memory) ?? 'Unknown'} -> ${memoryKindLabel(target_memory) ?? 'Unknown'})`;
}

export class EventWriter {
  readonly buffer = new TextBuffer();
  private readonly quoted = encoderFor((text) => safeJson(JSON.stringify(text)));

  /** Names a process's row or, with `tid`, a thread's. */
  rowName(pid: number, args: { name: string; process?: number; rank?: number }, tid?: number): void {
    const event = { ph: 'M', name: tid === undefined ? 'process_name' : 'thread_name', pid, tid, args };
    this.buffer.add(bytesOf(`,\n${safeJson(JSON.stringify(event))}`));
  }

  /** `device` is the GPU's number in the file. */
  work(work: WorkEvent, pid: number, device: number): void {
    const { of, process = 0, stream = 0, correlation, called_ns: calledNs } = work;
    const position = positionOf(pid, stream, work.start_ns ?? calledNs, work.duration_ns);
    this.buffer.add(OPENING[of === 'unified_memory' ? 'copies' : of]);
    if (of === 'kernels' || of === 'copies') this.text(KEY.name, of === 'kernels' ? work.name : copyName(work));
    this.positionAndProcess(position, process);
    this.number(KEY.device, device);
    this.number(KEY.context, work.context);
    this.number(KEY.stream, stream);
    this.number(KEY.correlation, correlation);
    if (of === 'kernels') this.launchShape(work);
    else this.number(KEY.bytes, work.bytes);
    this.buffer.add(PIECE.eventEnd);
    if (calledNs !== undefined && correlation)
      this.flow(OPENING.flowFinish, process, correlation, position).add(PIECE.flowFinishEnd);
  }

  call(call: CallEvent, pid: number): void {
    const { process = 0, thread = 0, correlation, kind = '' } = call;
    const position = positionOf(pid, thread, call.start_ns, call.duration_ns);
    this.buffer.add(OPENING.call);
    this.text(KEY.name, call.name);
    this.positionAndProcess(position, process);
    this.number(KEY.correlation, correlation);
    this.text(KEY.error, call.error);
    this.buffer.add(PIECE.eventEnd);
    if (correlation && QUEUING_CALLS.test(kind))
      this.flow(OPENING.flowStart, process, correlation, position).add(PIECE.flowStartEnd);
  }

  range(range: Row<'ranges'>, pid: number): void {
    const { process = 0, thread = 0, domain } = range;
    this.buffer.add(range.kind === 'mark' ? OPENING.mark : OPENING.range);
    this.buffer.add(domain === 'operator' ? PIECE.operator : PIECE.annotation);
    this.text(KEY.name, range.name);
    this.positionAndProcess(positionOf(pid, thread, range.start_ns, range.duration_ns), process);
    this.text(KEY.domain, domain);
    this.buffer.add(PIECE.eventEnd);
  }

  private launchShape(launch: WorkEvent): void {
    const { static_shared_bytes: staticBytes, dynamic_shared_bytes: dynamicBytes = 0 } = launch;
    this.sizes(KEY.grid, launch.grid_x, launch.grid_y, launch.grid_z);
    this.sizes(KEY.block, launch.block_x, launch.block_y, launch.block_z);
    this.number(KEY.registers, launch.registers);
    if (staticBytes !== undefined) this.number(KEY.sharedMemory, staticBytes + dynamicBytes);
    if (launch.disturbed) this.buffer.add(PIECE.disturbed);
  }

  private flow(flowOpening: Uint8Array, process: number, correlation: number, position: Position): TextBuffer {
    this.buffer.add(flowOpening).addNumber(process * 2 ** 32 + correlation);
    return this.start(position);
  }

  private start({ pid, tid, startNs }: Position): TextBuffer {
    return this.buffer.add(KEY.pid).addNumber(pid).add(KEY.tid).addNumber(tid).add(KEY.ts).addThousandths(startNs);
  }

  /** Leaves `args` open, for the caller to add to. */
  private positionAndProcess(position: Position, process: number): void {
    this.start(position).add(KEY.dur).addThousandths(position.durationNs).add(PIECE.argsOfProcess).addNumber(process);
  }

  private sizes(name: Uint8Array, x?: number, y?: number, z?: number): void {
    if (!x) {
      this.number(name, x);
      return;
    }
    this.buffer.add(name).add(PIECE.listStart).addNumber(x);
    this.furtherItem(y);
    this.furtherItem(z);
    this.buffer.add(PIECE.listEnd);
  }

  private furtherItem(value: number | undefined): void {
    this.buffer.add(PIECE.comma);
    if (value === undefined) this.buffer.add(PIECE.null);
    else this.buffer.addNumber(value);
  }

  private number(name: Uint8Array, value: number | undefined): void {
    if (value !== undefined) this.buffer.add(name).addNumber(value);
  }

  private text(name: Uint8Array, value: string | undefined): void {
    if (value !== undefined) this.buffer.add(name).add(this.quoted(value));
  }
}
