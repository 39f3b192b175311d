// Recording in awkward places, with processes that outlive the command, and on a disk that fills.

import { once } from 'node:events';
import { existsSync, mkdirSync, readdirSync, symlinkSync, writeFileSync } from 'node:fs';
import { join } from 'node:path';
import { describe, expect, test } from 'vitest';
import { HOTWARP, ROOT } from '../support/examples.js';
import { FAKE_ENV, FAKE_PROGRAM, recordFake } from '../support/fake-cuda.js';
import { hotwarp, recorded, reportOf, run, scratchFolder, unwrapped } from '../support/run.js';
import { CACHE, hasFakes } from '../support/tools.js';

const COMMAND = join(ROOT, 'bin/hotwarp');
const inBash = (script, cwd, env) =>
  run(['bash', '-c', script], { cwd, env: { ...FAKE_ENV, ...env, H: COMMAND, P: FAKE_PROGRAM }, timeout: 60_000 });

describe.skipIf(!hasFakes)('awkward places', () => {
  test('a folder with a Latin-1 name is recorded into, and reported on', async () => {
    const script = String.raw`mkdir $'caf\xe9'; cd $'caf\xe9'; $H $P init launch:k:3 && $H report program-1.hotwarp`;
    const { stdout, stderr } = await inBash(script, scratchFolder());
    for (const screen of [stdout, stderr]) expect(screen).toContain('3 of 3 launches recorded');
  });

  test('a profile cannot have such a name', async () => {
    const cwd = scratchFolder();
    const { status, stderr } = await inBash(String.raw`$H -o $'caf\xe9' true`, cwd);
    expect([status, stderr, readdirSync(cwd)]).toEqual([2, expect.stringContaining('is not UTF-8'), []]);
  });

  test('a program that is started by env -i is named as the reason', async () => {
    const { codes, stderr } = await recorded(['env', '-i', FAKE_PROGRAM], { env: FAKE_ENV });
    expect(codes).toEqual(['environment-dropped']);
    expect(unwrapped(stderr)).toMatch(/program could not be recorded: hotwarp's variables were taken out/);
  });

  test('hotwarp itself needs no PATH', async () => {
    const variables = Object.entries(FAKE_ENV).map((entry) => entry.join('='));
    const script = `exec ${FAKE_PROGRAM} init launch:k:3`;
    const flags = `HOTWARP_CXXFLAGS=${process.env.HOTWARP_CXXFLAGS ?? ''}`;
    const command = ['env', '-i', flags, ...variables, ...HOTWARP, 'sh', '-c', script];
    expect((await run(command, { cwd: scratchFolder() })).stderr).toContain('3 of 3 launches recorded');
  });

  test('a cache whose path has a colon is passed over', async () => {
    const TMPDIR = scratchFolder();
    symlinkSync(CACHE, join(TMPDIR, `hotwarp-cache-${process.getuid()}`));
    const { report } = await recordFake('init launch:k:3', { env: { TMPDIR, HOTWARP_CACHE: join(TMPDIR, 'a:b') } });
    expect(report.totals.kernelLaunches).toBe(3);
  });

  test('C++ names are demangled under a limit on addresses', async () => {
    const { stderr } = await inBash('ulimit -v 8000000; $H $P init launch:_Z5scalePf:3', scratchFolder());
    expect(stderr).toMatch(/3 of 3 launches recorded.* scale\n/s);
  });

  test.for([
    [['-o', '/proc/nope/x', 'true'], /Cannot write \/proc\/nope\/x: ENOENT/],
    [['env', '-o', '/proc/nope/x'], /ENOENT.*\/proc\/nope/],
  ])('%j says that the folder cannot be made', async ([args, expected]) => {
    expect((await hotwarp(args, { env: FAKE_ENV, timeout: 60_000 })).stderr).toMatch(expected);
  });
});

describe.skipIf(!hasFakes)('processes that outlive the command', () => {
  /** The orphan goes on when the file `go` appears, and then makes the file `done`. */
  const ORPHAN = 'until [ -e go ]; do sleep 0.05; done; $P init launch:k:12; touch done';
  const FINISH = 'touch go; until [ -e done ]; do sleep 0.05; done';

  test.for([
    ['the only one', 'true', 12],
    ['one after the command has used the GPU', '$P init launch:k:5', 17],
  ])('are in a later report: %s', async ([, own, launches]) => {
    const cwd = scratchFolder();
    const { stderr } = await inBash(`$H -o p sh -c '${own}; (${ORPHAN}) &'; ${FINISH}`, cwd);
    const { totals, devices, warnings } = await reportOf(join(cwd, 'p'));
    expect(totals.kernelLaunches).toBe(launches);
    expect(totals.wallNs).toBeGreaterThanOrEqual(Math.max(totals.spanNs, devices[0].busyNs));
    expect(stderr + warnings).not.toMatch(/made no CUDA|No CUDA GPU/);
  });

  test('keep --force from replacing their profile', async () => {
    const cwd = scratchFolder();
    const orphan =
      '$P init launch:k:1 sleep:200 say:$$ sleep:30000 > ready 2>&1 & echo $! > pid; until [ -s ready ]; do sleep 0.05; done';
    const { stderr } = await inBash(`$H -qo p sh -c '${orphan}'; $H -qfo p true; kill $(cat pid)`, cwd);
    expect(stderr).toMatch(/is still recording p/);
  });
});

test.skipIf(!hasFakes).for(['tables/notes.txt', 'tables/mine/a.csv', 'tables/threads/notes.txt', 'code/main.c'])(
  '--force leaves a profile that holds %s',
  async (path) => {
    const options = { cwd: scratchFolder(), env: FAKE_ENV };
    await hotwarp(['-qo', 'p', FAKE_PROGRAM, 'init', 'launch:k:1'], options);
    const file = join(options.cwd, 'p', path);
    mkdirSync(join(file, '..'), { recursive: true });
    writeFileSync(file, 'mine');
    expect((await hotwarp(['-qfo', 'p', 'true'], options)).stderr).toMatch(/holds other files too/);
    expect(existsSync(file)).toBe(true);
  },
);

const canMount =
  hasFakes && (await run(['unshare', '-rm', 'mount', '-t', 'tmpfs', 'none', scratchFolder()])).status === 0;

test.skipIf(!canMount)('after a full disk, a report says that, and how the program ended', async () => {
  const cwd = scratchFolder();
  const script =
    'mkdir small; mount -t tmpfs -o size=256k none small; $H -qo small/p $P init launch:k:20000 sleep:300; cp -r small/p .';
  expect((await inBash(`unshare -rm sh -c '${script}'`, cwd)).stderr).toMatch(/No space left/);
  const { completeness, warnings } = await reportOf(join(cwd, 'p'));
  expect(completeness).toMatchObject({ ended: 'exited', exitStatus: 0 });
  expect(warnings.join()).toMatch(/Recording stopped early: no space left/);
  expect(warnings.join()).not.toMatch(/died|killed|without notice/);
});

test.skipIf(!hasFakes)('when hotwarp is killed, the program runs on and records', async () => {
  const path = join(scratchFolder(), 'p');
  const running = hotwarp(['-o', path, FAKE_PROGRAM, 'init', 'say:ready', 'sleep:500', 'launch:k:4'], {
    env: FAKE_ENV,
  });
  await once(running.child.stdout, 'data');
  running.child.kill('SIGKILL');
  await running;
  expect((await reportOf(path)).totals.kernelLaunches).toBe(4);
});
