// Speaks to a collector on standby and reads its ring, following docs/formats.md and not hotwarp's own client.

import { on, once } from 'node:events';
import { existsSync, readdirSync, readFileSync } from 'node:fs';
import { connect } from 'node:net';
import { join } from 'node:path';
import { createInterface } from 'node:readline';
import { setTimeout } from 'node:timers/promises';
import { HOTWARP } from './examples.js';
import { run, scratchFolder } from './run.js';
import { recordsOf, SPOOL_HEADER_BYTES, Type } from './spool-records.js';

const [RANGE_EDGE, SAMPLE_BATCH, HOST_SAMPLE, SEGMENT] = [10, 13, 16, 35];
const EDGES = ['push', 'pop', 'start', 'end', 'mark'];
const BLOCKED = 2;

/** The variables that load the collector, with no spool to record into. */
export async function collectorVariables(env) {
  const script = 'eval "$("$@" env)" && unset HOTWARP_SPOOL PWD && env -0';
  const { stdout } = await run(['sh', '-c', script, 'sh', ...HOTWARP], { env, cwd: scratchFolder() });
  return Object.fromEntries(stdout.split('\0').flatMap((pair) => (pair ? [/^(.*?)=(.*)$/s.exec(pair).slice(1)] : [])));
}

/** Resolves to the first true result. The test's own timeout ends a wait that is in vain. */
export async function until(check) {
  for (;;) {
    const result = await check();
    if (result) return result;
    await setTimeout(20);
  }
}

/** Waits for the process's socket. `next` resolves to its next message, or to undefined once it has closed. */
export async function connectTo(folder, pid) {
  const path = join(folder, `${pid}.socket`);
  await until(() => existsSync(path));
  const socket = connect(path);
  await once(socket, 'connect');
  const lines = on(createInterface(socket), 'line', { close: ['close'] });
  const next = async () => {
    const { value } = await lines.next();
    return value && JSON.parse(value[0]);
  };
  const tell = (line) => socket.write(`${line}\n`);
  const ask = (line) => {
    tell(line);
    return next();
  };
  return { hello: await next(), next, tell, ask, close: () => socket.destroy() };
}

export function segmentNumbers(ring) {
  const names = existsSync(ring) ? readdirSync(ring).sort() : [];
  return names.flatMap((name) => (name.startsWith('segment-') ? Number(name.slice('segment-'.length)) : []));
}

function textsIn(records) {
  const texts = records.filter(({ type }) => type === Type.text);
  return new Map(texts.map(({ bytes }) => [bytes.readUInt32LE(8), bytes.toString('utf8', 12)]));
}

export function factsIn(records) {
  const facts = records.filter(({ type }) => type === Type.fact);
  return facts.map(({ bytes }) => ({ timeNs: bytes.readBigUInt64LE(8), ...JSON.parse(bytes.toString('utf8', 16)) }));
}

function readSegment(file, definedTexts) {
  const records = recordsOf(Buffer.concat([Buffer.alloc(SPOOL_HEADER_BYTES), file]));
  if (records.length === 0) return [];
  const [{ type, bytes: head, end: headEnd }] = records;
  if (type !== SEGMENT) throw new Error(`A segment begins with a record of type ${type}.`);
  const ownTexts = textsIn(records);
  const text = (bytes, offset) =>
    definedTexts.get(bytes.readUInt32LE(offset)) ?? ownTexts.get(bytes.readUInt32LE(offset));
  const all = (wanted) => records.filter((record) => record.type === wanted);
  return {
    startNs: head.readBigUInt64LE(8),
    number: head.readUInt32LE(24),
    isWhole: Math.ceil(records.at(-1).end / 8) * 8 === SPOOL_HEADER_BYTES + file.length,
    facts: factsIn(records),
    kernels: all(Type.kernel).map(({ bytes }) => ({
      name: text(bytes, 72),
      startNs: bytes.readBigUInt64LE(8),
      correlation: bytes.readUInt32LE(60),
    })),
    calls: all(Type.call).map(({ bytes }) => ({ name: text(bytes, 24), correlation: bytes.readUInt32LE(32) })),
    sampleBatches: all(SAMPLE_BATCH).map(({ bytes }) => ({
      total: Number(bytes.readBigUInt64LE(24)),
      outsideKernels: Number(bytes.readBigUInt64LE(40)),
    })),
    ranges: all(RANGE_EDGE).map(({ bytes, end }) => ({
      timeNs: bytes.readBigUInt64LE(8),
      edge: EDGES[bytes.readUInt32LE(24)],
      name: text(bytes, 32),
      isCarried: end <= headEnd + head.readUInt32LE(28),
    })),
    blocks: all(HOST_SAMPLE)
      .filter(({ bytes }) => bytes.readUInt32LE(32) === BLOCKED)
      .map(({ bytes }) => ({ thread: bytes.readUInt32LE(24), systemCall: text(bytes, 36) })),
  };
}

/** What a ring holds in the segments `from` up to `to`. It may be live, and lose segments meanwhile. */
export function readRing(ring, from = 0, to = Infinity) {
  const files = [];
  for (const number of segmentNumbers(ring).filter((each) => each >= from && each < to)) {
    try {
      files.push(readFileSync(join(ring, `segment-${String(number).padStart(8, '0')}`)));
    } catch (error) {
      if (error.code !== 'ENOENT') throw error;
    }
  }
  const definitions = files.length > 0 ? recordsOf(readFileSync(join(ring, 'definitions'))) : [];
  const texts = textsIn(definitions);
  const segments = files.flatMap((file) => readSegment(file, texts));
  const all = (key) => segments.flatMap((segment) => segment[key]);
  return {
    facts: factsIn(definitions),
    segments,
    kernels: all('kernels'),
    calls: all('calls'),
    sampleBatches: all('sampleBatches'),
    ranges: all('ranges'),
    blocks: all('blocks'),
  };
}
