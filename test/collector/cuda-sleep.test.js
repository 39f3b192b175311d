// How deeply CUPTI sleeps. The fake one aborts where the real one would hang, crash or lose track of a thread.

import { setTimeout as sleep } from 'node:timers/promises';
import { describe, expect, test } from 'vitest';
import { compileCubin } from '../support/cubins.js';
import { FAKE_PROGRAM, recordFake } from '../support/fake-cuda.js';
import { hotwarp, reportOf } from '../support/run.js';
import { standbyPlace, startHotwarp, until } from '../support/standby.js';
import { connectTo, readRing } from '../support/standby-socket.js';
import { hasFakes, nvcc } from '../support/tools.js';

async function startOnStandby(steps, { flags = [], ready = /serving/, env } = {}) {
  const place = standbyPlace({ isCuda: true, env });
  const program = ['sh', '-c', 'echo $$; exec "$@"', 'sh', FAKE_PROGRAM, ...steps.split(' ')];
  const server = startHotwarp(['--standby', ...flags, ...program], place);
  await server.printed(ready);
  const pid = Number.parseInt(server.output.stdout, 10);
  const client = await connectTo(place.env.HOTWARP_STANDBY_FOLDER, pid);
  let questions = 0;
  const state = async () => {
    server.child.stdin.write('\n');
    return (await server.printed(new RegExp(`(?:CUPTI is (\\w+)\n){${++questions}}`)))[1];
  };
  /** It stays open until it has a kernel, unless none is to come. */
  const takeWindow = async ({ isEmpty = false } = {}) => {
    const { segment } = await client.ask('wake');
    await until(() => isEmpty || readRing(client.hello.folder, segment).kernels.length > 0);
    return readRing(client.hello.folder, segment, (await client.ask('sleep')).segment);
  };
  return { ...server, place, client, state, takeWindow };
}

const problemsOf = ({ facts }) => facts.flatMap(({ what }) => what ?? []);

describe.skipIf(!hasFakes)('CUPTI on standby', () => {
  test.each([
    ['one thread', 1, [], 'off', 'off'],
    ['several threads', 3, [], 'off', 'subscribed'],
    ['--no-deep-sleep', 1, ['--no-deep-sleep'], 'tracing', 'tracing'],
  ])('with %s', async (_, threads, flags, atFirst, afterwards) => {
    const server = await startOnStandby(`init serve:k:${threads}:1000`, { flags });
    expect(await server.state()).toBe(atFirst);
    for (let window = 0; window < 2; window++) {
      const { kernels, calls } = await server.takeWindow();
      const [ran, called] = [kernels, calls].map((rows) => new Set(rows.map(({ correlation }) => correlation)));
      expect([...called].filter((id) => !ran.has(id))).toEqual([]);
      // Threads can cross an edge in another order than that of their ids, which lets in a kernel from just outside.
      expect(ran.size - called.size).toBeLessThanOrEqual(2 * (threads - 1));
      await until(async () => (await server.state()) === afterwards);
    }
    expect((await server.finish()).status).toBe(0);
  });

  test.each([
    ['deep', []],
    ['light', ['--no-deep-sleep']],
  ])('a launch that is under way when %s sleep begins keeps its call', async (_, flags) => {
    const server = await startOnStandby('init say:started wait stall-launch:50 launch:k:1 wait', {
      flags,
      ready: /started/,
    });
    const { segment } = await server.client.ask('wake');
    server.child.stdin.write('\n');
    await server.printed(/stalled/);
    const held = readRing(server.client.hello.folder, segment, (await server.client.ask('sleep')).segment);
    expect([held.kernels.length, held.calls.length]).toEqual([1, 1]);
    expect((await server.finish()).status).toBe(0);
  });

  test.each([
    ['within calls', {}],
    ['entering calls', { FAKE_ENTRY_US: '200' }],
  ])('callbacks go off between windows, though threads are always %s', async (_, env) => {
    const server = await startOnStandby('init serve:k:4:20', { env });
    for (let window = 0; window < 10; window++) {
      await server.takeWindow();
      await until(async () => (await server.state()) === 'subscribed');
    }
    expect((await server.finish()).status).toBe(0);
  });

  test('windows hold every kernel and later call of a thread that CUPTI has lost', async () => {
    const round = 'on-thread:other:2 launch:lost:3 say:round wait';
    const server = await startOnStandby(`init say:started wait lose-thread ${round} ${round} ${round}`, {
      ready: /started/,
    });
    const counts = [];
    for (let window = 1; window <= 3; window++) {
      const { segment } = await server.client.ask('wake');
      server.child.stdin.write('\n');
      await server.printed(new RegExp(`(round\n){${window}}`));
      const held = readRing(server.client.hello.folder, segment, (await server.client.ask('sleep')).segment);
      counts.push(`${held.kernels.length} kernels, ${held.calls.length} calls`);
    }
    expect(counts).toEqual(['5 kernels, 4 calls', '5 kernels, 5 calls', '5 kernels, 5 calls']);
    expect((await server.finish()).status).toBe(0);
  });

  test('a program with graphs is never finalised', async () => {
    const server = await startOnStandby('init serve-graph:k:1:1000');
    for (let window = 0; window < 2; window++) expect(problemsOf(await server.takeWindow())).toEqual([]);
    expect(await server.state()).not.toBe('off');
    expect((await server.finish()).status).toBe(0);
  });

  test('a window that ends within a capture leaves the sampler alone until that is over', async () => {
    const server = await startOnStandby('init say:started wait capture-for:1000 serve:k:2:1000', { ready: /started/ });
    await server.client.ask('wake');
    server.child.stdin.write('\n');
    await server.printed(/capturing/);
    await server.client.ask('sleep');
    await server.printed(/serving/);
    expect(problemsOf(await server.takeWindow())).toEqual([]);
    expect((await server.finish()).status).toBe(0);
  });

  test('it is not started beside a kernel that does not end', async () => {
    const server = await startOnStandby('init hang:endless serve:k:1:1000');
    expect(problemsOf(await server.takeWindow({ isEmpty: true }))).toEqual(['gpu-busy']);
    expect(await server.state()).toBe('off');
    expect((await server.finish()).status).toBe(0);
  });

  test('a window waits for a start that a full queue holds up, and CUPTI then stays', async () => {
    const server = await startOnStandby('init serve:k:1:1000', { env: { FAKE_CROWDED_MS: '2500' } });
    const window = await server.takeWindow();
    expect(problemsOf(window)).toEqual([]);
    const facts = [window, ...window.segments].flatMap(({ facts }) => facts);
    const timeOf = (wanted) => facts.find(({ kind }) => kind === wanted).timeNs;
    expect(timeOf('sampling')).toBeLessThan(timeOf('awake'));
    await sleep(400);
    expect(await server.state()).toBe('subscribed');
    expect((await server.finish()).status).toBe(0);
  });

  test("the first wake gets a driver's lock that is hardly ever free", async () => {
    const server = await startOnStandby('init serve:k:1:1000', { env: { FAKE_LOCK_TRIES: '20' } });
    const window = await server.takeWindow();
    expect(problemsOf(window)).toEqual([]);
    expect(window.kernels.length).toBeGreaterThan(0);
    expect((await server.finish()).status).toBe(0);
  });

  test('a kernel that hangs within a window is written without times, and the program goes on', async () => {
    const server = await startOnStandby('init say:started wait hang:endless say:hung wait', { ready: /started/ });
    const { segment } = await server.client.ask('wake');
    server.child.stdin.write('\n');
    await server.printed(/hung/);
    const { kernels } = readRing(server.client.hello.folder, segment, (await server.client.ask('sleep')).segment);
    expect(kernels).toMatchObject([{ name: 'endless', startNs: 0n }]);
    expect((await server.finish()).status).toBe(0);
  });

  test.skipIf(!nvcc)('code that loaded before CUPTI started has its lines', async () => {
    const cubin = compileCubin('extern "C" __global__ void k(int* p) {\n  *p = 1;\n}', '-lineinfo');
    const server = await startOnStandby(`init module:${cubin.path} serve:k:1:1000`);
    server.client.close();
    await hotwarp(['attach', String(server.pid), '--duration', '500ms', '-qo', 'p'], server.place);
    const { kernels } = await reportOf(`${server.place.cwd}/p`);
    expect(kernels).toMatchObject([{ name: 'k', lines: [{ line: 1, share: 1 }] }]);
    expect(kernels[0].samples).toBeGreaterThan(0);
  });

  test.each([
    ['deep sleep', [], true],
    ['--no-deep-sleep', ['--no-deep-sleep'], false],
  ])('the report blames unknown code on %s only if CUPTI was off', async (_, flags, isBlamed) => {
    const server = await startOnStandby('init serve:k:1:1000', { flags });
    server.client.close();
    await hotwarp(['attach', String(server.pid), '--duration', '500ms', '-qo', 'p'], server.place);
    const { notices } = await reportOf(`${server.place.cwd}/p`);
    expect(notices.some(({ code }) => code === 'code-missing')).toBe(isBlamed);
    expect((await server.finish()).status).toBe(0);
  });
});

test.skipIf(!hasFakes)('a --range that follows a sleep has all of its launches, and no others', async () => {
  const steps = 'init launch:early:1 busy:500 launch:early:2 push:hot launch:wanted:3 pop launch:late:1';
  const { report } = await recordFake(steps, { flags: ['--range', 'hot'] });
  expect(report.kernels).toMatchObject([{ name: 'wanted', launches: 3 }]);
});

test.skipIf(!hasFakes)('the window after --delay opens though launches keep the driver to themselves', async () => {
  const place = standbyPlace({ isCuda: true, env: { FAKE_FULL_QUEUE: '1' } });
  const server = startHotwarp(['-qo', 'p', '--delay', '1500ms', FAKE_PROGRAM, 'init', 'serve:k:1:200'], place);
  await server.printed(/serving/);
  await sleep(2000);
  await server.finish();
  expect((await reportOf(`${place.cwd}/p`)).totals.kernelLaunches).toBeGreaterThan(100);
});
