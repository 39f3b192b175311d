/** Records a window of programs that are on standby, and saves it as a profile. */

import { existsSync } from 'node:fs';
import { setTimeout as sleep } from 'node:timers/promises';
import { unique } from '../base/collections.ts';
import { HotwarpError } from '../base/errors.ts';
import { assembleRings } from '../import/ring/stored-rings.ts';
import { addNotice } from '../import/spool/fact-records.ts';
import { identityOf, type RunFile } from '../import/spool/run-file.ts';
import { layout } from '../profile/layout.ts';
import { SourceRoots } from '../profile/source-files.ts';
import { type Converter, startConversion } from '../record/conversion.ts';
import { checkReplaceable, expandPlaceholders, prepareOutput } from '../record/output-folder.ts';
import { checkCanRecord } from '../record/prepare.ts';
import { epochNowNs, type Recording, type SavingOptions, saveProfile, saveRun } from '../record/saving.ts';
import { commandOf, treeOf } from './processes.ts';
import { ringsOfSilentRanks } from './silent-ranks.ts';
import { type Woken, wakeTrees } from './waking.ts';
import { WindowCopy } from './window-copy.ts';

export interface AttachOptions extends SavingOptions {
  /** Without it, a ring is saved at once, and any other window lasts until `signal` aborts or the programs end. */
  durationNs?: number;
  /** Closes the window. What it holds is saved. */
  signal?: AbortSignal;
  /** The report's filters: a substring or /regex/ of a kernel's name or source file, and GPUs by their numbers. */
  kernels?: string;
  devices?: number[];
  /** Called once these processes are recording. `hasRing` tells whether the profile will hold their past too. */
  onAwake?: (awake: { pids: number[]; hasRing: boolean }) => void;
}

const POLL_MS = 100;
const SLOW_WAKING_MS = 3000;
const SLOW_WAKING = "Still waking. If the program keeps the GPU's queue full, that can take 20 s.";
const INTERRUPTED = {
  code: 'window-cut-short',
  text: 'The window has no end: hotwarp attach is still recording it, or was killed.',
};

async function copyWhileOpen(
  copies: WindowCopy[],
  deadlineMs: number,
  onCopied: () => void,
  signal?: AbortSignal,
): Promise<void> {
  const isOpen = (): boolean =>
    !signal?.aborted &&
    performance.now() < deadlineMs &&
    copies.some(({ follower }) => !follower.end) &&
    !copies.some(({ hasFailed }) => hasFailed);
  const keepCopying = async (): Promise<void> => {
    while (isOpen()) {
      await Promise.all(copies.map((copy) => copy.catchUp()));
      onCopied();
      await sleep(POLL_MS);
    }
  };
  // The window closes on time even while a ring's past is being copied.
  const closeOnTime = async (): Promise<void> => {
    while (isOpen()) await sleep(Math.min(POLL_MS, deadlineMs - performance.now()));
    await Promise.all(copies.map(({ follower }) => follower.stop()));
  };
  await Promise.all([keepCopying(), closeOnTime()]);
}

async function recordWindow(
  roots: number[],
  { followers, leftOut }: Woken,
  output: string | undefined,
  options: AttachOptions,
): Promise<Recording> {
  const hasRing = followers.every((follower) => follower.hasRing);
  const deadlineMs = performance.now() + (options.durationNs ?? (hasRing ? 0 : Infinity)) / 1e6;
  const command = commandOf(followers[0].pid);
  const tree = treeOf(roots);
  const { path, warning } = prepareOutput(output, command.length > 0 ? command : [''], options.force);
  if (path === undefined)
    throw new HotwarpError(
      `Cannot write ${output ?? 'to this folder'}, or to the temporary folder. Name a place with -o.`,
    );
  if (warning) options.onProgress?.(warning);

  const spoolFolder = layout.spools(path);
  const run: RunFile = {
    command,
    startEpochNs: String(epochNowNs()),
    ending: { how: 'unknown' },
    launcher: identityOf(process.pid),
    kernelFilter: options.kernels,
    deviceFilter: options.devices,
    notices: leftOut.map((text) => ({ code: 'process-not-woken', text })),
  };
  // If we are killed, the spools have no end, which must not be taken for the program's.
  saveRun(spoolFolder, { ...run, ending: { how: 'running' }, notices: [...run.notices, INTERRUPTED] });
  options.onAwake?.({ pids: followers.map(({ pid }) => pid), hasRing });

  const copies = followers.map((follower) => new WindowCopy(follower, spoolFolder));
  let stopConversion: (() => Promise<Converter>) | undefined;
  const convert = (): (() => Promise<Converter>) => {
    stopConversion ??= startConversion({ folder: path, sourceRoots: options.sourceRoots });
    return stopConversion;
  };
  // Time starts with the earliest window, so conversion waits until it can see them all.
  const convertOnceAllBegan = (): void => {
    if (copies.every(({ spool }) => spool.startNs !== undefined)) convert();
  };
  await copyWhileOpen(copies, deadlineMs, convertOnceAllBegan, options.signal);
  await Promise.all(copies.map((copy) => copy.finish()));
  for (const notice of copies.flatMap((copy) => copy.notices())) addNotice(run, notice);
  saveRun(spoolFolder, run);
  if (!copies.some(({ hasFailed }) => hasFailed)) assembleRings(ringsOfSilentRanks(copies, tree), spoolFolder);
  const hasEnded = followers.every((follower) => follower.hasEnded);
  return saveProfile(
    { recording: { path, ending: { how: hasEnded ? 'unknown' : 'running' } }, run, stopConversion: convert() },
    options,
  );
}

/** Wakes every process on standby in the trees of `pids`, records them into one profile, and lets them sleep again. */
export async function attach(pids: number | number[], options: AttachOptions = {}): Promise<Recording> {
  checkCanRecord();
  const { env = process.env } = options;
  const roots = unique([pids].flat());
  if (roots.length === 0 || !roots.every((pid) => Number.isInteger(pid) && pid > 0))
    throw new HotwarpError('Name the process by its id. hotwarp top lists those on standby.');
  if (options.durationNs !== undefined && !(options.durationNs >= 0))
    throw new HotwarpError('The duration must be a time.');
  // What can be refused is refused before the program is woken, and nothing is replaced before it is.
  new SourceRoots(options.sourceRoots);
  const output = options.output && expandPlaceholders(options.output, env, roots[0]);
  if (output && existsSync(output)) checkReplaceable(output, options.force);
  const slowness = setTimeout(() => options.onProgress?.(SLOW_WAKING), SLOW_WAKING_MS);
  const woken = await wakeTrees(roots, env).finally(() => clearTimeout(slowness));
  try {
    return await recordWindow(roots, woken, output, options);
  } finally {
    for (const follower of woken.followers) follower.close();
  }
}
