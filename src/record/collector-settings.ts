/** The environment that makes a process record. */

import { basename, dirname } from 'node:path';
import { unique } from '../base/collections.ts';
import { HotwarpError } from '../base/errors.ts';
import { type Environment, pathList } from '../base/search-paths.ts';
import type { Trigger } from '../profile/manifest.ts';
import type { Collector } from './collector-build.ts';
import type { CuptiSearch } from './cupti-search.ts';
import { type DeepSettings, deepVariables, instrumentVariables } from './deep-settings.ts';

/** What is recorded unless switched off, with the words for `--no-…`. The collector knows them by these names. */
export const FEATURES = {
  sampling: 'sample device code: record the timeline only',
  arguments: "record the arguments of each kernel's first launches, which the address analysis needs",
  host: "sample the host's threads or time their file accesses",
  callSites: 'record the host stacks behind GPU calls',
  memory: 'record allocations',
  unifiedMemory: 'record faults and migrations of managed memory',
  peerCopies: 'record copies between GPUs',
  graphOrigins: 'tie graph nodes to where they were captured',
  openacc: 'record OpenACC regions',
  gpuState: 'read utilisation, clocks and power',
  concurrentKernels: 'let kernels overlap: time each one alone',
  waitCheck: 'keep --deep and --instrument away from kernels that poll memory: you know that none waits for another',
  children: 'record the processes that the program starts',
  preload: 'use LD_PRELOAD, which file accesses and sampling from the start need',
} as const;

export type Feature = keyof typeof FEATURES;

export interface CollectorSettings extends Partial<Record<Feature, boolean>>, Trigger, DeepSettings {
  /** GPU cycles between samples, a power of two from 32. By default it suits the GPU, and grows in long runs. */
  samplingPeriod?: number;
  /** The GPUs to sample and report on, by their numbers. */
  devices?: number[];
  /** Sample the host with threads inside every process, from its start. Otherwise that waits for its first GPU call. */
  hostFromInside?: boolean;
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
function othersIn(list: string | undefined, separator: string | RegExp = ':'): string[] {
  return (list ?? '').split(separator).filter((entry) => entry && !basename(entry).startsWith('libhotwarp'));
}

function preloadVariables({ stub }: Collector, env: Environment): Record<string, string> {
  // LD_PRELOAD splits at spaces, but a bare name is looked up on the library path, which does not.
  const hasSpace = /\s/.test(stub);
  return {
    LD_PRELOAD: [...othersIn(env.LD_PRELOAD, /[\s:]/), hasSpace ? basename(stub) : stub].join(':'),
    ...(hasSpace ? { LD_LIBRARY_PATH: [...pathList(env.LD_LIBRARY_PATH), dirname(stub)].join(':') } : {}),
    // AddressSanitizer otherwise refuses to start unless it is loaded first.
    ASAN_OPTIONS: unique([...pathList(env.ASAN_OPTIONS), 'verify_asan_link_order=0']).join(':'),
  };
}

/** All but HOTWARP_SPOOL, which names the folder to record into. Lists keep what `env` has in them. */
export function collectorVariables(
  collector: Collector,
  cupti: CuptiSearch,
  settings: CollectorSettings,
  env: Environment,
): Record<string, string> {
  const off = (Object.keys(FEATURES) as Feature[]).filter((feature) => settings[feature] === false).map(dashed);
  // Samples of probed code would be of no use, and asking for them is what such machines refuse.
  if (settings.instrument) off.push('sampling');
  const { samplingPeriod } = settings;
  // Without perf events there is only the timer, which must be inside the process.
  const isSampledFromInside = settings.hostFromInside ?? othersIn(env.HOTWARP_OFF, ',').includes('perf-events');
  return {
    CUDA_INJECTION64_PATH: collector.library,
    NVTX_INJECTION64_PATH: collector.library,
    OPENCL_LAYERS: [...othersIn(env.OPENCL_LAYERS), collector.library].join(':'),
    OCL_ICD_FILENAMES: [collector.openClShim, ...othersIn(env.OCL_ICD_FILENAMES)].join(':'),
    ...(settings.openacc === false || env.ACC_PROFLIB ? {} : { ACC_PROFLIB: collector.library }),
    ...(settings.preload === false ? {} : preloadVariables(collector, env)),
    HOTWARP_LOAD_AT_START: isSampledFromInside ? collector.library : '',
    HOTWARP_CUPTI_LIBRARIES: cupti.libraries.join(':'),
    HOTWARP_OFF: unique([...othersIn(env.HOTWARP_OFF, ','), ...off]).join(','),
    HOTWARP_SAMPLING_PERIOD_LOG2: samplingPeriod === undefined ? '' : String(periodLog2(samplingPeriod)),
    HOTWARP_DEVICES: settings.devices?.join(',') ?? '',
    HOTWARP_DELAY_NS: String(settings.delayNs ?? ''),
    HOTWARP_DURATION_NS: String(settings.durationNs ?? ''),
    HOTWARP_RANGE: settings.range ?? '',
    HOTWARP_PROFILER_API: settings.awaitProfilerStart ? '1' : '',
    ...(settings.deep || settings.metrics?.length ? deepVariables(settings) : { HOTWARP_PASSES: '' }),
    ...(settings.instrument && instrumentVariables(settings, env)),
  };
}

/** CUDA has room for one injected tool, and another may already have asked for it. */
export function foreignInjection(env: Environment): string | undefined {
  const path = env.CUDA_INJECTION64_PATH;
  return path && !basename(path).startsWith('libhotwarp') ? path : undefined;
}
