// The collector on standby, on PoCL, as a client of its socket sees it.

import { chmodSync, existsSync, mkdirSync, readdirSync, readFileSync, rmSync, statSync, utimesSync } from 'node:fs';
import { constants } from 'node:os';
import { basename, join } from 'node:path';
import { beforeAll, describe, expect, test } from 'vitest';
import { FAKE_ENV, FAKE_PROGRAM } from '../support/fake-cuda.js';
import { OPENCL_ENV } from '../support/opencl.js';
import { run, scratchFolder } from '../support/run.js';
import { recordsOf, Type } from '../support/spool-records.js';
import { OPENCL_LOOP, standbyPlace, start } from '../support/standby.js';
import { collectorVariables, connectTo, factsIn, readRing, segmentNumbers, until } from '../support/standby-socket.js';
import { hasOpenCl } from '../support/tools.js';

let variables;
beforeAll(async () => {
  if (hasOpenCl) variables = await collectorVariables(OPENCL_ENV);
});

async function onStandby(env, command = [OPENCL_LOOP]) {
  const place = standbyPlace({ env: { ...variables, HOTWARP_STANDBY: '1', ...env } });
  const sockets = place.env.HOTWARP_STANDBY_FOLDER;
  const program = start(command, place);
  const pid = Number((await program.printed(/ready (\d+)\n/))[1]);
  return { program, pid, cwd: place.cwd, sockets, connect: () => connectTo(sockets, pid) };
}

async function limitFiles(pid, bytes) {
  expect((await run(['prlimit', `--pid=${pid}`, `--fsize=${bytes}:`])).status).toBe(0);
}

function procFile(pid, name) {
  return existsSync(`/proc/${pid}/${name}`) ? readFileSync(`/proc/${pid}/${name}`, 'utf8') : '';
}

const kindsOf = (facts) => facts.map(({ kind }) => kind);
const countOf = (kernels, wanted) => kernels.filter(({ name }) => name === wanted).length;

describe.skipIf(!hasOpenCl)('asleep between windows', () => {
  test('each window has its own kernels and the ranges that were open, and nothing is left behind', async () => {
    const { program, pid, cwd, sockets, connect } = await onStandby();
    for (let round = 0; round < 3; ++round) {
      const client = await connect();
      const { folder } = client.hello;
      expect(client.hello).toMatchObject({ kind: 'hello', protocol: 1, pid, keepLastNs: '0', holder: 0 });
      if (round === 0) expect(readdirSync(sockets)).toEqual([`${pid}.socket`]);
      const before = await program.order();
      const awake = await client.ask('wake');
      const first = await program.order();
      await program.order();
      const last = await program.order();
      const asleep = await client.ask('sleep');
      const after = await program.order();
      expect([awake.kind, asleep.kind, asleep.reason]).toEqual(['awake', 'asleep', 'asked']);

      const { facts, segments, kernels, ranges } = readRing(folder);
      expect([segments[0].number, segments.at(-1).number + 1]).toEqual([awake.segment, asleep.segment]);
      expect(countOf(kernels, 'forward')).toBeGreaterThanOrEqual(last - first);
      expect(countOf(kernels, 'forward')).toBeLessThanOrEqual(after - before);
      expect(kernels.filter(({ startNs }) => startNs < BigInt(awake.timeNs))).toEqual([]);
      expect(ranges[0]).toMatchObject({ name: 'serving', edge: 'push', isCarried: true });
      expect(ranges[0].timeNs).toBeLessThan(segments[0].startNs);
      expect(ranges.map(({ name }) => name)).toContain(`step ${first}`);
      expect([facts[0].kind, facts.at(-1).kind]).toEqual(['process', 'asleep']);
      expect(kindsOf(facts)).toEqual(expect.arrayContaining(['device', 'program', 'awake']));
      client.close();
      await until(() => segmentNumbers(folder).length === 0);
    }
    expect(await program.finish()).toMatchObject({ status: 0, stderr: '' });
    expect([readdirSync(cwd), readdirSync(sockets)]).toEqual([['sockets'], []]);
  });

  test('one client holds it at a time, and one that dies lets it sleep', async () => {
    const { connect } = await onStandby();
    const first = await connect();
    await first.ask('wake');
    const second = await connect();
    expect(second.hello.holder).toBe(process.pid);
    second.tell('sleep');
    expect(await second.ask('wake')).toEqual({ kind: 'busy', holder: process.pid });
    first.close();
    await until(() => segmentNumbers(first.hello.folder).length === 0);
    expect(await second.ask('wake')).toMatchObject({ kind: 'awake' });
    second.tell('release');
    await until(() => segmentNumbers(first.hello.folder).length === 0);
    expect((await connect()).hello.holder).toBe(0);
  });

  test('segments go once the holder has them', async () => {
    const client = await (await onStandby()).connect();
    const { segment } = await client.ask('wake');
    await until(() => segmentNumbers(client.hello.folder).length > 2);
    expect(segmentNumbers(client.hello.folder)[0]).toBe(segment);
    client.tell(`have ${segment + 2}`);
    await until(() => segmentNumbers(client.hello.folder)[0] === segment + 2);
  });

  test('a program that exits in a window leaves the folder to the holder', async () => {
    const { program, sockets, connect } = await onStandby();
    const client = await connect();
    await client.ask('wake');
    await program.order();
    await program.finish();
    const asleep = await client.next();
    expect(asleep).toMatchObject({ kind: 'asleep', reason: 'exit' });
    const { facts, kernels } = readRing(client.hello.folder, 0, asleep.segment);
    expect(facts.at(-1)).toMatchObject({ kind: 'end', status: 0 });
    expect(countOf(kernels, 'update')).toBeGreaterThan(0);
    expect(readdirSync(sockets)).toEqual([basename(client.hello.folder)]);
  });

  test('even the shortest window says where the program waits, and no sampler is left after it', async () => {
    const { program, pid, connect } = await onStandby();
    const samplers = () => ['maps', 'timers'].map((name) => procFile(pid, name).match(/perf_event|ClockID/g));
    const descriptors = () => readdirSync(`/proc/${pid}/fd`);
    await program.order('stall');
    await until(() => procFile(pid, 'syscall').split(' ')[1] === '0x0');
    const before = [samplers(), descriptors()];
    expect(before[0]).toEqual([null, null]);
    const client = await connect();
    client.tell('wake\nsleep');
    await client.next();
    await client.next();
    expect(readRing(client.hello.folder).blocks).toContainEqual({ thread: pid, systemCall: 'read' });
    expect([samplers(), descriptors()]).toEqual(before);
  });

  test('a full disk ends the window, and a later one has all definitions', async () => {
    const { program, pid, connect } = await onStandby();
    const client = await connect();
    const { folder } = client.hello;
    // First the definitions do not fit, and then a segment does not.
    await limitFiles(pid, 100);
    await client.ask('wake');
    const failure = { kind: 'asleep', reason: 'write-failed', errno: constants.errno.EFBIG };
    expect(await client.next()).toMatchObject(failure);
    expect(segmentNumbers(folder)).toEqual([]);

    await limitFiles(pid, 'unlimited');
    await client.ask('wake');
    await until(() => readRing(folder).kernels.length > 0);
    await limitFiles(pid, 100);
    expect(await client.next()).toMatchObject(failure);
    const { facts, segments, kernels } = readRing(folder);
    expect(kindsOf(facts).filter((kind) => kind === 'process' || kind === 'program')).toEqual(['process', 'program']);
    expect(countOf(kernels, 'forward') + countOf(kernels, 'update')).toBe(kernels.length);
    expect(segments.every(({ isWhole }) => isWhole)).toBe(true);
    expect(await program.finish()).toMatchObject({ status: 0, stderr: '' });
  });

  test('its socket and definitions come back after the folder has been cleaned', async () => {
    const { sockets, connect } = await onStandby();
    const first = await connect();
    await first.ask('wake');
    await first.ask('sleep');
    first.close();
    await until(() => segmentNumbers(first.hello.folder).length === 0);
    rmSync(sockets, { recursive: true });
    const second = await connect();
    await second.ask('wake');
    const kinds = kindsOf(readRing(second.hello.folder).facts);
    expect([kinds[0], kinds.filter((kind) => kind === 'awake').length]).toEqual(['process', 2]);
  });

  test('a folder that others can enter is not used, and the program runs on', async () => {
    const open = scratchFolder();
    chmodSync(open, 0o755);
    const { program } = await onStandby({ HOTWARP_STANDBY_FOLDER: open });
    expect(readdirSync(open)).toEqual([]);
    const { status, stderr } = await program.finish();
    expect([status, stderr]).toEqual([0, expect.stringContaining('mode 0700')]);
  });
});

describe.skipIf(!hasOpenCl)('a flight recorder', () => {
  const RING = { HOTWARP_KEEP_LAST_NS: '200000000' };
  const ringOf = async ({ connect }) => (await connect()).hello.folder;

  test('forgets the old, but keeps what came before a hang, for every attach and after a kill', async () => {
    const standby = await onStandby(RING);
    const { program, pid } = standby;
    const ring = await ringOf(standby);
    await until(() => segmentNumbers(ring)[0] > 1);
    const step = await program.order('hang');
    const hasGap = (numbers) => numbers.at(-1) - numbers[0] >= numbers.length;
    await until(() => hasGap(segmentNumbers(ring)));

    const expectHang = ({ kernels, ranges, blocks, segments }) => {
      expect(kernels.filter(({ startNs }) => startNs === 0n).map(({ name }) => name)).toEqual(['stuck']);
      expect(countOf(kernels, 'update')).toBeGreaterThan(0);
      expect(ranges.slice(-2).map(({ name }) => name)).toEqual(['serving', `step ${step}`]);
      expect(blocks).toContainEqual({ thread: pid, systemCall: 'futex' });
      expect(segments[0].number).toBeGreaterThan(1);
    };
    let end;
    for (let round = 0; round < 2; ++round) {
      const client = await standby.connect();
      const { segment } = await client.ask('wake');
      end = (await client.ask('sleep')).segment;
      expectHang(readRing(ring, segment, end));
      client.close();
      await until(() => !segmentNumbers(ring).includes(end));
    }
    program.child.kill('SIGKILL');
    await program.ended;
    expectHang(readRing(ring));
  });

  test('stays within its bytes, and its definitions do not grow with the names of steps', async () => {
    const limit = 1 << 20;
    const standby = await onStandby({
      HOTWARP_KEEP_LAST_NS: '3600000000000',
      HOTWARP_RING_BYTES: String(limit),
      PAUSE_MS: '0',
    });
    const ring = await ringOf(standby);
    await until(() => segmentNumbers(ring)[0] > 3);
    await standby.program.finish();
    const [definitions, ...segments] = readdirSync(ring).sort();
    // The newest may have grown past its share since the last expiry.
    const sizes = segments.slice(0, -1).map((name) => statSync(join(ring, name)).size);
    expect(sizes.reduce((sum, size) => sum + size, 0)).toBeLessThanOrEqual(limit);
    expect(readFileSync(join(ring, definitions), 'latin1')).not.toMatch(/step \d/);
    expect(readRing(ring).facts.at(-1)).toMatchObject({ kind: 'end', status: 0 });
  });

  test('says that the disk is full, and goes on after a gap once there is room', async () => {
    const standby = await onStandby({ HOTWARP_KEEP_LAST_NS: '3600000000000' });
    const ring = await ringOf(standby);
    await until(() => segmentNumbers(ring).length > 0);
    await limitFiles(standby.pid, 0);
    await standby.program.printed(/loses records while it cannot write/, 'stderr');
    const last = segmentNumbers(ring).at(-1);
    await limitFiles(standby.pid, 'unlimited');
    await until(() => readRing(ring, last + 1).kernels.length > 0);
    expect(segmentNumbers(ring)).not.toContain(last + 1);
    expect((await standby.program.finish()).status).toBe(0);
  });

  test('saves a slow step with what preceded it, and no more often than allowed', async () => {
    const saved = scratchFolder();
    // A folder from an earlier run is left alone.
    mkdirSync(join(saved, 'slow-1'));
    utimesSync(join(saved, 'slow-1'), 0, 0);
    const env = { ...RING, HOTWARP_SLOW_STEP_PREFIX: join(saved, 'slow-'), HOTWARP_SLOW_STEP_SAVES: '2' };
    const standby = await onStandby({ ...env, SLOW_MS: '800' });
    const { program } = standby;
    const ring = await ringOf(standby);
    // On a busy machine it may take the planted step for usual, or find another first.
    while (!program.output.stderr.includes('slow step')) {
      const from = segmentNumbers(ring).at(-1) ?? 0;
      await until(() => segmentNumbers(ring).at(-1) > from + 4);
      program.child.stdin.write('slow\n');
    }
    const { stderr } = await program.finish();
    expect(stderr).toMatch(/^hotwarp: slow step in process \d+: .* Saved in .*slow-2, the last that may be saved\n$/);
    expect([readdirSync(saved).sort(), readdirSync(join(saved, 'slow-1'))]).toEqual([['slow-1', 'slow-2'], []]);
    const copy = join(saved, 'slow-2', basename(ring));
    expect(existsSync(join(copy, 'slow-step'))).toBe(true);
    const { facts, kernels } = readRing(copy);
    const { symbol, startNs, gapNs } = facts.find(({ kind }) => kind === 'slow-step');
    const starts = kernels.filter(({ name }) => name === symbol).map((kernel) => kernel.startNs);
    const before = starts.indexOf(BigInt(startNs));
    expect(before).toBeGreaterThan(0);
    expect(starts[before + 1] - starts[before]).toBe(BigInt(gapNs));
  });
});

describe.skipIf(!hasOpenCl)('the end of a process', () => {
  const startFake = (steps, env) => {
    const place = standbyPlace({ isCuda: true, env: { ...variables, ...FAKE_ENV, HOTWARP_STANDBY: '1', ...env } });
    return { ...start([FAKE_PROGRAM, ...steps.split(' ')], place), sockets: place.env.HOTWARP_STANDBY_FOLDER };
  };

  test.each(['exit:3', '_exit:3', 'raise:15', 'crash', 'close-all'])('%s leaves nothing on standby', async (step) => {
    const { ended, sockets } = startFake(`init launch:k:5 sleep:100 ${step}`);
    expect([(await ended).stderr, readdirSync(sockets)]).toEqual(['', []]);
  });

  test('a fatal signal in a window is told to the holder', async () => {
    const { pid, child, printed, ended, sockets } = startFake('init push:outer say:ready sleep:600000');
    await printed(/ready/);
    const client = await connectTo(sockets, pid);
    await client.ask('wake');
    child.kill('SIGTERM');
    expect(await client.next()).toMatchObject({ kind: 'asleep', reason: 'exit' });
    expect((await ended).signal).toBe('SIGTERM');
    expect(readRing(client.hello.folder).facts.at(-1)).toMatchObject({ kind: 'end', signal: 15 });
  });

  test("a forked child has a socket and a ring of its own, and does not keep its parent's alive", async () => {
    const parent = startFake('push:parent sleep:100 fork push:child say:ready sleep:600000');
    await parent.printed(/ready/);
    const childPid = await until(() =>
      readdirSync(parent.sockets)
        .map((name) => Number.parseInt(name, 10))
        .find((pid) => pid !== parent.pid),
    );
    const clients = await Promise.all([parent.pid, childPid].map((pid) => connectTo(parent.sockets, pid)));
    for (const client of clients) await client.ask('wake');
    expect(clients.map(({ hello }) => readRing(hello.folder).ranges[0].name)).toEqual(['parent', 'child']);
    parent.child.kill('SIGKILL');
    expect(await clients[0].next()).toBeUndefined();
    expect(await clients[1].ask('sleep')).toMatchObject({ reason: 'asked' });
  });
});

test.skipIf(!hasOpenCl)('a plain spool sleeps before --delay and after --duration', async () => {
  const folder = scratchFolder();
  const window = { HOTWARP_DELAY_NS: '1500000000', HOTWARP_DURATION_NS: '1000000000' };
  const { program } = await onStandby({ HOTWARP_STANDBY: '', HOTWARP_SPOOL: folder, ...window });
  const changes = () => {
    const facts = readdirSync(folder).flatMap((name) => factsIn(recordsOf(readFileSync(join(folder, name)))));
    return kindsOf(facts).filter((kind) => kind === 'awake' || kind === 'asleep');
  };
  await until(() => changes().includes('asleep'));
  expect((await program.finish()).status).toBe(0);
  expect(changes()).toEqual(['awake', 'asleep']);
});

test.skipIf(!hasOpenCl)('a plain spool wakes within the range that --range names, and lingers after it', async () => {
  const folder = scratchFolder();
  const steps = 'init launch:before:1 push:on launch:in:1 pop push:on launch:in:1 pop sleep:600000'.split(' ');
  start([FAKE_PROGRAM, ...steps], { env: { ...variables, ...FAKE_ENV, HOTWARP_SPOOL: folder, HOTWARP_RANGE: 'on' } });
  const records = () => readdirSync(folder).flatMap((name) => recordsOf(readFileSync(join(folder, name))));
  await until(() => kindsOf(factsIn(records())).includes('asleep'));
  expect(kindsOf(factsIn(records())).filter((kind) => kind === 'awake')).toHaveLength(1);
  expect(records().filter(({ type }) => type === Type.kernel)).toHaveLength(2);
});
