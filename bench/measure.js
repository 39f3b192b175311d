// Runs contenders in turn, round after round, so that drift in the machine falls on all alike.

import { spawn, spawnSync } from 'node:child_process';
import { existsSync, readFileSync, rmSync } from 'node:fs';
import { setTimeout } from 'node:timers/promises';
import { medianOf } from '../dist/base/collections.js';

/**
 * Resolves to the command's output, its seconds, and those to its last line on each stream. It also has the `child`,
 * and the `output` so far.
 */
export function timeCommand([program, ...args], { env, ...options } = {}) {
  const start = performance.now();
  const child = spawn(program, args, {
    ...options,
    env: { ...process.env, ...env },
    stdio: ['ignore', 'pipe', 'pipe'],
  });
  const output = { stdout: '', stderr: '' };
  for (const stream of ['stdout', 'stderr']) {
    child[stream].setEncoding('utf8').on('data', (text) => {
      output[stream] += text;
      output[`${stream}Seconds`] = (performance.now() - start) / 1000;
    });
  }
  const ended = new Promise((resolve, reject) => {
    child
      .on('error', reject)
      .on('close', (status) => resolve({ ...output, status, seconds: (performance.now() - start) / 1000 }));
  });
  return Object.assign(ended, { child, output });
}

export class StallError extends Error {}

/** The child's id and those of its descendants. */
function familyOf(pid) {
  const children = spawnSync('pgrep', ['-P', String(pid)], { encoding: 'utf8' }).stdout?.match(/\d+/g) ?? [];
  return [pid, ...children.flatMap(familyOf)];
}

function killFamily(child) {
  spawnSync('kill', ['-KILL', ...familyOf(child.pid).map(String)]);
  for (const stream of [child.stdout, child.stderr]) stream.destroy();
}

/** Ends a running command as soon as it has printed a figure. */
export function cutShortAfter(name, running) {
  running.child.stdout.on('data', () => {
    if (new RegExp(`${name}[= ].*\\n`).test(running.output.stdout)) killFamily(running.child);
  });
  return running;
}

/** One stuck run must not take the rest of the benchmark with it. The error says where its processes were. */
export async function unlessStalled(progress, child, seconds = 75) {
  const stalled = Symbol();
  const result = await Promise.race([progress, setTimeout(seconds * 1000, stalled, { ref: false })]);
  if (result !== stalled) return result;
  const family = familyOf(child.pid);
  const threads = spawnSync('ps', ['-L', '-o', 'pid,stat,wchan:24,comm', '-p', family.join()], { encoding: 'utf8' });
  killFamily(child);
  const states = [...new Set(threads.stdout?.split('\n'))].join('\n');
  throw new StallError(`Stalled for ${seconds} s: ${child.spawnargs.join(' ').split('\n')[0]}\n${states}`);
}

/**
 * Starts a command that makes the file $GATE and waits until it is gone. Resolves to a function that lets it finish, or
 * run until it has printed the figure `stopsAfter`.
 */
export async function held(command, gate, { stopsAfter, env, ...options }) {
  const ended = timeCommand(command, { ...options, env: { ...env, GATE: gate } });
  if (stopsAfter) cutShortAfter(stopsAfter, ended);
  const isWaiting = async () => {
    while (!existsSync(gate) && ended.child.exitCode === null && !ended.child.signalCode) await setTimeout(100);
  };
  await unlessStalled(isWaiting(), ended.child);
  return () => {
    rmSync(gate, { force: true });
    return unlessStalled(ended, ended.child);
  };
}

/** The number that a program prints after `name=` or `name `. */
export function printed(name) {
  return ({ stdout, stderr }) => {
    const value = new RegExp(`${name}[= ]([\\d.]+)`).exec(stdout)?.[1];
    if (value === undefined) throw new Error(`The program did not print ${name}:\n${stdout}${stderr}`);
    return Number(value);
  };
}

export const PYTHON = process.env.PYTHON ?? 'python3';
const WITH_PEAK_MEMORY = `import resource, subprocess, sys
subprocess.run(sys.argv[1:], check=True)
print(f"peak_mb={resource.getrusage(resource.RUSAGE_CHILDREN).ru_maxrss * 1024 / 1e6}")`;

/** Prints a command's seconds and peak memory, and resolves to those and its output. */
export async function timeWithMemory(name, command) {
  const result = await timeCommand([PYTHON, '-c', WITH_PEAK_MEMORY, ...command]);
  const megabytes = printed('peak_mb')(result);
  console.log(`  ${name.padEnd(8)} ${result.seconds.toFixed(1)} s  ${megabytes.toFixed(0)} MB`);
  return { ...result, megabytes };
}

/** Of a running process: by default the most that it has had resident. */
export function megabytesOf(pid, field = 'VmHWM') {
  const kilobytes = new RegExp(`${field}:\\s*(\\d+)`).exec(readFileSync(`/proc/${pid}/status`, 'utf8'))?.[1];
  return (Number(kilobytes) * 1024) / 1e6;
}

/** `contenders` map names to functions that measure once. Resolves to each one's median. */
export async function interleaved(rounds, contenders) {
  const entries = Object.entries(contenders).filter(([, measure]) => measure);
  const values = new Map(entries.map(([name]) => [name, []]));
  for (let round = 0; round < rounds; round++) {
    for (const [name, measure] of round % 2 ? entries.toReversed() : entries) values.get(name).push(await measure());
    console.log(`  ${[...values].map(([name, all]) => `${name} ${all[round].toFixed(3)}`).join('   ')}`);
  }
  return Object.fromEntries([...values].map(([name, all]) => [name, medianOf(all)]));
}

export function verdict(what, value, limit) {
  const outcome = Number.isNaN(value) ? 'no peer' : value <= limit ? 'met' : 'MISSED';
  console.log(`  → ${what}: ${value.toFixed(3)} (target ${limit}) ${outcome}`);
}
