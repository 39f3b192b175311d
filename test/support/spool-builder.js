// Writes spools for tests, by the schema and not by the reader's code.

import { writeFileSync } from 'node:fs';
import { join } from 'node:path';
import { layOut } from '../../collector/schema/layout.js';
import { MAGIC, NONE, STRUCTS, VERSION } from '../../collector/schema/records.js';
import { scratchFolder } from './run.js';

/** Epoch scale: a double cannot hold such times to the nanosecond. */
export const BASE_NS = 1_712_195_495_519_689_047n;
export const US = 1000;
export const MS = 1_000_000;

const LAYOUTS = layOut(STRUCTS);
/** CUpti_ActivityMemoryKind. */
const Memory = { pageable: 1, pinned: 2, device: 3 };

const u32 = (value) => Buffer.from(Uint32Array.of(value).buffer);
const u64 = (value) => Buffer.from(BigUint64Array.of(BigInt(value)).buffer);
const ENCODERS = {
  char: (value) => Buffer.of(value),
  u8: (value) => Buffer.of(value),
  u16: (value) => Buffer.from(Uint16Array.of(value).buffer),
  u32,
  i32: u32,
  TextId: u32,
  u64,
  f64: (value) => Buffer.from(Float64Array.of(value).buffer),
  Work: (bytes) => bytes,
};

/** The bytes of one of the schema's structs. Fields that are not given are 0. */
export function pack(structName, values) {
  const { size, fields } = LAYOUTS[structName];
  const bytes = Buffer.alloc(size);
  for (const [name, value] of Object.entries(values)) {
    const field = fields.find((candidate) => candidate.name === name);
    if (!field) throw new Error(`${structName} has no field ${name}.`);
    for (const [index, item] of [value].flat().entries())
      if (item !== undefined) ENCODERS[field.storage](item).copy(bytes, field.offsets[index]);
  }
  return bytes;
}

const time = (ns) => (ns === undefined ? 0n : BASE_NS + BigInt(ns));
const interval = (startNs, endNs) => ({ startNs: time(startNs), endNs: time(endNs) });

export class SpoolBuilder {
  parts = [pack('FileHeader', { magic: [...Buffer.from(MAGIC)], version: VERSION })];
  textIds = new Map();

  constructor({ host = 'host-a', pid = 100, gpus = 1, window, ...more } = {}) {
    Object.assign(this, { host, pid });
    this.fact({ kind: 'process', host, pid, parentPid: 1, arguments: './app\0', epochOffsetNs: '0', ...more });
    if (window) this.fact({ kind: 'window', cause: window.cause ?? 'attach' }, window.startNs);
    for (let id = 0; id < gpus; id++)
      this.fact({ kind: 'device', id, api: 'cuda', name: 'Test GPU', uuid: `${host}-${id}`, smCount: 132 });
  }

  record(type, ...fields) {
    const body = Buffer.concat(fields);
    this.parts.push(
      pack('Header', { size: LAYOUTS.Header.size + body.length, type }),
      body,
      Buffer.alloc(-body.length & 7),
    );
    return this;
  }

  #write(name, values, ...tail) {
    return this.record(LAYOUTS[name].type, pack(name, values), ...tail);
  }

  text(text) {
    if (text === undefined) return 0;
    if (!this.textIds.has(text)) {
      this.textIds.set(text, this.textIds.size + 1);
      this.#write('Text', { id: this.textIds.size }, Buffer.from(text));
    }
    return this.textIds.get(text);
  }

  fact(fact, atNs = 0) {
    return this.#write('Fact', { timeNs: time(atNs) }, Buffer.from(JSON.stringify(fact)));
  }

  call(name, startNs, endNs, { correlation = 0, thread = 1, error = 0, stack = 0 } = {}) {
    const ids = { name: this.text(name), thread, correlation };
    return this.#write('Call', { ...interval(startNs, endNs), ...ids, error, flags: 0, stack });
  }

  work(startNs, endNs, { device = 0, stream = 7, correlation = 0, graph = 0, node = 0 }) {
    return pack('Work', {
      ...interval(startNs, endNs),
      graphNode: node,
      device,
      context: 1,
      stream,
      correlation,
      graph,
    });
  }

  kernel(name, startNs, endNs, { blocks = 1024, threads = 256, registers = 32, ...where } = {}) {
    const work = this.work(startNs, endNs, where);
    return this.#write('Kernel', {
      work,
      name: this.text(name),
      grid: [blocks, 1, 1],
      block: [threads, 1, 1],
      registers,
    });
  }

  /** A bigint is a pointer, and a number an int. */
  arguments(symbol, correlation, values) {
    const parameters = [];
    let bytes = Buffer.alloc(0);
    for (const value of values) {
      const encoded = typeof value === 'bigint' ? u64(value) : u32(value);
      bytes = Buffer.concat([bytes, Buffer.alloc(-bytes.length & (encoded.length - 1)), encoded]);
      parameters.push(pack('Parameter', { offset: bytes.length - encoded.length, bytes: encoded.length }));
    }
    const head = { correlation, kernel: this.text(symbol), parameters: values.length };
    return this.#write('Arguments', head, ...parameters, bytes);
  }

  /** Host to device, from pageable memory, unless told otherwise. */
  copy(bytes, startNs, endNs, { isDownload = false, isPinned = false, ...where } = {}) {
    const { toHost, toDevice } = STRUCTS.Memcpy.enums.Direction;
    const host = isPinned ? Memory.pinned : Memory.pageable;
    const route = isDownload
      ? { direction: toHost, sourceMemory: Memory.device, targetMemory: host }
      : { direction: toDevice, sourceMemory: host, targetMemory: Memory.device };
    return this.#write('Memcpy', { work: this.work(startNs, endNs, where), bytes, ...route, peerDevice: NONE });
  }

  wait(kind, startNs, endNs, { correlation, stream = NONE, event = NONE }) {
    const { forEvent, streamForEvent, forStream, forDevice } = STRUCTS.Synchronization.enums.Kind;
    const kinds = { event: forEvent, 'stream waits for event': streamForEvent, stream: forStream, device: forDevice };
    const ids = { context: 1, stream, event, correlation };
    return this.#write('Synchronization', { ...interval(startNs, endNs), kind: kinds[kind], ...ids });
  }

  eventRecord(event, { correlation, stream }) {
    return this.#write('EventRecord', { context: 1, stream, event, correlation });
  }

  range(edge, atNs, { name, thread = 1, id = 0 } = {}) {
    const { Edge } = STRUCTS.RangeEdge.enums;
    return this.#write('RangeEdge', { timeNs: time(atNs), id, edge: Edge[edge], thread, name: this.text(name) });
  }

  /** Python frames, each [file, function, line], innermost first. */
  stack(id, frames) {
    const places = frames.map(([file, name, line]) =>
      pack('Frame', { file: this.text(file), function: this.text(name), addressOrLine: line }),
    );
    return this.#write('Stack', { id }, ...places);
  }

  computing(stack, startNs, endNs) {
    const state = STRUCTS.HostSample.enums.State.user;
    return this.#write('HostSample', { ...interval(startNs, endNs), thread: 1, stack, state });
  }

  nativeStack(id, objects) {
    const frames = objects.map((path) => pack('Frame', { file: this.text(path), addressOrLine: 4096 }));
    return this.#write('Stack', { id }, ...frames);
  }

  blocked(stack, systemCall, startNs, endNs, thread = 1) {
    const blocking = { state: STRUCTS.HostSample.enums.State.blocked, systemCall: this.text(systemCall) };
    return this.#write('HostSample', { ...interval(startNs, endNs), thread, stack, ...blocking });
  }

  overhead(kind, startNs, endNs) {
    const { setUp, ...others } = STRUCTS.Overhead.enums.Kind;
    const kinds = { 'set-up': setUp, ...others };
    return this.#write('Overhead', { ...interval(startNs, endNs), thread: 1, kind: kinds[kind] });
  }

  /** `name` is NCCL's, such as AllReduce. */
  collective(
    name,
    correlation,
    count,
    { type = 'ncclFloat32', ranks = NONE, rank = 0, peer = NONE, id = 1, sequence } = {},
  ) {
    const names = { function: this.text(name), dataType: this.text(type) };
    return this.#write('Collective', { communicator: id, count, correlation, sequence, ranks, rank, peer, ...names });
  }

  /** The call with this correlation id was captured as the node. */
  graphNode(node, correlation) {
    return this.#write('GraphNode', { node, correlation });
  }

  operator(id, { name, inputs, outermost = name, module }) {
    const texts = { name, inputs: JSON.stringify(inputs), outermost, module };
    const ids = Object.fromEntries(Object.entries(texts).map(([field, text]) => [field, this.text(text)]));
    return this.#write('Operator', { id, ...ids });
  }

  operatorCall(correlation, operatorId, invocation) {
    return this.#write('OperatorCall', { correlation, operatorId, invocation });
  }

  allocation(address, bytes, atNs, { correlation, isRelease = false }) {
    const what = { address, bytes, stream: NONE, correlation, isRelease: Number(isRelease), memory: Memory.device };
    return this.#write('Allocation', { timeNs: time(atNs), ...what });
  }

  cacheLoad(startNs, endNs) {
    return this.#write('Compilation', { ...interval(startNs, endNs), operation: 1 });
  }

  module(cubin, loadedBy = '/home/user/app') {
    return this.#write('Module', { crc: 1, loadedBy: this.text(loadedBy) }, cubin);
  }

  /** Each count is [symbol, pc, stall, samples]. Every sample but "selected" is also a not-issued one. */
  samples(counts) {
    const entries = counts.flatMap(([symbol, pc, stall, samples]) =>
      (stall === 'selected' ? [''] : ['', '_not_issued']).map((suffix) => {
        const metric = this.text(`smsp__pcsamp_warps_issue_stalled_${stall}${suffix}`);
        return pack('SampleCount', { moduleCrc: 1, function: this.text(symbol), stall: metric, offset: pc, samples });
      }),
    );
    this.fact({ kind: 'sampling', device: 0, periodLog2: 16 });
    return this.#write('SampleBatch', { ...interval(0, MS), total: 1, periodLog2: 16 }, ...entries);
  }

  /** The totals of a thread since it began. */
  threadTimes(thread, userNs, kernelNs, name) {
    return this.#write('ThreadTimes', { userNs, kernelNs, thread, name: this.text(name) });
  }

  bytes() {
    return Buffer.concat(this.parts);
  }

  /** Ends the process, and returns the file's path. */
  save(folder = scratchFolder(), status = 0) {
    return this.fact({ kind: 'end', status }).saveUnended(folder);
  }

  /** Closes the window of a process that lives on. */
  saveWindow(endNs, folder) {
    return this.fact({ kind: 'window-end' }, endNs).saveUnended(folder);
  }

  saveUnended(folder = scratchFolder()) {
    const path = join(folder, `${this.host}-${this.pid}.spool`);
    writeFileSync(path, this.bytes());
    return path;
  }
}
