// Ranks, phases and narrowed reports, on timelines whose answers are known.

import { describe, expect, test } from 'vitest';
import { FAKE_ENV, FAKE_PROGRAM } from '../../support/fake-cuda.js';
import { hotwarp, recorded, reportOf, scratchFolder } from '../../support/run.js';
import { MS, SpoolBuilder, US } from '../../support/spool-builder.js';
import { hasFakes } from '../../support/tools.js';

/** Each step ends in an all-reduce that finishes 1 ms after the slowest rank has arrived. */
function job(computeMs) {
  const folder = scratchFolder();
  const stepNs = (Math.max(...computeMs) + 1) * MS;
  for (const [rank, ms] of computeMs.entries()) {
    const spool = new SpoolBuilder({ pid: 100 + rank, gpus: 5 }).fact({ kind: 'rank', rank, size: computeMs.length });
    for (let atNs = 0; atNs < 10 * stepNs; atNs += stepNs) {
      spool.kernel('work', atNs, atNs + ms * MS, { device: rank });
      spool.kernel('ncclDevKernel_AllReduce', atNs + ms * MS, atNs + stepNs, { device: rank });
    }
    spool.save(folder);
  }
  return reportOf(folder);
}

test('the rank that the others wait for is found, and an unused GPU is listed', async () => {
  const {
    job: { ranks, straggler },
    devices,
  } = await job([4, 4, 9, 4]);
  expect(straggler).toMatchObject({ rank: 2, delayNs: 50 * MS });
  expect(ranks[0]).toMatchObject({ computeNs: 40 * MS, communicationNs: 10 * MS, waitingNs: 50 * MS });
  expect(devices.map(({ busyNs }) => busyNs / MS)).toEqual([100, 100, 100, 100, 0]);
});

test('an even job has no straggler', async () => {
  expect((await job([4, 4.25, 4, 4])).job.straggler).toBeUndefined();
});

describe('a run that compiles, tunes, repeats and ends', () => {
  const spool = new SpoolBuilder({ gpus: 2 }).call('cuModuleLoadData', MS, 9 * MS);
  let correlation = 0;
  const launch = (name, atNs, more) =>
    spool
      .call('cuLaunchKernel', atNs - US, atNs, { correlation: ++correlation })
      .kernel(name, atNs, atNs + 100 * US, { correlation, ...more });
  for (const [index, threads] of [64, 128, 256].entries())
    for (const repeat of [0, 1]) launch('tuned', (10 + 2 * index + repeat) * MS, { threads });
  for (let step = 0; step < 50; step++) {
    spool.range('push', (20 + step) * MS - 2 * US, { name: step % 2 ? 'odd' : 'even' });
    launch('tuned', (20 + step) * MS, { threads: 128 }).range('pop', (20 + step) * MS + US);
  }
  launch('save', 80 * MS, { device: 1 });
  const path = spool.save();

  test('has its phases set apart', async () => {
    expect((await reportOf(path)).phases).toMatchObject([
      { name: 'start-up', compilationNs: 8 * MS, kernelLaunches: 0 },
      { name: 'warm-up', kernelLaunches: 6, autotuned: ['tuned'] },
      { name: 'steady', kernelLaunches: 50 },
      { name: 'wind-down', kernelLaunches: 1 },
    ]);
  });

  test.for([
    [['--steady'], 50],
    [['--range', 'odd'], 25],
    [['--from', '20ms', '--to', '0.03'], 10],
    [['--devices', '1'], 1],
    [['--range', 'even', '--to', '25 ms'], 3],
  ])('is narrowed by %j', async ([flags, launches]) => {
    const report = JSON.parse((await hotwarp(['report', path, '--json', ...flags])).stdout);
    expect([report.totals.kernelLaunches, report.completeness.missingLaunches]).toEqual([launches, 0]);
    expect((await hotwarp(['sql', path, 'SELECT count(*) AS n FROM kernels', '--csv', ...flags])).stdout).toBe(
      `n\n${launches}\n`,
    );
  });

  test.for([
    [['--range', 'third'], /Ranges seen: even and odd/],
    [['--from', 'soon'], /must be a time/],
    [['--from', '2s', '--to', '1s'], /--from must come before --to/],
    [['--devices', '7'], /Devices seen: 0 \(Test GPU\) and 1/],
  ])('refuses %j', async ([flags, text]) => {
    expect(await hotwarp(['report', path, ...flags])).toMatchObject({ status: 2, stderr: expect.stringMatching(text) });
  });
});

test('where a graph may hide kernels, the count is marked and the time is not called idle', async () => {
  const spool = new SpoolBuilder().fact({ kind: 'problem', what: 'conditional-graph' });
  spool
    .call('cudaGraphLaunch', 0, US, { correlation: 1 })
    .call('cudaStreamSynchronize', US, 60 * MS, { correlation: 2 });
  const report = await reportOf(
    spool
      .kernel('before', US, MS, { correlation: 1 })
      .kernel('after', 50 * MS, 51 * MS, { correlation: 1 })
      .save(),
  );
  expect([report.gaps, report.warnings]).toEqual([[], [expect.stringContaining('may be incomplete')]]);
});

test.skipIf(!hasFakes)('of two processes on one GPU, the second says that it could not sample', async () => {
  const both = `"$0" init launch:k:5 say:ready sleep:1500 | (read line; "$0" init launch:k:5)`;
  const { report } = await recorded(['sh', '-c', both, FAKE_PROGRAM], {
    env: { ...FAKE_ENV, FAKE_MACHINE: `shared-${process.pid}` },
  });
  expect([report.totals.kernelLaunches, report.warnings.join()]).toEqual([
    10,
    expect.stringMatching(/another came first/),
  ]);
});
