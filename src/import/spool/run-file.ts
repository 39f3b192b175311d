/** What only the launcher knows of a run. It lies beside the spools, so that it survives the launcher's death. */

import { renameSync, statSync, writeFileSync } from 'node:fs';
import { hostname } from 'node:os';
import { join } from 'node:path';
import { statOf } from '../../base/process-stat.ts';
import { hasShape, isLongText, isText, isWhole, type Shape } from '../../base/shape.ts';
import type { Notice, ProfileFacts, RunInfo } from '../../profile/manifest.ts';
import { FILTERS_SHAPE, NOTICE_SHAPE, RUN_SHAPE } from '../../profile/manifest-shape.ts';
import { readPlainFile } from '../../profile/plain-files.ts';

export interface RunFile extends RunInfo, Pick<ProfileFacts, 'kernelFilter' | 'deviceFilter' | 'trigger'> {
  startEpochNs: string;
  pid?: number;
  /** The `identityOf` the launcher, until it is done with the folder. */
  launcher?: string;
  notices: Notice[];
}

const NAME = 'run.json';
/** Room for how the run ends, in case the disk is full by then. */
const SPARE_BYTES = 256;
const SHAPE: Shape = {
  ...RUN_SHAPE,
  ...FILTERS_SHAPE,
  startEpochNs: isLongText,
  'pid?': isWhole,
  'launcher?': isText,
  notices: [NOTICE_SHAPE],
};

export function writeRunFile(spoolFolder: string, run: RunFile): void {
  const path = join(spoolFolder, NAME);
  const text = Buffer.from(JSON.stringify(run));
  const roomBytes = statSync(path, { throwIfNoEntry: false })?.size ?? 0;
  const padded = (bytes: number): Buffer => Buffer.concat([text, Buffer.alloc(bytes - text.length, ' ')]);
  try {
    writeFileSync(`${path}.new`, padded(text.length + SPARE_BYTES));
    renameSync(`${path}.new`, path);
  } catch (error) {
    if (roomBytes < text.length) throw error;
    writeFileSync(path, padded(roomBytes), { flag: 'r+' });
  }
}

export function readRunFile(spoolFolder: string): RunFile | undefined {
  try {
    const run: RunFile = JSON.parse(readPlainFile(join(spoolFolder, NAME)));
    return hasShape(run, SHAPE) ? run : undefined;
  } catch {
    return undefined;
  }
}

/** Names a live process. Ids are reused, so the name has its start time too. */
export function identityOf(pid: number): string | undefined {
  try {
    const { state, startTime } = statOf(pid);
    return state === 'Z' ? undefined : `${pid} ${startTime} ${hostname()}`;
  } catch {
    return undefined;
  }
}

/** The process on this host that is still recording into the folder, or converting it. */
export function liveLauncherOf(spoolFolder: string): number | undefined {
  const launcher = readRunFile(spoolFolder)?.launcher;
  const pid = Number.parseInt(launcher ?? '', 10);
  return launcher !== undefined && identityOf(pid) === launcher ? pid : undefined;
}
