/** Finds and ends every process of a program that this process has launched. This process must lead its session. */

import { readdirSync } from 'node:fs';
import { setTimeout as sleep } from 'node:timers/promises';
import { type ProcessStat, statOf } from '../../base/process-stat.ts';
import { procFileContains } from '../../import/spool/outliving.ts';

/** How long the processes have to end by themselves. */
const GRACE_MS = 3000;
/** A process of another user, or one that is stuck in a driver, survives even SIGKILL. */
const KILLING_MS = 10_000;
const POLL_MS = 50;

function liveProcesses(): Map<number, ProcessStat> {
  const live = new Map<number, ProcessStat>();
  for (const pid of readdirSync('/proc').map(Number).filter(Number.isInteger)) {
    try {
      const stat = statOf(pid);
      // A process whose first thread has exited looks dead, though its other threads run on.
      if (stat.state !== 'Z' || readdirSync(`/proc/${pid}/task`).length > 1) live.set(pid, stat);
    } catch {
      // It has ended since it was listed.
    }
  }
  return live;
}

function signalEach(pids: number[], signal: NodeJS.Signals): void {
  for (const pid of pids) {
    try {
      process.kill(pid, signal);
    } catch {
      // It has ended, or it is reported as a survivor.
    }
  }
}

/**
 * A process can lose its parent, leave its session or clear its environment, so any of the three makes it a member:
 * it descends from a member, it is in our session, or it has inherited the `marker`, which is a NAME=VALUE.
 */
export class ProcessTree {
  /** Each member that has been seen, with its start time, since ids are reused. */
  private readonly startTimes = new Map<number, string>();

  constructor(private readonly marker: string) {}

  /** Asks them all to end, and later kills those that have not. Resolves to the survivors. */
  async end(): Promise<number[]> {
    const startMs = performance.now();
    let members = this.members();
    signalEach(members, 'SIGTERM');
    signalEach(members, 'SIGCONT');
    while (members.length > 0 && performance.now() - startMs < GRACE_MS + KILLING_MS) {
      await sleep(POLL_MS);
      members = this.members();
      if (performance.now() - startMs > GRACE_MS) signalEach(members, 'SIGKILL');
    }
    return members;
  }

  private members(): number[] {
    const live = liveProcesses();
    const isMember = (pid: number): boolean => {
      const stat = live.get(pid);
      // Our own children are hotwarp's: the program is a child of the launcher.
      if (!stat || pid === process.pid || stat.parentPid === process.pid) return false;
      return (
        this.startTimes.get(pid) === stat.startTime ||
        stat.session === process.pid ||
        procFileContains(pid, 'environ', `${this.marker}\0`) ||
        isMember(stat.parentPid)
      );
    };
    const members = [...live].filter(([pid]) => isMember(pid));
    for (const [pid, { startTime }] of members) this.startTimes.set(pid, startTime);
    return members.map(([pid]) => pid);
  }
}
