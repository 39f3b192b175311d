/** What a report says of one kernel. */

import type { Place } from '../../base/format.ts';
import type { KernelBuild } from '../../gpu/code/build.ts';
import type { Occupancy } from '../../gpu/occupancy.ts';
import type { Counts } from '../../gpu/sass-metrics.ts';
import type { Bound, Confidence } from '../attribution/causes.ts';
import type { CauseShare, FunctionCost, HotInstruction, LineCost, StallShare } from '../attribution/types.ts';
import type { CallSite } from '../host/sites.ts';
import type { KernelSummary } from './summaries.ts';

export interface KernelReport extends KernelSummary {
  shortName: string;
  /** The kernel's share of the time of all kernels. */
  share?: number;
  /** The PC samples on which the shares of `stalls`, `lines` and `functions` rest. */
  samples?: number;
  stalls?: StallShare[];
  lines?: LineCost[];
  functions?: FunctionCost[];
  /** In place of `lines`, for code without line information. */
  instructions?: HotInstruction[];
  lineInfo?: boolean;
  definedAt?: Place;
  /** Set if the kernel has dynamic parallelism. The kernels that it launches are not in the profile. */
  launchesKernels?: boolean;
  /** Set if the kernel moves data between GPUs. It then has no limiter or advice. */
  isCommunication?: boolean;
  /** The library that the kernel belongs to, if it is not the user's own. */
  library?: string;
  /** The host code that launches it, costliest first. */
  launchedFrom?: CallSite[];
  bound?: Bound;
  verdict?: Verdict;
  /**
   * Set where there were too few samples, and the shares of lines and functions are estimated from counts, measured or
   * derived.
   */
  sharesFromCounts?: boolean;
  causes?: CauseShare[];
  /** The time on lines with IEEE division or square roots. */
  preciseMaths?: { share: number; place?: Place };
  occupancy?: Occupancy;
  build?: KernelBuild;
  /** SASS metrics. They, and the figures from hardware counters below, need `--deep` and are of one typical launch. */
  counts?: Counts;
  instructionMix?: Record<string, number>;
  sharesOfPeak?: SharesOfPeak;
  memoryLevels?: MemoryLevel[];
  roofline?: RooflinePoint;
  /** How long the average SM worked, as a share of the busiest's time. */
  smBalance?: number;
  /** The metrics that were asked for with `--metrics`, or found in an imported file. */
  metrics?: MetricValue[];
  model?: KernelModel;
  addressAnalysis?: AddressCoverage;
  /**
   * Present where its launches differ much in code, size or time, costliest first. The kernel's own times then cover
   * them all, and its other figures are those of the first that is not superseded.
   */
  variants?: KernelVariant[];
}

export interface KernelVariant extends Omit<KernelReport, 'variants'> {
  /**
   * Set if the variant was launched for a while, and then a faster compilation took its place, as under an autotuner.
   */
  isSuperseded?: boolean;
}

export interface CodeView<Detail = unknown> {
  kernels: (KernelReport & Detail)[];
  /** Selected kernels beyond `top`. */
  omitted: number;
  warnings: string[];
}

/** A kernel's limiter, with the evidence for it. */
export interface Verdict {
  bound: Bound;
  /** Anything but hardware counters makes it an estimate. "counts" are SASS metrics. */
  basis: 'counters' | 'samples' | 'counts' | 'launch' | 'code';
  evidence: string;
}

/** What a launch's time can go to, in words. */
export const RESOURCE_WORDS = {
  issue: 'instruction issue',
  fp32: 'the fp32 unit',
  integer: 'the integer and logic unit',
  multiply: 'the multiply-add unit',
  fp64: 'the fp64 unit',
  special: 'the special-function unit',
  tensor: 'the tensor cores',
  loadStore: 'the load and store unit',
  address: 'the address and branch unit',
  l1: 'L1 and shared memory',
  l2: 'L2',
  dram: 'device memory',
  atomics: "L2's atomic units",
  blockStart: 'starting blocks',
  latency: 'latency',
} as const;

export type Resource = keyof typeof RESOURCE_WORDS;

/** A change to a kernel, and what the model says that it would save. */
export interface Opportunity {
  rule: string;
  summary: string;
  advice: string;
  place?: Place;
  /** The share of the launch's time that the change would save. */
  savedShare: number;
  confidence: Confidence;
  evidence?: Record<string, number | string | boolean | undefined>;
}

/** The performance model's account of one typical launch. */
export interface KernelModel {
  /** The time of that launch, where it was measured. */
  launchNs?: number;
  /** The resource that needs most time. */
  limiter: Resource;
  /** The time that each resource needs, as a share of the launch's. Those that it does not use are absent. */
  needs: Partial<Record<Resource, number>>;
  /** The busiest SM's work over the average one's. */
  tail: number;
  /** The share of the measured time that the model gave by itself. The rest is counted as latency. */
  explained: number;
  /** The changes that would save time, best first. */
  opportunities: Opportunity[];
  /** Set where no resource is near its peak: how far they are, and what would tell more. */
  headroom?: string;
}

/** How far the address analysis got. */
export interface AddressCoverage {
  /** The share of the executed memory instructions whose transactions the analysis gives exactly. */
  exactShare: number;
  /** The share whose pattern it knows, if not its alignment or how often it runs. */
  knownShare: number;
  /** Why it knows no more. */
  missing?: string;
}

/** The speed of light: the throughput of compute and of memory, as shares of their peaks. */
export interface SharesOfPeak {
  compute: number;
  memory: number;
  /** The busiest unit of each, in words. */
  computeUnit?: string;
  memoryUnit?: string;
}

export interface MemoryLevel {
  level: 'shared' | 'L1' | 'L2' | 'device';
  bytes?: number;
  bytesPerSecond?: number;
  shareOfPeak?: number;
  hitRate?: number;
}

export interface RooflinePoint {
  /** The operations of one launch, with those of the tensor cores. */
  operations: number;
  tensorOperations?: number;
  /** The kind of arithmetic that the kernel does most. */
  precision: 'fp16' | 'fp32' | 'fp64' | 'tensor';
  operationsPerByte: number;
  operationsPerSecond: number;
  peakOperationsPerSecond?: number;
  peakBytesPerSecond?: number;
}

/** A metric over the launches for which it was read. */
export interface MetricValue {
  metric: string;
  launches: number;
  mean: number;
  min: number;
  max: number;
}
