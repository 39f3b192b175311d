/** Recording with no hotwarp around the program. */

import { existsSync, readFileSync, writeFileSync } from 'node:fs';
import { basename, join, resolve } from 'node:path';
import { cacheFolder } from '../base/cache.ts';
import { digestOf } from '../base/digest.ts';
import { HotwarpError } from '../base/errors.ts';
import { packageFile } from '../base/package-files.ts';
import { isMisdecoded, makeFolders } from '../base/paths.ts';
import type { Environment } from '../base/search-paths.ts';
import { Setting } from '../base/settings.generated.ts';
import { Counter } from '../gpu/counters.ts';
import { NAMED_METRICS, requestsOf } from '../gpu/named-metrics.ts';
import type { CollectorSettings } from './collector-settings.ts';
import { prepareCollector } from './prepare.ts';
import { SLOW_STEP_NAME } from './slow-steps.ts';
import { isOnStandby, sleepsOnStandby, slowStepSavesOf } from './standby-settings.ts';

export interface HeadlessOptions extends CollectorSettings {
  env?: Environment;
  onProgress?: (message: string) => void;
}

const COMMAND = packageFile('bin/hotwarp.js');
const RECORD_SCRIPT = packageFile('collector/tools/record.sh');

/** The variables with which every process that uses a GPU writes a spool, or its ring, into `folder`. With `standby` alone the folder is not used. */
export async function recordingEnvironment(
  folder: string,
  options: HeadlessOptions = {},
): Promise<Record<string, string>> {
  const env = options.env ?? process.env;
  if (isMisdecoded(resolve(folder)))
    throw new HotwarpError(`The path of ${resolve(folder)} is not UTF-8. Name a folder elsewhere.`);
  const { variables } = await prepareCollector(options, env, undefined, options.onProgress);
  if (sleepsOnStandby(options)) return { ...variables, [Setting.spool]: '' };
  makeFolders(folder);
  const slowStepPrefix = slowStepSavesOf(options) > 0 ? resolve(folder, SLOW_STEP_NAME) : '';
  return { ...variables, [Setting.spool]: resolve(folder), [Setting.slowStepPrefix]: slowStepPrefix };
}

/** The variables with which COMPUTE_PROFILE=1 works again, and nothing is recorded without it. */
export async function legacyEnvironment(options: HeadlessOptions = {}): Promise<Record<string, string>> {
  const env = options.env ?? process.env;
  if (isOnStandby(options)) throw new HotwarpError('--legacy writes its logs when a program ends, and has no standby.');
  const timelineOnly = {
    sampling: false,
    host: false,
    callSites: false,
    gpuState: false,
    preload: false,
    openacc: false,
    collectives: false,
  };
  const { variables } = await prepareCollector({ ...options, ...timelineOnly }, env, undefined, options.onProgress);
  // The collector must know each name's counters before the first launch, and there may be no Node to ask.
  const table = [...NAMED_METRICS.keys()]
    .map((name) => `${name} ${[Counter.durationNs, ...requestsOf(name)].join(',')}\n`)
    .join('');
  const tablePath = join(cacheFolder(env), `counters-${digestOf(table, 8)}.txt`);
  if (!existsSync(tablePath)) writeFileSync(tablePath, table);
  return {
    ...variables,
    [Setting.spool]: '',
    [Setting.legacyCounters]: tablePath,
    [Setting.legacyNode]: process.execPath,
    [Setting.legacyScript]: COMMAND,
  };
}

/** Fills `folder` with a collector and a script that runs a program under it. Returns the script's path. */
export async function exportCollector(folder: string, options: HeadlessOptions = {}): Promise<string> {
  const { collector } = await prepareCollector({}, options.env ?? process.env, undefined, options.onProgress);
  makeFolders(folder);
  // Not copyFileSync, which would carry over the mode of a read-only installation.
  for (const path of [collector.library, collector.stub, collector.openClShim])
    writeFileSync(join(folder, basename(path)), readFileSync(path), { mode: 0o755 });
  const script = join(folder, 'record');
  writeFileSync(script, readFileSync(RECORD_SCRIPT), { mode: 0o755 });
  return script;
}
