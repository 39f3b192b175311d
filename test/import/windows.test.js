import { writeFileSync } from 'node:fs';
import { join } from 'node:path';
import { expect, test } from 'vitest';
import { hotwarp, reportOf, rowsOf, scratchFolder } from '../support/run.js';
import { BASE_NS, MS } from '../support/spool-builder.js';
import { at, HOUR, windowed } from '../support/windows.js';

function launch(spool, ms, correlation) {
  spool.call('cudaLaunchKernel', at(ms), at(ms + 1), { correlation });
  return spool.kernel('work', at(ms + 1), at(ms + 6), { correlation });
}

test('a window starts the profile, lasts as long as it was open, and has nothing from before', async () => {
  const spool = launch(launch(windowed(), -20, 1), 10, 2);
  spool.fact({ kind: 'dropped', count: 5 }, at(-1000)).allocation(4096, 100, at(-5), { correlation: 1 });
  spool.stack(1, [['train.py', 'main', 3]]).blocked(1, 'futex', at(-50), at(4));
  spool.threadTimes(1, 9000 * MS, 1000 * MS, 'app').threadTimes(2, 500 * MS, 0, 'idle');
  const path = spool.threadTimes(1, 9030 * MS, 1010 * MS, 'app').saveWindow(at(100));
  const report = await reportOf(path);
  expect(report.window).toEqual({ cause: 'attach', durationNs: 100 * MS, ranBeforeNs: 3 * HOUR });
  expect(report.totals).toMatchObject({ wallNs: 100 * MS, kernelLaunches: 1 });
  expect(report.completeness).toMatchObject({ ended: 'running', dropped: 0, lacksHistory: true });
  expect(report).toMatchObject({ notices: [], phases: [], memory: { use: [] } });
  expect(report.host.threads).toEqual([{ pid: 100, thread: 1, name: 'app', userNs: 30 * MS, kernelNs: 10 * MS }]);
  expect(await rowsOf(path, 'SELECT start_ns FROM kernels')).toEqual([[11 * MS]]);
  expect(await rowsOf(path, 'SELECT start_ns, duration_ns FROM host_samples')).toEqual([[0, 4 * MS]]);
  expect((await hotwarp(['report', path])).stdout).toMatch(/^Window 100 ms after 3 h 0 min · .* recorded\n/);
});

test("time starts with the earliest window, whatever the launcher's file says", async () => {
  const folder = scratchFolder();
  launch(windowed({ pid: 101, window: { startNs: at(5) } }), 10, 1).saveWindow(at(120), folder);
  launch(launch(windowed(), 2, 1), 20, 2).saveWindow(at(100), folder);
  const ending = { how: 'exited', status: 3 };
  const run = { command: ['job'], startEpochNs: `${BASE_NS}`, wallNs: 9 * HOUR, pid: 100, ending, notices: [] };
  writeFileSync(join(folder, 'run.json'), JSON.stringify(run));
  expect(await rowsOf(folder, 'SELECT start_ns FROM kernels ORDER BY 1')).toEqual([[3 * MS], [11 * MS], [21 * MS]]);
  expect(await reportOf(folder)).toMatchObject({
    command: ['job'],
    totals: { wallNs: 120 * MS },
    completeness: { ended: 'running' },
  });
});

test('ranges are cut at the edges of a window and of its gaps, and only whole ones are counted', async () => {
  const spool = windowed().range('push', at(-9000), { name: 'epoch' }).range('push', at(-4), { name: 'step' });
  spool.range('pop', at(6)).range('push', at(6), { name: 'step' }).range('pop', at(16));
  spool.range('push', at(16), { name: 'step' }).fact({ kind: 'gap', durationNs: 50 * MS }, at(20));
  // The next segment gives the ids other names.
  spool.textIds.clear();
  spool.range('push', at(16), { name: 'step' }).range('push', at(60), { name: 'wait' });
  const path = spool.saveWindow(at(100));
  expect(
    await rowsOf(path, `SELECT name, start_ns / ${MS}, duration_ns / ${MS}, partial FROM ranges ORDER BY 2, 1`),
  ).toEqual([
    ['epoch', 0, 20, true],
    ['step', 0, 6, true],
    ['step', 6, 10, false],
    ['step', 16, 4, true],
    ['step', 70, 30, true],
    ['wait', 70, 30, true],
  ]);
  const [step] = (await reportOf(path)).ranges;
  expect(step).toMatchObject({ name: 'step', count: 1, partial: 3, totalNs: 50 * MS, meanNs: 10 * MS, maxNs: 10 * MS });
});

test("a thread with one total in a short window has its samples' time, and not none", async () => {
  const spool = windowed()
    .stack(1, [['train.py', 'main', 3]])
    .computing(1, at(0), at(8));
  const { host } = await reportOf(spool.threadTimes(1, 9000 * MS, 1000 * MS, 'app').saveWindow(at(10)));
  expect(host).toMatchObject({ userNs: 8 * MS, kernelNs: 0, threads: [{ name: 'app' }] });
});
