// What must hold for any run. The seed is fixed, and fast-check shrinks a failure to its smallest case.

import { writeFileSync } from 'node:fs';
import { join } from 'node:path';
import fc from 'fast-check';
import { expect, test } from 'vitest';
import { sumOf } from '../../../dist/base/collections.js';
import { Cubin } from '../../../dist/gpu/code/cubin.js';
import { convertSpools } from '../../../dist/import/spool/convert.js';
import { cubins } from '../../fuzz/seeds.js';
import { discardingSink } from '../../fuzz/targets.js';
import { reportOf, rowsOf, scratchFolder, withProfile } from '../../support/run.js';
import { MS, SpoolBuilder } from '../../support/spool-builder.js';
import { recordsOf, Type } from '../../support/spool-records.js';

const folder = scratchFolder();
const holds = (numRuns, ...property) => fc.assert(fc.asyncProperty(...property), { seed: 1, numRuns });

const event = fc.record({
  of: fc.constantFrom('kernel', 'kernel', 'copy', 'call'),
  name: fc.constantFrom('k', '_Z5scalePfi', 'a<b, c>(int)', 'say "hi"; =1', '=1+1', 'größe 世'),
  startNs: fc.integer({ min: 1, max: 3600e9 }),
  durationNs: fc.integer({ min: 1, max: 2e9 }),
  stream: fc.integer({ min: 1, max: 3 }),
  device: fc.integer({ min: 0, max: 1 }),
});
const events = fc.array(event, { minLength: 4, maxLength: 30 });

function builderOf(run) {
  const builder = new SpoolBuilder({ gpus: 2 });
  for (const [index, { of, name, startNs, durationNs, ...where }] of run.entries()) {
    const first = { kernel: name, copy: 64, call: 'cudaMalloc' }[of];
    builder[of](first, startNs, startNs + durationNs, { ...where, correlation: index + 1 });
  }
  return builder;
}

/** Writes the start of a spool, and says how many kernels, copies and calls are whole in it. */
function cut(bytes, length) {
  const path = join(folder, 'cut.spool');
  writeFileSync(path, bytes.subarray(0, length));
  const whole = recordsOf(bytes).filter(({ end }) => end <= length);
  return {
    path,
    counts: [Type.kernel, Type.copy, Type.call].map((wanted) => whole.filter(({ type }) => type === wanted).length),
  };
}

test('a spool cut at each of its bytes gives every whole record before the cut', () =>
  holds(1, events, async (run) => {
    const bytes = builderOf(run).bytes();
    for (let length = 0; length <= bytes.length; length++) {
      const [{ path, counts }, sink] = [cut(bytes, length), discardingSink()];
      const { notices } = await convertSpools([path], undefined, sink);
      expect([notices, ['kernels', 'copies', 'calls'].map((table) => sink.batch(table).length)]).toEqual([[], counts]);
    }
  }));

test('and opens as a profile with those rows', () =>
  holds(5, events, fc.nat(), async (run, place) => {
    const bytes = builderOf(run).bytes();
    const { path, counts } = cut(bytes, 8 + (place % (bytes.length - 8)));
    const query = 'SELECT (SELECT count(*) FROM kernels), (SELECT count(*) FROM copies), (SELECT count(*) FROM calls)';
    expect(await rowsOf(path, query)).toEqual([counts]);
  }));

test('totals survive export and import, and the shares of kernels add up', () =>
  holds(2, events, async (run) => {
    const launches = run.filter(({ of }) => of === 'kernel');
    fc.pre(launches.length > 0);
    const expected = {
      kernelLaunches: launches.length,
      kernelTimeNs: sumOf(launches, ({ durationNs }) => durationNs),
      distinctKernels: new Set(launches.map(({ name }) => name)).size,
      memcpyCount: run.filter(({ of }) => of === 'copy').length,
    };
    await withProfile(builderOf(run).save(), async (profile) => {
      for (const format of ['chrome', 'csv', 'profile']) {
        await profile.export(format, join(folder, format), { force: true });
        const { totals, kernels } = await reportOf(join(folder, format));
        expect(totals, format).toMatchObject(expected);
        expect(sumOf(kernels, ({ share }) => share)).toBeCloseTo(1, 9);
      }
    });
  }));

test("wherever samples fall, the shares of a kernel's lines and functions add up", () => {
  const bytes = cubins().find((own) => new Cubin(own, String).kernels.length > 1);
  const cubin = new Cubin(bytes, String);
  const sample = fc.tuple(
    fc.nat(),
    fc.constantFrom('selected', 'long_scoreboard', 'wait', 'barrier', 'short_scoreboard'),
    fc.integer({ min: 50, max: 5000 }),
  );
  return holds(5, fc.constantFrom(...cubin.kernels), fc.array(sample, { minLength: 1 }), async (symbol, samples) => {
    const instructions = cubin.section(symbol).frameOf.length;
    const counts = samples.map(([place, stall, count]) => [symbol, 16 * (place % instructions), stall, count]);
    const [{ lines, functions }] = (
      await reportOf(new SpoolBuilder().kernel(symbol, 0, MS).module(bytes).samples(counts).save())
    ).kernels;
    expect(sumOf(lines, ({ share }) => share)).toBeCloseTo(1, 6);
    expect(sumOf(functions, ({ selfShare }) => selfShare)).toBeCloseTo(1, 6);
    for (const { selfShare, totalShare } of functions)
      expect(selfShare - 1e-9 <= totalShare && totalShare <= 1 + 1e-9).toBe(true);
  });
});
