/** What the viewer can ask of a profile. A server answers it, or an exported page from what it holds. */

import type { FlameNode } from '../../analysis/attribution/flame.ts';
import type { CallTreeNode, Listing } from '../../analysis/attribution/types.ts';
import type { Spread } from '../../analysis/kernels/spreads.ts';
import type { Report } from '../../analysis/report/types.ts';
import type { CriticalPath } from '../../analysis/simulation/types.ts';
import type { Step } from '../../analysis/steps/types.ts';
import type {
  EventDetail,
  EventRequest,
  RangeTotals,
  SearchRequest,
  SearchResult,
  Series,
  Slices,
  Span,
  TileKey,
  TimelineIndex,
} from '../../analysis/timeline/types.ts';
import type { Gap } from '../../analysis/utilization/gaps.ts';
import type { Place } from '../../base/format.ts';
import type { DeviceInfo } from '../../gpu/device.ts';
import type { ProcessInfo } from '../../profile/manifest.ts';
import type { SourceText } from '../../profile/source-files.ts';

/** An index into `TimelineIndex.lanes`. */
export type LaneIndex = number;
/** An index into `ProfileSummary.devices`, which is not the device's ordinal. */
export type DeviceIndex = number;
/** An index into `ProfileSummary.processes`. */
export type ProcessIndex = number;

/** What is known without analysing anything. */
export interface ProfileSummary {
  title: string;
  /** The profile's paths as the user gave them, for the commands that the viewer suggests. */
  paths: string[];
  command?: string[];
  processes: Pick<ProcessInfo, 'host' | 'pid' | 'command' | 'rank'>[];
  devices: DeviceInfo[];
  /** The kernels' short names, sorted. */
  kernels: string[];
}

export interface KernelCode {
  sources: SourceText[];
  definedAt?: Place;
  listings: Listing[];
  callTree?: CallTreeNode;
  warnings: string[];
}

/** The critical path on the timeline's lanes. It is empty, with a warning, if the profile has none. */
export interface LanePath extends Pick<CriticalPath, 'totals' | 'warnings'> {
  /** The segments in the order of time. One that is on no lane has the lane -1. */
  segments: (Span & { lane: LaneIndex })[];
}

/** Each query takes one argument at most, and kernels go by their short names. */
export interface ViewQueries {
  summary(): Promise<ProfileSummary>;
  report(): Promise<Report>;
  spreads(): Promise<[kernel: string, Spread][]>;
  /** Each of the steps that the report sums up. */
  steps(): Promise<Step[]>;
  /** For each of the report's operators, its costliest kernels. */
  operatorKernels(): Promise<string[][]>;
  code(kernel: string): Promise<KernelCode>;
  flame(): Promise<FlameNode[]>;
  timeline(): Promise<TimelineIndex>;
  tile(key: TileKey): Promise<Slices>;
  /** The first event that starts at or after that time. */
  event(key: EventRequest): Promise<EventDetail | undefined>;
  search(request: SearchRequest): Promise<SearchResult>;
  totals(span: Span): Promise<RangeTotals>;
  series(): Promise<Series[]>;
  criticalPath(): Promise<LanePath>;
  /** The gaps of a millisecond or more between GPU work. */
  gaps(): Promise<Gap[]>;
  gapAt(place: { device: DeviceIndex; timeNs: number }): Promise<Gap | undefined>;
}

/** The queries that take no argument, whose answers an exported page holds as they are. */
export const WHOLE_QUERIES = [
  'summary',
  'report',
  'spreads',
  'steps',
  'operatorKernels',
  'flame',
  'timeline',
  'series',
  'gaps',
  'criticalPath',
] as const;
export type WholeQuery = (typeof WHOLE_QUERIES)[number];

export type EmbeddedProfile = { [Name in WholeQuery]: Awaited<ReturnType<ViewQueries[Name]>> } & {
  code: [kernel: string, KernelCode][];
  slices: Slices;
};
