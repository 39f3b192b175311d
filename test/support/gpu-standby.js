// Real CUDA programs on standby that answer each line of input with a line, for the GPU suite and the benchmark.

import { spawn } from 'node:child_process';
import { on, once } from 'node:events';
import { createInterface } from 'node:readline';
import { setTimeout as sleep } from 'node:timers/promises';
import { recordingEnvironment } from '../../dist/index.js';
import { BUILD_FOLDER } from './examples.js';
import { scratchFolder } from './run.js';
import { connectTo, readRing } from './standby-socket.js';

/** Runs a script of examples/, prints "ready", and then `loop`, which sees the script's globals. */
export function pythonThen(script, loop) {
  const program = `import runpy, sys\ndel sys.argv[0]\nglobals().update(runpy.run_path(sys.argv[0]))\nprint("ready")\n${loop}`;
  return ['python', '-u', '-c', program, ...script.split(' ')];
}

/** `settings` are those of `hotwarp env`. Without any the program runs bare. Resolves once it has printed `ready`. */
export async function startAnswering([program, ...args], settings, ready = /^ready/) {
  const folder = scratchFolder();
  const ours = settings && { ...(await recordingEnvironment(folder, settings)), HOTWARP_STANDBY_FOLDER: folder };
  const env = { ...process.env, ...ours };
  const child = spawn(program, args, { cwd: BUILD_FOLDER, env, stdio: ['pipe', 'pipe', 'inherit'] });
  const ended = once(child, 'close');
  child.stdin.on('error', () => {});
  const lines = on(createInterface(child.stdout), 'line', { close: ['close'] });
  const next = async () => {
    const { value } = await lines.next();
    if (!value) throw new Error(`${program} has ended with ${await ended}.`);
    return { stdout: value[0], stderr: '' };
  };
  while (ready && !ready.test((await next()).stdout));
  return {
    child,
    env,
    folder,
    ask(line = '') {
      child.stdin.write(`${line}\n`);
      return next();
    },
    async finish() {
      child.stdin.end();
      return { ...(await next()), status: (await ended)[0] };
    },
  };
}

/** Holds a window open that long, and resolves to what it holds, with its times. */
export async function takeWindow({ folder, child }, milliseconds) {
  const client = await connectTo(folder, child.pid);
  try {
    const askedNs = process.hrtime.bigint();
    let awake;
    // The collector may not have seen the last client go yet.
    do awake = await client.ask('wake');
    while (awake?.kind === 'busy');
    await sleep(milliseconds);
    const asleep = await client.ask('sleep');
    if (awake?.kind !== 'awake' || asleep?.kind !== 'asleep')
      throw new Error(`No window: ${JSON.stringify([awake, asleep])}`);
    const held = readRing(client.hello.folder, awake.segment, asleep.segment);
    return { ...held, askedNs, openedNs: BigInt(awake.timeNs), closedNs: BigInt(asleep.timeNs) };
  } finally {
    client.close();
  }
}
