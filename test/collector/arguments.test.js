// Launches' arguments, from the real collector on the fake driver.

import { readdirSync, readFileSync } from 'node:fs';
import { join } from 'node:path';
import { beforeAll, describe, expect, test } from 'vitest';
import { compileCubin } from '../support/cubins.js';
import { recordFake } from '../support/fake-cuda.js';
import { rowsOf } from '../support/run.js';
import { recordsOf, Type } from '../support/spool-records.js';
import { hasFakes, nvcc } from '../support/tools.js';

const SOURCE = `
struct Given { int stride; size_t secret; };
extern "C" __global__ void spread(Given given) {
  __shared__ volatile float tile[4096];
  for (int k = 0; k < 1000; ++k) tile[threadIdx.x * given.stride] = given.secret;
}`;

describe.skipIf(!hasFakes || !nvcc)('arguments', () => {
  let steps;
  beforeAll(() => {
    const { path } = compileCubin(SOURCE, '-lineinfo');
    const launches = (blocks, count) => Array(count).fill(`run:plain:spread:${blocks}:64:1:32:2000000`);
    steps = ['init', `module:${path}`, `load:file:${path}`, ...launches(4096, 20), ...launches(4000, 2)].join(' ');
  });
  const record = (...flags) => recordFake(steps, { flags, env: { FAKE_PARAMETERS: '1', FAKE_H100: '1' } });

  test('the first launches of each shape keep the words that reach an address, and no others', async () => {
    const { path, report } = await record();
    const stored = `SELECT grid_x, byte_offset, value, count(*) FROM arguments JOIN kernels USING (correlation)
      GROUP BY ALL ORDER BY grid_x`;
    expect(await rowsOf(path, stored)).toEqual([
      [4000, 0, 32, 2],
      [4096, 0, 32, 8],
    ]);
    expect(report.findings.find(({ rule }) => rule === 'bank-conflict').summary).toContain(
      '128 bytes apart: 32 wavefronts',
    );
  });

  test('--no-arguments keeps them out of the spool too', async () => {
    const { path } = await record('--no-arguments', '--keep-spool');
    const spools = readdirSync(join(path, 'spool')).filter((name) => name.endsWith('.spool'));
    const types = spools.flatMap((name) => recordsOf(readFileSync(join(path, 'spool', name))).map(({ type }) => type));
    expect([types.includes(Type.kernel), types.includes(Type.arguments)]).toEqual([true, false]);
  });
});
