import { existsSync, rmSync } from 'node:fs';
import { dirname } from 'node:path';
import { HotwarpError } from '../base/errors.ts';
import type { Environment } from '../base/search-paths.ts';
import { Setting } from '../base/settings.generated.ts';
import { spoolVariableOf } from '../import/spool/outliving.ts';
import { identityOf, type RunFile } from '../import/spool/run-file.ts';
import { layout } from '../profile/layout.ts';
import type { Ending } from '../profile/manifest.ts';
import { SourceRoots } from '../profile/source-files.ts';
import { type CollectorSettings, triggerOf } from './collector-settings.ts';
import { type Converter, startConversion } from './conversion.ts';
import { checkProgram, type Launch, launch, type StandIn, type Variables } from './launch.ts';
import { expandPlaceholders, prepareOutput } from './output-folder.ts';
import { checkCanRecord, prepareCollector } from './prepare.ts';
import { epochNowNs, type Recording, saveProfile, saveRun, UnsavedError } from './saving.ts';
import { noticesAfterRun } from './silence.ts';
import { replaceableSlowSteps, slowStepPrefixOf, slowStepsBeside } from './slow-steps.ts';
import { isOnStandby, refuseFlags, sleepsOnStandby, slowStepSavesOf } from './standby-settings.ts';

export { type Recording, UnsavedError };

export interface RecordOptions extends CollectorSettings {
  /** The profile's folder. By default PROGRAM-1.hotwarp, or the next free number. It may hold %p, %h and %q{VARIABLE}. */
  output?: string;
  force?: boolean;
  sourceRoots?: string[];
  keepSpool?: boolean;
  env?: Environment;
  /** Open descriptors beyond the first three to hand to the program. */
  descriptors?: number[];
  /** @internal Further settings for the collector. */
  variables?: Record<string, string>;
  /** @internal */
  standIn?: StandIn;
  /** @internal */
  isOwnTool?: Launch['isOwnTool'];
  /** @internal */
  printsToTerminal?: boolean;
  /** @internal Saving waits for it. */
  onEnded?: (ending: Ending) => Promise<void>;

  onProgress?: (message: string) => void;
  onStarted?: (pid: number) => void;
  /** Send the program SIGTERM after this long. */
  timeoutNs?: number;
  /** Called as soon as the profile can be opened, before the wait for the disk. */
  onReadable?: (recording: Recording) => Promise<void>;
}

function describeRun(command: string[], options: RecordOptions): RunFile {
  const samplingOff = { code: 'sampling-off', text: 'No source lines: recorded with --no-sampling.' };
  const serialised = { code: 'serialised', text: 'Kernels ran one at a time: recorded with --no-concurrent-kernels.' };
  return {
    command,
    startEpochNs: String(epochNowNs()),
    ending: { how: 'unknown' },
    launcher: identityOf(process.pid),
    kernelFilter: options.kernels,
    deviceFilter: options.devices,
    trigger: triggerOf(options),
    notices: [
      ...(options.sampling === false && !options.instrument ? [samplingOff] : []),
      ...(options.concurrentKernels === false ? [serialised] : []),
    ],
  };
}

export function refuseProfileOptions({ output, force, kernels, sourceRoots, keepSpool }: RecordOptions): void {
  refuseFlags(
    {
      '-o': output,
      '--force': force,
      '--kernels': kernels,
      '--source-root': sourceRoots?.[0],
      '--keep-spool': keepSpool,
    },
    (flag) => `--standby alone saves no profile. Give ${flag} to hotwarp attach, or add --keep-last.`,
  );
}

/** Runs a command once under the collector, and saves its profile. With `standby` alone there is none, and its path is empty. */
export async function record(command: string[], options: RecordOptions = {}): Promise<Recording> {
  checkCanRecord();
  const { env = process.env, descriptors, standIn, sourceRoots, timeoutNs, printsToTerminal, isOwnTool } = options;
  if (command.length === 0) throw new HotwarpError('Name the program to run: hotwarp ./app');
  checkProgram(command[0], env);
  if (sleepsOnStandby(options)) refuseProfileOptions(options);
  // A source root that is no folder is refused before the program runs.
  new SourceRoots(sourceRoots);
  const outputFor = (pid: number): string | undefined => options.output && expandPlaceholders(options.output, env, pid);
  const wanted = outputFor(process.pid);
  const { collector, variables } = await prepareCollector(options, env, command[0], options.onProgress);
  const bare = {
    launcher: collector.launcher,
    command,
    env,
    descriptors,
    standIn,
    timeoutNs,
    printsToTerminal,
    isOwnTool,
  };
  const variablesFor = (parentPid: number): Variables => ({
    ...variables,
    ...options.variables,
    [Setting.spool]: '',
    [Setting.onlyChildOf]: options.children === false ? String(parentPid) : '',
  });
  if (sleepsOnStandby(options))
    return { path: '', ending: await launch({ ...bare, variablesFor, onStarted: options.onStarted }) };

  const savesSlowSteps = slowStepSavesOf(options) > 0;
  const earlierSlowSteps = savesSlowSteps && wanted ? replaceableSlowSteps(wanted, options.force) : [];
  const { path: claimed, warning } = prepareOutput(wanted, command, options.force);
  for (const path of claimed === wanted ? earlierSlowSteps : []) rmSync(path, { recursive: true, force: true });
  if (warning) options.onProgress?.(warning);
  if (claimed === undefined) throw new UnsavedError({ path: '', ending: await launch(bare) }, 'Nothing was recorded.');

  const spoolFolder = layout.spools(claimed);
  const run = describeRun(command, options);
  const startNs = process.hrtime.bigint();
  let stopConversion: (() => Promise<Converter>) | undefined;
  const ending = await launch({
    ...bare,
    stub:
      options.preload === false || variables[Setting.loadAtStart] || isOnStandby(options) ? undefined : collector.stub,
    variablesFor: (parentPid) => ({
      ...variablesFor(parentPid),
      [Setting.spool]: spoolVariableOf(spoolFolder),
      [Setting.startNs]: String(startNs),
      [Setting.slowStepPrefix]: savesSlowSteps ? slowStepPrefixOf(claimed) : '',
    }),
    onStarted(pid) {
      options.onStarted?.(pid);
      saveRun(spoolFolder, Object.assign(run, { pid }));
      stopConversion = startConversion({ folder: claimed, sourceRoots, originEpochNs: BigInt(run.startEpochNs) });
    },
  }).catch((error) => {
    rmSync(claimed, { recursive: true, force: true });
    throw error;
  });
  await options.onEnded?.(ending);
  saveRun(spoolFolder, Object.assign(run, { ending, wallNs: Number(process.hrtime.bigint() - startNs) }));

  // The program's own id was not known when the folder was made.
  const named = claimed === wanted && outputFor(run.pid ?? process.pid);
  const finalPath = named && !existsSync(named) && existsSync(dirname(named)) ? named : claimed;
  const recording = { path: claimed, ending, ...(savesSlowSteps ? { slowSteps: slowStepsBeside(claimed) } : {}) };
  return saveProfile(
    {
      recording,
      finalPath,
      run,
      stopConversion: stopConversion as () => Promise<Converter>,
      moreNotices: (facts) => noticesAfterRun(facts, run, { spoolFolder, probe: collector.probe, env }),
    },
    options,
  );
}
