// Writes the spool of an imaginary training loop, as long as is asked for. Times vary, so that they compress as real ones do.

import { closeSync, openSync, writeSync } from 'node:fs';
import { BASE_NS, SpoolBuilder } from '../test/support/spool-builder.js';

const LAUNCHES_IN_A_STEP = 500;
const KERNELS = 40;
const STREAMS = 4;
const COPY_EVERY = 50;
const [BASE_HIGH, BASE_LOW] = [Number(BASE_NS >> 32n), Number(BASE_NS & 0xffffffffn)];
/** Where a record's correlation is. Its times come first, after the size and type. */
const CORRELATION_AT = { call: 32, work: 60 };

/** One step's records, and for each call and piece of work the place of its record. */
function stepTemplate(spool, launchesInAStep) {
  const kernelName = (index) => `_Z8kernel${String(index).padStart(2, '0')}Pfi`;
  const texts = ['step', 'cudaLaunchKernel', 'cudaMemcpyAsync', 'cudaDeviceSynchronize'];
  for (const text of [...texts, ...Array.from({ length: KERNELS }, (_, index) => kernelName(index))]) spool.text(text);
  const head = spool.bytes();
  const records = [];
  const add = (write) => {
    spool.parts = [];
    write();
    records.push(spool.bytes());
    return records.length - 1;
  };
  const push = add(() => spool.range('push', 0, { name: 'step' }));
  const launches = Array.from({ length: launchesInAStep }, (_, index) => {
    const [isCopy, stream, kernel] = [index % COPY_EVERY === 0, index % STREAMS, (index * 7) % KERNELS];
    const where = { stream: 7 + stream, blocks: 256 << (kernel % 5) };
    return {
      stream,
      usualNs: 4000 + 900 * kernel,
      call: add(() => spool.call(isCopy ? 'cudaMemcpyAsync' : 'cudaLaunchKernel', 0, 0)),
      work: add(() => (isCopy ? spool.copy(1 << 20, 0, 0, where) : spool.kernel(kernelName(kernel), 0, 0, where))),
    };
  });
  const wait = add(() => spool.call('cudaDeviceSynchronize', 0, 0));
  const pop = add(() => spool.range('pop', 0));
  const offsets = [0];
  for (const { length } of records) offsets.push(offsets.at(-1) + length);
  return { head, bytes: Buffer.concat(records), offsets, push, launches, wait, pop };
}

/**
 * `identity` is the process's, as SpoolBuilder takes it, and may have a `rank` of `ranks`.
 * Returns the number of events, which is a whole number of steps.
 */
export function writeSyntheticSpool(path, events, { rank, ranks, ...identity } = {}) {
  const spool = new SpoolBuilder(identity);
  if (ranks) spool.fact({ kind: 'rank', rank, size: ranks });
  const launchesInAStep = Math.min(LAUNCHES_IN_A_STEP, Math.ceil(events / 2) - 1);
  const { head, bytes, offsets, push, launches, wait, pop } = stepTemplate(spool, launchesInAStep);
  let [seed, nowNs, correlation] = [identity.pid ?? 1, 1_000_000, 0];
  const varied = (ns) => {
    seed = (Math.imul(seed, 1664525) + 1013904223) >>> 0;
    return Math.round(ns * (0.85 + (0.3 * seed) / 2 ** 32));
  };
  const setTime = (record, field, ns) => {
    bytes.writeUInt32LE((BASE_LOW + ns) % 2 ** 32, offsets[record] + 8 + 8 * field);
    bytes.writeUInt32LE(BASE_HIGH + Math.floor((BASE_LOW + ns) / 2 ** 32), offsets[record] + 12 + 8 * field);
  };
  const set = (record, kind, startNs, endNs) => {
    setTime(record, 0, startNs);
    setTime(record, 1, endNs);
    bytes.writeUInt32LE(correlation, offsets[record] + CORRELATION_AT[kind]);
    return endNs;
  };
  const eventsInAStep = 2 * launchesInAStep + 2;
  const steps = Math.ceil(events / eventsInAStep);
  const file = openSync(path, 'w');
  writeSync(file, head);
  for (let step = 0; step < steps; step++) {
    const freeNs = Array(STREAMS).fill(0);
    setTime(push, 0, nowNs);
    for (const { stream, usualNs, call, work } of launches) {
      correlation++;
      nowNs = set(call, 'call', nowNs + varied(1500), nowNs + 2000 + varied(3000));
      const startNs = Math.max(nowNs + varied(2000), freeNs[stream] + varied(1200));
      freeNs[stream] = set(work, 'work', startNs, startNs + varied(usualNs));
    }
    correlation++;
    nowNs = set(wait, 'call', nowNs + 1000, Math.max(...freeNs) + 5000);
    setTime(pop, 0, nowNs + 100);
    nowNs += varied(300_000);
    writeSync(file, bytes);
  }
  spool.parts = [];
  writeSync(file, spool.fact({ kind: 'end', status: 0 }, nowNs).bytes());
  closeSync(file);
  return steps * eventsInAStep;
}
