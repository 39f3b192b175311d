// The client against a socket that answers as a collector in trouble would.

import { once } from 'node:events';
import { mkdirSync } from 'node:fs';
import { createServer } from 'node:net';
import { join } from 'node:path';
import { afterEach, expect, onTestFinished, test, vi } from 'vitest';
import { Follower } from '../../dist/standby/follower.js';
import { findStandby } from '../../dist/standby/processes.js';
import { scratchFolder } from '../support/run.js';

const HELLO = { kind: 'hello', protocol: 1, pid: process.pid, folder: '/none.ring', keepLastNs: '0', holder: 0 };
const AWAKE = { kind: 'awake', segment: 4, timeNs: '1' };

/** It says `messages` to each client, whatever that asks. */
async function listen(...messages) {
  const folder = join(scratchFolder(), 'sockets');
  mkdirSync(folder, { mode: 0o700 });
  const sockets = [];
  const server = createServer((socket) => {
    sockets.push(socket.on('error', () => {}).resume());
    socket.write(messages.map((message) => `${JSON.stringify(message)}\n`).join(''));
  });
  await once(server.listen(join(folder, `${process.pid}.socket`)), 'listening');
  onTestFinished(() => server.close());
  return { target: { pid: process.pid, folder }, sockets };
}

afterEach(() => vi.useRealTimers());

async function withTimeRacing(waiting) {
  vi.useFakeTimers({ toFake: ['setTimeout', 'clearTimeout'] });
  const racing = setInterval(() => vi.advanceTimersByTime(60_000), 10);
  return waiting().finally(() => clearInterval(racing));
}

test('a process that never answers is given up on', async () => {
  const { target } = await listen();
  await expect(withTimeRacing(() => Follower.wake(target))).rejects.toThrow(/did not answer within 10.0 s/);
});

test('so is one that does not say that it sleeps', async () => {
  const follower = await Follower.wake((await listen(HELLO, AWAKE)).target);
  await withTimeRacing(() => follower.stop());
  follower.close();
  expect(follower.end.reason).toBe('silent');
});

test("a holder that was dropped takes nothing of what may be another's window", async () => {
  const { target, sockets } = await listen(HELLO, AWAKE);
  const follower = await Follower.wake(target);
  sockets[0].destroy();
  await follower.ended;
  follower.close();
  expect(follower.end).toEqual({ reason: 'dropped', segment: 4 });
});

test('another version of the protocol is refused', async () => {
  const { target } = await listen({ ...HELLO, protocol: 2 });
  await expect(Follower.wake(target)).rejects.toThrow(/another version of hotwarp/);
});

test('a process outside the tree that is asked for hears nothing of us', async () => {
  const { target, sockets } = await listen(HELLO, AWAKE);
  const env = { HOTWARP_STANDBY_FOLDER: target.folder };
  expect(await findStandby([2 ** 22 + 1], env)).toEqual([]);
  (await Follower.wake(target)).close();
  expect(sockets).toHaveLength(1);
  expect(await findStandby(undefined, env)).toEqual([target]);
});
