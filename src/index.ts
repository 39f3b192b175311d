/** hotwarp as a library. docs/library.md has examples. */

export type { Bound, Cause, Confidence } from './analysis/attribution/causes.ts';
export type {
  AccessPattern,
  Attribution,
  CallTreeNode,
  CauseShare,
  FunctionCost,
  HotInstruction,
  InstructionCost,
  LineCost,
  Listing,
  Place,
  StallShare,
} from './analysis/attribution/types.ts';
export { type InspectOptions, inspect } from './analysis/build/inspect.ts';
export type {
  Both,
  ChangeCause,
  ChangeKind,
  CheckItem,
  CheckLimits,
  CheckResult,
  ComparedSide,
  Comparison,
  ComparisonWarning,
  FunctionChange,
  KernelChange,
  KernelMatch,
  KernelSide,
  LineChange,
  LineSide,
  Outcome,
  SourceEdit,
  TimeChange,
  Trend,
} from './analysis/compare/types.ts';
export type {
  BlockedTime,
  CallSite,
  FileTime,
  Gap,
  HostActivity,
  HostCallNode,
  HostFunction,
  HostReport,
  IdleTime,
  OperatorTime,
  Origins,
  Site,
  ThreadTime,
} from './analysis/host/types.ts';
export type {
  AddressCoverage,
  KernelModel,
  MemoryLevel,
  MetricValue,
  Occupancy,
  OccupancyLimiter,
  Opportunity,
  RESOURCE_WORDS,
  Resource,
  RooflinePoint,
  SharesOfPeak,
  Verdict,
} from './analysis/kernels/types.ts';
export type {
  MemoryReport,
  MemoryUse,
  MigrationSizes,
  UnfreedMemory,
  UnifiedMemoryTotal,
} from './analysis/memory/types.ts';
export type { JobReport, Phase, RankReport } from './analysis/ranks/types.ts';
export type { CodeSelection, PathSelection, ReplaySelection } from './analysis/report/profile-part.ts';
export type { Selection } from './analysis/report/selection.ts';
export type {
  CallSummary,
  CopySummary,
  Dimensions,
  Durations,
  GpuState,
  ProgramBuild,
  RangeSummary,
  SampleTotals,
} from './analysis/report/summary-types.ts';
export type {
  CodeView,
  Completeness,
  DeviceReport,
  Finding,
  Inspection,
  KernelReport,
  KernelVariant,
  Report,
  SkippedRule,
} from './analysis/report/types.ts';
export type {
  Change,
  CriticalPath,
  KernelChoice,
  PathSegment,
  PathTotal,
  Prediction,
  ReplayCheck,
  ReplayWindow,
  SegmentKind,
  WhatIf,
} from './analysis/simulation/types.ts';
export type { Overhead } from './analysis/utilization/overhead-types.ts';
export type { Bubbles, CopyGroup, Usage } from './analysis/utilization/usage-types.ts';
export { HotwarpError } from './base/errors.ts';
export type { HostBuild, InspectedKernel, KernelBuild } from './binary/build.ts';
export type { ExportFormat, ExportOptions } from './export/export.ts';
export type { Accesses, Branches, Counts, Histogram } from './gpu/sass-metrics.ts';
export {
  type ComparedPath,
  type CompareOptions,
  type ComparePathOptions,
  checkComparison,
  compare,
  compareProfiles,
} from './library/compare.ts';
export { type OpenOptions, Profile } from './library/profile.ts';
export type { DeviceInfo, Ending, Notice } from './profile/manifest.ts';
export type { SourceText } from './profile/store.ts';
export type { SqlResult, SqlValue } from './profile/user-sql.ts';
export { type Check, doctor } from './record/doctor.ts';
export { exportCollector, type HeadlessOptions, legacyEnvironment, recordingEnvironment } from './record/headless.ts';
export { listMetrics, type MetricInfo, type MetricOptions } from './record/metric-catalogue.ts';
export { type Recording, type RecordOptions, record, UnsavedError } from './record/record.ts';
export { serveViewer, type Viewer, type ViewOptions } from './viewer/server/server.ts';
