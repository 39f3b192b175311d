import type { HostBuild } from '../binary/host-build.ts';
import type { DeviceInfo } from '../gpu/device.ts';
import type { TableName } from './tables.ts';

export const PROFILE_FORMAT = 'hotwarp-profile';
export const PROFILE_VERSION = 1;

/** "running" is a process that lived on after its window. */
export type Ending =
  { how: 'exited'; status: number } | { how: 'signal'; signal: string } | { how: 'running' } | { how: 'unknown' };

/** What saved a window: `attach`, the end of a process that kept a ring, or a slow step. */
export type WindowCause = 'attach' | 'ring' | 'slow-step';

/** A kernel that came `durationNs` after its launch at `startNs`, and usually comes after `usualNs`. */
export interface SlowStepMark {
  kernel: string;
  startNs: number;
  durationNs: number;
  usualNs: number;
}

/** The part of a process's life that a profile holds. */
export interface ProcessWindow {
  cause: WindowCause;
  startNs: number;
  endNs: number;
  /** From the loading of hotwarp's first library to the window's start. */
  ranBeforeNs: number;
  /** Stretches without GPU work, whose calls and host samples the ring did not keep. */
  gaps: { startNs: number; durationNs: number }[];
  slowSteps: SlowStepMark[];
}

/** When to record. All that are given must hold. */
export interface Trigger {
  delayNs?: number;
  durationNs?: number;
  /** The name of an NVTX range that must be open. */
  range?: string;
  /** Only between cudaProfilerStart and cudaProfilerStop. */
  awaitProfilerStart?: boolean;
}

/** The command that hotwarp started. */
export interface RunInfo {
  command: string[];
  wallNs?: number;
  ending: Ending;
}

export interface ProcessInfo {
  host: string;
  pid: number;
  parentPid?: number;
  command: string[];
  ending: Ending;
  /** Records that the GPU's tracing library lost. */
  dropped: number;
  threadNames: Record<string, string>;
  /** Whether it started CUDA or OpenCL. Other processes have only host samples. */
  usesGpu?: boolean;
  /** Its place in a job, as its launcher's variables gave it. */
  rank?: number;
  worldSize?: number;
  /** The codes of the notices that arose in it. */
  problems?: string[];
  /** Added to the times of its stored rows. An importer learns where a file's clock starts only at the end. */
  shiftNs?: number;
  window?: ProcessWindow;
  /** The collector slept for a part of its life, and saw nothing then. */
  wasAsleep?: boolean;
  /** CUPTI did not trace it meanwhile, and may not know all of its code. */
  sleptDeeply?: boolean;
}

/** Why a result is empty or partial, and what to do about it. */
export interface Notice {
  code: string;
  text: string;
}

/** A source file that the profile's code names. */
export interface SourceInfo {
  path: string;
  /** What the compiler saw, where it said. */
  compiledBytes?: number;
  compiledModifiedS?: number;
  /** The state of the profile's copy. "newer" is a file that changed after it was compiled. */
  state: 'current' | 'newer' | 'missing';
}

export interface TableInfo {
  rows: number;
  parts: number;
  columns: string[];
}

/** What was asked of `--deep`, `--metrics` or `--instrument`, and what could not be had. */
export interface DeepInfo {
  askedMetrics: string[];
  refusedMetrics: string[];
  isInstrumented?: boolean;
  hasFailed?: boolean;
  /** The most times that one launch was replayed for its counters. */
  counterPasses?: number;
  /** Kernels of which a launch was left alone. */
  skipped: { name: string; reason: string }[];
}

/** The option that slowed a run's measured launches. */
export function measuringOption({ deep }: ProfileFacts): string {
  return deep?.isInstrumented ? '--instrument' : '--deep';
}

/** What a reader of a spool or foreign file knows besides rows. */
export interface ProfileFacts {
  source: { format: string };
  /** The Unix time of `start_ns` 0, as text because a double cannot hold it. */
  originEpochNs?: string;
  run?: RunInfo;
  processes: ProcessInfo[];
  devices: DeviceInfo[];
  notices: Notice[];
  /** Whether any GPU was being sampled, even if no sample came. */
  sampled?: boolean;
  /** The `--kernels` that it was recorded with, which reports use unless given another. */
  kernelFilter?: string;
  /** Likewise for `--devices`. */
  deviceFilter?: number[];
  trigger?: Trigger;
  deep?: DeepInfo;
  hostBuilds?: HostBuild[];
  /** The size of the spools that were read, which tells whether they have grown since. */
  spoolBytes?: number;
}

export interface Manifest extends ProfileFacts {
  format: typeof PROFILE_FORMAT;
  version: number;
  tables: Partial<Record<TableName, TableInfo>>;
  modules: string[];
  sources: SourceInfo[];
}
