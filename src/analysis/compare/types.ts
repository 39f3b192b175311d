/** The shapes of `diff --json` and `check --json`. "Before" is A and "after" is B. What was not measured is absent. */

import type { Place } from '../../base/format.ts';
import type { KernelBuild } from '../../gpu/code/build.ts';
import type { Dimensions } from '../../gpu/dimensions.ts';
import type { Notice } from '../../profile/manifest.ts';
import type { Bound, Cause } from '../attribution/causes.ts';

export interface Both<Value> {
  before: Value;
  after: Value;
}

/** "same" means within the noise. */
export type Trend = 'slower' | 'faster' | 'same';

/** What one side lacks, such as a new kernel, took no time there. */
export interface TimeChange {
  beforeNs: number;
  afterNs: number;
  deltaNs: number;
  /** Half the width of the 95% interval around `deltaNs`. */
  marginNs: number;
  /** 0.1 for 10% slower. Absent where it took no time before. */
  relative?: number;
  trend: Trend;
}

export interface FunctionChange {
  name: string;
  /** The time of the function's own instructions. */
  time: TimeChange;
}

export interface LineSide extends Place {
  /** The line's share of its kernel's time. */
  share: number;
  cause?: Cause;
  text?: string;
}

/** One line, wherever edits have moved it. A side on which it had no samples is absent. */
export interface LineChange extends Partial<Both<LineSide>> {
  time: TimeChange;
}

/** A changed, added or removed line of source. */
export type SourceEdit = Partial<Both<Place & { text: string }>>;

export interface KernelSide {
  name: string;
  shortName: string;
  /** Absent for a binary. */
  launches?: number;
  meanNs?: number;
  grid?: Dimensions;
  block?: Dimensions;
  globalSize?: Dimensions;
  registers?: number;
  bound?: Bound;
  build?: KernelBuild;
  /** The options of clBuildProgram. */
  programOptions?: string;
  /** The architectures in a binary: "sm_90" is SASS, and "compute_90" PTX. */
  architectures?: string[];
  definedAt?: Place;
}

/** "signature" is the same name with other template arguments, parameters or namespace. */
export type KernelMatch = 'name' | 'signature' | 'code' | 'source' | 'launches';

/** A kernel that only one side has lacks the other. */
export interface KernelChange extends Partial<Both<KernelSide>> {
  /** Its short name in B, or else in A. */
  name: string;
  matchedBy?: KernelMatch;
  /** The time of all its launches. */
  time?: TimeChange;
  /** The likeliest reason for its change. */
  cause?: ChangeKind;
  /** Functions and lines come largest change first. They need samples on both sides. */
  functions: FunctionChange[];
  lines: LineChange[];
  /** The edits in the kernel, and those that define a name that it uses. */
  edits: SourceEdit[];
}

export type ChangeKind =
  | 'debug-build'
  | 'gpu'
  | 'register-spill'
  | 'maths'
  | 'accidental-fp64'
  | 'architecture'
  | 'build-options'
  | 'launch-shape'
  | 'registers'
  | 'compiler'
  | 'code'
  | 'clocks'
  | 'unified-memory'
  | 'input'
  | 'launch-count'
  | 'call-count'
  | 'kernels'
  | 'copies'
  | 'overlap'
  | 'waits'
  | 'allocations'
  | 'launch-overhead'
  | 'host'
  | 'start-up'
  | 'unexplained';

export interface ChangeCause extends Partial<Place> {
  kind: ChangeKind;
  summary: string;
  evidence: string[];
  advice?: string;
  /** An estimate of the time that it adds, or saves if negative. Absent where no time is put down to it. */
  deltaNs?: number;
  /** The `name` of each kernel that it concerns. */
  kernels: string[];
}

export interface ComparedSide {
  label: string;
  command?: string[];
  devices: string[];
  kernelLaunches?: number;
  copiedBytes?: number;
}

/** How many steps each run has. */
export interface ComparedSteps extends Both<number> {
  /** Set where only this many steps of each run are compared. All times but the wall time are then of those. */
  compared?: number;
}

export interface ComparisonWarning extends Notice {
  /** Set where the times of the two runs say nothing about the program, so that `check` is inconclusive. */
  voidsTimes: boolean;
}

export interface Comparison extends Both<ComparedSide> {
  schema: 1;
  /** Binaries have no times. */
  of: 'runs' | 'binaries';
  /** How much changed, and the first cause. */
  headline: string;
  /** The one of `times` by which the whole is judged. */
  judgedBy?: 'work' | 'kernels';
  /** Present where both runs have steps. */
  steps?: ComparedSteps;
  times: {
    /** The median step after warm-up. */
    step?: TimeChange;
    wall?: TimeChange;
    /** From the first kernel to the last on the busiest GPU, less the pauses in which code was loaded. */
    work?: TimeChange;
    /** The sum of all kernels. */
    kernels?: TimeChange;
    /** Memcpy time and idle time lie within `work`. */
    copies?: TimeChange;
    idle?: TimeChange;
  };
  /** The main cause comes first. Differences that no time is put down to come last. */
  causes: ChangeCause[];
  /** All kernels, the largest change first. */
  kernels: KernelChange[];
  warnings: ComparisonWarning[];
}

export interface CheckLimits {
  /** 0.05 for 5%. */
  maxSlowdown: number;
  maxKernelSlowdown: number;
  /** Kernels with less of all kernel time count only towards the whole. */
  minKernelShare: number;
  /** Wall time includes start-up, which is noisy, so it is judged only if this is set. */
  maxWallSlowdown?: number;
  allowSpills: boolean;
  allowDebug: boolean;
}

export type Outcome = 'pass' | 'regression' | 'inconclusive';

export interface CheckItem {
  check: 'runs' | 'slowdown' | 'wall-slowdown' | 'kernel-slowdown' | 'spills' | 'debug-build';
  outcome: Outcome | 'skipped';
  text: string;
  kernel?: string;
}

export interface CheckResult {
  schema: 1;
  outcome: Outcome;
  limits: CheckLimits;
  items: CheckItem[];
  comparison: Comparison;
}
