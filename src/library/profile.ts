import { mkdtempSync, rmSync } from 'node:fs';
import { tmpdir } from 'node:os';
import { join } from 'node:path';
import { addDisassembly } from '../analysis/attribution/disassembly.ts';
import type { CallTreeNode, Listing } from '../analysis/attribution/types.ts';
import type { AnalysedKernel } from '../analysis/kernels/kernel-report.ts';
import type { CodeView } from '../analysis/kernels/types.ts';
import {
  type CodeSelection,
  type PathSelection,
  ProfilePart,
  type ReplaySelection,
} from '../analysis/report/profile-part.ts';
import { selectionText } from '../analysis/report/run-figures.ts';
import { SECTIONS } from '../analysis/report/sections.ts';
import type { Selection } from '../analysis/report/selection.ts';
import type { Report, SectionReport } from '../analysis/report/types.ts';
import type { Change, CriticalPath, WhatIf } from '../analysis/simulation/types.ts';
import { stepList } from '../analysis/steps/steps.ts';
import type { StepsView } from '../analysis/steps/types.ts';
import { getOrCreate, unique } from '../base/collections.ts';
import { HotwarpError } from '../base/errors.ts';
import { counted, listed, shellQuote } from '../base/format.ts';
import { isCapture } from '../capture/manifest.ts';
import { type LegacyLogOptions, writeLegacyLogs } from '../compat/compute-profile.ts';
import type { NvprofPrinting } from '../compat/nvprof/print-format.ts';
import { nvprofText } from '../compat/nvprof/text.ts';
import { eventsOf } from '../export/event-source.ts';
import { type ExportFormat, type ExportOptions, exportExcerpt } from '../export/export.ts';
import { ensureProfile, locate } from '../import/locate.ts';
import type { Notice } from '../profile/manifest.ts';
import { kernelConditions } from '../profile/narrowing.ts';
import { SourceRoots, type SourceText } from '../profile/source-files.ts';
import { sqlText } from '../profile/sql.ts';
import { ProfileStore } from '../profile/store.ts';
import { isOfTrial } from '../profile/trial-profiles.ts';
import { runUserSql, type SqlResult } from '../profile/user-sql.ts';
import { embedProfile, omissionsOf } from '../viewer/queries/embedding.ts';
import { pageDocument } from '../viewer/queries/page-document.ts';
import { ProfileQueries } from '../viewer/queries/profile-queries.ts';

const SLOW_REPORT_ROWS = 20_000_000;

export interface OpenOptions {
  /** Folders to search for source files that the profile lacks. */
  sourceRoots?: string[];
  /** Told now and then how far a long import has come. */
  onProgress?: (message: string) => void;
}

/** An open profile. Close it when done. */
export class Profile {
  private readonly parts = new Map<string, Promise<ProfilePart>>();
  private readonly dependents: { close(): void }[] = [];

  private constructor(
    private readonly store: ProfileStore,
    private readonly paths: readonly string[],
    private readonly removeScratch: () => void,
  ) {}

  /** Opens profiles, spools, other profilers' files, or folders of them, as one. */
  static async open(paths: string | readonly string[], options: OpenOptions = {}): Promise<Profile> {
    const capture = [paths].flat().find(isCapture);
    if (capture !== undefined)
      throw new HotwarpError(
        `${capture} is a capture, and not a profile. To rerun it: hotwarp try ${shellQuote(capture)}`,
      );
    const sourceRoots = new SourceRoots(options.sourceRoots);
    const scratch: string[] = [];
    const newFolder = (): string => {
      const folder = mkdtempSync(join(tmpdir(), 'hotwarp-'));
      scratch.push(folder);
      return folder;
    };
    const removeScratch = (): void => {
      for (const folder of scratch) rmSync(folder, { recursive: true, force: true });
    };
    try {
      const folders: string[] = [];
      for (const input of await locate([paths].flat()))
        folders.push(await ensureProfile(input, newFolder, sourceRoots, options.onProgress));
      if (folders.length === 0) throw new HotwarpError('Name the profile to open.');
      const store = await ProfileStore.open(folders, sourceRoots, { isTemporary: scratch.length > 0 });
      if (store.allRows > SLOW_REPORT_ROWS && !store.derived.isStored('busy-intervals'))
        options.onProgress?.(
          `This profile has ${counted(store.allRows, 'row')}. The first report on all of them can take minutes.`,
        );
      return new Profile(store, [paths].flat(), removeScratch);
    } catch (error) {
      removeScratch();
      throw error;
    }
  }

  /** What was noted while it was recorded or imported. A report has these and more. */
  get notices(): Notice[] {
    return this.store.facts.notices;
  }

  async report(selection: Selection = {}): Promise<Report> {
    return (await this.part(selection)).report(selection.kernels);
  }

  /** A report with only the keys that these sections of `report --section` read. The others are not computed. */
  async reportSections(names: readonly string[], selection: Selection = {}): Promise<SectionReport> {
    const unknown = names.filter((name) => !Object.hasOwn(SECTIONS, name));
    if (unknown.length > 0)
      throw new HotwarpError(
        `There is no section ${listed(unknown)}. Choose from ${Object.keys(SECTIONS).join(', ')}.`,
      );
    const keys = unique(names.flatMap((name) => SECTIONS[name].reads));
    return (await this.part(selection)).partialReport(keys, selection.kernels);
  }

  /** The iterations or tokens of the busiest process, with each one's time and parts. */
  async steps(selection: Selection = {}): Promise<StepsView> {
    const part = await this.part(selection);
    const { steps, slowStep, warnings } = await part.partialReport(['steps', 'slowStep'], selection.kernels);
    return { schema: 1, steps, slowStep, list: await stepList(part.store), warnings };
  }

  /** Each kernel's source lines, by the time that they cause. */
  lines(selection: CodeSelection = {}): Promise<CodeView> {
    return this.codeView(selection, () => ({}));
  }

  /** Each kernel's tree of inlined and called device functions. */
  functions(selection: CodeSelection = {}): Promise<CodeView<{ callTree?: CallTreeNode }>> {
    return this.codeView(selection, ({ attribution }) => ({ callTree: attribution?.callTree }));
  }

  /** Each kernel's instructions, with their PTX and source lines. */
  async sass(selection: CodeSelection = {}): Promise<CodeView<{ listings: Listing[] }>> {
    const listings = new Map<AnalysedKernel, Listing[]>();
    const view = await this.codeView(selection, (kernel) => {
      const ofKernel = kernel.attribution?.listings() ?? [];
      listings.set(kernel, ofKernel);
      return { listings: ofKernel };
    });
    const lacks = await addDisassembly(this.store, listings);
    return { ...view, warnings: [...view.warnings, ...lacks.map(({ text }) => text)] };
  }

  /** Simulates the run under all the changes together. With none, it tries each change that applies. */
  async whatif(changes: Change[] = [], selection: ReplaySelection = {}): Promise<WhatIf> {
    return (await this.part(selection)).whatif(changes, selection);
  }

  /** The chain of calls and GPU work that decided how long the run took. */
  async criticalPath(selection: PathSelection = {}): Promise<CriticalPath> {
    return (await this.part(selection)).criticalPath(selection);
  }

  source(path: string): SourceText {
    return this.store.source(path);
  }

  /** Runs one SELECT over the profile's tables, which a selection narrows. */
  async sql(query: string, selection: Selection = {}): Promise<SqlResult> {
    const part = await this.part(selection);
    if ((selection.kernels ?? this.store.facts.kernelFilter) === undefined) return runUserSql(part.store, query, {});
    const names = (await part.choose({ kernels: selection.kernels })).kernels.map(({ report }) => sqlText(report.name));
    return runUserSql(part.store, query, { kernels: `name IN (${[...names, 'NULL'].join(', ')})` });
  }

  /** Writes what a selection leaves, in another tool's format or as a new profile. */
  async export(format: ExportFormat, path: string, options: ExportOptions = {}): Promise<void> {
    const part = await this.part(options);
    const kernels = async (): Promise<AnalysedKernel[]> => (await part.choose({ kernels: options.kernels })).kernels;
    let { store } = part;
    if (options.kernels !== undefined) {
      const chosen = await kernels();
      const symbols = chosen.flatMap(({ code }) =>
        code.flatMap(({ sections }) => sections.map((section) => section.code.symbol)),
      );
      store = store.narrowed(
        kernelConditions(
          chosen.map(({ report }) => report.name),
          symbols,
        ),
      );
      this.dependents.push(store);
    }
    const narrowedTo = selectionText({ narrowedTo: part.description, kernelFilter: options.kernels });
    const page = async (): Promise<string> => {
      const embedded = await embedProfile(await this.viewQueries(options), options.source ?? true);
      for (const omission of omissionsOf(embedded)) options.onOmission?.(omission);
      return pageDocument(embedded);
    };
    await exportExcerpt({ store, kernels, page, narrowedTo }, format, path, options);
  }

  /** @internal Whether `try` recorded it. */
  get isOfTrial(): boolean {
    return isOfTrial(this.store.facts);
  }

  /** @internal What the viewer asks of this profile. `paths` are what it calls the profile. */
  async viewQueries(selection: Selection = {}, paths = this.paths): Promise<ProfileQueries> {
    const queries = new ProfileQueries(await this.part(selection), paths, selection.kernels);
    this.dependents.push(queries);
    return queries;
  }

  /** What nvprof would print for this profile. */
  nvprofText(options: NvprofPrinting = {}): AsyncIterable<string> {
    return nvprofText(this.store, options);
  }

  /** Writes the logs that COMPUTE_PROFILE would have, and returns their paths. */
  writeLegacyLogs(options: LegacyLogOptions): Promise<string[]> {
    return writeLegacyLogs(this.store.facts, eventsOf(this.store), options);
  }

  close(): void {
    for (const opened of [this.store, ...this.dependents]) opened.close();
    this.removeScratch();
  }

  private part(selection: Selection): Promise<ProfilePart> {
    const { devices, ranks, fromNs, toNs, range, steady } = selection;
    return getOrCreate(this.parts, JSON.stringify([devices, ranks, fromNs, toNs, range, steady]), async () => {
      const part = await ProfilePart.select(this.store, selection);
      this.dependents.push(part);
      return part;
    });
  }

  private async codeView<Detail>(
    selection: CodeSelection,
    detailOf: (kernel: AnalysedKernel) => Detail,
  ): Promise<CodeView<Detail>> {
    return (await this.part(selection)).codeView(selection, detailOf);
  }
}
