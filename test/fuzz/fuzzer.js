// Feeds damaged files to a reader in another process, and watches it.

import { fork } from 'node:child_process';
import { readFileSync } from 'node:fs';
import { join } from 'node:path';
import { Random } from '../support/random.js';
import { scratchFolder } from '../support/run.js';
import { saveCase, TARGETS } from './targets.js';

/** CPU time and not the clock's, so that a busy machine finds the same. A sound file takes under half a second. */
const MOST_CPU_SECONDS = 10;
/** Only for a reader that waits and uses no CPU. */
const MOST_WAIT_MS = 300_000;
const MOST_BYTES = 2 ** 30;
const POLL_MS = 100;

function usageOf(pid) {
  try {
    const fields = readFileSync(`/proc/${pid}/stat`, 'utf8').split(') ')[1].split(' ').map(Number);
    return { cpuSeconds: (fields[11] + fields[12]) / 100, bytes: fields[21] * 4096 };
  } catch {
    return { cpuSeconds: 0, bytes: 0 };
  }
}

export class Fuzzer {
  scratch = scratchFolder();
  seeds = new Map();

  /** Resolves to { kind, detail }. Every kind but "read" and "refused" is a finding. */
  async read(target, path) {
    // What a killed reader leaves in its temporary folder goes with ours.
    this.child ??= fork(new URL('reader-process.js', import.meta.url), {
      execArgv: [],
      env: { ...process.env, TMPDIR: this.scratch },
    });
    const { child } = this;
    const [before, startMs] = [usageOf(child.pid), Date.now()];
    let watch;
    const outcome = await new Promise((done) => {
      child.on('message', (answer) => done(answer.bufferBytes > MOST_BYTES ? { kind: 'memory' } : answer));
      child.on('exit', (status, signal) => done({ kind: 'abort', detail: `It ended with ${signal ?? status}` }));
      watch = setInterval(() => {
        const { cpuSeconds, bytes } = usageOf(child.pid);
        if (bytes > MOST_BYTES) done({ kind: 'memory' });
        if (cpuSeconds - before.cpuSeconds > MOST_CPU_SECONDS || Date.now() - startMs > MOST_WAIT_MS)
          done({ kind: 'hang' });
      }, POLL_MS);
      child.send({ target, path });
    });
    clearInterval(watch);
    child.removeAllListeners('message').removeAllListeners('exit');
    // What earlier files left behind must not count against the next.
    if (!['read', 'refused', 'crash'].includes(outcome.kind) || usageOf(child.pid).bytes > MOST_BYTES / 2) this.close();
    return outcome;
  }

  async seedsOf(target) {
    if (!this.seeds.has(target)) this.seeds.set(target, await TARGETS[target].seeds());
    return this.seeds.get(target);
  }

  /** The same target, seed and index always give the same file. `save` writes it to a path. */
  async run(target, seed, index) {
    const random = new Random(target, seed, index);
    const bytes = TARGETS[target].mutate(random.pick(await this.seedsOf(target)), random);
    const [path, save] = [join(this.scratch, 'case'), (to) => saveCase(target, to, bytes)];
    save(path);
    return { ...(await this.read(target, path)), save };
  }

  close() {
    this.child?.kill('SIGKILL');
    this.child = undefined;
  }
}
