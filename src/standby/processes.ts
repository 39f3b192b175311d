/** Finds the processes on standby, by the sockets on which they listen. */

import { lstatSync, readdirSync, readFileSync, rmSync } from 'node:fs';
import { hostname } from 'node:os';
import { join, resolve } from 'node:path';
import { getOrCreate, unique } from '../base/collections.ts';
import { statOf } from '../base/process-stat.ts';
import type { Environment } from '../base/search-paths.ts';
import { Setting } from '../base/settings.generated.ts';
import { ownerOf, ringsIn, segmentNumbersIn } from '../import/ring/ring-folder.ts';
import { identityOf } from '../import/spool/run-file.ts';
import { isListening, type StandbyProcess } from './connection.ts';

/** A file of /proc that holds words with a NUL after each. It has none if the process has gone, or is not ours. */
function wordsOf(pid: number, file: string): string[] {
  try {
    return readFileSync(`/proc/${pid}/${file}`, 'utf8').split('\0').slice(0, -1);
  } catch {
    return [];
  }
}

export function commandOf(pid: number): string[] {
  return wordsOf(pid, 'cmdline');
}

/** The environment with which it started. */
export function environmentOf(pid: number): Environment {
  return Object.fromEntries(wordsOf(pid, 'environ').map((entry) => entry.split(/=(.*)/s, 2)));
}

/** The processes and all their descendants, parents first. */
export function treeOf(roots: number[]): number[] {
  const children = new Map<number, number[]>();
  for (const pid of readdirSync('/proc').map(Number).filter(Number.isInteger)) {
    try {
      getOrCreate(children, statOf(pid).parentPid, () => []).push(pid);
    } catch {
      // It has just ended.
    }
  }
  const tree = new Set(roots);
  for (const pid of tree) for (const child of children.get(pid) ?? []) tree.add(child);
  return [...tree];
}

function standbyFolderIn(env: Environment, workingFolder = ''): string {
  return resolve(workingFolder, env[Setting.standbyFolder] || `/tmp/hotwarp-${process.geteuid?.()}`);
}

export function standbyFolderOf(pid: number): string {
  return standbyFolderIn(environmentOf(pid), `/proc/${pid}/cwd`);
}

/** Whoever else could write to the folder could pose as one of the user's processes. The collector checks the same. */
export function isPrivateFolder(folder: string): boolean {
  try {
    const status = lstatSync(folder);
    return status.isDirectory() && status.uid === process.geteuid?.() && (status.mode & 0o077) === 0;
  } catch {
    return false;
  }
}

/** A process that was killed asleep leaves its socket, and its definitions if it was ever awake. */
function removeLeftovers({ folder, pid }: StandbyProcess): void {
  try {
    rmSync(join(folder, `${pid}.socket`));
    for (const ring of ringsIn(folder)) {
      const owner = ownerOf(ring);
      if (owner?.pid === pid && owner.host === hostname() && segmentNumbersIn(ring).length === 0)
        rmSync(ring, { recursive: true });
    }
  } catch {
    // Another hotwarp is doing the same.
  }
}

/** Live processes outside `tree` are left alone, and so is a folder in which the tree has no socket. */
async function processesIn(folder: string, tree?: number[]): Promise<StandbyProcess[]> {
  const names = isPrivateFolder(folder) ? readdirSync(folder) : [];
  const pids = names.flatMap((name) => /^(\d+)\.socket$/.exec(name)?.[1] ?? []).map(Number);
  const isWanted = (pid: number): boolean => tree?.includes(pid) ?? true;
  const found: StandbyProcess[] = [];
  for (const pid of pids.some(isWanted) ? pids : []) {
    const candidate = { pid, folder };
    if (identityOf(pid)) {
      if (isWanted(pid) && (await isListening(candidate))) found.push(candidate);
      // A socket that answers for a process that we cannot see is of another container.
    } else if (!(await isListening(candidate))) removeLeftovers(candidate);
  }
  return found;
}

/** The user's processes on standby: all of them, or those in the trees of `roots`. They are sorted by id. */
export async function findStandby(roots?: number[], env: Environment = process.env): Promise<StandbyProcess[]> {
  const tree = roots && treeOf(roots);
  const folders = unique([standbyFolderIn(env), ...(tree ?? []).map(standbyFolderOf)]);
  const found = (await Promise.all(folders.map((folder) => processesIn(folder, tree)))).flat();
  const byId = new Map(found.map((one) => [one.pid, one]));
  return [...byId.values()].sort((a, b) => a.pid - b.pid);
}
