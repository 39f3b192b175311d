import { readdirSync, readFileSync, rmSync, writeFileSync } from 'node:fs';
import { join } from 'node:path';
import { gunzipSync } from 'node:zlib';
import { Profile as Pprof } from 'pprof-format';
import { expect, test } from 'vitest';
import { writeSyntheticSpool } from '../../bench/synthetic-spool.js';
import { sumOf } from '../../dist/base/collections.js';
import { parseLegacyConfig } from '../../dist/import/compute-profile/config.js';
import { HOTWARP } from '../support/examples.js';
import { fixture } from '../support/fixtures.js';
import { frameworkSpool } from '../support/framework-spool.js';
import { hotwarp, reportOf, run, scratchFolder, withProfile } from '../support/run.js';
import { savedJob } from '../support/traces.js';

const zoo = fixture('zoo');
const { totals } = await reportOf(zoo);

async function exported(format, options) {
  const path = join(scratchFolder(), 'out');
  await withProfile(zoo, (profile) => profile.export(format, path, options));
  return path;
}

async function expectSameTotals(path, precision = 0) {
  const own = (await reportOf(path)).totals;
  expect(own.kernelLaunches).toBe(160);
  expect(Math.abs(own.kernelTimeNs / totals.kernelTimeNs - 1)).toBeLessThanOrEqual(precision);
}

test.for(['chrome', 'csv', 'profile'])('an export as %s imports to the same totals', async (format) => {
  await expectSameTotals(await exported(format));
});

test.for(['', '--csv', '--print-gpu-trace', '--print-gpu-trace --csv'])(
  "nvprof's output with '%s' imports back",
  async (flags) => {
    const log = join(scratchFolder(), 'log');
    await hotwarp(['nvprof', '-i', zoo, '--log-file', log, ...flags.split(' ').filter(Boolean)]);
    await expectSameTotals(log, 1e-4);
  },
);

test.for([true, false])('a legacy log imports back (CSV: %s)', async (isCsv) => {
  const path = join(scratchFolder(), 'log');
  const config = parseLegacyConfig('gpustarttimestamp\ngridsize3d\nstreamid');
  await withProfile(zoo, (profile) => profile.writeLegacyLogs({ config, isCsv, pathOf: () => path, warnings: [] }));
  await expectSameTotals(path);
});

test('folded stacks and pprof reach the line, and add up to the kernel time', async () => {
  const rows = readFileSync(await exported('folded'), 'utf8')
    .trim()
    .split('\n');
  expect(rows.join('\n')).toMatch(/;two_steps;costly_step;zoo\.cu:\d+ \d+$/m);
  expect(sumOf(rows, (row) => Number(row.split(' ').at(-1))) / totals.kernelTimeNs).toBeCloseTo(1, 4);
  const { sample } = Pprof.decode(gunzipSync(readFileSync(await exported('pprof'))));
  expect(sumOf(sample, ({ value }) => Number(value.at(-1))) / totals.kernelTimeNs).toBeCloseTo(1, 4);
});

test('a kernel filter cuts out a profile that still has its lines', async () => {
  const { kernels } = await reportOf(await exported('profile', { kernels: 'column_sums' }));
  expect(kernels.map(({ launches, lines }) => [launches, lines[0].line])).toEqual([[20, 29]]);
});

test('an existing file is not replaced unasked', async () => {
  const path = join(scratchFolder(), 'kept.json');
  writeFileSync(path, 'mine');
  const { stderr } = await hotwarp(['export', zoo, '-o', path]);
  expect([stderr, readFileSync(path, 'utf8')]).toEqual([expect.stringContaining('--force'), 'mine']);
});

test.for(['chrome', 'csv', 'folded', 'pprof', 'html'])(
  'long names and deep stacks export as %s in a small heap',
  async (format) => {
    const path = join(scratchFolder(), 'out');
    const spool = frameworkSpool({ launches: 60_000, stacks: 200 });
    const env = { NODE_OPTIONS: '--max-old-space-size=200' };
    const { status, stderr } = await hotwarp(['export', spool, '--format', format, '-o', path], { env });
    expect([status, stderr]).toEqual([0, expect.stringMatching(/^(hotwarp: )?Saved/)]);
    rmSync(path);
  },
);

test('a page says when it holds less than the profile', async () => {
  const [spool, page] = ['long.spool', 'long.html'].map((name) => join(scratchFolder(), name));
  writeSyntheticSpool(spool, 320_000);
  const { stderr } = await hotwarp(['export', spool, '-o', page]);
  expect(stderr.replace(/\s+/g, ' ')).toMatch(/timeline is in steps of .*, without search or totals/);
  expect((await hotwarp(['export', zoo, '-o', page, '--force'])).stderr).not.toContain('page holds');
});

test.for(['chrome', 'profile'])('an export as %s that fails leaves nothing behind', async (format) => {
  const [stored, folder] = [await exported('profile'), scratchFolder()];
  const limited = ['sh', '-c', 'trap "" XFSZ; ulimit -f 4; exec "$@"', 'sh', ...HOTWARP];
  const { status } = await run([...limited, 'export', stored, '--format', format, '-o', join(folder, 'out')]);
  expect([status, readdirSync(folder)]).toEqual([2, []]);
});

test("a job's ranks survive an export", async () => {
  const path = join(scratchFolder(), 'job.json');
  await withProfile(savedJob(), (profile) => profile.export('chrome', path));
  expect((await reportOf(path)).job.straggler).toMatchObject({ rank: 1, delayNs: 10e6 });
});
