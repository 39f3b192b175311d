// Each limit of docs/robustness.md, and damage that the fuzzer has found.

import { writeFileSync } from 'node:fs';
import { join } from 'node:path';
import { gzipSync } from 'node:zlib';
import { expect, test } from 'vitest';
import { LIMITS } from '../../dist/base/limits.js';
import { inMemory } from '../../dist/binary/byte-source.js';
import { FAT_BINARY_MAGIC, fatBinariesIn } from '../../dist/binary/fat-binary.js';
import { importFiles } from '../../dist/import/importers.js';
import { InputFile } from '../../dist/import/input-file.js';
import { convertSpools } from '../../dist/import/spool/convert.js';
import { discardingSink } from '../fuzz/targets.js';
import { kernelEvent } from '../support/pytorch-trace.js';
import { reportOf, scratchFolder } from '../support/run.js';
import { MS, SpoolBuilder } from '../support/spool-builder.js';

const folder = scratchFolder();
const MB = 2 ** 20;

function saved(content) {
  writeFileSync(join(folder, 'file'), content);
  return join(folder, 'file');
}

async function imported(content) {
  const sink = discardingSink();
  const { notices } = await importFiles([saved(content)], sink);
  return { launches: sink.batch('kernels').length, warnings: notices.map(({ text }) => text).join() };
}

const traceOf = (...events) => JSON.stringify({ traceEvents: events });
const SUMMARY = 'Time (%),Total Time (ns),Instances,Name\n';

test('a kernel name of 512 KB is kept whole', async () => {
  const name = `k<${'tuple<int, float>, '.repeat(28_000)}int>`;
  expect((await reportOf(new SpoolBuilder().kernel(name, 0, MS).save())).kernels[0].name === name).toBe(true);
});

test("a spool's name over the limit is cut, and the run is kept", async () => {
  const sink = discardingSink();
  await convertSpools(
    [
      new SpoolBuilder()
        .kernel('k'.repeat(5 * MB), 0, MS)
        .kernel('next', 0, MS)
        .save(),
    ],
    undefined,
    sink,
  );
  const lengths = [...sink.batch('kernels').columns.name.dictionary.keys()].map(({ length }) => length);
  expect(lengths).toEqual([LIMITS.nameBytes - 4, 4]);
});

test.for([
  ['a name', () => traceOf(kernelEvent('k'.repeat(5 * MB), 1, 1, 1)), /name is longer than the limit/],
  ['a line', () => SUMMARY + 'k'.repeat(17 * MB), /Line 2 is longer than the limit/],
  ['an event', () => `{"traceEvents":[{"name":"${'k'.repeat(17 * MB)}`, /limit of .* for one event/],
])('%s over its limit is refused', async ([, content, message]) => {
  await expect(imported(content())).rejects.toThrow(message);
});

test('a file that unpacks to filler is refused early', async () => {
  const file = new InputFile(saved(Buffer.concat(Array(1024).fill(gzipSync(Buffer.alloc(4 * MB, ' '))))));
  let bytes = 0;
  const readAll = async () => {
    for await (const chunk of file.bytes()) bytes += chunk.length;
  };
  await expect(readAll()).rejects.toThrow('over 500 times its size');
  expect(bytes).toBeLessThan(2 * LIMITS.freelyUnpackedBytes);
});

test.for([
  ['says that it is 2 GB', 2 ** 31, '28b52ffd0000', /over the limit/],
  ['asks for a window of 1 GB', 100, '28b52ffd00a0010000', /window/],
])('compressed code that %s is refused', ([, size, frame, message]) => {
  const [entry, payload] = [Buffer.alloc(72), Buffer.from(frame, 'hex')];
  const fields = { 0: 64 + payload.length, 8: 2, 12: 64, 16: payload.length, 24: payload.length, 48: 0x8000, 64: size };
  for (const [offset, value] of Object.entries(fields)) entry.writeUInt32LE(value, Number(offset));
  const [[image]] = fatBinariesIn(inMemory(Buffer.concat([FAT_BINARY_MAGIC, entry, payload])));
  expect(image.read).toThrow(message);
});

test('an event with lists where its name should be is counted and skipped, however deep', async () => {
  const deep = '['.repeat(100_000) + ']'.repeat(100_000);
  const text = traceOf(
    kernelEvent('DEEP', 1, 1, 1),
    { ph: 'X', name: 'clFinish', args: true },
    kernelEvent('k', 2, 1, 2),
  );
  expect(await imported(text.replace('"DEEP"', deep))).toEqual({
    launches: 1,
    warnings: expect.stringContaining('1 event could not be read'),
  });
});

test('a damaged fact is reported, and a number beyond its column is absent', async () => {
  const spool = new SpoolBuilder()
    .fact({ kind: 'object', path: 'a', buildId: { toString: 1 } })
    .kernel('k', 0, MS, { threads: 2 ** 32 - 1 });
  const { totals, notices, kernels } = await reportOf(spool.save());
  expect([totals.kernelTimeNs, notices.map(({ code }) => code), kernels[0].block?.[0]]).toEqual([
    MS,
    ['spool-damaged'],
    undefined,
  ]);
});

// Patterns that try again from every place in such a run would take many minutes here.
test.for(['\n', '\r', '"', ',', ' ', '('])('a megabyte of %j in a table is passed over', async (filler) => {
  const text = `==7== Profiling result:\n${filler.repeat(MB)}x\nTime(%)  Time  Calls  Avg  Min  Max  Name\n100%  2.0ms  1  2.0ms  2.0ms  2.0ms  k\n`;
  const sink = discardingSink();
  await importFiles([saved(text)], sink);
  expect(sink.batch('totals').length).toBe(1);
});

test.for(['"Function Name"', '"File Path"', '"Kernel Name"'])(
  'a heading %s with no value is counted and skipped',
  async (heading) => {
    const page = `${heading}\n"Address","Source","# Samples"\n"0x7f00","LDG.E R2, [R4.64]","10"\n`;
    expect(await imported(page)).toEqual({ launches: 1, warnings: expect.stringContaining('line 1') });
  },
);

test('a gzipped CSV of blank lines is refused early, and so is a name of 5 MB in a CSV', async () => {
  const blank = Buffer.concat([gzipSync(SUMMARY), ...Array(256).fill(gzipSync(Buffer.alloc(4 * MB, '\n')))]);
  await expect(imported(blank)).rejects.toThrow(/lines/);
  await expect(imported(`${SUMMARY}100,5,1,${'k'.repeat(5 * MB)}\n`)).rejects.toThrow(/longer than the limit/);
});
