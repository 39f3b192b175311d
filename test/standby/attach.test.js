// `attach` on programs that sleep, on PoCL.

import { chmodSync, existsSync, mkdirSync, readdirSync, writeFileSync } from 'node:fs';
import { join } from 'node:path';
import { describe, expect, test } from 'vitest';
import { attach } from '../../dist/index.js';
import { Connection } from '../../dist/standby/connection.js';
import { findStandby } from '../../dist/standby/processes.js';
import { HOTWARP } from '../support/examples.js';
import { hotwarp, reportOf, rowsOf, run, unwrapped } from '../support/run.js';
import {
  awaitSteps,
  numbersFrom,
  OPENCL_LOOP,
  standbyPlace,
  start,
  startHotwarp,
  startLoop,
  startRanks,
  until,
  wholeStepsIn,
} from '../support/standby.js';
import { hasOpenCl } from '../support/tools.js';

const RIGHT = { status: 0, stdout: expect.stringMatching(/right after \d+ steps\n$/) };

/** Resolves once it is recording. */
async function startAttach(args, place) {
  const attaching = startHotwarp(['attach', ...args.map(String)], place);
  await attaching.printed(/Recording/, 'stderr');
  return attaching;
}

function interrupt(attaching, signal = 'SIGINT') {
  attaching.child.kill(signal);
  return attaching.ended;
}

async function holderOf(pid, { env }) {
  const connection = await Connection.open({ pid, folder: env.HOTWARP_STANDBY_FOLDER });
  connection.close();
  return connection.hello.holder;
}

async function refusalOf(pid, place, ...flags) {
  const { status, stderr } = await hotwarp(['attach', String(pid), ...flags], place);
  expect(status).toBe(2);
  return unwrapped(stderr);
}

const ranksIn = async (path) => (await rowsOf(path, 'SELECT rank FROM processes ORDER BY rank')).flat();
const segmentsIn = ({ env }) =>
  readdirSync(env.HOTWARP_STANDBY_FOLDER, { recursive: true }).filter((name) => name.includes('segment-'));

describe.skipIf(!hasOpenCl)('attach', () => {
  test('standby alone says how to attach, saves nothing, and ends as the program does', async () => {
    const place = standbyPlace();
    const loop = await startLoop(['--standby'], place);
    expect(readdirSync(place.env.HOTWARP_STANDBY_FOLDER)).toEqual([`${loop.programPid}.socket`]);
    await loop.order('crash');
    expect(await loop.ended).toMatchObject({
      signal: 'SIGABRT',
      stderr: `hotwarp: On standby. To record it: hotwarp attach ${loop.programPid}\n`,
    });
    expect(readdirSync(place.cwd).filter((name) => !name.startsWith('core'))).toEqual(['sockets']);
  });

  test('each of many windows holds every kernel of its time, no others, and the ranges that were open', async () => {
    const place = standbyPlace();
    const loop = await startLoop(['--standby'], place);
    for (let window = 0; window < 10; window++) {
      const before = await loop.order();
      const closing = new AbortController();
      let inside;
      const { path, ending } = await attach(loop.pid, {
        output: join(place.cwd, 'window'),
        force: true,
        signal: closing.signal,
        onAwake: () => {
          inside = awaitSteps(loop).finally(() => closing.abort());
        },
      });
      const after = await loop.order();
      const steps = await wholeStepsIn(path);
      expect(ending).toEqual({ how: 'running' });
      expect(steps).toEqual(expect.arrayContaining(await inside));
      expect(steps).toEqual(numbersFrom(Math.max(before, steps[0]), Math.min(after, steps.at(-1) + 1)));
      expect(await rowsOf(path, 'SELECT name, start_ns FROM ranges WHERE depth = 0')).toEqual([['serving', 0]]);
    }
    await until(() => segmentsIn(place).length === 0);
    expect(await loop.finish()).toMatchObject(RIGHT);
    expect(readdirSync(place.env.HOTWARP_STANDBY_FOLDER)).toEqual([]);
  });

  test('Ctrl-C saves a long window, which was copied as it came, and prints the first screen', async () => {
    const place = standbyPlace();
    const loop = await startLoop(['--standby'], place);
    const attaching = await startAttach([loop.programPid], place);
    const first = await loop.order();
    await until(() => segmentsIn(place).length > 0 && !segmentsIn(place).some((name) => /0[12]$/.test(name)));
    const end = await loop.order();
    const { status, stderr } = await interrupt(attaching);
    expect(status).toBe(0);
    expect(stderr).toMatch(`Recording process ${loop.programPid} until Ctrl-C.`);
    expect(stderr).toMatch(/forward.*Saved opencl_loop-1\.hotwarp/s);
    const path = join(place.cwd, 'opencl_loop-1.hotwarp');
    expect(await wholeStepsIn(path)).toEqual(expect.arrayContaining(numbersFrom(first, end)));
    expect(existsSync(join(path, 'spool'))).toBe(false);
    expect(await loop.finish()).toMatchObject(RIGHT);
  });

  test('a tree of ranks, or a list of them, gives one profile', async () => {
    const place = standbyPlace();
    const job = await startRanks(['--standby'], place);
    for (const pids of [[job.pid], [...job.rankPids, process.ppid + 2 ** 22]]) {
      const args = ['attach', ...pids.map(String), '--duration', '50ms', '-qfo', 'job'];
      expect(await hotwarp(args, place)).toMatchObject({
        status: 0,
        stderr: expect.stringMatching(/2 processes for 50/),
      });
      const { warnings } = await reportOf(join(place.cwd, 'job'));
      expect(await ranksIn(join(place.cwd, 'job'))).toEqual([0, 1]);
      expect(/There is no process/.test(warnings.join())).toBe(pids.length > 1);
    }
    expect((await job.finish()).stdout.match(/right/g)).toHaveLength(2);
  });

  test.each([
    ['exit', (loop) => loop.finish(), { ended: 'exited', exitStatus: 0 }],
    ['SIGKILL', (loop) => process.kill(loop.programPid, 'SIGKILL'), { ended: 'unknown' }],
  ])("the program's %s closes the window, and leaves nothing behind", async (_, end, completeness) => {
    const place = standbyPlace();
    const loop = await startLoop(['--standby'], place);
    const attaching = await startAttach([loop.pid, '-qo', 'p'], place);
    const steps = await awaitSteps(loop);
    const newest = () => Math.max(0, ...segmentsIn(place).map((name) => Number(name.slice(-8))));
    const holdingSteps = newest() + 1;
    await until(() => newest() > holdingSteps);
    await end(loop);
    expect((await attaching.ended).status).toBe(0);
    expect(await wholeStepsIn(join(place.cwd, 'p'))).toEqual(expect.arrayContaining(steps));
    expect((await reportOf(join(place.cwd, 'p'))).completeness).toMatchObject(completeness);
    await loop.ended;
    expect(await findStandby(undefined, place.env)).toEqual([]);
    expect(readdirSync(place.env.HOTWARP_STANDBY_FOLDER)).toEqual([]);
  });

  test('a second attach is told who has the process, and holds no other of the tree', async () => {
    const place = standbyPlace();
    const job = await startRanks(['--standby'], place);
    const [free, held] = job.rankPids;
    const first = await startAttach([held, '-qo', 'first'], place);
    expect(await refusalOf(job.pid, place, '-o', 'second')).toMatch(
      `Process ${held} is already being recorded by hotwarp attach, process ${first.pid}.`,
    );
    expect(existsSync(join(place.cwd, 'second'))).toBe(false);
    expect(await holderOf(free, place)).toBe(0);
    expect((await interrupt(first, 'SIGTERM')).status).toBe(0);
  });

  test('of two that start at once, one gets the whole tree', async () => {
    const place = standbyPlace();
    const job = await startRanks(['--standby'], place);
    const closing = new AbortController();
    const attaching = ['a', 'b'].map((name) =>
      attach(job.pid, { output: join(place.cwd, name), signal: closing.signal }),
    );
    await expect(Promise.race(attaching)).rejects.toThrow(/already being recorded/);
    closing.abort();
    const { path } = await Promise.any(attaching);
    expect(await ranksIn(path)).toEqual([0, 1]);
  });

  test('after attach is killed the program sleeps again, what was copied opens, and a later attach works', async () => {
    const place = standbyPlace();
    const loop = await startLoop(['--standby'], place);
    const killed = await startAttach([loop.pid, '-o', 'p'], place);
    await until(() => segmentsIn(place).length > 0 && !segmentsIn(place).some((name) => /0[12]$/.test(name)));
    await interrupt(killed, 'SIGKILL');
    await until(async () => segmentsIn(place).length === 0 && (await holderOf(loop.programPid, place)) === 0);
    const { warnings, totals } = await reportOf(join(place.cwd, 'p'));
    expect(totals.kernelLaunches).toBeGreaterThan(0);
    expect(warnings.join()).toMatch(/hotwarp attach is still recording it, or was killed/);
    expect(warnings.join()).not.toMatch(/without notice/);

    expect(await refusalOf(loop.pid, place, '-o', 'p')).toMatch(/already exists. Add --force/);
    const later = await startAttach([loop.pid, '-qfo', 'p'], place);
    const steps = await awaitSteps(loop);
    await interrupt(later);
    expect(await wholeStepsIn(join(place.cwd, 'p'))).toEqual(expect.arrayContaining(steps));
    expect(await loop.finish()).toMatchObject(RIGHT);
  });

  const canMount = hasOpenCl && run(['unshare', '-rm', 'mount', '-t', 'tmpfs', 'none', standbyPlace().cwd]);

  test.for([
    ['the program', 'sockets', /could not write to \S+sockets \(no space left on device\), and went on/],
    ['attach', 'p', /could not be copied \(ENOSPC: no space left on device\)/],
  ])('a full disk for %s ends the window, and what there is opens', async ([, folder, warning], { skip }) => {
    skip((await canMount).status !== 0);
    const place = standbyPlace({ env: { H: HOTWARP.join(' '), PAUSE_MS: '0' } });
    // The disk fills once the window has some work, however fast the program is.
    const script = `mkdir ${folder}; mount -t tmpfs -o size=64m,mode=700 none ${folder} || exit; mkfifo orders
      $H record --standby ${OPENCL_LOOP} <orders | {
        read _ pid
        { $H attach $pid -qo p; touch ended; } &
        until [ -e ended ]; do
          [ -z "$(find p -size +500k)" ] || cat /dev/zero >>${folder}/filler
          sleep 0.01
        done 2>/dev/null
        rm ${folder}/filler; cp -r p copy; echo quit >orders; cat
      } &
      exec 3>orders; wait`;
    expect(await start(['unshare', '-rm', 'sh', '-c', script], place).ended).toMatchObject(RIGHT);
    const { warnings, totals, completeness } = await reportOf(join(place.cwd, 'copy'));
    expect(warnings.join()).toMatch(warning);
    expect(totals.kernelLaunches).toBeGreaterThan(0);
    expect(completeness.ended).toBe('running');
  });
});

describe.skipIf(!hasOpenCl)('attach says why it cannot, and leaves the process alone', () => {
  const WAITING = ['sh', '-c', 'echo ready; cat'];

  test.each([
    ['not on standby', [], /\(sh\) is not on standby.*hotwarp record --standby PROGRAM/],
    ['without GPU work', [...HOTWARP, '--standby'], /is on standby, but has not used a GPU yet/],
    ['under record', [...HOTWARP, '-qo', 'p'], /is being recorded already.*hotwarp report \S+\/p /],
  ])('%s', async (_, wrapper, message) => {
    const place = standbyPlace();
    const running = start([...wrapper, ...WAITING], place);
    await running.printed(/ready/);
    expect(await refusalOf(running.pid, place)).toMatch(message);
    expect((await running.finish()).status).toBe(0);
    await expect(attach(running.pid)).rejects.toThrow(/There is no process \d+.*--keep-last/);
  });

  test.each(['--standby', '--keep-last=5s'])('under %s, before hotwarp has started it', async (flag) => {
    const { cwd, env } = standbyPlace();
    const compiler = join(cwd, 'slow-compiler');
    writeFileSync(compiler, '#!/bin/sh\nexec sleep 60\n', { mode: 0o755 });
    const place = { cwd, env: { ...env, CXX: compiler, HOTWARP_CXXFLAGS: '-g', HOTWARP_CACHE: join(cwd, 'cache') } };
    const running = startHotwarp([flag, ...WAITING], place);
    await running.printed(/Compiling the collector/, 'stderr');
    expect(await refusalOf(running.pid, place)).toContain(`${running.pid} is hotwarp, whose program has not started`);
  });

  test('stopped, or with its folder open to others', async () => {
    const place = standbyPlace();
    const loop = await startLoop(['--standby'], place);
    process.kill(loop.programPid, 'SIGSTOP');
    expect(await refusalOf(loop.programPid, place)).toMatch(/is stopped.*kill -CONT/);
    process.kill(-loop.pid, 'SIGCONT');
    chmodSync(place.env.HOTWARP_STANDBY_FOLDER, 0o777);
    await expect(attach(loop.pid)).rejects.toThrow(/sockets is not a folder that only you can open/);
    expect(await loop.finish()).toMatchObject(RIGHT);
  });

  test.skipIf(process.geteuid() !== 0)("another user's", async () => {
    const running = start(WAITING, { uid: 65534, cwd: '/' });
    await running.printed(/ready/);
    await expect(attach(running.pid)).rejects.toThrow(/belongs to another user \(id 65534\)/);
    expect((await running.finish()).status).toBe(0);
  });

  test("a place that holds the user's files", async () => {
    const place = standbyPlace();
    mkdirSync(join(place.cwd, 'mine'));
    writeFileSync(join(place.cwd, 'mine/notes.txt'), '');
    await expect(attach(process.pid, { output: join(place.cwd, 'mine'), force: true })).rejects.toThrow(
      /is not a profile/,
    );
  });
});
