// Writes spools by hand, following docs/formats.md and not the reader's code.

import { writeFileSync } from 'node:fs';
import { join } from 'node:path';
import { scratchFolder } from './run.js';

/** Epoch scale: a double cannot hold such times to the nanosecond. */
export const BASE_NS = 1_712_195_495_519_689_047n;
export const US = 1000;
export const MS = 1_000_000;

const u32 = (...values) => Buffer.from(new Uint32Array(values).buffer);
const u64 = (...values) => Buffer.from(new BigUint64Array(values.map(BigInt)).buffer);
const time = (...values) => u64(...values.map((ns) => (ns === undefined ? 0n : BASE_NS + BigInt(ns))));

export class SpoolBuilder {
  parts = [Buffer.from('HWSPOOL\n'), u32(1, 0)];
  textIds = new Map();

  constructor({ host = 'host-a', pid = 100, gpus = 1, ...more } = {}) {
    Object.assign(this, { host, pid });
    this.fact({ kind: 'process', host, pid, parentPid: 1, arguments: './app\0', epochOffsetNs: '0', ...more });
    for (let id = 0; id < gpus; id++)
      this.fact({ kind: 'device', id, api: 'cuda', name: 'Test GPU', uuid: `${host}-${id}`, smCount: 132 });
  }

  record(type, ...fields) {
    const body = Buffer.concat(fields);
    this.parts.push(u32(body.length + 8, type), body, Buffer.alloc(-body.length & 7));
    return this;
  }

  text(text) {
    if (text === undefined) return 0;
    if (!this.textIds.has(text)) {
      this.textIds.set(text, this.textIds.size + 1);
      this.record(1, u32(this.textIds.size), Buffer.from(text));
    }
    return this.textIds.get(text);
  }

  fact(fact, atNs = 0) {
    return this.record(2, time(atNs), Buffer.from(JSON.stringify(fact)));
  }

  call(name, startNs, endNs, { correlation = 0, thread = 1, error = 0, stack = 0 } = {}) {
    return this.record(3, time(startNs, endNs), u32(this.text(name), thread, correlation, error, stack, stack && 1));
  }

  work(startNs, endNs, { device = 0, stream = 7, correlation = 0, graph = 0, node = 0 }) {
    return Buffer.concat([time(startNs, endNs), u64(0, 0, node), u32(device, 1, stream, correlation, graph, 0)]);
  }

  kernel(name, startNs, endNs, { blocks = 1024, threads = 256, registers = 32, ...where } = {}) {
    return this.record(
      4,
      this.work(startNs, endNs, where),
      u32(this.text(name), blocks, 1, 1, threads, 1, 1, registers, 0, 0, 0, 0),
    );
  }

  /** A bigint is a pointer, and a number an int. */
  arguments(symbol, correlation, values) {
    const layout = [];
    let bytes = Buffer.alloc(0);
    for (const value of values) {
      const own = typeof value === 'bigint' ? u64(value) : u32(value);
      bytes = Buffer.concat([bytes, Buffer.alloc(-bytes.length & (own.length - 1)), own]);
      layout.push(bytes.length - own.length, own.length);
    }
    return this.record(26, u32(correlation, this.text(symbol), values.length, 0), u32(...layout), bytes);
  }

  /** Host to device, from pageable memory, unless told otherwise. */
  copy(bytes, startNs, endNs, { isDownload = false, isPinned = false, ...where } = {}) {
    const host = isPinned ? 2 : 1;
    return this.record(
      5,
      this.work(startNs, endNs, where),
      u64(bytes),
      Buffer.from(isDownload ? [2, 3, host, 0] : [1, host, 3, 0]),
      u32(0xffffffff),
    );
  }

  wait(kind, startNs, endNs, { correlation, stream = 0xffffffff, event = 0xffffffff }) {
    const kinds = ['event', 'stream waits for event', 'stream', 'device'];
    return this.record(8, time(startNs, endNs), u32(kinds.indexOf(kind) + 1, 1, stream, event, correlation, 0));
  }

  eventRecord(event, { correlation, stream }) {
    return this.record(9, u32(1, stream, event, correlation));
  }

  range(edge, atNs, { name, thread = 1, id = 0 } = {}) {
    const edges = ['push', 'pop', 'start', 'end', 'mark'];
    return this.record(10, time(atNs), u64(id), u32(edges.indexOf(edge), thread, this.text(name), 0));
  }

  /** Python frames, each [file, function, line], innermost first. */
  stack(id, frames) {
    const places = frames.map(([file, name, line]) => u32(this.text(file), this.text(name), line, 0));
    return this.record(15, u32(id, 0), ...places);
  }

  computing(stack, startNs, endNs) {
    return this.record(16, time(startNs, endNs), u32(1, stack, 0, 0));
  }

  nativeStack(id, objects) {
    return this.record(15, u32(id, 0), ...objects.map((path) => u32(this.text(path), 0, 4096, 0)));
  }

  blocked(stack, systemCall, startNs, endNs) {
    return this.record(16, time(startNs, endNs), u32(1, stack, 2, this.text(systemCall)));
  }

  overhead(kind, startNs, endNs) {
    return this.record(27, time(startNs, endNs), u32(1, ['set-up', 'code', 'measuring', 'saving'].indexOf(kind)));
  }

  cacheLoad(startNs, endNs) {
    return this.record(11, time(startNs, endNs), u32(1, 0));
  }

  module(cubin, loadedBy = '/home/user/app') {
    return this.record(12, u64(1), u32(this.text(loadedBy), 0), cubin);
  }

  /** Each count is [symbol, pc, stall, samples]. Every sample but "selected" is also a not-issued one. */
  samples(counts) {
    const entries = counts.flatMap(([symbol, pc, stall, samples]) =>
      (stall === 'selected' ? [''] : ['', '_not_issued']).map((suffix) => {
        const metric = this.text(`smsp__pcsamp_warps_issue_stalled_${stall}${suffix}`);
        return Buffer.concat([u64(1), u32(this.text(symbol), metric, pc, samples)]);
      }),
    );
    this.fact({ kind: 'sampling', device: 0, periodLog2: 16 });
    return this.record(13, time(0, MS), u64(1, 0, 0), u32(0, 16), ...entries);
  }

  bytes() {
    return Buffer.concat(this.parts);
  }

  /** Ends the process cleanly, and returns the file's path. */
  save(folder = scratchFolder()) {
    const path = join(folder, `${this.host}-${this.pid}.spool`);
    writeFileSync(path, this.fact({ kind: 'end', status: 0 }).bytes());
    return path;
  }
}
