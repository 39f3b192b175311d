// Spools that are windows of longer runs: made up, or cut out of real recordings.

import { readFileSync, writeFileSync } from 'node:fs';
import { STRUCTS } from '../../collector/schema/records.js';
import { SampleBatch } from '../../dist/import/spool/records.generated.js';
import { fixture } from './fixtures.js';
import { MS, pack, SpoolBuilder } from './spool-builder.js';
import { recordsOf, SPOOL_HEADER_BYTES, Type } from './spool-records.js';

export const HOUR = 3_600_000 * MS;

/** A moment of a made-up window, which opens three hours into its run. */
export const at = (ms) => 3 * HOUR + Math.round(ms * MS);

export function windowed({ cause, ...options } = {}) {
  return new SpoolBuilder({ window: { cause, startNs: at(0) }, ...options });
}

function padded(bytes) {
  return Buffer.concat([bytes, Buffer.alloc(-bytes.length & 7)]);
}

function factRecord(timeNs, fact) {
  const body = Buffer.concat([pack('Fact', { timeNs }), Buffer.from(JSON.stringify(fact))]);
  return padded(Buffer.concat([pack('Header', { size: 8 + body.length, type: Type.fact }), body]));
}

/** Calls, kernels, copies, memsets, allocations, waits, ranges, samples of both kinds, and overheads begin with a time. */
const TIMED_TYPES = [3, 4, 5, 6, 7, 8, 10, 13, 16, 27];
/** These have no time to cut them by. */
const THREAD_TIMES = 17;
const SAMPLE_BATCH = STRUCTS.SampleBatch.type;

/** A batch of samples with only its totals, as CUPTI gives for code that it does not know. */
function withoutCounts(batch) {
  const size = 8 + SampleBatch.SIZE;
  return Buffer.concat([pack('Header', { size, type: SAMPLE_BATCH }), batch.subarray(8, size)]);
}

/** The window of a recording between two shares of its kernels, as a ring would hold it. Returns the spool's path. */
export function windowOfFixture(name, fromShare, toShare, { withoutCode, withoutSamples, lateStart } = {}) {
  const path = fixture(name);
  const spool = readFileSync(path);
  const [process, ...records] = recordsOf(spool);
  const timeOf = ({ bytes }) => bytes.readBigUInt64LE(8);
  const starts = records.filter(({ type }) => type === Type.kernel).map(timeOf);
  starts.sort((a, b) => Number(a - b));
  const [startNs, endNs] = [fromShare, toShare].map((share) => starts[Math.floor(share * (starts.length - 1))] - 1n);
  const isKept = (record) => {
    if (record.type === THREAD_TIMES) return false;
    if (record.type === Type.module) return !withoutCode;
    return ![Type.fact, ...TIMED_TYPES].includes(record.type) || timeOf(record) < endNs;
  };
  const parts = [
    spool.subarray(0, SPOOL_HEADER_BYTES),
    padded(process.bytes),
    factRecord(startNs, { kind: 'window', cause: 'attach' }),
    ...(lateStart ? [factRecord(startNs, { kind: 'late-start', ...lateStart })] : []),
    ...records
      .filter(isKept)
      .map(({ type, bytes }) => padded(withoutSamples && type === SAMPLE_BATCH ? withoutCounts(bytes) : bytes)),
    factRecord(endNs, { kind: 'window-end' }),
  ];
  writeFileSync(path, Buffer.concat(parts));
  return path;
}
