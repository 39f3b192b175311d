/** What the store adds up from a profile's tables. An absent figure was not measured. */
import type { GpuApi } from '../../profile/manifest.ts';

export type Dimensions = [x: number, y: number, z: number];

export function sizeOf([x, y, z]: Dimensions): number {
  return x * y * z;
}

export function dimensionsText(dimensions: Dimensions | undefined): string | undefined {
  return dimensions?.join('×').replace(/(×1)+$/, '');
}

export interface Durations {
  totalNs?: number;
  meanNs?: number;
  medianNs?: number;
  minNs?: number;
  maxNs?: number;
  stddevNs?: number;
}

export interface KernelSummary extends Durations {
  name: string;
  launches: number;
  untimed: number;
  api?: GpuApi;
  /** An index into the report's devices. */
  device?: number;
  /** Launches that `--deep` slowed down. They count towards the total at the mean of the others. */
  disturbed?: number;
  /** Set where no launch was undisturbed: the times are those of a replay, are estimated from counts, or are slowed. */
  timing?: 'replayed' | 'estimated' | 'disturbed';
  /** The launch shape that took the most time, and how many there were. */
  grid?: Dimensions;
  block?: Dimensions;
  /** In OpenCL's work-items. Its `block` is absent where the runtime was left to choose. */
  globalSize?: Dimensions;
  shapes?: number;
  /** For a variant whose grids differ: the fewest and the most blocks. */
  blockRange?: [number, number];
  registers?: number;
  sharedBytes?: number;
  localBytes?: number;
}

/** How a kernel is launched. */
export type Configuration = Pick<KernelSummary, 'name' | 'grid' | 'block' | 'registers' | 'sharedBytes'>;

/** A kernel's launches of about one configuration and duration. The configuration is that of the longest. */
export interface LaunchGroup extends Configuration, Pick<Durations, 'totalNs' | 'minNs' | 'maxNs'> {
  launches: number;
  timed: number;
  disturbed: number;
  firstNs?: number;
  lastNs?: number;
  fewestBlocks?: number;
  mostBlocks?: number;
}

/** The words of a launch's arguments that reach an address or a bound. */
export type LaunchArguments = { parameter: number; offset: number; value: number }[];

/** A launch whose arguments, counts or counters the profile has. */
export interface ObservedLaunch extends Configuration {
  process: number;
  correlation: number;
  durationNs?: number;
  isClustered: boolean;
  arguments?: LaunchArguments;
  /** Set where it has counts: their sum. */
  instructions?: number;
  hasCounters: boolean;
  /** By its counters. */
  replayedNs?: number;
  countedInstructions?: number;
}

/** What ties a kernel to its code and samples. */
export interface KernelIdentity {
  name: string;
  symbol: string;
  /** Its time, scaled by the part of the GPU's warp schedulers that its grid can fill. */
  schedulerNs: number;
}

export interface CopySummary extends Durations {
  /** "HtoD", "DtoH", "DtoD", "PtoP" and so on, or "fill". */
  kind: string;
  api?: GpuApi;
  /** The kind of memory on the host's side. */
  hostMemory?: string;
  count: number;
  bytes?: number;
  bytesPerSecond?: number;
}

export interface CallSummary extends Durations {
  name: string;
  calls: number;
  errors: number;
}

export interface RangeSummary extends Durations {
  name: string;
  domain?: string;
  count: number;
  /** Of the kernels launched while it was open, wherever and whenever they ran. */
  kernelLaunches: number;
  kernelTimeNs: number;
  /** Of the kernels captured into a graph while it was open, each time that the graph ran. */
  capturedLaunches?: number;
  capturedTimeNs?: number;
}

export interface FailedCalls {
  name: string;
  kind: string;
  error: string;
  count: number;
}

/** Graph launches that were traced as wholes, without their kernels. */
export interface GraphRuns {
  count: number;
  totalNs?: number;
}

export interface LaunchHealth {
  /** Calls that succeeded in launching a kernel, and a graph. */
  direct: number;
  graphs: number;
  /** Those of them whose work is not in the profile. */
  missing: number;
  missingGraphs: number;
  /** Whether work is missing between recorded work, and not only before or after it. */
  isMissingInside: boolean;
  /** Kernels that seem to start before their call, and by how much at most. */
  early: number;
  skewNs?: number;
  meanLatencyNs?: number;
}

export interface SampleTotals {
  samples: number;
  dropped: number;
  shortestPeriodCycles?: number;
  longestPeriodCycles?: number;
}

/** The samples of one instruction with one stall reason. Cycles are samples times their period. */
export interface SampleSum {
  module: string;
  symbol: string;
  pc: number;
  stall: string;
  samples: number;
  cycles: number;
  notIssuedCycles: number;
}

export interface Timeline {
  /** From the start of the first GPU work to the end of the last. */
  spanNs?: number;
  lastNs?: number;
  /** By index into the profile's devices. */
  busy: { device: number; busyNs: number }[];
}

/** One build of an OpenCL program. */
export interface ProgramBuild {
  startNs: number;
  durationNs: number;
  /** Their names, separated by semicolons. */
  kernels?: string;
  options?: string;
  log?: string;
  error?: string;
}

/** What NVML read while the program ran. */
export interface GpuState {
  readings: number;
  meanUtilization?: number;
  lowestSmClockMhz?: number;
  highestSmClockMhz?: number;
  meanPowerW?: number;
  highestPowerW?: number;
  highestCelsius?: number;
  /** The share of readings at which power or heat held the clock down, and the commonest reason. */
  throttledShare: number;
  throttledBy?: string;
}
