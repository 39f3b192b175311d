// Threads that read ahead in a Chrome trace change nothing but the time that it takes.

import { gzipSync } from 'node:zlib';
import fc from 'fast-check';
import { describe, expect, onTestFinished, test } from 'vitest';
import { microsecondsBetween } from '../../dist/import/chrome/dialect.js';
import { EventScanner } from '../../dist/import/chrome/event-scanner.js';
import { eventsOnTape } from '../../dist/import/chrome/event-tape.js';
import { readChromeTrace } from '../../dist/import/chrome/import.js';
import { defaultThreading, readAhead } from '../../dist/import/chrome/read-ahead.js';
import { ARGUMENT_KEYS, EVENT_KEYS, parseTraceJson } from '../../dist/import/chrome/trace-event.js';
import { InputFile } from '../../dist/import/input-file.js';
import { Trace } from '../../dist/import/trace.js';
import { stepEvents } from '../support/pytorch-trace.js';
import { savedFile, times } from '../support/traces.js';

const NO_THREADS = { threads: 0, afterBytes: 0 };
const TWO_THREADS = { threads: 2, afterBytes: 0 };

/** All that an import hands on: its rows in their order, its facts and its notices. */
async function imported(path, threading) {
  const rows = [];
  const facts = { processes: [], devices: [], notices: [] };
  const sink = { batch: (table) => ({ add: (row) => rows.push(JSON.stringify([table, row])) }), drain: async () => {} };
  const trace = new Trace(path, sink, facts, String, () => {});
  const format = await readChromeTrace(new InputFile(path), trace, threading);
  trace.finish();
  return { format, facts, originNs: trace.originNs, baseNs: trace.baseNs, rows };
}

function watchThreads(onStart) {
  process.on('worker', onStart);
  onTestFinished(() => process.off('worker', onStart));
}

const EVENTS = times(3, (step) => stepEvents(step, 400));
const traceOf = (traceEvents, indent) =>
  JSON.stringify({ schemaVersion: 1, traceEvents, host_name: 'a' }, null, indent);
const PLAIN = traceOf(EVENTS, 1);
const renamed = (name) => PLAIN.replaceAll('aten::add', name);
const inMiddle = (text) => PLAIN.replace(/"ph": "s",\s*"id": 600,/, `$& ${text}`);
const counted = (ph, more) => ({ ph, pid: 0, tid: 0, ts: 5, args: { [`dram__bytes.${ph}`]: 64 }, ...more });

const FORMS = {
  indented: PLAIN,
  minified: traceOf(EVENTS),
  'with tabs and CRLF': traceOf(EVENTS, '\t').replaceAll('\n', '\r\n'),
  'with spaces before its colons and commas': PLAIN.replaceAll('":', '" :').replaceAll(',\n', '\n,'),
  'with a BOM': `\ufeff${PLAIN}`,
  'in UTF-16': Buffer.from(`\ufeff${PLAIN}`, 'utf16le'),
  gzipped: gzipSync(PLAIN),
  'gzipped and cut off': gzipSync(PLAIN).subarray(0, -9000),
  'cut off': PLAIN.slice(0, -200_000),
  'as a bare list with no end': `${JSON.stringify(EVENTS).slice(0, -1)},`,
  'written twice': PLAIN + PLAIN,
  'with nanoseconds on an epoch clock': PLAIN.replace(/"ts": \d+(\d\d\d)/g, '$&.$1'),
  'with boundaries in its names': renamed('a},{\\"ph\\": \\n[{'),
  'with escapes and UTF-8 in its names': renamed('\\u00e9\\\\ é \\ud83d'),
  'with Latin-1 in its names': Buffer.from(renamed('caf\xe9'), 'latin1'),
  'with a raw line break in a name': inMiddle('"note": "two\nlines",'),
  'with an open quote': inMiddle('"note": "say "hi",'),
  'with a NaN': inMiddle('"bandwidth": nan,'),
  'with a run of NULs': inMiddle('\0'.repeat(600_000)),
  'with an event larger than a chunk': inMiddle(`"note": "${'x'.repeat(900_000)}",`),
  'with lists of objects as arguments': PLAIN.replaceAll('"cbid": 211', '"cbid": [{"a": 1}, {"b": 2}]'),
  'with items that are no events': traceOf(EVENTS.toSpliced(3000, 0, 7, null, [], { name: {} })),
  'with counters as arguments': traceOf(
    EVENTS.toSpliced(4000, 0, counted('E'))
      .toSpliced(2000, 0, counted('B', { cat: 'cuda_profiler_range' }))
      .toSpliced(3000, 0, counted('X', { cat: 'cuda_profiler_range', dur: 1 })),
  ),
};

test.for(Object.keys(FORMS))('a trace %s gives the same profile with threads as without', async (form) => {
  const path = savedFile(FORMS[form]);
  const expected = await imported(path, NO_THREADS);
  expect(expected.rows.length).toBeGreaterThan(3000);
  expect(await imported(path, TWO_THREADS)).toEqual(expected);
});

describe('threads', () => {
  test('scan all of a sound trace but its start', async () => {
    const areScanned = [];
    for await (const { slice } of readAhead(new InputFile(savedFile(PLAIN)).utf8(), TWO_THREADS))
      areScanned.push(slice !== undefined);
    expect(areScanned.join()).toMatch(/^false(,true){4,}$/);
  });

  test('do not start for a small trace', async () => {
    const started = [];
    watchThreads((worker) => started.push(worker));
    await imported(savedFile(PLAIN), { ...defaultThreading(), threads: 2 });
    expect(started).toEqual([]);
  });

  test('that die give a clear error', async () => {
    watchThreads((worker) => worker.terminate());
    await expect(imported(savedFile(PLAIN), TWO_THREADS)).rejects.toMatchObject({
      name: 'HotwarpError',
      message: expect.stringMatching(/^A thread that parses it failed \(it ended with status \d+\)/),
    });
  });
});

describe('the scanner', () => {
  const scanner = new EventScanner();
  const number = fc.oneof(
    fc.stringMatching(/^-?(0|[1-9]\d{0,17})(\.\d{1,17})?$/),
    fc.stringMatching(/^[1-9]\d{11,15}\.\d{1,4}$/),
    fc.double({ noNaN: true, noDefaultInfinity: true }).map(String),
  );
  const objectOf = (keys, value) =>
    fc
      .array(fc.tuple(fc.constantFrom(...keys, 'other'), fc.constantFrom(':', ': ', ' :\n'), value), { maxLength: 6 })
      .map((members) => `{${members.map(([key, colon, text]) => `"${key}"${colon}${text}`).join()}}`);
  const value = fc.oneof(number, fc.json({ maxDepth: 2, stringUnit: 'binary' }));
  const event = objectOf([...EVENT_KEYS, 'ts', 'args'], fc.oneof(value, objectOf(ARGUMENT_KEYS, value)));

  /** What the dialects can see of an event. */
  function visible(parsed) {
    const { args, ts } = parsed;
    const isTime = typeof ts === 'number' || typeof ts === 'string';
    return {
      ...Object.fromEntries(EVENT_KEYS.map((key) => [key, parsed[key]])),
      ts: isTime ? microsecondsBetween({ ts: Math.floor(Number.parseFloat(ts) / 1e3) * 1e3 }, parsed) : ts,
      args: args?.constructor === Object ? ARGUMENT_KEYS.map((key) => args[key]) : args,
    };
  }

  /** False if the scanner refuses the text. */
  function agreesOn(text) {
    const bytes = Buffer.from(text);
    const tape = scanner.scan(bytes);
    if (tape) expect(eventsOnTape(tape).map(visible)).toEqual(parseTraceJson(`[${bytes}]`)?.map(visible));
    return tape !== undefined;
  }

  test('reads what JSON.parse reads', () => {
    const texts = fc.sample(fc.array(event, { minLength: 1, maxLength: 3 }), { numRuns: 2000, seed: 1 });
    expect(texts.filter((events) => agreesOn(events.join())).length).toBeGreaterThan(1200);
  });

  test('takes nothing for sound that JSON.parse does not', () => {
    const sound =
      '{"ph": "X", "ts": 4712195495519.05, "x": [1, "]"], "args": {"y": -0.5e+3, "name": "a\\"b", "z": null}},{}';
    for (let offset = 0; offset < sound.length; offset++)
      for (const piece of ['', ...'"\\{}[],:.-+0e \n\0\vx'])
        for (const removed of [0, 1]) agreesOn(sound.slice(0, offset) + piece + sound.slice(offset + removed));
  });

  test('outlasts more distinct names than it can remember', () => {
    for (let slice = 0; slice < 12; slice++)
      expect(
        agreesOn(times(100, (index) => `{"name": "${`${slice}.${index} `.repeat(2000)}", "ph": "X"}`).join()),
      ).toBe(true);
  });
});
