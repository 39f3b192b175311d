/** How well a kernel uses the GPU. Shares run from 0 to 1. */
import type { Bound, Confidence } from '../attribution/causes.ts';
import type { Place } from '../attribution/types.ts';

export interface Verdict {
  bound: Bound;
  /** Anything but counters makes it an estimate. */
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
  /** Of the launch's time. */
  savedShare: number;
  confidence: Confidence;
  evidence?: Record<string, number | string | boolean | undefined>;
}

/** The performance model's account of one typical launch. */
export interface KernelModel {
  /** Of that launch, where it was measured. */
  launchNs?: number;
  /** The resource that needs most time. */
  limiter: Resource;
  /** The time that each resource needs, as a share of the launch's. Those that it does not use are absent. */
  needs: Partial<Record<Resource, number>>;
  /** The busiest SM's work over the average one's. */
  tail: number;
  /** The share of the measured time that the model gave by itself. The rest is counted as latency. */
  explained: number;
  /** Best first. */
  opportunities: Opportunity[];
  /** Set where no resource is near its peak: how far they are, and what would tell more. */
  headroom?: string;
}

/** How far the address analysis got. */
export interface AddressCoverage {
  /** Of the executed memory instructions: the share whose transactions it gives exactly. */
  exactShare: number;
  /** The share whose pattern it knows, if not its alignment or how often it runs. */
  knownShare: number;
  /** Why it knows no more. */
  missing?: string;
}

export interface SharesOfPeak {
  compute: number;
  memory: number;
  /** The busiest of each, in words. */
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

export type OccupancyLimiter = 'registers' | 'shared memory' | 'block size' | 'warps';

export interface Occupancy {
  theoretical: number;
  achieved?: number;
  blocksPerSm: number;
  /** "warps" is the hardware's own limit: nothing of the kernel's holds it back. */
  limiter: OccupancyLimiter;
  /** How many times over the grid fills the GPU. */
  waves?: number;
}

export interface RooflinePoint {
  /** In one launch, with those of the tensor cores. */
  operations: number;
  tensorOperations?: number;
  /** Of the kind of arithmetic that it does most. */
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
