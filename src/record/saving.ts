/** Finishes the profile of a run or of a window, from the spools in its folder. */

import { existsSync, mkdirSync, renameSync, rmSync } from 'node:fs';
import { join } from 'node:path';
import { deriveTables } from '../analysis/report/derive.ts';
import { HotwarpError, messageOf } from '../base/errors.ts';
import { shellQuote } from '../base/format.ts';
import { findCudaTool } from '../base/search-paths.ts';
import { ringsIn } from '../import/ring/ring-folder.ts';
import { assembleRings } from '../import/ring/stored-rings.ts';
import { withRun } from '../import/spool/convert.ts';
import { identityOf, type RunFile, readRunFile, writeRunFile } from '../import/spool/run-file.ts';
import { removeConverted, spoolsIn, WINDOWS_FOLDER } from '../import/spool/spool-folder.ts';
import { layout } from '../profile/layout.ts';
import type { Ending, Notice, ProfileFacts } from '../profile/manifest.ts';
import type { Converter } from './conversion.ts';
import { keepDisassembly } from './keep-disassembly.ts';

import type { RecordOptions } from './record.ts';

export type SavingOptions = Pick<
  RecordOptions,
  'output' | 'force' | 'sourceRoots' | 'keepSpool' | 'env' | 'onProgress' | 'onReadable'
>;

export interface Recording {
  path: string;
  ending: Ending;
  /** With `keepLastNs`: the folders in which slow steps were saved. Each opens as a profile. */
  slowSteps?: string[];
}

/** The program ran, but its profile could not be finished. Whatever was spooled is kept. */
export class UnsavedError extends HotwarpError {
  constructor(
    readonly recording: Recording,
    message: string,
  ) {
    super(message);
  }
}

export interface Saving {
  /** Its path is the folder that was recorded into. */
  recording: Recording;
  /** Where that folder is moved to. */
  finalPath?: string;
  run: RunFile;
  stopConversion: () => Promise<Converter>;
  moreNotices?: (facts: ProfileFacts) => Promise<Notice[]>;
}

export function epochNowNs(): bigint {
  return BigInt(Math.round((performance.timeOrigin + performance.now()) * 1000)) * 1000n;
}

/** A full disk must not stop the program, or hide how it ended. */
export function saveRun(spoolFolder: string, run: RunFile): void {
  try {
    writeRunFile(spoolFolder, run);
  } catch {
    // Conversion gets `run` directly. The file matters only if we die first.
  }
}

/** A program that calls `record` lives on, and must not keep others from replacing a profile whose spool stays. */
function release(spoolFolder: string): void {
  const run = readRunFile(spoolFolder);
  if (run && run.launcher === identityOf(process.pid)) saveRun(spoolFolder, { ...run, launcher: undefined });
}

export async function saveProfile(saving: Saving, options: SavingOptions): Promise<Recording> {
  const { run, recording } = saving;
  const claimed = recording.path;
  const { finalPath = claimed } = saving;
  const spoolFolder = layout.spools(claimed);
  const windowsFolder = join(spoolFolder, WINDOWS_FOLDER);
  let path = claimed;
  let converter: Converter | undefined;
  try {
    converter = await saving.stopConversion();
    const [spools, rings] = [spoolsIn(spoolFolder), ringsIn(spoolFolder)];
    if (rings.length > 0) mkdirSync(windowsFolder);
    const facts = withRun(await converter.readRest([...spools, ...assembleRings(rings, windowsFolder)]), run, [
      spoolFolder,
    ]);
    facts.notices.push(...((await saving.moreNotices?.(facts)) ?? []));
    rmSync(windowsFolder, { recursive: true, force: true });
    await converter.save(facts);
    const nvdisasm = existsSync(layout.codeFolder(claimed)) && findCudaTool('nvdisasm', options.env ?? process.env);
    await Promise.all([
      nvdisasm && keepDisassembly(claimed, nvdisasm),
      finalPath === claimed && options.onReadable?.(recording),
    ]);
    await converter.flush();
    const isGrowing = facts.notices.some(({ code }) => code === 'still-running');
    if (!options.keepSpool && !isGrowing) removeConverted(spoolFolder, [...spools, ...rings]);
    if (finalPath !== claimed) {
      renameSync(claimed, finalPath);
      path = finalPath;
      await options.onReadable?.({ ...recording, path });
    }
    // What a report has just derived is stored already.
    await deriveTables(path, options.onProgress);
    return { ...recording, path };
  } catch (error) {
    const message = `Could not finish ${path}: ${messageOf(error)}\nWhat was recorded is still there. Once that is mended: hotwarp report ${shellQuote(path)}`;
    throw new UnsavedError({ ...recording, path }, message);
  } finally {
    await converter?.close();
    rmSync(windowsFolder, { recursive: true, force: true });
    release(layout.spools(path));
  }
}
