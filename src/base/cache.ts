/** A cache of built folders that many processes, on many hosts, may fill at once. */

import {
  accessSync,
  constants,
  existsSync,
  lstatSync,
  mkdirSync,
  mkdtempSync,
  renameSync,
  rmSync,
  statSync,
  utimesSync,
} from 'node:fs';
import { homedir, tmpdir } from 'node:os';
import { join, resolve } from 'node:path';
import { setTimeout as sleep } from 'node:timers/promises';
import { HotwarpError } from './errors.ts';
import { isMisdecoded, makeFolders } from './paths.ts';
import type { Environment } from './search-paths.ts';
import { Setting } from './settings.generated.ts';

const HEARTBEAT_MS = 1000;
const ABANDONED_MS = 10_000;
const POLL_MS = 100;

function isUsable(folder: string, mustBeOurs: boolean): boolean {
  // The lists that load the collector have colons between their entries, and no way to escape one.
  if (folder.includes(':') || isMisdecoded(folder)) return false;
  try {
    makeFolders(folder, 0o700);
    accessSync(folder, constants.W_OK);
    return !mustBeOurs || lstatSync(folder).uid === process.getuid?.();
  } catch {
    return false;
  }
}

export function cacheFolder(env: Environment): string {
  const preferred = resolve(env[Setting.cache] || join(env.XDG_CACHE_HOME || join(homedir(), '.cache'), 'hotwarp'));
  if (isUsable(preferred, false)) return preferred;
  // Anyone can write to the temporary folder, and what is cached gets loaded into the user's programs.
  const fallback = join(tmpdir(), `hotwarp-cache-${process.getuid?.()}`);
  if (isUsable(fallback, true)) return fallback;
  throw new HotwarpError(
    `Cannot use ${preferred} or ${fallback}. Set HOTWARP_CACHE to a folder that you can write, with no colon in its path.`,
  );
}

/** False once the folder has appeared, true when it falls to us to build it. */
async function waitForTurn(folder: string, lock: string): Promise<boolean> {
  let lastBeat = 0;
  let lastChangeMs = performance.now();
  while (!existsSync(folder)) {
    try {
      mkdirSync(lock);
      return true;
    } catch {
      // Hosts that share a folder may disagree on the time, so watch for change and not for age.
      const beat = statSync(lock, { throwIfNoEntry: false })?.mtimeMs ?? 0;
      if (beat !== lastBeat) {
        lastBeat = beat;
        lastChangeMs = performance.now();
      }
      if (performance.now() - lastChangeMs > ABANDONED_MS) return true;
      await sleep(POLL_MS);
    }
  }
  return false;
}

/** The lock only saves work. What makes this safe is that the folder appears whole, by a rename. */
export async function buildOnce(folder: string, build: (scratch: string) => Promise<void>): Promise<void> {
  const lock = `${folder}.lock`;
  if (!(await waitForTurn(folder, lock))) return;
  const heartbeat = setInterval(() => {
    if (existsSync(lock)) utimesSync(lock, new Date(), new Date());
  }, HEARTBEAT_MS);
  const scratch = mkdtempSync(`${folder}.building-`);
  try {
    if (existsSync(folder)) return;
    await build(scratch);
    renameSync(scratch, folder);
  } catch (error) {
    if (!existsSync(folder)) throw error;
  } finally {
    clearInterval(heartbeat);
    for (const path of [scratch, lock]) rmSync(path, { recursive: true, force: true });
  }
}
