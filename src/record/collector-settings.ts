/** The environment that makes a process record. */

import { basename, dirname } from 'node:path';
import { unique } from '../base/collections.ts';
import { HotwarpError } from '../base/errors.ts';
import { type Environment, pathList } from '../base/search-paths.ts';
import { FEATURES, FeatureName, Setting } from '../base/settings.generated.ts';
import type { Trigger } from '../profile/manifest.ts';
import type { Collector } from './collector-build.ts';
import type { CuptiSearch } from './cupti-search.ts';
import { type DeepSettings, deepVariables, instrumentVariables } from './deep-settings.ts';
import { hasOwnNcclPlugin } from './nccl-plugin.ts';

import { isOnStandby, standbyVariables } from './standby-settings.ts';

export { FEATURES };

export type Feature = keyof typeof FEATURES;

export interface CollectorSettings extends Partial<Record<Feature, boolean>>, Trigger, DeepSettings {
  /** GPU cycles between samples, a power of two from 32. By default it suits the GPU, and grows in long runs. */
  samplingPeriod?: number;
  /** The GPUs to sample and report on, by their numbers. */
  devices?: number[];
  /** Sample the host with threads inside every process, from its start. Otherwise that waits for its first GPU call. */
  hostFromInside?: boolean;
  /** The collector sleeps until `attach` or `top` wakes it. */
  standby?: boolean;
  /** Be on standby, but record all the time, and keep this much of the past in a ring. */
  keepLastNs?: number;
  /** The most that one process's ring may take on disk. */
  ringBytes?: number;
  /** How many times the ring is saved because a step was slow. By default 3. */
  slowStepSaves?: number;
}

export function dashed(feature: string): string {
  return feature.replace(/[A-Z]/g, (capital) => `-${capital.toLowerCase()}`);
}

export function triggerOf({ delayNs, durationNs, range, awaitProfilerStart }: Trigger): Trigger | undefined {
  return delayNs || durationNs || range || awaitProfilerStart
    ? { delayNs, durationNs, range, awaitProfilerStart }
    : undefined;
}

function periodLog2(cycles: number): number {
  const exponent = Math.round(Math.log2(cycles));
  if (exponent >= 5 && exponent <= 31 && 2 ** exponent === cycles) return exponent;
  throw new HotwarpError(
    '--sampling-period is in GPU cycles, and must be a power of two from 32 to 2^31, such as 4096.',
  );
}

/** A list from the environment, without the entries of an outer hotwarp. */
function withoutHotwarpEntries(list: string | undefined, separator: string | RegExp = ':'): string[] {
  return (list ?? '').split(separator).filter((entry) => entry && !basename(entry).startsWith('libhotwarp'));
}

function preloadVariables({ stub }: Collector, env: Environment): Record<string, string> {
  // LD_PRELOAD splits at spaces, but a bare name is looked up on the library path, which does not.
  const hasSpace = /\s/.test(stub);
  return {
    LD_PRELOAD: [...withoutHotwarpEntries(env.LD_PRELOAD, /[\s:]/), hasSpace ? basename(stub) : stub].join(':'),
    ...(hasSpace ? { LD_LIBRARY_PATH: [...pathList(env.LD_LIBRARY_PATH), dirname(stub)].join(':') } : {}),
    // AddressSanitizer otherwise refuses to start unless it is loaded first.
    ASAN_OPTIONS: unique([...pathList(env.ASAN_OPTIONS), 'verify_asan_link_order=0']).join(':'),
  };
}

/** Every variable but the spool folder, which the caller adds. Lists keep what `env` has in them. */
export function collectorVariables(
  collector: Collector,
  cupti: CuptiSearch,
  settings: CollectorSettings,
  env: Environment,
): Record<string, string> {
  const off: string[] = (Object.keys(FEATURES) as Feature[])
    .filter((feature) => settings[feature] === false)
    .map((feature) => FeatureName[feature]);
  // Samples of probed code would be of no use, and asking for them is what such machines refuse.
  if (settings.instrument) off.push(FeatureName.sampling);
  const { samplingPeriod } = settings;
  // Without perf events there is only the timer, which must be inside the process.
  const isSampledFromInside =
    settings.hostFromInside ?? withoutHotwarpEntries(env[Setting.off], ',').includes(FeatureName.perfEvents);
  return {
    CUDA_INJECTION64_PATH: collector.library,
    NVTX_INJECTION64_PATH: collector.library,
    OPENCL_LAYERS: [...withoutHotwarpEntries(env.OPENCL_LAYERS), collector.library].join(':'),
    OCL_ICD_FILENAMES: [collector.openClShim, ...withoutHotwarpEntries(env.OCL_ICD_FILENAMES)].join(':'),
    ...(settings.openacc === false
      ? {}
      : { ACC_PROFLIB: [...withoutHotwarpEntries(env.ACC_PROFLIB, ';'), collector.library].join(';') }),
    ...(settings.collectives === false || hasOwnNcclPlugin(env) ? {} : { NCCL_PROFILER_PLUGIN: collector.library }),
    ...(settings.preload === false ? {} : preloadVariables(collector, env)),
    [Setting.openClVendors]: withoutHotwarpEntries(env.OCL_ICD_FILENAMES).join(':'),
    [Setting.loadAtStart]: isSampledFromInside && !isOnStandby(settings) ? collector.library : '',
    [Setting.cuptiLibraries]: cupti.libraries.join(':'),
    [Setting.off]: unique([...withoutHotwarpEntries(env[Setting.off], ','), ...off]).join(','),
    [Setting.samplingPeriodLog2]: samplingPeriod === undefined ? '' : String(periodLog2(samplingPeriod)),
    [Setting.devices]: settings.devices?.join(',') ?? '',
    [Setting.delayNs]: String(settings.delayNs ?? ''),
    [Setting.durationNs]: String(settings.durationNs ?? ''),
    [Setting.capture]: '',
    [Setting.range]: settings.range ?? '',
    [Setting.profilerApi]: settings.awaitProfilerStart ? '1' : '',
    ...standbyVariables(settings),
    ...(settings.deep || settings.metrics?.length ? deepVariables(settings) : { [Setting.passes]: '' }),
    ...(settings.instrument ? instrumentVariables(settings, env) : {}),
  };
}

/** CUDA has room for one injected tool, and another may already have asked for it. */
export function foreignInjection(env: Environment): string | undefined {
  const path = env.CUDA_INJECTION64_PATH;
  return path && !basename(path).startsWith('libhotwarp') ? path : undefined;
}
