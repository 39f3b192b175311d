// `hotwarp top` on running programs: in a pipe, and in a terminal with job control.

import { readdirSync, writeFileSync } from 'node:fs';
import { join } from 'node:path';
import { describe, expect, test } from 'vitest';
import { shellQuote } from '../../dist/base/format.js';
import { identityOf } from '../../dist/import/spool/run-file.js';
import { Connection } from '../../dist/standby/connection.js';
import { Follower } from '../../dist/standby/follower.js';
import { treeOf } from '../../dist/standby/processes.js';
import { compileCubin } from '../support/cubins.js';
import { HOTWARP, ROOT } from '../support/examples.js';
import { FAKE_PROGRAM } from '../support/fake-cuda.js';
import { hotwarp, run, scratchFolder } from '../support/run.js';
import { OPENCL_LOOP, standbyPlace, start, startHotwarp, startLoop, startRanks, until } from '../support/standby.js';
import { hasFakes, hasOpenCl, nvcc } from '../support/tools.js';

const TOP = [...HOTWARP, 'top', '--interval', '200ms'].map(shellQuote).join(' ');
const ENTER = '\x1b[?1049h';
const LEAVE = '\x1b[?7h\x1b[?25h\x1b[?1049l';

const targetOf = (pid, { env }) => ({ pid, folder: env.HOTWARP_STANDBY_FOLDER });

async function holderOf(pid, place) {
  const connection = await Connection.open(targetOf(pid, place));
  connection.close();
  return connection.hello.holder;
}

const untilAsleep = (pid, place) => until(async () => (await holderOf(pid, place)) === 0);

/** `top --json`. Its `shows` resolves to the processes of the next refresh that pass a test. */
function startJson(args, place) {
  const top = startHotwarp(['top', '--json', '--interval', '200ms', ...args], place);
  const refreshes = () => top.output.stdout.split('\n').slice(0, -1);
  const shows = async (isWanted) => {
    for (let index = refreshes().length; ; index++) {
      await top.printed({ test: () => refreshes().length > index, exec: () => {} });
      const { processes } = JSON.parse(refreshes()[index]);
      if (isWanted(processes)) return processes;
    }
  };
  return { ...top, shows };
}

/** A script in a terminal. dash restores nothing itself, so what `stty -g` prints is top's doing. */
function startInTerminal(script, { cwd, env }) {
  const command = ['python3', join(ROOT, 'test/programs/terminal.py'), 'dash', '-mc', script];
  const session = start(command, { cwd, env: { ...env, TERM: 'xterm', NO_COLOR: '1' } });
  const rows = () => {
    const drawn = session.output.stdout.split(ENTER).at(-1).split('\x1b[2K');
    const shown = [];
    for (const [index, text] of drawn.slice(1).entries())
      shown[Number(/(\d+);1H$/.exec(drawn[index])[1]) - 1] = text.split('\x1b')[0];
    return shown;
  };
  return {
    ...session,
    rows,
    shows: (pattern) => session.printed({ test: () => pattern.test(rows().join('\n')), exec: () => {} }),
    type: (keys) => session.child.stdin.write(keys),
    /** Below Python and dash. */
    topPid: () => treeOf([session.pid])[2],
  };
}

describe.skipIf(!hasOpenCl)('into a pipe', () => {
  test('programs appear, are shown with their figures, and go', async () => {
    const place = standbyPlace();
    const top = startJson([], place);
    await top.printed(/hotwarp record --standby/, 'stderr');
    const job = await startRanks(['--standby'], place);
    const processes = await top.shows(
      (all) => all.length === 2 && all.every(({ stepNs, kernels }) => stepNs && kernels.length === 2),
    );
    expect(processes.map(({ rank }) => rank)).toEqual([0, 1]);
    expect(processes.map(({ pid }) => pid).sort((a, b) => a - b)).toEqual(job.rankPids);
    for (const { busyShare, launchesPerSecond, kernels } of processes) {
      expect(busyShare).toBeGreaterThan(0);
      expect(busyShare).toBeLessThanOrEqual(1);
      expect(launchesPerSecond).toBeGreaterThan(0);
      expect(kernels.map(({ name }) => name).sort()).toEqual(['forward', 'update']);
      expect(kernels[0].share + kernels[1].share).toBeCloseTo(1);
    }
    process.kill(job.rankPids[0], 'SIGKILL');
    await top.shows((all) => all.length === 1);
    expect((await job.finish()).status).toBe(0);
    await top.shows((all) => all.length === 0);
    await until(() => readdirSync(place.env.HOTWARP_STANDBY_FOLDER).length === 0);
  });

  test('it prints plain lines, and ends quietly when the pipe closes', async () => {
    const place = standbyPlace();
    const loop = await startLoop(['--standby'], place);
    const result = await run(['bash', '-c', `set -o pipefail; ${TOP} | sed '/kernel/q'`], place);
    expect(result).toMatchObject({ status: 0, stderr: '' });
    expect(result.stdout).toMatch(
      new RegExp(
        `^[\\d:]{8}  pid ${loop.programPid}  busy .* opencl_loop\\n.* kernel \\d+%  (forward|update)\\n$`,
        'm',
      ),
    );
    expect(result.stdout).not.toContain('\x1b');
    await untilAsleep(loop.programPid, place);
  });

  test('a held process is taken up when it is free, a hang shows, and a killed top leaves nothing behind', async () => {
    const place = standbyPlace({ env: { TMPDIR: scratchFolder() } });
    const [loop] = await Promise.all([startLoop(['--standby'], place), startLoop(['--standby'], place)]);
    const other = await Follower.wake(targetOf(loop.programPid, place));
    const top = startJson([String(loop.pid)], place);
    expect(await top.shows(() => true)).toMatchObject([{ pid: loop.programPid, state: 'held', holder: process.pid }]);
    other.close();
    await top.shows(([{ stepNs }]) => stepNs > 0);
    await loop.order('hang');
    const [hung] = await top.shows(([{ unfinishedNs }]) => unfinishedNs > 0);
    expect(hung).not.toHaveProperty('busyShare');
    const [, inspector] = treeOf([top.pid]);
    top.child.kill('SIGKILL');
    await untilAsleep(loop.programPid, place);
    await until(() => identityOf(inspector) === undefined);
    expect(readdirSync(place.env.TMPDIR).filter((name) => name.startsWith('hotwarp-top'))).toEqual([]);
    expect((await loop.finish()).status).toBe(0);
  });

  test('it reads a ring, and ends with the tree that it watches', async () => {
    const place = standbyPlace();
    const loop = await startLoop(['--keep-last', '1h'], place);
    const top = startJson([String(loop.pid)], place);
    await top.shows(([{ stepNs }]) => stepNs > 0);
    const { stderr } = await loop.finish();
    expect(stderr).toContain('forward');
    expect(await top.ended).toMatchObject({ status: 0, stderr: `hotwarp: Process ${loop.pid} has ended.\n` });
  });

  test.skipIf(!hasFakes || !nvcc)('a CUDA kernel has its line, also when it is watched a second time', async () => {
    const heading = 'extern "C" __global__ void k(int* p) {';
    const { path, sourcePath } = compileCubin(`${heading}\n  *p = 1;\n}`, '-lineinfo');
    const place = standbyPlace({ isCuda: true });
    const server = startHotwarp(
      ['record', '--standby', FAKE_PROGRAM, 'init', `module:${path}`, 'serve:k:2:2000'],
      place,
    );
    await server.printed(/serving/);
    const top = startJson([], place);
    const [{ pid, kernels }] = await top.shows(([first]) => first?.kernels?.[0]?.line);
    expect(kernels).toMatchObject([
      { name: 'k', share: 1, line: { file: sourcePath, line: 1, share: 1, text: heading } },
    ]);
    top.child.kill();
    await untilAsleep(pid, place);
    await startHotwarp(['top'], place).printed(/ {2}kernel 100% {2}k {2}100% at kernel\.cu:1\n/);
    expect((await server.finish()).status).toBe(0);
  });

  test('a full disk is named, and the program goes on', async ({ skip }) => {
    const place = standbyPlace({ env: { H: HOTWARP.join(' '), PAUSE_MS: '0' } });
    skip((await run(['unshare', '-rm', 'mount', '-t', 'tmpfs', 'none', place.cwd])).status !== 0);
    const script = `mkdir sockets; mount -t tmpfs -o size=256k,mode=700 none sockets; mkfifo orders
      { $H record --standby ${OPENCL_LOOP} <orders; echo "status $?"; } | { read _; ${TOP} | grep -m1 '  ! '; echo quit >orders; cat; } &
      exec 3>orders; wait`;
    const { stdout } = await start(['unshare', '-rm', 'sh', '-c', script], place).ended;
    expect(stdout).toMatch(/! It cannot write to \S+\. The disk may be full\.\n.*status 0\n$/s);
  });

  test('--count ends it', async () => {
    const { status, stdout, stderr } = await hotwarp(['top', '--count', '2', '--interval', '100ms'], standbyPlace());
    expect(stderr).toMatch(/^hotwarp: Start one with.*\nhotwarp: It shows once it has begun to use CUDA or OpenCL.\n$/);
    expect(status).toBe(0);
    expect(stdout).toMatch(/^([\d:]{8} {2}No program of yours is using a GPU on standby.\n){2}$/);
  });

  test.each([
    [['4194305'], 'There is no process 4194305'],
    [['--interval', '1ms'], '--interval must be from 100 ms to an hour.'],
    [['--count', '0'], '--count must be 1 or more.'],
  ])('%j is refused', async (args, message) => {
    expect(await hotwarp(['top', ...args], standbyPlace())).toMatchObject({
      status: 2,
      stderr: expect.stringContaining(message),
    });
  });
});

describe.skipIf(!hasOpenCl)('in a terminal', () => {
  test('keys choose, it fits after a resize, and Ctrl-Z gives back the terminal and the programs', async () => {
    const place = standbyPlace();
    const job = await startRanks(['--standby'], place);
    const session = startInTerminal(
      `stty -g; ${TOP}; stty -g; echo stopped; read line; fg; echo "status $?"; stty -g`,
      place,
    );
    await session.shows(/^> +\d+ +0 +<?\d+% +[\d,.]+ +[\d.]+ .?s {2}opencl_loop$[\s\S]*forward/m);
    expect(session.rows()).toHaveLength(24);
    session.type('\x1b[B');
    await session.shows(/^> +(\d+) +1 [\s\S]*Kernel of \1/m);
    session.child.kill('SIGUSR1');
    await session.shows(/^(.{0,50}\n){11}↑↓.{47}…\n/);

    session.type('\x1a');
    await session.printed(/stopped/);
    for (const pid of job.rankPids) await untilAsleep(pid, place);
    session.type('\n');
    await until(async () => (await holderOf(job.rankPids[0], place)) !== 0);
    await session.shows(/^> +\d+ +1 +<?\d+%/m);
    session.type('q');
    const { stdout } = await session.ended;
    const [modes] = stdout.split('\r\n');
    expect(stdout).toContain(`${LEAVE}${modes}\r\nstopped`);
    expect(stdout.endsWith(`${LEAVE}status 0\r\n${modes}\r\n`)).toBe(true);
    expect(stdout).not.toContain('\x1b[2J');
  });

  test.each([
    ['Ctrl-C', 0, (session) => session.type('\x03')],
    ['SIGTERM', 143, (session) => process.kill(session.topPid(), 'SIGTERM')],
    ['SIGHUP', 129, (session) => process.kill(session.topPid(), 'SIGHUP')],
  ])('%s restores it', async (_, status, end) => {
    const session = startInTerminal(`stty -g; ${TOP}; echo "status $?"; stty -g`, standbyPlace());
    await session.shows(/No program of yours is using a GPU on standby.\nStart one with: hotwarp record --standby/);
    end(session);
    const { stdout } = await session.ended;
    expect(stdout.split(LEAVE)[1]).toContain(`status ${status}\r\n${stdout.split('\r\n')[0]}\r\n`);
  });

  test('an error is printed on the restored screen', async () => {
    const place = standbyPlace();
    writeFileSync(join(place.cwd, 'fault.cjs'), `process.on('SIGUSR2', () => { throw new Error('planted'); });`);
    const session = startInTerminal(`stty -g; NODE_OPTIONS='-r ./fault.cjs' ${TOP}; stty -g`, place);
    await session.shows(/No program/);
    process.kill(session.topPid(), 'SIGUSR2');
    const { stdout } = await session.ended;
    expect(stdout.split(LEAVE)[1]).toContain('planted');
    expect(stdout.endsWith(`\n${stdout.split('\r\n')[0]}\r\n`)).toBe(true);
  });

  test('when the terminal closes, it ends and the program sleeps', async () => {
    const place = standbyPlace();
    const loop = await startLoop(['--standby'], place);
    const session = startInTerminal(`${TOP}; true`, place);
    await session.shows(/forward/);
    const pid = session.topPid();
    await session.finish();
    await until(() => identityOf(pid) === undefined);
    await untilAsleep(loop.programPid, place);
  });
});
