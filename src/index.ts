/** hotwarp as a library. docs/library.md has examples. */

export {
  type ComparedPath,
  type CompareOptions,
  type ComparePathOptions,
  checkComparison,
  compare,
  compareProfiles,
} from './api/compare.ts';
export type { ExportFormat, ExportOptions } from './api/export.ts';
export { type InspectOptions, inspect } from './api/inspect.ts';
export { type OpenOptions, Profile } from './api/profile.ts';
export type { CodeSelection, PathSelection, ReplaySelection } from './api/profile-part.ts';
export type { Selection } from './api/selection.ts';
export type * from './model/attribution.ts';
export type * from './model/build.ts';
export type { Bound, Cause, Confidence } from './model/causes.ts';
export type * from './model/comparison.ts';
export type { Accesses, Branches, Counts, Histogram } from './model/counts.ts';
export { HotwarpError } from './model/errors.ts';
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
} from './model/host.ts';
export type { JobReport, Phase, RankReport } from './model/job.ts';
export type * from './model/kernel-figures.ts';
export type { DeviceInfo, Ending, Notice } from './model/manifest.ts';
export type * from './model/memory.ts';
export type { Overhead } from './model/overhead.ts';
export type * from './model/report.ts';
export type {
  CallSummary,
  CopySummary,
  Dimensions,
  Durations,
  GpuState,
  ProgramBuild,
  RangeSummary,
  SampleTotals,
} from './model/summaries.ts';
export type { Bubbles, CopyGroup, Usage } from './model/usage.ts';
export type * from './model/whatif.ts';
export { type Check, doctor } from './record/doctor.ts';
export { exportCollector, type HeadlessOptions, legacyEnvironment, recordingEnvironment } from './record/headless.ts';
export { listMetrics, type MetricInfo, type MetricOptions } from './record/metric-catalogue.ts';
export { type Recording, type RecordOptions, record, UnsavedError } from './record/record.ts';
export type { SourceText } from './store/profile-store.ts';
export type { SqlResult, SqlValue } from './store/user-sql.ts';
export { serveViewer, type Viewer, type ViewOptions } from './web/server.ts';
