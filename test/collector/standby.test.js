// The collector on standby, on PoCL, as a client of its socket sees it.

import { existsSync, readdirSync } from 'node:fs';
import { beforeAll, describe, expect, test } from 'vitest';
import { OPENCL_ENV } from '../support/opencl.js';
import { OPENCL_LOOP, standbyPlace, start } from '../support/standby.js';
import { collectorVariables, connectTo, readRing, segmentNumbers, until } from '../support/standby-socket.js';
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

  test.each([['quit', { status: 0 }]])(
    'a program that ends in a window by %s leaves the folder to the holder',
    async (order, ending) => {
      const { program, pid, sockets, connect } = await onStandby();
      const client = await connect();
      await client.ask('wake');
      await program.order();
      await program.order();
      program.child.stdin.write(`${order}\n`);
      const asleep = await client.next();
      await program.ended;
      expect(asleep).toMatchObject({ kind: 'asleep', reason: 'exit' });
      const { facts, kernels } = readRing(client.hello.folder, 0, asleep.segment);
      expect(facts.at(-1)).toMatchObject({ kind: 'end', ...ending });
      expect(countOf(kernels, 'update')).toBeGreaterThan(0);
      expect(existsSync(`${sockets}/${pid}.socket`)).toBe(false);
    },
  );
});
