// Programs on standby, which run until their standard input closes.

import { spawn } from 'node:child_process';
import { once } from 'node:events';
import { join } from 'node:path';
import { setTimeout as sleep } from 'node:timers/promises';
import { onTestFinished } from 'vitest';
import { HOTWARP } from './examples.js';
import { FAKE_ENV } from './fake-cuda.js';
import { OPENCL_ENV } from './opencl.js';
import { rowsOf, scratchFolder } from './run.js';
import { FAKES } from './tools.js';

export { until } from './standby-socket.js';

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
  const printed = async (pattern, stream = 'stdout', from = 0) => {
    while (!pattern.test(output[stream].slice(from))) {
      if (hasEnded) throw new Error(`It ended without printing ${pattern}:\n${output.stdout}${output.stderr}`);
      await Promise.race([once(child, 'output'), ended]);
    }
    return pattern.exec(output[stream].slice(from));
  };

  return {
    child,
    pid: child.pid,
    output,
    ended,
    printed,
    /** Gives the OpenCL loop an order, and resolves to the step in which it came. With none, it only asks for that. */
    async order(word = 'mark') {
      child.stdin.write(`${word}\n`);
      return Number((await printed(new RegExp(`^${word} (\\d+)$`, 'm'), 'stdout', output.stdout.length))[1]);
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

/** Two loops as ranks 0 and 1 under one shell, which hands its input to both. Each gets its own planned orders. */
export async function startRanks(flags, place, orders = [[], []]) {
  const ranks = orders.map((own, rank) => `RANK=${rank} WORLD_SIZE=2 ${OPENCL_LOOP} ${own.join(' ')} <&3 &`);
  const running = startHotwarp(['record', ...flags, 'sh', '-c', `exec 3<&0; ${ranks.join(' ')} wait`], place);
  const [, ...pids] = await running.printed(/ready (\d+)\n.*ready (\d+)\n/s);
  return { ...running, rankPids: pids.map(Number).sort((a, b) => a - b) };
}

/** Resolves to the steps of the OpenCL loop that began and ended meanwhile. */
export async function awaitSteps(loop, count = 3) {
  const first = await loop.order();
  let end = first;
  // An order cuts the loop's pause short, so they come seldom.
  while (end < first + count) end = await sleep(4 * count).then(() => loop.order());
  return numbersFrom(first, end);
}

/** The steps of the OpenCL loop that a profile holds whole, with both kernels. */
export async function wholeStepsIn(path) {
  const rows = await rowsOf(
    path,
    `SELECT r.name FROM calls c JOIN kernels k USING (process, correlation)
     ASOF JOIN (FROM ranges WHERE name LIKE 'step %') r ON c.process = r.process AND c.start_ns >= r.start_ns
     WHERE c.start_ns <= r.start_ns + r.duration_ns AND k.duration_ns IS NOT NULL GROUP BY r.process, r.name HAVING count(*) = 2`,
  );
  return rows.map(([name]) => Number(name.slice('step '.length))).sort((a, b) => a - b);
}

export function numbersFrom(first, end) {
  return Array.from({ length: end - first }, (_, index) => first + index);
}
