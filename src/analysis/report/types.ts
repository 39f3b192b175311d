/** The shape of `report --json`. Keys are only ever added. What was not measured is absent, never 0. */

import type { HostBuild, InspectedKernel, KernelBuild } from '../../binary/build.ts';
import type { Counts } from '../../gpu/sass-metrics.ts';
import type { DeviceInfo, Ending, Notice } from '../../profile/manifest.ts';
import type { Bound, Confidence } from '../attribution/causes.ts';
import type { CauseShare, FunctionCost, HotInstruction, LineCost, Place, StallShare } from '../attribution/types.ts';
import type { CallSite, Gap, HostReport, IdleTime, Origins } from '../host/types.ts';
import type {
  AddressCoverage,
  KernelModel,
  MemoryLevel,
  MetricValue,
  Occupancy,
  RooflinePoint,
  SharesOfPeak,
  Verdict,
} from '../kernels/types.ts';
import type { MemoryReport } from '../memory/types.ts';
import type { JobReport, Phase } from '../ranks/types.ts';
import type { Change } from '../simulation/types.ts';
import type { Overhead } from '../utilization/overhead-types.ts';
import type { Usage } from '../utilization/usage-types.ts';
import type {
  CallSummary,
  CopySummary,
  GpuState,
  GraphRuns,
  KernelSummary,
  ProgramBuild,
  RangeSummary,
  SampleTotals,
} from './summary-types.ts';

export interface KernelReport extends KernelSummary {
  shortName: string;
  /** Of the time of all kernels. */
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
  /** It has dynamic parallelism, and the kernels that it launches are not in the profile. */
  launchesKernels?: boolean;
  /** It moves data between GPUs, and has no verdict or advice. */
  isCommunication?: boolean;
  /** The library that the kernel belongs to, if it is not the user's own. */
  library?: string;
  /** The host code that launches it, costliest first. */
  launchedFrom?: CallSite[];
  bound?: Bound;
  verdict?: Verdict;
  /** Set where there were too few samples, and the shares of lines and functions are estimated from counts, measured or derived. */
  sharesFromCounts?: boolean;
  causes?: CauseShare[];
  /** The time on lines with IEEE division or square roots. */
  preciseMaths?: { share: number; place?: Place };
  occupancy?: Occupancy;
  build?: KernelBuild;
  /** These need `--deep`, and are of one typical launch. */
  counts?: Counts;
  instructionMix?: Record<string, number>;
  sharesOfPeak?: SharesOfPeak;
  memoryLevels?: MemoryLevel[];
  roofline?: RooflinePoint;
  /** How long the average SM worked, as a share of the busiest's time. */
  smBalance?: number;
  /** Those asked for with `--metrics`, or found in an imported file. */
  metrics?: MetricValue[];
  model?: KernelModel;
  addressAnalysis?: AddressCoverage;
  /**
   * Present where its launches differ much in code, size or time, costliest first. The kernel's own times then cover them
   * all, and its other figures are those of the first that is not superseded.
   */
  variants?: KernelVariant[];
}

export interface KernelVariant extends Omit<KernelReport, 'variants'> {
  /** It was launched for a while, and then a faster compilation took its place, as under an autotuner. */
  isSuperseded?: boolean;
}

export interface CodeView<Detail = unknown> {
  kernels: (KernelReport & Detail)[];
  /** Selected kernels beyond `top`. */
  omitted: number;
  warnings: string[];
}

export interface Finding {
  rule: string;
  summary: string;
  advice: string;
  kernel?: string;
  file?: string;
  line?: number;
  /** An estimate of what the run would gain. Findings may overlap, so savings do not add up. */
  savingNs?: number;
  /** Whether the run was replayed with `change`, or the saving is simply the time that the fault takes. */
  savingBasis?: 'replay' | 'rule';
  /** Beside a replayed saving: the time that the fault takes, on the critical path or off it. */
  faultNs?: number;
  /** What following the advice would do to the timeline, for `whatif`. */
  change?: Change;
  confidence?: Confidence;
  evidence?: Record<string, number | string | boolean | undefined>;
}

export interface SkippedRule {
  rule: string;
  /** What the profile lacks, in words. */
  needs: string;
}

/** The shape of `inspect --json`. */
export interface Inspection {
  kernels: InspectedKernel[];
  host?: HostBuild;
  findings: Finding[];
}

export interface Completeness {
  ended: Ending['how'];
  exitStatus?: number;
  signal?: string;
  dropped: number;
  untimed: number;
  /** Launch calls that succeeded, but whose kernel was not recorded. */
  missingLaunches: number;
  /** Present where some graph launches have no work in the profile. */
  graphLaunches?: { made: number; missing: number };
  failedLaunches: number;
}

export interface DeviceReport extends DeviceInfo {
  /** In which any kernel, copy, fill or graph ran. */
  busyNs?: number;
  /** The rest of `totals.windowNs`. */
  idleNs?: number;
  busyShare?: number;
  /** A selection leaves it out. It is listed because other parts refer to devices by index. */
  isLeftOut?: boolean;
  state?: GpuState;
}

export interface Report {
  schema: 1;
  source: { format: string };
  command?: string[];
  /** In words, if the report covers only a part of the profile. */
  narrowedTo?: string;
  /** The filter that chose the kernels. Busy time, launches and ranges' GPU time are then those kernels' alone. */
  kernelFilter?: string;
  totals: {
    kernelLaunches: number;
    kernelTimeNs?: number;
    distinctKernels: number;
    memcpyCount: number;
    spanNs?: number;
    wallNs?: number;
    /** What busy and idle time are parts of: the wall time, or the span where that is absent. */
    windowNs?: number;
    /** From a launch call's start to its kernel's, queueing included. */
    meanLaunchLatencyNs?: number;
  };
  completeness: Completeness;
  /** What recording cost. Absent for other tools' files, and for profiles from before it was measured. */
  overhead?: Overhead;
  sampling?: SampleTotals;
  devices: DeviceReport[];
  kernels: KernelReport[];
  graphRuns?: GraphRuns;
  copies: CopySummary[];
  api: (CallSummary & { calledFrom?: CallSite[] })[];
  ranges: RangeSummary[];
  programs: ProgramBuild[];
  origins?: Origins;
  host?: HostReport;
  /** The longest gaps, and all long ones added up by cause. */
  gaps: Gap[];
  idle: IdleTime[];
  memory: MemoryReport;
  phases: Phase[];
  /** Present where several processes used GPUs, or one had a rank. */
  job?: JobReport;
  usage?: Usage;
  /** The largest saving first, but an unoptimised build before all. */
  findings: Finding[];
  skippedRules: SkippedRule[];
  warnings: string[];
  /** The warnings again, each with a code that scripts can rely on. */
  notices: Notice[];
}
