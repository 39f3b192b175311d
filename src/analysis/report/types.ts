/** The shape of `report --json`. Keys are only ever added, and a section may declare its own. What was not measured is absent, never 0. */

import type { Ending, Notice } from '../../profile/manifest.ts';
import type { RunWindow } from '../../profile/window.ts';
import type { Finding, SkippedRule } from '../advice/finding.ts';
import type { SampleTotals } from '../attribution/samples.ts';
import type { ProgramBuild } from '../build/programs.ts';
import type { GraphRuns } from '../calls/launches.ts';
import type { CallSummary } from '../calls/summaries.ts';
import type { Origins } from '../host/origins.ts';
import type { HostReport } from '../host/samples.ts';
import type { CallSite } from '../host/sites.ts';
import type { KernelReport } from '../kernels/types.ts';
import type { MemoryReport } from '../memory/allocations.ts';
import type { CopySummary } from '../memory/transfers.ts';
import type { RangeSummary } from '../ranges/ranges.ts';
import type { JobReport } from '../ranks/job.ts';
import type { DeviceReport } from '../utilization/devices.ts';
import type { Gap, IdleTime } from '../utilization/gaps.ts';
import type { Overhead } from '../utilization/overhead.ts';
import type { Phase } from '../utilization/phases.ts';
import type { Usage } from '../utilization/usage.ts';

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
  /** The program also ran unseen. What it allocated, captured into graphs and compiled then is unknown. */
  lacksHistory?: boolean;
}

declare module '../kernels/types.ts' {
  interface KernelReport {
    /** Set where another tool's file has only the sampled part of its code. PCs then only number those instructions. */
    hasOnlySampledCode?: boolean;
  }
}

export interface Report {
  schema: 1;
  source: { format: string };
  command?: string[];
  /** Present where the profile is a window of a longer run. The wall time is then the window's. */
  window?: RunWindow;
  /** The selection in words, if the report covers only a part of the profile. */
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
    /** The mean time from a launch call's start to its kernel's, queueing included. */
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

/** A report that has only the keys that some sections read. */
export type SectionReport = Partial<Report> & Pick<Report, 'schema' | 'warnings' | 'notices'>;
