/** What a section of the report is. docs/architecture.md says how to add one. */
import type { Table } from '../../base/table.ts';
import type { ProfileStore } from '../../profile/store.ts';
import type { Report } from './types.ts';

export type ReportKey = keyof Report;

/** What a key of the report is computed from. */
export interface ReportScope {
  /** The profile, as the selection of time, range, devices and ranks leaves it. */
  store: ProfileStore;
  /** Whether the selection, or a trigger, leaves only a part of the run's time. */
  isPartOfRun: boolean;
  /** The same store where no filter chooses kernels, and otherwise one with no GPU work but those kernels. */
  chosenKernelsStore(): Promise<ProfileStore>;
  /** Another key of the report. Each is computed once. */
  get<Key extends ReportKey>(key: Key): Promise<Report[Key]>;
}

export type Providers<Scope = ReportScope> = {
  [Key in ReportKey]?: (scope: Scope) => Report[Key] | Promise<Report[Key]>;
};

export interface Section<Key extends ReportKey = ReportKey> {
  heading: string;
  /** The keys that this section adds to the report. */
  provides?: Providers;
  /** The keys that its tables and footnote read. Only these are computed for `report --section`. */
  reads: Key[];
  /** CSV holds the first. */
  tables(report: Pick<Report, Key>): Table[];
  /** What to say in place of an empty table. */
  whenEmpty: string;
  footnote?(report: Pick<Report, Key>): string | undefined;
}

/** It infers `Key` from `reads`, so that the compiler refuses a table that reads any other. */
export function defineSection<Key extends ReportKey>(section: Section<Key>): Section {
  return section;
}
