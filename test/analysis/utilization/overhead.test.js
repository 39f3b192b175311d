// What recording costs is ours: it is measured, shown, and left out of what is said about the program.

import { randomUUID } from 'node:crypto';
import { describe, expect, test } from 'vitest';
import { FAKE_ENV, FAKE_PROGRAM, recordFake } from '../../support/fake-cuda.js';
import { fixture } from '../../support/fixtures.js';
import { hotwarp, recorded, reportOf, rowsOf, unwrapped, withProfile } from '../../support/run.js';
import { MS, SpoolBuilder, US } from '../../support/spool-builder.js';
import { hasFakes } from '../../support/tools.js';

const SET_UP_NS = 400 * MS;
const SLOW_SET_UP = { FAKE_SET_UP_MS: String(SET_UP_NS / MS) };

describe.skipIf(!hasFakes)("the sampler's set-up", () => {
  const setUpsAfterFirstCall = `
    SELECT count(*)::INT FROM overheads WHERE duration_ns >= ${SET_UP_NS}
      AND start_ns >= (SELECT start_ns + duration_ns FROM calls WHERE name = 'cuDevicePrimaryCtxRetain')`;

  test.for([
    ['is paid where the context is made', {}, 0],
    ['is taken out of the first launch where our kernel cannot run', { FAKE_REFUSE: 'compile' }, 1],
  ])('%s', async ([, env, late]) => {
    const { path, report } = await recordFake('init launch:k:3', { env: { ...SLOW_SET_UP, ...env } });
    expect(await rowsOf(path, setUpsAfterFirstCall)).toEqual([[late]]);
    expect(report.kernels.map(({ name, launches }) => [name, launches])).toEqual([['k', 3]]);
    expect(report.api.map(({ name }) => name).sort()).toEqual(['cuDevicePrimaryCtxRetain', 'cudaLaunchKernel']);
    expect(Math.max(...report.api.map(({ totalNs }) => totalNs))).toBeLessThan(SET_UP_NS);
    expect(report.overhead.setUpNs).toBeGreaterThanOrEqual(SET_UP_NS);
    expect(report.phases[0].overheadNs).toBeGreaterThanOrEqual(SET_UP_NS);
  });

  test.for([
    ['gives the GPU to a child if it has launched nothing', '', []],
    ['keeps the GPU once it has launched', 'launch:parent:1', ['sampling-taken']],
  ])('in a parent %s', async ([, steps, taken]) => {
    const script = `${FAKE_PROGRAM} init ${steps} say:ready sleep:3000 | { read line; ${FAKE_PROGRAM} init launch:k:1; }`;
    const { codes } = await recorded(['sh', '-c', script], {
      env: { ...FAKE_ENV, FAKE_SET_UP_MS: '1', FAKE_MACHINE: `${process.pid}${steps}` },
    });
    expect(codes.filter((code) => code === 'sampling-taken')).toEqual(taken);
  });

  // The program's file stands in for a cubin: only its loading matters.
  const LOAD_AND_LAUNCH = `module:${FAKE_PROGRAM} launch:late:3`;
  const recordOnOneGpu = (script, env) =>
    recorded(['sh', '-c', script], {
      env: { ...FAKE_ENV, FAKE_SET_UP_MS: '1', FAKE_MACHINE: randomUUID(), ...env },
    });
  const BEHIND_ANOTHER = `${FAKE_PROGRAM} init launch:first:1 say:ready sleep:3000 | { read line; ${FAKE_PROGRAM} init ${LOAD_AND_LAUNCH}; }`;

  test.for([
    ['comes second', BEHIND_ANOTHER],
    [
      'has given way',
      `${FAKE_PROGRAM} init say:ready sleep:3000 ${LOAD_AND_LAUNCH} | { read line; ${FAKE_PROGRAM} init launch:first:1 sleep:5000; }`,
    ],
  ])('is not begun by a process that %s, and loads code before its first launch', async ([, script]) => {
    const { codes, report, status } = await recordOnOneGpu(script);
    expect([status, report.totals.kernelLaunches]).toEqual([0, 4]);
    expect(codes).toContain('sampling-taken');
  });

  test('is begun again before a process that gave way loads its code', async () => {
    const later = `load:file:${FAKE_PROGRAM} sample:k:0:70 launch:k:1`;
    const { path } = await recordOnOneGpu(
      `${FAKE_PROGRAM} init say:ready sleep:4000 ${later} | { read line; ${FAKE_PROGRAM} init launch:first:1; }`,
    );
    expect(await rowsOf(path, 'SELECT max(samples)::INT FROM samples')).toEqual([[70]]);
  });

  test.for([{}, { FAKE_SILENT: '1' }])('that loses to another profiler is explained: %j', async (env) => {
    const { codes, stderr, status } = await recordOnOneGpu(BEHIND_ANOTHER, { HOTWARP_OFF: 'sampling-claim', ...env });
    expect([status, codes]).toEqual([0, expect.arrayContaining(['tracing-failed'])]);
    expect(unwrapped(stderr)).toMatch(/CUPTI shut down.*--no-sampling/);
    expect(codes).not.toContain('no-kernels');
  });
});

test.skipIf(!hasFakes)('the exit does not wait for the work of a context that has faulted', async () => {
  const flushesWith = async (steps) =>
    Number((await recordFake(`init ${steps} hang:faulty costs-at-end`)).stdout.match(/"flushes":(\d+)/)[1]);
  expect(await flushesWith('refuse:work')).toBeLessThan((await flushesWith('')) / 4);
});

const LAUNCH_NS = 6 * US;
const LAUNCHES = 2000;

/** A launch-bound loop of 1 µs kernels. In its middle the host stops for `pauseNs`, which is ours if `isOurs`. */
function loop({ pauseNs = 0, isOurs = true, samplesInCupti = 0, knowsOverhead = true } = {}) {
  const spool = new SpoolBuilder();
  if (knowsOverhead) spool.overhead('set-up', 1, MS);
  let atNs = 2 * MS;
  for (let correlation = 1; correlation <= LAUNCHES; correlation++, atNs += LAUNCH_NS) {
    if (correlation === LAUNCHES / 2 && pauseNs) {
      spool.stack(1, [['app.py', 'step', 3]]).blocked(1, 'futex', atNs, atNs + pauseNs);
      if (isOurs) spool.overhead('measuring', atNs, atNs + pauseNs);
      atNs += pauseNs;
    }
    spool.call('cudaLaunchKernel', atNs, atNs + LAUNCH_NS, { correlation });
    spool.kernel('tick', atNs + LAUNCH_NS + US, atNs + LAUNCH_NS + 2 * US, { correlation });
  }
  spool.nativeStack(2, ['/cuda/libcupti.so.13', '/lib/libcuda.so.1']);
  for (let sample = 0; sample < samplesInCupti; sample++)
    spool.computing(2, 3 * MS + sample * 200 * US, 3 * MS + sample * 200 * US + 100 * US);
  return spool.save();
}

const findingOf = ({ findings }, wanted) => findings.find(({ rule }) => rule === wanted);

test("a pause is the host's fault only if it is not ours", async () => {
  const [theirs, ours] = await Promise.all([false, true].map((isOurs) => reportOf(loop({ pauseNs: 20 * MS, isOurs }))));
  expect(findingOf(theirs, 'idle-gpu').summary).toMatch(/blocked in futex/);
  expect([findingOf(ours, 'idle-gpu'), ours.gaps, ours.idle]).toEqual([undefined, [], []]);
  expect(ours.overhead).toMatchObject({ setUpNs: MS - 1, measuringNs: 20 * MS });
  const totalNs = ({ phases }) => phases.reduce((sum, { durationNs }) => sum + durationNs, 0);
  expect(totalNs(theirs) - totalNs(ours)).toBe(20 * MS);
});

test('the cost of a launch comes from samples inside CUPTI, or else from its time', async () => {
  const [sampled, unsampled] = await Promise.all([30, 3].map((samplesInCupti) => reportOf(loop({ samplesInCupti }))));
  expect(sampled.overhead).toMatchObject({ perLaunchNs: (30 * 100 * US) / LAUNCHES, perLaunchBasis: 'samples' });
  expect(unsampled.overhead).toMatchObject({ perLaunchNs: LAUNCH_NS / 3, perLaunchBasis: 'launch-time' });
  expect(sampled.host).toMatchObject({ sampledNs: 0 });
});

test("a launch-bound finding and a simulation have the bare program's times", async () => {
  const [bare, recording] = [loop({ pauseNs: 20 * MS }), loop({ knowsOverhead: false })];
  const tracingNs = (LAUNCHES * LAUNCH_NS) / 3;
  const [less, whole] = await Promise.all([bare, recording].map((spool) => reportOf(spool)));
  const lessSavedNs = findingOf(whole, 'launch-bound').savingNs - findingOf(less, 'launch-bound').savingNs;
  expect(lessSavedNs / tracingNs).toBeCloseTo(1, 1);
  const { timeNs, replay } = await withProfile(bare, (profile) => profile.whatif());
  expect(timeNs / (LAUNCHES * LAUNCH_NS - tracingNs)).toBeCloseTo(1, 1);
  expect(replay.overheadNs / (20 * MS + tracingNs)).toBeCloseTo(1, 1);
});

test('it has a line on the first screen when it is large, and a track on the timeline', async () => {
  const spool = loop();
  expect((await hotwarp(['report', spool])).stdout).toMatch(
    /^Overhead +hotwarp took 1\.00 ms .* about 2\.00 µs a launch/m,
  );
  const slowKernel = new SpoolBuilder()
    .overhead('set-up', 1, MS)
    .kernel('k', MS, 900 * MS)
    .save();
  expect((await hotwarp(['report', slowKernel])).stdout).not.toContain('Overhead');
  const layout = await withProfile(spool, async (profile) => (await profile.viewQueries()).timeline());
  expect(JSON.stringify(layout)).toContain('Profiler overhead');
});

test('a recording that did not measure it has no figure', async () => {
  expect((await reportOf(fixture('tiny'))).overhead).toBeUndefined();
});
