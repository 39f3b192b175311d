/** hotwarp as a library. docs/library.md has examples. */

export type { Finding, SkippedRule } from './analysis/advice/finding.ts';
export type { Bound, Cause, Confidence } from './analysis/attribution/causes.ts';
export type { SampleTotals } from './analysis/attribution/samples.ts';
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
  StallShare,
} from './analysis/attribution/types.ts';
export type { Inspection } from './analysis/build/inspect.ts';
export { type InspectOptions, inspect } from './analysis/build/inspect.ts';
export type { ProgramBuild } from './analysis/build/programs.ts';
export type { CallSummary } from './analysis/calls/summaries.ts';
export type { Bandwidths, CollectiveSummary, CollectivesReport } from './analysis/collectives/summaries.ts';
export type {
  Both,
  ChangeCause,
  ChangeKind,
  CheckItem,
  CheckLimits,
  CheckResult,
  ComparedSide,
  ComparedSteps,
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
export type { OperatorTime, Origins } from './analysis/host/origins.ts';
export type {
  BlockedTime,
  FileTime,
  HostCallNode,
  HostFunction,
  HostReport,
  ThreadTime,
} from './analysis/host/samples.ts';
export type { CallSite, Site } from './analysis/host/sites.ts';
export type {
  AddressCoverage,
  CodeView,
  KernelModel,
  KernelReport,
  KernelVariant,
  MemoryLevel,
  MetricValue,
  Opportunity,
  RESOURCE_WORDS,
  Resource,
  RooflinePoint,
  SharesOfPeak,
  Verdict,
} from './analysis/kernels/types.ts';
export type { MemoryReport, MemoryUse, UnfreedMemory } from './analysis/memory/allocations.ts';
export type { CopySummary } from './analysis/memory/transfers.ts';
export type { MigrationSizes, UnifiedMemoryTotal } from './analysis/memory/unified.ts';
export type {
  ModuleCoverage,
  ModuleSummary,
  OperatorCategory,
  OperatorSummary,
  OperatorTotal,
  OperatorTotals,
  ProductSize,
  Roof,
} from './analysis/operators/types.ts';
export type { RangeSummary } from './analysis/ranges/ranges.ts';
export type { JobReport, RankReport } from './analysis/ranks/job.ts';
export type { Durations } from './analysis/report/durations.ts';
export type {
  CodeSelection,
  PathSelection,
  ReplaySelection,
  SimulationSelection,
} from './analysis/report/profile-part.ts';
export type { Selection } from './analysis/report/selection.ts';
export type { Completeness, Report, SectionReport } from './analysis/report/types.ts';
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
  SimulationCheck,
  SimulationWindow,
  WhatIf,
} from './analysis/simulation/types.ts';
export type {
  ProcessSteps,
  RankSteps,
  SlowReason,
  SlowSteps,
  SteadySteps,
  Step,
  StepKind,
  StepPart,
  StepParts,
  Steps,
  StepsView,
  TypicalStep,
} from './analysis/steps/types.ts';
export type { DeviceReport, GpuState } from './analysis/utilization/devices.ts';
export type { Gap, HostActivity, IdleTime } from './analysis/utilization/gaps.ts';
export type { Overhead } from './analysis/utilization/overhead.ts';
export type { Phase } from './analysis/utilization/phases.ts';
export type { StreamSummary } from './analysis/utilization/streams.ts';
export type { Bubbles, CopyGroup, Usage } from './analysis/utilization/usage.ts';
export { HotwarpError } from './base/errors.ts';
export type { Place } from './base/format.ts';
export type { HostBuild } from './binary/host-build.ts';
export { type Captured, type CaptureOptions, capture } from './capture/capture.ts';
export { type CaptureSummary, describeCapture } from './capture/summary.ts';
export type { Agreement, Baseline, CacheState, Measured, Sizes, Trial, VariantResult } from './capture/trial.ts';
export { type TryOptions, tryVariants } from './capture/try/trial-session.ts';
export type { ExportFormat, ExportOptions } from './export/export.ts';
export type { InspectedKernel, KernelBuild } from './gpu/code/build.ts';
export type { DeviceInfo } from './gpu/device.ts';
export type { Dimensions } from './gpu/dimensions.ts';
export type { Occupancy, OccupancyLimiter } from './gpu/occupancy.ts';
export type { Arithmetic } from './gpu/peaks.ts';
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
export type { Ending, Notice } from './profile/manifest.ts';
export type { SourceText } from './profile/source-files.ts';
export type { SqlResult, SqlValue } from './profile/user-sql.ts';
export { type Check, doctor } from './record/doctor.ts';
export { exportCollector, type HeadlessOptions, legacyEnvironment, recordingEnvironment } from './record/headless.ts';
export { listMetrics, type MetricInfo, type MetricOptions } from './record/metric-catalogue.ts';
export { type Recording, type RecordOptions, record, UnsavedError } from './record/record.ts';
export { type AttachOptions, attach } from './standby/attach.ts';
export { serveViewer, type Viewer, type ViewOptions } from './viewer/server/server.ts';
