import { readFileSync, writeFileSync } from 'node:fs';
import { join } from 'node:path';
import { beforeAll, describe, expect, test } from 'vitest';
import { checkComparison, compare } from '../../../dist/library/compare.js';
import { fixture } from '../../support/fixtures.js';
import { hotwarp, rowsOf, scratchFolder, unwrapped } from '../../support/run.js';
import { BASE_NS, MS, SpoolBuilder, US } from '../../support/spool-builder.js';

async function checked(before, after, limits) {
  const result = checkComparison(await compare(before, after), limits);
  const unsettled = result.items.filter(({ outcome }) => outcome === 'regression' || outcome === 'inconclusive');
  return { ...result, unsettled: unsettled.map(({ check, kernel }) => kernel ?? check) };
}

/** Each launch is [name, durationNs, pauseNs]. */
function spoolOf(launches, { startUpNs = 500 * MS, ...process } = {}) {
  const spool = new SpoolBuilder(process);
  let atNs = startUpNs;
  for (const [name, durationNs, pauseNs = US] of launches) {
    spool.kernel(name, Math.round(atNs + pauseNs), Math.round(atNs + pauseNs + durationNs));
    atNs += pauseNs + durationNs;
  }
  return spool;
}

const steps = (count, launchAt) => Array.from({ length: count }, (_, step) => launchAt(step));
const STEADY = steps(64, () => ['step', MS]);

test.for([
  ['zoo', 'zoo-again'],
  ['calls-again', 'calls'],
])('the same program on two H100s passes: %s and %s', async (names) => {
  const { outcome, comparison } = await checked(...names.map(fixture));
  expect([outcome, comparison.times.work.trend]).toEqual(['pass', 'same']);
});

describe('slowdowns planted in the launches of a real recording', () => {
  let launches;
  const slowed = (factorOf) => spoolOf(launches.map(([name, ns]) => [name, ns * factorOf(name)])).save();

  beforeAll(async () => {
    launches = await rowsOf(
      fixture('builds'),
      "SELECT split_part(name, '(', 1), duration_ns FROM kernels ORDER BY start_ns",
    );
  });

  test('10% everywhere fails, unless the limit allows it', async () => {
    const comparison = await compare(
      slowed(() => 1),
      slowed(() => 1.1),
    );
    expect(checkComparison(comparison).items.filter(({ outcome }) => outcome === 'regression')).toHaveLength(5);
    expect(checkComparison(comparison, { maxSlowdown: 0.12 }).outcome).toBe('pass');
    expect(checkComparison(comparison, { maxSlowdown: 0.12, maxKernelSlowdown: 0.08 }).outcome).toBe('regression');
    expect(checkComparison(comparison, { maxSlowdown: 0.09 }).outcome).toBe('regression');
    expect(() => checkComparison(comparison, { maxSlowdown: -1 })).toThrow(/maxSlowdown is -1/);
  });

  test('10% in one small kernel fails that kernel alone', async () => {
    const { outcome, unsettled } = await checked(
      slowed(() => 1),
      slowed((name) => (name === 'tally' ? 1.1 : 1)),
    );
    expect([outcome, unsettled]).toEqual(['regression', ['tally']]);
  });
});

describe('noise', () => {
  const shrinking = (factor) => steps(64, (step) => ['solve', (factor * 20 * MS) / (1 + step)]);
  const hostBound = (factor) => steps(64, () => ['step', 10 * US, factor * MS]);
  const withPause = (pauseNs) => STEADY.with(30, ['step', MS, pauseNs]);

  test.for([
    ['slow loading of a late kernel', [...STEADY, ['last', MS, 5 * MS]], [...STEADY, ['last', MS, 90 * MS]], 'pass'],
    ['4% everywhere', STEADY, steps(64, () => ['step', 1.04 * MS]), 'pass'],
    ['one hiccup', STEADY, withPause(10 * MS), 'inconclusive'],
    ['one long stall', STEADY, withPause(1000 * MS), 'regression'],
    ['turns taken by another process', STEADY, steps(64, (step) => ['step', step % 8 ? MS : 3.5 * MS]), 'inconclusive'],
    ['10% on launches that differ by design', shrinking(1), shrinking(1.1), 'regression'],
    ['10% on the host between launches', hostBound(1), hostBound(1.1), 'regression'],
    ['10% on a single launch', [['once', 50 * MS]], [['once', 55 * MS]], 'regression'],
    ['a few microseconds on a single launch', [['once', 4 * US]], [['once', 7 * US]], 'pass'],
  ])('%s', async ([, before, after, outcome]) => {
    expect((await checked(spoolOf(before).save(), spoolOf(after).save())).outcome).toBe(outcome);
  });
});

test('slower copies fail only if more is copied', async () => {
  const uploads = (factor, bytes = 1e7) => {
    const spool = new SpoolBuilder();
    for (let step = 0, atNs = 0; step < 32; step++, atNs += factor * MS + 10 * US)
      spool.kernel('step', atNs, atNs + 10 * US).copy(bytes, atNs + 10 * US, atNs + 10 * US + factor * MS);
    return spool.save();
  };
  expect((await checked(uploads(4), uploads(4.5))).outcome).toBe('pass');
  expect((await checked(uploads(4), uploads(4.5, 1.125e7))).outcome).toBe('regression');
});

test('a slow start passes, unless wall time is given a limit', async () => {
  const recording = (startUpNs) => {
    const folder = scratchFolder();
    const run = { command: ['./app'], wallNs: startUpNs + 100 * MS, ending: { how: 'exited', status: 0 }, notices: [] };
    writeFileSync(join(folder, 'run.json'), JSON.stringify({ ...run, startEpochNs: String(BASE_NS) }));
    spoolOf(STEADY, { startUpNs }).save(folder);
    return folder;
  };
  const { outcome, comparison } = await checked(recording(500 * MS), recording(3000 * MS));
  expect([outcome, comparison.causes[0].kind]).toEqual(['pass', 'start-up']);
  expect(checkComparison(comparison, { maxWallSlowdown: 0.05 }).outcome).toBe('regression');
});

test('an unoptimised OpenCL build fails', async () => {
  const built = (options) =>
    spoolOf(STEADY).fact({ kind: 'program', durationNs: 0, kernels: 'other;step', options }).save();
  const { unsettled, comparison } = await checked(built(''), built('-cl-opt-disable'));
  expect([unsettled, comparison.causes[0].kind]).toEqual([['debug-build'], 'debug-build']);
});

describe('runs that are not alike are no saving', () => {
  const job = (ranks) => {
    const folder = scratchFolder();
    for (const rank of ranks)
      spoolOf(STEADY, { pid: 100 + rank })
        .fact({ kind: 'rank', rank, size: 2 })
        .save(folder);
    return folder;
  };

  test('a lost rank', async () => {
    const { outcome, comparison } = await checked(job([0, 1]), job([0]));
    expect(outcome).toBe('inconclusive');
    expect(comparison.headline).toMatch(/^The runs are not alike.*1 rank of 2 left no recording/);
  });

  test('but the same rank of two runs is judged', async () => {
    expect((await checked(job([1]), job([1]))).outcome).toBe('pass');
  });

  test('a recording that is cut off', async () => {
    const [whole, cut] = [fixture('builds'), join(scratchFolder(), 'cut.spool')];
    writeFileSync(cut, readFileSync(whole).subarray(0, -4096));
    const { status, stdout } = await hotwarp(['check', whole, cut]);
    expect(status).toBe(3);
    expect(unwrapped(stdout)).toMatch(/^Inconclusive\. .*unsure B ended without notice/);
  });

  test('a run without kernels', async () => {
    const { outcome, unsettled } = await checked(spoolOf(STEADY).save(), spoolOf([]).save());
    expect([outcome, unsettled]).toEqual(['inconclusive', ['runs']]);
  });

  test('a shorter run that ended well passes, with a warning', async () => {
    const { outcome, comparison } = await checked(spoolOf(STEADY).save(), spoolOf(STEADY.slice(32)).save());
    expect([outcome, comparison.warnings.map(({ code }) => code)]).toEqual(['pass', ['less-work']]);
  });
});

describe('the command', () => {
  test('exits with 0 for a pass', async () => {
    const { status, stdout } = await hotwarp(['check', '--json', spoolOf(STEADY).save(), spoolOf(STEADY).save()]);
    expect([status, JSON.parse(stdout).outcome]).toEqual([0, 'pass']);
  });

  test('exits with 1 for new spills, whatever the times, and writes a summary', async () => {
    const paths = [fixture('builds'), fixture('builds-spilling')];
    const { status, stdout } = await hotwarp(['check', ...paths, '--max-slowdown', '5000%', '--markdown']);
    expect(status).toBe(1);
    expect(stdout).toMatch(/^### GPU check: regression\n/);
    expect(stdout.match(/^\| FAIL .*/gm)).toEqual(['| FAIL | New register spills in mix (0 → 102). |']);
  });

  test.for([
    [['--max-slowdown', 'lots', 'a', 'b'], /must be a percentage/],
    [['missing.hotwarp', 'b'], /missing\.hotwarp does not exist/],
  ])('exits with 2 for %s', async ([args, message]) => {
    expect(await hotwarp(['check', ...args])).toMatchObject({ status: 2, stderr: expect.stringMatching(message) });
  });
});
