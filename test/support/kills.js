// Sends SIGKILL into recordings, and judges what is left.

import { existsSync, readFileSync, rmSync } from 'node:fs';
import { join } from 'node:path';
import { setTimeout as sleep } from 'node:timers/promises';
import { spoolsIn } from '../../dist/import/spool/spool-folder.js';
import { OPENCL_ENV } from './opencl.js';
import { Random } from './random.js';
import { hotwarp, reportOf, scratchFolder } from './run.js';
import { recordsOf, Type } from './spool-records.js';

const LAUNCHES = 4000;
/** Each is a phase, and who is killed in it. */
const AIMS = [
  ['recording', 'both'],
  ['conversion', 'hotwarp'],
  ['recording', 'hotwarp'],
  ['conversion', 'both'],
  ['recording', 'program'],
  ['conversion', 'hotwarp'],
];

/** `begun` and `ended` resolve when the program says so, or when all is over. */
function start(fakes, path) {
  const command = ['-q', '-o', path, join(fakes, 'opencl_cases'), 'announced'];
  // In a group of its own, so that a signal to the group reaches only these two.
  const running = hotwarp(command, { env: { ...OPENCL_ENV, HOTWARP_CUPTI: fakes }, detached: true });
  const { child } = running;
  const said = (word) =>
    Promise.race([running, new Promise((done) => child.stdout.on('data', (text) => text.includes(word) && done()))]);
  return { running, child, begun: said('begun'), ended: said('ended') };
}

async function timePhases(fakes, path) {
  const { running, begun, ended } = start(fakes, path);
  const [begunMs, endedMs, overMs] = await Promise.all([begun, ended, running].map((event) => event.then(Date.now)));
  const { status, stderr } = await running;
  if (status !== 0) throw new Error(`The run without a kill failed: ${stderr}`);
  return { recording: endedMs - begunMs, conversion: overMs - endedMs };
}

/** False if the victim had already ended. */
function kill({ pid, exitCode }, victim) {
  if (exitCode !== null) return false;
  try {
    const program = () => Number.parseInt(readFileSync(`/proc/${pid}/task/${pid}/children`, 'utf8'), 10);
    const target = victim === 'program' ? program() : victim === 'both' ? -pid : pid;
    return !Number.isNaN(target) && process.kill(target, 'SIGKILL');
  } catch (error) {
    if (error.code === 'ESRCH' || error.code === 'ENOENT') return false;
    throw error;
  }
}

async function judge(path, hasProgramFinished) {
  const [hasManifest, hasTables, hasSpools] = ['manifest.json', 'tables', 'spool'].map((name) =>
    existsSync(join(path, name)),
  );
  const left = hasManifest
    ? hasSpools
      ? 'profile and spool'
      : 'profile'
    : hasTables
      ? 'spool and some tables'
      : 'spool';
  if (!hasManifest && !hasSpools) return { left: 'nothing', problem: 'the spool is gone, and there is no profile' };
  const spooled = (hasSpools ? spoolsIn(join(path, 'spool')) : [])
    .flatMap((spool) => recordsOf(readFileSync(spool)))
    .filter(({ type }) => type === Type.kernel).length;
  try {
    const launches = (await reportOf(path)).totals.kernelLaunches;
    const least = hasProgramFinished ? LAUNCHES : spooled;
    return {
      left,
      problem: launches < least || launches > LAUNCHES ? `${launches} launches, not ${least}` : undefined,
    };
  } catch (error) {
    return { left, problem: `unreadable: ${error.message}` };
  }
}

/** Yields { phase, victim, left, problem } for `count` kills. One that comes too late is tried again, sooner. */
export async function* killedRecordings(fakes, count, seed) {
  const [random, path] = [new Random(seed), join(scratchFolder(), 'p.hotwarp')];
  const spansMs = await timePhases(fakes, path);
  for (let done = 0; done < count; ) {
    rmSync(path, { recursive: true, force: true });
    const [phase, victim] = AIMS[done % AIMS.length];
    const { running, child, begun, ended } = start(fakes, path);
    await (phase === 'recording' ? begun : ended);
    await sleep(random.fraction() * spansMs[phase]);
    const wasSent = kill(child, victim);
    // The program holds the pipes too, so this waits for one that outlives hotwarp.
    const { status, stderr } = await running;
    if (!wasSent && status !== 0) throw new Error(`A run failed by itself: ${stderr}`);
    // The spans follow the machine's pace, so that the last moments of a phase are reached too.
    spansMs[phase] *= status === 0 ? 0.8 : 1.02;
    if (status === 0) continue;
    done += 1;
    const hasConverted = existsSync(join(path, 'tables'));
    yield { phase, victim, ...(await judge(path, victim === 'hotwarp' || (victim === 'both' && hasConverted))) };
  }
}
