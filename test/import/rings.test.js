// Rings as they can lie on disk, written by the schema.

import { mkdirSync, truncateSync, writeFileSync } from 'node:fs';
import { join } from 'node:path';
import { expect, test } from 'vitest';
import { STRUCTS } from '../../collector/schema/records.js';
import { reportOf, rowsOf, scratchFolder } from '../support/run.js';
import { BASE_NS, MS, pack, SpoolBuilder } from '../support/spool-builder.js';

const SEGMENT_NS = 100 * MS;

/** Each segment has one kernel in its middle, and lies within the range "job". Returns the last one's file. */
function writeRing(ring, numbers, define = () => {}) {
  const builder = new SpoolBuilder();
  const take = (write) => {
    write();
    return Buffer.concat(builder.parts.splice(0));
  };
  mkdirSync(ring, { recursive: true });
  for (const text of ['k', 'job']) builder.text(text);
  writeFileSync(
    join(ring, 'definitions'),
    take(() => define(builder)),
  );
  const files = numbers.map((number) => {
    const startNs = number * SEGMENT_NS;
    const carried = take(() => builder.range('push', 1, { name: 'job' }));
    const fields = { startNs: BASE_NS + BigInt(startNs), awakeSinceNs: BASE_NS + BigInt(MS), number };
    const head = take(() =>
      builder.record(STRUCTS.Segment.type, pack('Segment', { ...fields, carriedBytes: carried.length })),
    );
    const bytes = Buffer.concat([head, carried, take(() => builder.kernel('k', startNs + 40 * MS, startNs + 60 * MS))]);
    const path = join(ring, `segment-${String(number).padStart(8, '0')}`);
    writeFileSync(path, bytes);
    return { path, size: bytes.length };
  });
  return files.at(-1);
}

const newRing = () => join(scratchFolder(), 'host-a-100-1.ring');
const inMs = async (ring, table) => rowsOf(ring, `SELECT start_ns / 1e6, duration_ns / 1e6 FROM ${table} ORDER BY 1`);

test('an open range is carried into the first segment and over a gap, and into no other', async () => {
  const ring = newRing();
  writeRing(ring, [3, 4, 9]);
  expect(await inMs(ring, 'kernels')).toEqual([
    [40, 20],
    [140, 20],
    [640, 20],
  ]);
  expect(await inMs(ring, 'ranges')).toEqual([
    [0, 160],
    [600, 60],
  ]);
});

test.each([
  ['within a record', (size) => size - 20],
  ['within its first record', () => 12],
  ['to nothing', () => 0],
])('a last segment that is cut %s costs only its own events', async (_, sizeLeft) => {
  const ring = newRing();
  const { path, size } = writeRing(ring, [1, 2, 3]);
  truncateSync(path, sizeLeft(size));
  const { totals, notices } = await reportOf(ring);
  expect(totals.kernelLaunches).toBe(2);
  expect(notices.map(({ code }) => code)).not.toContain('spool-damaged');
});

test('a ring with no segment or no definitions does not hide the others of its folder', async () => {
  const folder = scratchFolder();
  writeRing(join(folder, 'host-a-100-1.ring'), [1]);
  writeRing(join(folder, 'host-a-101-1.ring'), []);
  mkdirSync(join(folder, 'host-a-102-1.ring'));
  expect((await reportOf(folder)).totals.kernelLaunches).toBe(1);
  await expect(reportOf(join(folder, 'host-a-101-1.ring'))).rejects.toThrow(/has no records/);
});

test('a slow step has none of the losses, problems or ends of other times', async () => {
  const ring = newRing();
  const slow = (startMs) => ({
    kind: 'slow-step',
    symbol: 'k',
    startNs: String(BASE_NS + BigInt(startMs * MS)),
    gapNs: 100 * MS,
    usualNs: MS,
  });
  writeRing(ring, [3, 4], (builder) =>
    builder
      .fact({ kind: 'problem', what: 'tracing' }, 0)
      .fact({ kind: 'dropped', count: 5 }, 200 * MS)
      .fact(slow(340), 470 * MS)
      .fact(slow(800), 950 * MS)
      .fact({ kind: 'end', signal: 6 }, 1000 * MS),
  );
  writeFileSync(join(ring, 'slow-step'), '');
  const { window, slowStep, completeness, notices } = await reportOf(ring);
  expect(window).toMatchObject({ cause: 'slow-step', durationNs: 160 * MS });
  expect(slowStep.startNs).toBe(40 * MS);
  expect(completeness.ended).toBe('running');
  expect(notices.filter(({ code }) => /tracing|dropped/.test(code))).toEqual([]);
});
