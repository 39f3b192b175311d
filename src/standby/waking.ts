/** Wakes all the processes on standby in some trees, or none of them. */

import { setTimeout as sleep } from 'node:timers/promises';
import { HotwarpError } from '../base/errors.ts';
import { statOf } from '../base/process-stat.ts';
import type { Environment } from '../base/search-paths.ts';
import { whyNotOnStandby } from './absence.ts';
import { Connection, GoneError, NoAnswerError, type StandbyProcess } from './connection.ts';
import { BusyError, Follower } from './follower.ts';
import { findStandby, treeOf } from './processes.ts';

export interface Woken {
  followers: Follower[];
  /** One message for each process that could not be woken. */
  leftOut: string[];
}

/** How long the winner of a race for one tree waits for the loser to let go. */
const RACE_DEADLINE_MS = 5000;
const RETRY_MS = 50;

class StoppedError extends HotwarpError {
  constructor(pid: number) {
    super(`Process ${pid} is stopped, and cannot answer. Let it go on first, with fg or kill -CONT ${pid}.`);
  }
}

function isStopped(pid: number): boolean {
  try {
    return statOf(pid).state === 'T';
  } catch {
    return false;
  }
}

/** Looks without waking, so that a refusal costs the program nothing. */
async function checkIsFree(target: StandbyProcess): Promise<void> {
  if (isStopped(target.pid)) throw new StoppedError(target.pid);
  const connection = await Connection.open(target);
  connection.close();
  if (connection.hello.holder !== 0) throw new BusyError(target.pid, connection.hello.holder);
}

/** Of two that race for a tree, the one that gets its first process wins, and waits for the rest. */
async function wakeAfter(target: StandbyProcess, first: Promise<Follower>): Promise<Follower> {
  for (let deadlineMs: number | undefined; ; await sleep(RETRY_MS)) {
    try {
      return await Follower.wake(target);
    } catch (error) {
      deadlineMs ??= performance.now() + RACE_DEADLINE_MS;
      const hasWon = await first.then(Boolean, () => false);
      if (!(error instanceof BusyError && hasWon && performance.now() < deadlineMs)) throw error;
    }
  }
}

function failuresOf(results: PromiseSettledResult<unknown>[]): Error[] {
  return results.flatMap((result) => (result.status === 'rejected' ? result.reason : []));
}

/** One rank that is stuck, or has just ended, must not hide the others. */
function isOwnTrouble(error: Error): boolean {
  return [StoppedError, NoAnswerError, GoneError].some((kind) => error instanceof kind);
}

export async function wakeTrees(roots: number[], env: Environment): Promise<Woken> {
  const targets = await findStandby(roots, env);
  if (targets.length === 0) throw new HotwarpError(roots.map(whyNotOnStandby).join('\n'));
  const hasTarget = (root: number): boolean => treeOf([root]).some((pid) => targets.some((one) => one.pid === pid));
  const absent = roots.filter((root) => !hasTarget(root)).map(whyNotOnStandby);

  const looks = await Promise.allSettled(targets.map(checkIsFree));
  const isRefused = !failuresOf(looks).every(isOwnTrouble);
  const [first, ...rest] = isRefused ? [] : targets.filter((_, index) => looks[index].status === 'fulfilled');
  const firstWoken = first && Follower.wake(first);
  const wakings = await Promise.allSettled(first ? [firstWoken, ...rest.map((one) => wakeAfter(one, firstWoken))] : []);

  const followers = wakings.flatMap((waking) => (waking.status === 'fulfilled' ? waking.value : []));
  const failures = failuresOf([...looks, ...wakings]);
  const refusal = failures.find((error) => !isOwnTrouble(error)) ?? (followers.length > 0 ? undefined : failures[0]);
  if (!refusal) return { followers, leftOut: [...absent, ...failures.map(({ message }) => message)] };
  for (const follower of followers) follower.close();
  throw refusal;
}
