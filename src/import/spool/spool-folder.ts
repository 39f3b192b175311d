/** A run's spools, and the notes beside them: empty files whose names say it all, since a full disk can take those. */
import { readdirSync, rmdirSync, rmSync } from 'node:fs';
import { join } from 'node:path';
import { getSystemErrorMap } from 'node:util';
import { unique } from '../../base/collections.ts';
import { signalName } from '../../base/signals.ts';
import type { Notice } from '../../profile/manifest.ts';

export const SPOOL_FOLDER_NAMES = /\.spool|\.ring|^run\.json|\.unrecorded$/;
/** Within a spool folder, where rings are assembled into spools while they are converted. */
export const WINDOWS_FOLDER = 'windows';

export function spoolsIn(folder: string): string[] {
  const names = readdirSync(folder).filter((name) => name.endsWith('.spool'));
  return names.sort().map((name) => join(folder, name));
}

function notesIn(folder: string, pattern: RegExp): string[] {
  return unique(readdirSync(folder).flatMap((name) => pattern.exec(name)?.[1] ?? []));
}

export function writeFailuresIn(folder: string): Notice[] {
  return notesIn(folder, /\.(?:spool|ring)\.errno-(\d+)$/).map((errno) => ({
    code: 'spool-write-failed',
    text: `Recording stopped early: ${getSystemErrorMap().get(-Number(errno))?.[1] ?? `error ${errno}`}. The program went on. Use -o to record where there is room.`,
  }));
}

/** Crashes that a spool's own end cannot tell of: see `Session::noteIfCrashIsUntold`. */
export function untoldCrashesIn(folder: string): Notice[] {
  return readdirSync(folder).flatMap((name) => {
    const [, pid, number, isOurs] = /-(\d+)-\d+\.(?:spool|ring)\.signal-(\d+)(-ours)?$/.exec(name) ?? [];
    if (!pid) return [];
    const death = `Process ${pid} died of ${signalName(Number(number))}`;
    const text = isOurs
      ? `${death} in one of hotwarp's threads. Unless the program corrupts its memory, that is a bug in hotwarp or in CUPTI. Record again, or with --no-sampling.`
      : `${death}, and its last records could not be saved.`;
    return [{ code: 'process-ending', text }];
  });
}

/** Programs that were started without our variables. */
export function unrecordedIn(folder: string): string[] {
  return notesIn(folder, /^(.*)\.unrecorded$/s);
}

/** A latecomer's spool or ring stays, and is opened together with the profile. */
export function removeConverted(folder: string, converted: string[]): void {
  const notes = readdirSync(folder).filter((name) => !/\.(spool|ring)$/.test(name));
  for (const path of [...converted, ...notes.map((name) => join(folder, name))])
    rmSync(path, { recursive: true, force: true });
  try {
    rmdirSync(folder);
  } catch (error) {
    if ((error as NodeJS.ErrnoException).code !== 'ENOTEMPTY') throw error;
  }
}
