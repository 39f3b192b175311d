// CUPTI can skip the exit of a call, and then gives that call's correlation id to all later calls of the thread.

import { describe, expect, test } from 'vitest';
import { recordFake } from '../support/fake-cuda.js';
import { rowsOf } from '../support/run.js';
import { hasFakes } from '../support/tools.js';

const TIED = 'SELECT k.name, count(*) FROM kernels k JOIN calls USING (process, correlation) GROUP BY ALL ORDER BY 1';
const launchesOf = ({ kernels }) => Object.fromEntries(kernels.map(({ name, launches }) => [name, launches]));

describe.skipIf(!hasFakes)('a thread that CUPTI has lost', () => {
  test('keeps its later calls and kernels, which are not tied together, and the report says so once', async () => {
    const steps = 'init launch:before:2 lose-thread launch:lost:5 call:cudaDeviceSynchronize:0 on-thread:other:3';
    const { path, report, codes } = await recordFake(steps);
    expect(launchesOf(report)).toEqual({ before: 2, lost: 5, other: 3 });
    expect(await rowsOf(path, TIED)).toEqual([
      ['before', 2],
      ['other', 3],
    ]);
    expect(
      await rowsOf(path, "SELECT name, count(*) FROM calls WHERE name LIKE 'cuda%' GROUP BY ALL ORDER BY 1"),
    ).toEqual([
      ['cudaDeviceSynchronize', 1],
      ['cudaLaunchKernel', 9],
    ]);
    expect(codes.filter((code) => code === 'shared-correlation-ids')).toHaveLength(1);
    expect(codes).not.toContain('launches-missing');
  });

  test('is not one whose calls CUPTI tells twice', async () => {
    const { path, codes } = await recordFake('init tell-twice launch:k:5');
    expect(await rowsOf(path, TIED)).toEqual([['k', 5]]);
    expect(codes).not.toContain('shared-correlation-ids');
  });

  test("has its kernels within each --range and no others, and does not move other threads' edges", async () => {
    const hot = 'push:hot launch:wanted:3 on-thread:also:2 pop';
    const cold = 'launch:unwanted:2 on-thread:unwanted:2';
    const steps = `init push:hot lose-thread launch:wanted:2 pop ${cold} ${hot} ${cold} ${hot} ${cold}`;
    const { report } = await recordFake(steps, { flags: ['--range', 'hot'] });
    expect(launchesOf(report)).toEqual({ wanted: 8, also: 4 });
  });
});
