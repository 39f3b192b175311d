// What reports say of windows, where they would say something else of a whole run.

import { describe, expect, test } from 'vitest';
import { compare } from '../../../dist/index.js';
import { fixture, WITH_SOURCES } from '../../support/fixtures.js';
import { hotwarp, reportOf, rowsOf, unwrapped, withProfile } from '../../support/run.js';
import { BASE_NS, MS, SpoolBuilder } from '../../support/spool-builder.js';
import { at, windowed, windowOfFixture } from '../../support/windows.js';

const KERNELS = ['load', 'forward', 'backward', 'update'];
const codesOf = ({ notices }) => notices.map(({ code }) => code);
const stepsOf = (path) => withProfile(path, (profile) => profile.steps());

/**
 * Steps of 10 ms, of which the window cuts the first and the last. The host is `aheadMs` ahead of the GPU, and pauses in
 * the step `slow` for 500 ms, and in `lesser` for 20 ms.
 */
function loop({ count = 20, hasRanges = false, aheadMs = 0, slow, lesser, cause, isMarked = slow !== undefined } = {}) {
  const spool = windowed({ cause }).stack(1, [['/job/data.py', 'next_batch', 7]]);
  const events = [];
  let startMs = -5;
  for (let step = 0; step < count; step++) {
    const pauseMs = { [lesser]: 20, [slow]: 500 }[step] ?? 0;
    const hostMs = startMs - aheadMs;
    if (hasRanges) events.push([hostMs, () => spool.range('push', at(hostMs), { name: `step ${step + 100}` })]);
    for (const [index, name] of KERNELS.entries()) {
      const ms = startMs + 1 + 2 * index + (index > 0 ? pauseMs : 0);
      const correlation = 4 * step + index + 1;
      events.push([
        ms - aheadMs,
        () => spool.call('cudaLaunchKernel', at(ms - aheadMs - 0.1), at(ms - aheadMs), { correlation }),
      ]);
      events.push([ms, () => spool.kernel(name, at(ms), at(ms + 1.5), { correlation })]);
    }
    if (pauseMs) spool.blocked(1, 'read', at(startMs + 2), at(startMs + 2 + pauseMs));
    const mark = {
      symbol: 'forward',
      startNs: `${BASE_NS + BigInt(at(startMs - 7))}`,
      gapNs: 510 * MS,
      usualNs: 10 * MS,
    };
    if (isMarked && step === (slow ?? 5)) spool.fact({ kind: 'slow-step', ...mark }, at(startMs + 10 + pauseMs));
    startMs += 10 + pauseMs;
    const endMs = startMs - aheadMs - 0.1;
    if (hasRanges) events.push([endMs, () => spool.range('pop', at(endMs))]);
  }
  const closeMs = startMs - 5.5;
  for (const [ms, write] of events) if (ms < closeMs) write();
  return spool.saveWindow(at(closeMs));
}

describe('the steps of a window', () => {
  test.each([
    { hasRanges: false, aheadMs: 0, count: 17 },
    { hasRanges: true, aheadMs: 0, count: 18 },
    { hasRanges: false, aheadMs: 25, count: 17 },
    { hasRanges: true, aheadMs: 25, count: 16 },
  ])('are only whole ones, with %o', async ({ count, ...options }) => {
    const { steps, list } = await stepsOf(loop(options));
    expect(steps).toMatchObject({ count, basis: options.hasRanges ? 'range' : 'pattern', warmUpCount: 0, slow: [] });
    expect(list.map(({ launches }) => launches)).toEqual(Array(count).fill(4));
    expect(steps.medianNs).toBe(10 * MS);
  });

  test('keep their times when the last kernel has lost its call to the end of the window', async () => {
    const spool = windowed();
    for (let launch = 0; launch <= 80; launch++) {
      const correlation = launch + 50;
      if (launch < 80) spool.call('cudaLaunchKernel', at(launch / 10), at(launch / 10 + 0.01), { correlation });
      spool.kernel(KERNELS[launch % 4], at(1 + 2.5 * launch), at(3 + 2.5 * launch), { correlation });
    }
    expect((await stepsOf(spool.saveWindow(at(9)))).steps.medianNs).toBe(10 * MS);
  });

  test.each([false, true])('show the slow one for which it was saved, with ranges: %s', async (hasRanges) => {
    const path = loop({ hasRanges, slow: 15, lesser: 4, cause: 'slow-step' });
    const { steps, slowStep } = await stepsOf(path);
    expect(steps.slow).toMatchObject([
      { kind: 'slow', first: slowStep.step.number, meanNs: slowStep.step.durationNs },
      { first: 4 },
    ]);
    const range = hasRanges ? ', the range "step 115",' : '';
    const sentence = `Saved for a slow step: step 15 of this window${range} took 510 ms, against a median of 10.0 ms.`;
    const [first, explained] = await Promise.all(['report', 'steps'].map((command) => hotwarp([command, path])));
    expect(unwrapped(first.stdout.split('\n\n')[1])).toBe(`${sentence} hotwarp steps explains it.`);
    expect(unwrapped(explained.stdout)).toMatch(/median of 10.0 ms. Step 15 took 510 ms.*next_batch \(data.py:7\)/);
  });

  test('keep a slow step that had not quite ended when the ring was saved', async () => {
    const path = loop({ hasRanges: true, slow: 19, cause: 'slow-step' });
    expect((await stepsOf(path)).slowStep.step).toMatchObject({ number: 19, range: 'step 119' });
  });

  test('are not said to have a slow one that only the collector saw', async () => {
    const { stdout } = await hotwarp(['report', loop({ cause: 'slow-step', isMarked: true })]);
    expect(unwrapped(stdout)).toContain(
      'forward came 510 ms after its launch at 38.0 ms, and usually comes after 10.0 ms.',
    );
  });
});

test('memory in a window is only what was added, and nothing is called unfreed', async () => {
  const spool = windowed().allocation(1 << 20, 4e9, at(1), { correlation: 1, isRelease: true });
  const path = spool.allocation(1 << 30, 5e6, at(2), { correlation: 2 }).saveWindow(at(10));
  const [first, section] = await Promise.all(
    [[], ['--section', 'memory']].map((more) => hotwarp(['report', path, ...more])),
  );
  expect(first.stdout).toContain('up to 5.00 MB of device memory added to an unknown amount');
  expect(section.stdout).toMatch(/Most added .* Still held/);
  expect(first.stdout + section.stdout).not.toMatch(/peak|not freed/i);
});

test('a plain spool lacks its history after a late start, and not after a light sleep', async () => {
  const after = async (kind) => {
    const spool = new SpoolBuilder().fact({ kind }, MS).allocation(4096, 1e6, 2 * MS, { correlation: 1 });
    return reportOf(spool.kernel('work', 3 * MS, 4 * MS).save());
  };
  expect(await after('late-start')).toMatchObject({ memory: { isPartial: true }, phases: [], window: undefined });
  expect((await after('awake')).memory.isPartial).toBeUndefined();
});

test('idle time at the start is doubted where the first launch waited for unseen work', async () => {
  const woken = (calledMs) => {
    const spool = windowed().fact({ kind: 'awake' }, at(0));
    spool.call('cudaLaunchKernel', at(calledMs), at(calledMs + 0.1), { correlation: 1 });
    return reportOf(spool.kernel('work', at(50), at(100), { correlation: 1 }).saveWindow(at(100)));
  };
  expect((await woken(1)).warnings).toEqual([expect.stringContaining('The first 50.0 ms count as idle, but')]);
  expect((await woken(49)).warnings).toEqual([]);
});

test('a GPU that was busy through a whole wake is waited for, and the late sampler is not mentioned', async () => {
  const spool = windowed().fact({ kind: 'problem', what: 'gpu-busy' }, at(0));
  const report = await reportOf(spool.fact({ kind: 'problem', what: 'sampling-waits' }, at(0)).saveWindow(at(3000)));
  expect(report.stuck).toMatchObject({ verdict: 'waiting', processes: [{ waitsForUnseen: true }] });
  expect(codesOf(report)).toEqual(['no-progress', 'gpu-busy']);
});

test('a thread whose calls all have one correlation id is not tied to its work, and other threads still are', async () => {
  const spool = windowed();
  for (let launch = 0; launch < 50; launch++)
    for (const [thread, correlation] of [
      [1, 7],
      [2, 100 + launch],
    ])
      spool.call('cudaLaunchKernel', at(launch), at(launch + 0.01), { thread, correlation });
  for (let launch = 0; launch < 50; launch++)
    for (const [name, correlation] of [
      ['lost', 7],
      ['tied', 100 + launch],
    ])
      spool.kernel(name, at(launch + 0.1), at(launch + (name === 'lost' ? 0.11 : 0.9)), { correlation });
  const path = spool.saveWindow(at(51));
  const tied = 'SELECT k.name, count(*) FROM kernels k JOIN calls USING (process, correlation) GROUP BY ALL';
  expect(await rowsOf(path, tied)).toEqual([['tied', 50]]);
  const report = await reportOf(path);
  expect(report.totals.kernelLaunches).toBe(100);
  expect(codesOf(report)).toContain('shared-correlation-ids');
  expect(codesOf(report)).not.toContain('launches-missing');
  expect(report.steps?.maxNs).not.toBe(0);
});

describe('a window of a real recording', () => {
  test('has the lines and findings of the whole, and nothing that is only true of whole runs', async () => {
    const paths = [fixture('zoo'), windowOfFixture('zoo', 0.33, 0.71)];
    const [whole, part] = await Promise.all(
      paths.map((path) => withProfile(path, (profile) => profile.report(), WITH_SOURCES)),
    );
    const topLines = ({ kernels }) => Object.fromEntries(kernels.map(({ name, lines }) => [name, lines?.[0].line]));
    expect(topLines(whole)).toMatchObject(topLines(part));
    expect(part.findings[0].rule).toBe(whole.findings[0].rule);
    expect(part.findings.filter(({ captureCommand }) => captureCommand)).toEqual([]);
    const outputs = await Promise.all(['report', 'advise', 'whatif'].map((command) => hotwarp([command, paths[1]])));
    for (const { stdout } of outputs) expect(stdout).not.toMatch(/start-up|warm-up|wall|exited|ending|freed|doctor/i);
  });

  test.each(['withoutCode', 'withoutSamples'])('%s, says so and does not blame the sampling period', async (lack) => {
    const codes = codesOf(
      await reportOf(windowOfFixture('zoo', 0.33, 0.71, { [lack]: true, lateStart: { isDeep: 1 } })),
    );
    expect(codes).toContain('code-missing');
    expect(codes).not.toContain('few-samples');
  });

  test.each([
    ['a ring', undefined],
    ['--no-deep-sleep', { isDeep: 0 }],
  ])('of %s does not blame sleep for missing samples', async (_, lateStart) => {
    const codes = codesOf(await reportOf(windowOfFixture('zoo', 0.33, 0.71, { withoutSamples: true, lateStart })));
    expect(codes).not.toContain('code-missing');
  });

  test('marks the shares of lines as estimates where it has no samples', async () => {
    const screenOf = async (lacks) => (await hotwarp(['report', windowOfFixture('zoo', 0.33, 0.71, lacks)])).stdout;
    expect(await screenOf({ withoutSamples: true })).toMatch(/ ~\d+% {2}zoo\.cu:/);
    expect(await screenOf({})).not.toMatch(/~\d+% {2}zoo\.cu:/);
  });

  test('says that its graphs were captured earlier', async () => {
    expect(codesOf(await reportOf(windowOfFixture('launches-graph', 0.3, 0.7)))).toContain('captured-earlier');
    expect(codesOf(await reportOf(fixture('launches-graph')))).not.toContain('captured-earlier');
  });
});

test('two windows of different lengths are compared by their steps, and not by their lengths', async () => {
  const { warnings, times } = await compare(loop({ count: 20 }), loop({ count: 40 }));
  expect(warnings.filter(({ voidsTimes }) => voidsTimes)).toEqual([]);
  expect(times.wall).toBeUndefined();
  expect(times.kernels.trend).toBe('same');
  const whole = await compare(loop({ count: 20 }), loop({ count: 40 }), { whole: true });
  expect(whole.warnings).toContainEqual(expect.objectContaining({ code: 'window', voidsTimes: true }));
});
