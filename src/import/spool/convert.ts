import { dirname } from 'node:path';
import { unique } from '../../base/collections.ts';
import { loadDemangler } from '../../binary/demangle.ts';
import { overallEnding } from '../../profile/endings.ts';
import type { ProfileFacts, RunInfo } from '../../profile/manifest.ts';
import { windowOf } from '../../profile/window.ts';
import type { ProfileWriter } from '../../profile/writer.ts';
import type { RunFile } from './run-file.ts';
import { RunReader } from './run-reader.ts';
import { untoldCrashesIn, writeFailuresIn } from './spool-folder.ts';

/** A window's run is the window. How the command ended later is no part of it. */
function runOfWindow(facts: ProfileFacts, run?: RunInfo): RunInfo | undefined {
  const window = windowOf(facts);
  if (!window) return undefined;
  const own = overallEnding(facts);
  const ending = own.how === 'running' ? own : overallEnding({ ...facts, run });
  return { command: run?.command ?? facts.processes[0].command, wallNs: window.durationNs, ending };
}

/** Adds what the launcher knows of the run to the facts from its spools. */
export function withRun(facts: ProfileFacts, run: RunFile | undefined, spoolFolders: string[]): ProfileFacts {
  const noted = spoolFolders.flatMap((folder) => [...writeFailuresIn(folder), ...untoldCrashesIn(folder)]);
  const notices = [...(run?.notices ?? []), ...noted, ...facts.notices];
  if (!run) return { ...facts, run: runOfWindow(facts), notices };
  const { command, wallNs, ending, kernelFilter, deviceFilter, trigger } = run;
  // The spools of an `attach` that did not finish have no end, though their processes lived on.
  for (const process of ending.how === 'running' ? facts.processes : [])
    if (process.ending.how === 'unknown') process.ending = ending;
  // After exec a process has a second spool, and only the last one shares the command's ending.
  const commandProcess = facts.processes.findLast(({ pid }) => pid === run.pid);
  if (commandProcess && ending.how !== 'unknown' && commandProcess.ending.how !== 'running')
    commandProcess.ending = ending;
  return {
    ...facts,
    run: runOfWindow(facts, run) ?? { command, wallNs, ending },
    kernelFilter,
    deviceFilter,
    trigger,
    notices,
  };
}

/** Reads spools into `writer`, and returns the facts with which to finish it. Notes lie beside the `originals`. */
export async function convertSpools(
  paths: string[],
  run: RunFile | undefined,
  writer: ProfileWriter,
  originals = paths,
): Promise<ProfileFacts> {
  const reader = new RunReader(writer, await loadDemangler(), run && BigInt(run.startEpochNs));
  try {
    return withRun(await reader.finish(paths), run, run ? unique(originals.map(dirname)) : []);
  } finally {
    reader.close();
  }
}
