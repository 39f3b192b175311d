// Jobs that really stand still, on PoCL and on the fake driver with a fake NCCL.

import { join } from 'node:path';
import { describe, expect, test } from 'vitest';
import { hotwarp, reportOf, unwrapped } from '../support/run.js';
import { standbyPlace, startHotwarp, startLoop, startRanks, until } from '../support/standby.js';
import { FAKES, hasFakes, hasOpenCl } from '../support/tools.js';

/** A standstill shows only once it has lasted, so this attaches until the report has what is wanted. */
async function attachedUntil(isWanted, { pid }, place, flags = []) {
  const path = join(place.cwd, 'now.hotwarp');
  let seen;
  await until(async () => {
    const { stdout, stderr, status } = await hotwarp(['attach', '-f', '-o', path, ...flags, String(pid)], place);
    expect(status, stderr).toBe(0);
    seen = { screen: unwrapped(stdout + stderr), stuck: (await reportOf(path)).stuck };
    return seen.stuck && isWanted(seen.stuck);
  });
  return seen;
}

describe.skipIf(!hasOpenCl)('on PoCL', () => {
  test('the kernel that does not end is named, with the line that waits for it', async () => {
    const place = standbyPlace();
    const loop = await startLoop(['-q', '--keep-last', '1s', '--slow-step-saves', '0'], place, ['300:hang']);
    await loop.printed(/hang 300/);
    const { screen } = await attachedUntil(({ verdict }) => verdict === 'stuck', loop, place);
    expect(screen).toMatch(/ stuck from \S+ \(opencl_loop\.cpp:\d+\) has not finished for /);
    expect(screen).toMatch(/the main thread: blocked in (clFinish|OpenCL), from \S+ \(opencl_loop\.cpp:\d+\)/);
    expect((await loop.finish()).stdout).toContain('right after');
  });

  test('a rank that stops launching is named', async () => {
    const place = standbyPlace();
    const job = await startRanks(['-q', '--keep-last', '1s', '--slow-step-saves', '0'], place, [[], ['300:stall']]);
    await job.printed(/stall 300/);
    const { screen } = await attachedUntil(({ verdict }) => verdict === 'partly-stuck', job, place);
    expect(screen).toContain('Rank 1 has stopped launching, while others go on.');
    expect(screen).toMatch(/the main thread: blocked in read, from readOrder \(opencl_loop\.cpp:\d+\)/);
  });

  test('a program that hung in its sleep shows its threads', async () => {
    const place = standbyPlace();
    const loop = await startLoop(['--standby'], place, ['5:hang']);
    await loop.printed(/hang 5/);
    const { screen } = await attachedUntil(({ verdict }) => verdict === 'waiting', loop, place, ['--duration', '1s']);
    expect(screen).toContain('--keep-last would have named the kernel');
    expect(screen).not.toContain('doctor');
  });
});

test.skipIf(!hasFakes)("the rank that is behind NCCL's sequence is named, also after SIGKILL", async () => {
  const place = standbyPlace({ isCuda: true });
  const reduce = (how) => `${how},AllReduce:ncclFloat32:1000000`;
  const rank = (number, last) =>
    `RANK=${number} WORLD_SIZE=3 ${join(FAKES, 'nccl')} 5 3 ${number} ${`${reduce('direct')} `.repeat(4)} ${last} pause <&3 &`;
  const script = `exec 3<&0; ${rank(0, reduce('hung'))} ${rank(1, '')} ${rank(2, reduce('hung'))} wait`;
  const job = startHotwarp(['record', '-o', 'job.hotwarp', '--keep-last', '10min', 'sh', '-c', script], place);
  await job.printed(/(pause.*){3}/s);
  const { screen } = await attachedUntil(({ verdict }) => verdict === 'stuck', job, place);
  expect(screen).toContain('Rank 1 has not launched all_reduce #4, in which others wait.');
  expect(screen).toMatch(/ranks 0 and 2 .*all_reduce #4 of 4\.00 MB/);

  process.kill(-job.pid, 'SIGKILL');
  await job.ended;
  const { stdout } = await hotwarp(['report', 'job.hotwarp'], place);
  expect(unwrapped(stdout)).toContain('Rank 1 has not launched all_reduce #4, in which others wait.');
});
