/** The shapes of `steps --json`, and of the `steps` key of a report. docs/steps.md explains them. */

import type { SlowStepMark } from '../../profile/manifest.ts';
import type { DeviceIndex, ProcessIndex } from '../../profile/tables.ts';
import type { Site } from '../host/sites.ts';

/** What the GPU runs. Where kinds overlap, the time goes to the first of them. */
export const BUSY_PARTS = ['compute', 'communication', 'copies'] as const;

/**
 * Why the GPU is idle. The host compiles or loads code, allocates or frees, waits for input, or is blocked otherwise. Or
 * it has come back from a synchronization, is only launching, or runs its own code. `queued` is the GPU's own pause before
 * work that it already had, and `overhead` is the profiler's time. `unexplained` ends in work whose launch call is not in
 * the profile, so that nothing shows whether the host was late.
 */
export const IDLE_PARTS = [
  'compilation',
  'allocation',
  'data',
  'blocked',
  'synchronization',
  'launch',
  'host',
  'queued',
  'overhead',
  'unexplained',
] as const;

export const STEP_PARTS = [...BUSY_PARTS, ...IDLE_PARTS] as const;

export type BusyPart = (typeof BUSY_PARTS)[number];
export type IdlePart = (typeof IDLE_PARTS)[number];
export type StepPart = BusyPart | IdlePart;

/** The time of each part of a step. They add up to its duration. */
export type StepParts = Record<StepPart, number>;

/** The mean of the steps near the median. `count` is of all that are neither warm-up nor slow. */
export interface TypicalStep {
  count: number;
  durationNs: number;
  /** Kernels, and graphs that were traced as wholes. */
  launches: number;
  /** Absent where the profile lacks some of the GPU's work, whose time would look idle. */
  partsNs?: StepParts;
}

/** The part that a slow step has most too much of. Compute is told apart by which kernels run. */
export type SlowReason = Exclude<StepPart, 'compute'> | 'more-kernels' | 'other-kernels' | 'slower-kernels' | 'unknown';

export type StepKind = 'warm-up' | 'typical' | 'slow';

/** Steps that are slow for one reason. The site is where the host was meanwhile. */
export interface SlowSteps extends Site {
  kind: Exclude<StepKind, 'typical'>;
  reason: SlowReason;
  count: number;
  /** The numbers of the first and the last, counted from 1. */
  first: number;
  last: number;
  meanNs: number;
  /** What they all take beyond as many typical steps, and how much of that the reason explains. */
  excessNs: number;
  explainedNs: number;
  /** The mean for a step. */
  launches?: number;
  /** PyTorch's operator at the site. */
  operator?: string;
  /** The short name of the kernel that adds most, where the reason lies in the kernels. */
  kernel?: string;
}

/** The steps after warm-up. */
export interface SteadySteps {
  count: number;
  fromNs: number;
  toNs: number;
  meanNs: number;
}

/** The steps of one process, on its busiest GPU. A step runs to the next one's start. */
export interface ProcessSteps {
  count: number;
  /** The median leaves out warm-up, and steps that also hold other work. The next two are of all steps. */
  medianNs: number;
  p99Ns: number;
  maxNs: number;
  basis: 'pattern' | 'range';
  /** The name of the ranges, without their numbers. */
  range?: string;
  process: ProcessIndex;
  /** An index into the report's devices. Absent where the file names none. */
  device?: DeviceIndex;
  /** The number of the slowest step, counted from 1. */
  slowest: number;
  warmUpCount: number;
  /** The forward and backward passes in each step, where gradients accumulate over several. */
  microBatches?: number;
  steady: SteadySteps;
  typical: TypicalStep;
  /** The largest excess first. */
  slow: SlowSteps[];
}

/** One process among several. */
export interface RankSteps
  extends Pick<ProcessSteps, 'process' | 'count' | 'medianNs' | 'p99Ns' | 'maxNs' | 'typical'> {
  pid: number;
  rank?: number;
}

/** The steps of the process with the most kernel time. */
export interface Steps extends ProcessSteps {
  /** Present where several processes have steps. */
  ranks?: RankSteps[];
}

/** One step. In a very long run it stands for `count` neighbouring steps, and has their means. */
export interface Step {
  /** Counted from 1. */
  number: number;
  count: number;
  /** When the GPU came to it, and when the host did. */
  startNs: number;
  hostStartNs?: number;
  durationNs: number;
  /** In a run of many millions of launches, only some steps have these two. */
  launches?: number;
  partsNs?: StepParts;
  kind: StepKind;
  reason?: SlowReason;
}

/** Why the collector saved a ring: a kernel came much later than it usually does after its last launch. */
export interface SavedStep extends SlowStepMark {
  rank?: number;
  /** The slow step that holds that time, as `steps` has it. Absent where the window's steps show none. */
  step?: Pick<Step, 'number' | 'durationNs'> & { medianNs: number; range?: string };
}

/** What `steps --json` prints. */
export interface StepsView {
  schema: 1;
  /** Absent where nothing repeats. */
  steps?: Steps;
  /** Present where the profile was saved for a slow step. */
  slowStep?: SavedStep;
  list: Step[];
  warnings: string[];
}
