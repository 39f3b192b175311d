// Programs on standby, which run until their standard input closes.

import { spawn } from 'node:child_process';
import { once } from 'node:events';
import { join } from 'node:path';
import { onTestFinished } from 'vitest';
import { HOTWARP } from './examples.js';
import { FAKE_ENV } from './fake-cuda.js';
import { OPENCL_ENV } from './opencl.js';
import { scratchFolder } from './run.js';
import { FAKES } from './tools.js';

/** test/programs/opencl_loop.cpp lists its orders. */
export const OPENCL_LOOP = join(FAKES, 'opencl_loop');

/** Options for `run` and `start`: a scratch folder, and a standby folder that no other test sees. */
export function standbyPlace({ isCuda = false, env } = {}) {
  const cwd = scratchFolder();
  return { cwd, env: { ...(isCuda ? FAKE_ENV : OPENCL_ENV), HOTWARP_STANDBY_FOLDER: join(cwd, 'sockets'), ...env } };
}

/** Starts a command in a process group of its own, which is killed when the test ends. Its input stays open. */
export function start([program, ...args], { env, ...options } = {}) {
  const child = spawn(program, args, { ...options, detached: true, env: { ...process.env, ...env } });
  const output = { stdout: '', stderr: '' };
  for (const stream of ['stdout', 'stderr']) {
    child[stream].setEncoding('utf8').on('data', (text) => {
      output[stream] += text;
      child.emit('output');
    });
  }
  child.stdin.on('error', () => {});
  let hasEnded = false;
  const ended = once(child, 'close').then(([status, signal]) => {
    hasEnded = true;
    return { ...output, status, signal };
  });
  onTestFinished(() => {
    if (!hasEnded) process.kill(-child.pid, 'SIGKILL');
  });
  /** Resolves to the match, once the stream has printed it. */
  const printed = async (pattern, stream = 'stdout') => {
    while (!pattern.test(output[stream])) {
      if (hasEnded) throw new Error(`It ended without printing ${pattern}:\n${output.stdout}${output.stderr}`);
      await Promise.race([once(child, 'output'), ended]);
    }
    return pattern.exec(output[stream]);
  };
  let orders = 0;
  return {
    child,
    pid: child.pid,
    output,
    ended,
    printed,
    /** Gives the OpenCL loop an order, and resolves to the step in which it came. With none, it only asks for that. */
    async order(word = `mark${++orders}`) {
      child.stdin.write(`${word}\n`);
      return Number((await printed(new RegExp(`^${word} (\\d+)$`, 'm')))[1]);
    },
    /** Closes its input, and resolves to { status, signal, stdout, stderr }. */
    finish() {
      child.stdin.end();
      return ended;
    },
  };
}

export function startHotwarp(args, place) {
  return start([...HOTWARP, ...args], place);
}

/** The OpenCL loop under `hotwarp record`, once it has taken a step. `pid` is hotwarp's, and `programPid` the loop's. */
export async function startLoop(flags, place, orders = []) {
  const running = startHotwarp(['record', ...flags, OPENCL_LOOP, ...orders], place);
  return { ...running, programPid: Number((await running.printed(/ready (\d+)\n/))[1]) };
}
