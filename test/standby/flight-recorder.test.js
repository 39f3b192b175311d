// `--keep-last`, on PoCL.

import { existsSync, mkdirSync, readdirSync, renameSync, writeFileSync } from 'node:fs';
import { join } from 'node:path';
import { describe, expect, test } from 'vitest';
import { ringsIn, segmentNumbersIn } from '../../dist/import/ring/ring-folder.js';
import { attach, recordingEnvironment } from '../../dist/index.js';
import { hotwarp, reportOf, rowsOf, unwrapped } from '../support/run.js';
import {
  awaitSteps,
  numbersFrom,
  OPENCL_LOOP,
  standbyPlace,
  start,
  startLoop,
  startRanks,
  until,
  wholeStepsIn,
} from '../support/standby.js';
import { hasOpenCl } from '../support/tools.js';

/** A loaded machine has slow steps of its own. */
const RING = ['--keep-last', '500ms', '--slow-step-saves', '0', '-o', 'p'];

const numbersIn = (folder) => ringsIn(folder).map(segmentNumbersIn);

/** Waits until each ring's oldest (0) or newest (-1) segment is later than any that holds what has happened by now. */
async function untilLater(index, folder, count) {
  await until(() => ringsIn(folder).length === count);
  const newest = numbersIn(folder).map((numbers) => numbers.at(-1) ?? 0);
  await until(() => numbersIn(folder).every((numbers, ring) => numbers.at(index) > newest[ring] + 1));
}

const untilRingsHaveTurned = (folder, count = 1) => untilLater(0, folder, count);
const untilWritten = (folder, count = 1) => untilLater(-1, folder, count);

describe.skipIf(!hasOpenCl)('a flight recorder', () => {
  test.each([
    ['quit', { status: 0 }, { ended: 'exited', exitStatus: 0 }],
    ['crash', { signal: 'SIGABRT' }, { ended: 'signal', signal: 'SIGABRT' }],
  ])('leaves a profile of the last moments before a %s', async (order, ending, completeness) => {
    const place = standbyPlace();
    const path = join(place.cwd, 'p');
    const loop = await startLoop(RING, place);
    await untilRingsHaveTurned(join(path, 'spool'));
    loop.child.stdin.write(`last\n${order}\n`);
    const result = await loop.ended;
    expect(result).toMatchObject({ ...ending, stderr: expect.stringMatching(/Keeping the last 500 ms.*Saved p /s) });
    const steps = await wholeStepsIn(path);
    expect(steps[0]).toBeGreaterThan(0);
    expect(steps).toEqual(numbersFrom(steps[0], Number(/last (\d+)/.exec(result.stdout)[1]) + 1));
    expect((await reportOf(path)).completeness).toMatchObject(completeness);
    expect(existsSync(join(path, 'spool'))).toBe(false);
  });

  test('is saved at once by attach, again and again, and after SIGKILL', async () => {
    const place = standbyPlace();
    const loop = await startLoop(['--keep-last', '1h', ...RING.slice(2)], place);
    for (const name of ['first', 'second']) {
      const end = await loop.order();
      const { status, stderr } = await hotwarp(['attach', String(loop.pid), '-qo', name], place);
      expect({ status, stderr }).toEqual({
        status: 0,
        stderr: `hotwarp: Saving the recent past of process ${loop.programPid}.\n`,
      });
      expect((await wholeStepsIn(join(place.cwd, name))).slice(0, end)).toEqual(numbersFrom(0, end));
    }
    const end = await loop.order();
    await untilWritten(join(place.cwd, 'p/spool'));
    expect((await reportOf(join(place.cwd, 'p'))).completeness.ended).toBe('running');
    expect(unwrapped((await hotwarp(['-fo', 'p', 'true'], place)).stderr)).toMatch(/is still recording p/);
    process.kill(loop.programPid, 'SIGKILL');
    expect((await loop.ended).signal).toBe('SIGKILL');
    expect((await wholeStepsIn(join(place.cwd, 'p'))).slice(0, end)).toEqual(numbersFrom(0, end));
    expect((await reportOf(join(place.cwd, 'p'))).completeness).toMatchObject({ signal: 'SIGKILL' });
  });

  test('opens with all ranks after hotwarp was killed too, and can be replaced', async () => {
    const place = standbyPlace();
    const path = join(place.cwd, 'p');
    const job = await startRanks(RING, place);
    await untilRingsHaveTurned(join(path, 'spool'), 2);
    process.kill(-job.pid, 'SIGKILL');
    await job.ended;
    const report = await reportOf(path);
    expect(report.window.cause).toBe('ring');
    expect(report.job.ranks.map(({ rank, kernelLaunches }) => [rank, kernelLaunches > 0])).toEqual([
      [0, true],
      [1, true],
    ]);
    const [ring] = ringsIn(join(path, 'spool'));
    expect(await rowsOf(ring, "SELECT name FROM ranges WHERE name = 'serving'")).toHaveLength(1);
    expect((await hotwarp(['-qfo', 'p', 'true'], place)).status).toBe(0);
    expect(existsSync(ring)).toBe(false);
  });

  test.each(['SIGKILL', 'SIGSTOP'])('attach also saves the ring of a rank that had a %s', async (signal) => {
    const place = standbyPlace();
    const job = await startRanks(['--keep-last', '1h', ...RING.slice(2)], place);
    await untilWritten(join(place.cwd, 'p/spool'), 2);
    process.kill(job.rankPids[1], signal);
    const { path } = await attach(job.pid, { output: join(place.cwd, 'saved') });
    const report = await reportOf(path);
    expect(report.job.ranks.map(({ kernelLaunches }) => kernelLaunches > 0)).toEqual([true, true]);
    expect(/is stopped/.test(report.warnings.join())).toBe(signal === 'SIGSTOP');
  });

  test("works from env's variables, whose folder opens after SIGKILL", async () => {
    const place = standbyPlace();
    const folder = join(place.cwd, 'runs');
    const variables = await recordingEnvironment(folder, { keepLastNs: 5e8, env: { ...process.env, ...place.env } });
    const loop = start([OPENCL_LOOP], { ...place, env: { ...place.env, ...variables } });
    await loop.printed(/ready/);
    await untilRingsHaveTurned(folder);
    loop.child.kill('SIGKILL');
    await loop.ended;
    const steps = await wholeStepsIn(folder);
    expect(steps[0]).toBeGreaterThan(0);
    expect(steps).toEqual(numbersFrom(steps[0], steps.at(-1) + 1));
  });

  test('saves a slow step with what preceded it, beside the profile', async () => {
    const place = standbyPlace({ env: { PAUSE_MS: '20', SLOW_MS: '2000' } });
    const flags = ['--keep-last', '1s', '--slow-step-saves', '100', '-qo', 'p.hotwarp'];
    const loop = await startLoop(flags, place);
    const saves = () => readdirSync(place.cwd).filter((name) => name.includes('slow-step'));
    let slow;
    let saved;
    // On a loaded machine it can be lost among slow steps that we did not plant.
    while (!saved) {
      await awaitSteps(loop, 80);
      slow = await loop.order('slow');
      await awaitSteps(loop, 80);
      for (const name of saves())
        if ((await wholeStepsIn(join(place.cwd, name)).catch(() => [])).includes(slow)) saved ??= name;
    }
    const { stderr } = await loop.finish();
    for (const name of saves()) expect(stderr).toMatch(`A slow step was saved: hotwarp report ${name}\n`);
    expect(unwrapped((await hotwarp([...flags, 'true'], place)).stderr)).toMatch(
      /earlier run's slow step. Add --force/,
    );

    const renamed = join(place.cwd, 'kept');
    renameSync(join(place.cwd, saved), renamed);
    expect(await wholeStepsIn(renamed)).toEqual(expect.arrayContaining(numbersFrom(slow - 3, slow + 1)));
    const { window, completeness } = await reportOf(renamed);
    expect({ cause: window.cause, ended: completeness.ended }).toEqual({ cause: 'slow-step', ended: 'running' });
  });

  test('earlier slow steps are passed over by default, and --force removes only what is one', async () => {
    const place = standbyPlace();
    const earlier = join(place.cwd, 'true-1.slow-step-2');
    mkdirSync(join(earlier, 'host-1-1.ring'), { recursive: true });
    await hotwarp(['-q', '--keep-last', '1s', 'true'], place);
    expect(readdirSync(place.cwd).sort()).toEqual(['true-1.slow-step-2', 'true-2.hotwarp']);
    const replace = () => hotwarp(['-qfo', 'true-1.hotwarp', '--keep-last', '1s', 'true'], place);
    expect((await replace()).status).toBe(0);
    expect(existsSync(earlier)).toBe(false);
    mkdirSync(earlier);
    writeFileSync(join(earlier, 'notes.txt'), '');
    expect((await replace()).stderr).toMatch(/is not a slow step, or holds other files too/);
  });
});
