// Timelines that have misled other profilers.

import { writeFileSync } from 'node:fs';
import { join } from 'node:path';
import { expect, test } from 'vitest';
import { reportOf, rowsOf, scratchFolder } from '../../support/run.js';
import { MS, SpoolBuilder, US } from '../../support/spool-builder.js';

test('kernels that overlap on one stream are both shown, and busy time is their union', async () => {
  const report = await reportOf(
    new SpoolBuilder()
      .kernel('A', 0, 100 * US)
      .kernel('B', 80 * US, 180 * US)
      .save(),
  );
  expect(report.kernels.map(({ name, totalNs }) => [name, totalNs])).toEqual([
    ['A', 100 * US],
    ['B', 100 * US],
  ]);
  expect(report.totals.kernelTimeNs).toBe(200 * US);
  expect(report.devices[0].busyNs).toBe(180 * US);
});

test('a gap in one stream is not idle time while another is busy', async () => {
  const spool = new SpoolBuilder().kernel('long', 0, 10 * MS, { stream: 1 });
  spool.kernel('short', 0, 2 * MS, { stream: 2 }).kernel('short', 8 * MS, 10 * MS, { stream: 2 });
  const { totals, devices, findings, warnings } = await reportOf(spool.save());
  expect([devices[0].busyNs, totals.spanNs, totals.kernelTimeNs]).toEqual([10 * MS, 10 * MS, 14 * MS]);
  expect([findings, warnings]).toEqual([[], []]);
});

test('equal stream and correlation numbers on other GPUs, processes and hosts stay apart', async () => {
  const folder = scratchFolder();
  for (const [host, pid] of [
    ['host-a', 1],
    ['host-a', 2],
    ['host-b', 1],
  ]) {
    const spool = new SpoolBuilder({ host, pid, gpus: 3 });
    for (const device of [0, 1, 2]) {
      spool.call('cudaLaunchKernel', 0, US, { correlation: device + 1 });
      spool.kernel(`k${pid}`, pid * MS, (pid + 1) * MS, { device, correlation: device + 1 });
    }
    spool.save(folder);
  }
  const { devices, totals } = await reportOf(folder);
  expect(devices.map(({ host, busyNs }) => [host, busyNs])).toEqual([
    ...Array(3).fill(['host-a', 2 * MS]),
    ...Array(3).fill(['host-b', MS]),
  ]);
  expect(totals.kernelLaunches).toBe(9);
  const tracks =
    'SELECT count(DISTINCT (process, device, stream)), count(*) FROM kernels JOIN calls USING (process, correlation)';
  expect(await rowsOf(folder, tracks)).toEqual([[9, 9]]);
});

test('a kernel with no times counts as a launch, and changes neither span nor mean', async () => {
  const spool = new SpoolBuilder().kernel('k', undefined, undefined);
  for (let index = 0; index < 10; index++) spool.kernel('k', index * 100 * US, (index + 1) * 100 * US);
  const { totals, completeness, kernels } = await reportOf(spool.save());
  expect([totals.kernelLaunches, completeness.untimed, totals.spanNs, kernels[0].meanNs]).toEqual([
    11,
    1,
    MS,
    100 * US,
  ]);
});

test('nanoseconds survive an epoch-scale clock', async () => {
  const spool = new SpoolBuilder();
  for (let index = 0; index < 1000; index++) spool.kernel('k', index * US + 600, index * US + 900);
  const [kernel] = (await reportOf(spool.save())).kernels;
  expect(kernel).toMatchObject({ meanNs: 300, medianNs: 300, stddevNs: 0, totalNs: 300 * US });
});

test('a kernel that seems to precede its launch is linked by id, and the skew is reported', async () => {
  const spool = new SpoolBuilder().call('cudaLaunchKernel', 100 * US, 105 * US, { correlation: 5 });
  const report = await reportOf(spool.kernel('k', 98 * US, 110 * US, { correlation: 5 }).save());
  expect(report.totals).toMatchObject({ kernelTimeNs: 12 * US, meanLaunchLatencyNs: 0 });
  expect(report.completeness.missingLaunches).toBe(0);
  expect(report.warnings).toEqual([expect.stringMatching(/Clock skew.*2\.00 µs/)]);
});

test('the nodes of a graph share their launch, and are all counted', async () => {
  const spool = new SpoolBuilder();
  for (let launch = 1; launch <= 5; launch++) {
    const [atNs, where] = [launch * MS, { correlation: launch, graph: 1 }];
    spool
      .range('push', atNs, { name: `launch ${launch}` })
      .call('cudaGraphLaunch', atNs + 1, atNs + US, where)
      .range('pop', atNs + 2 * US);
    for (const node of [1, 2, 3])
      spool.kernel(`k${node}`, atNs + node * 10 * US, atNs + (node * 10 + 5) * US, { ...where, node });
    spool.copy(4096, atNs + 50 * US, atNs + 51 * US, { ...where, node: 4 });
  }
  const { totals, ranges, copies } = await reportOf(spool.save());
  expect(totals).toMatchObject({ kernelLaunches: 15, memcpyCount: 5 });
  expect(ranges.map(({ kernelLaunches }) => kernelLaunches)).toEqual([3, 3, 3, 3, 3]);
  expect(copies).toMatchObject([{ kind: 'HtoD', hostMemory: 'pageable', bytes: 5 * 4096, bytesPerSecond: 4.096e9 }]);
});

test("push/pop ranges on several threads each get only their own thread's kernels", async () => {
  const spool = new SpoolBuilder();
  for (const thread of [1, 2]) {
    spool.range('push', 0, { name: `thread ${thread}`, thread });
    spool.call('cuLaunchKernel', US, 2 * US, { thread, correlation: thread }).range('pop', 3 * US, { thread });
    spool.kernel('k', MS, MS + thread * US, { correlation: thread });
  }
  expect((await reportOf(spool.save())).ranges.map(({ kernelTimeNs }) => kernelTimeNs)).toEqual([US, 2 * US]);
});

test('a spool cut at any byte opens with every whole record before the cut', async () => {
  const spool = new SpoolBuilder();
  const ends = [0, 1, 2].map((index) => spool.kernel('k', index * MS, index * MS + US).bytes().length);
  const path = join(scratchFolder(), 'cut.spool');
  for (const length of [8, 16, 20, 100, ends[0] - 1, ends[0], ends[0] + 4, ends[1] - 60, ends[2] - 1, ends[2]]) {
    writeFileSync(path, spool.bytes().subarray(0, length));
    const { totals, completeness } = await reportOf(path);
    expect([totals.kernelLaunches, completeness.ended]).toEqual([
      ends.filter((end) => end <= length).length,
      'unknown',
    ]);
  }
});

test('a run longer than one part keeps every row and name', async () => {
  const spool = new SpoolBuilder();
  for (let index = 0; index < 300; index++) spool.kernel(`k${index}`, index, index + 10);
  const kernels = spool.parts.splice(spool.parts.length - 3);
  const path = spool.save();
  writeFileSync(path, Buffer.concat([spool.bytes(), ...Array(600_000).fill(Buffer.concat(kernels))]));
  expect(await rowsOf(path, 'SELECT count(*), count(DISTINCT name), sum(duration_ns) FROM kernels')).toEqual([
    [600_299, 300, 6_002_990],
  ]);
});

test('a large profile, queried within a memory budget, ties every launch to its range', async () => {
  const spool = new SpoolBuilder();
  for (let launch = 1; launch <= 140_000; launch++) {
    const atNs = launch * 10 * US;
    spool
      .range('push', atNs, { name: 'step' })
      .call('cudaLaunchKernel', atNs + US, atNs + 2 * US, { correlation: launch });
    spool.range('pop', atNs + 3 * US).kernel('k', atNs + 4 * US, atNs + 5 * US, { correlation: launch });
  }
  expect((await reportOf(spool.save())).ranges).toMatchObject([
    { count: 140_000, kernelLaunches: 140_000, kernelTimeNs: 140 * MS },
  ]);
});
