/** A run's spools, and the notes beside them: empty files whose names say it all, since a full disk can take those. */
import { readdirSync, rmdirSync, rmSync } from 'node:fs';
import { join } from 'node:path';
import { getSystemErrorMap } from 'node:util';
import { unique } from '../../base/collections.ts';
import type { Notice } from '../../profile/manifest.ts';

export const SPOOL_FOLDER_NAMES = /\.spool|^run\.json|\.unrecorded$/;

export function spoolsIn(folder: string): string[] {
  const names = readdirSync(folder).filter((name) => name.endsWith('.spool'));
  return names.sort().map((name) => join(folder, name));
}

function notesIn(folder: string, pattern: RegExp): string[] {
  return unique(readdirSync(folder).flatMap((name) => pattern.exec(name)?.[1] ?? []));
}

export function writeFailuresIn(folder: string): Notice[] {
  return notesIn(folder, /\.spool\.errno-(\d+)$/).map((errno) => ({
    code: 'spool-write-failed',
    text: `Recording stopped early: ${getSystemErrorMap().get(-Number(errno))?.[1] ?? `error ${errno}`}. The program went on. Use -o to record where there is room.`,
  }));
}

/** Programs that were started without our variables. */
export function unrecordedIn(folder: string): string[] {
  return notesIn(folder, /^(.*)\.unrecorded$/s);
}

/** A latecomer's spool stays, and is opened together with the profile. */
export function removeConverted(folder: string, converted: string[]): void {
  const notes = readdirSync(folder).filter((name) => !name.endsWith('.spool'));
  for (const path of [...converted, ...notes.map((name) => join(folder, name))]) rmSync(path, { force: true });
  try {
    rmdirSync(folder);
  } catch (error) {
    if ((error as NodeJS.ErrnoException).code !== 'ENOTEMPTY') throw error;
  }
}
