import { getOrCreate, sumOf, unique } from '../base/collections.ts';
import { HotwarpError, messageOf } from '../base/errors.ts';
import { listed } from '../base/format.ts';
import { absolutePath } from '../base/paths.ts';
import type { CodeModule } from '../gpu/code/module.ts';
import {
  type Anomalies,
  anomalyNotices,
  findAnomalies,
  hasAnomalies,
  NO_ANOMALIES,
  withoutAnomalies,
} from './anomalies.ts';
import { decodeModule } from './code-files.ts';
import { DerivedTables } from './derived/derived-tables.ts';
import type { Database } from './duckdb/database.ts';
import { LazyDatabase } from './duckdb/lazy-database.ts';
import { layout } from './layout.ts';
import type { Notice, ProfileFacts } from './manifest.ts';
import { readManifest } from './manifest-file.ts';
import { type Member, mergeProfiles } from './merge.ts';
import { cutPeriods, type Period, WHOLE_RUN } from './periods.ts';
import { readPlainBytes } from './plain-files.ts';
import { type SourceRoots, type SourceText, sourceLines } from './source-files.ts';
import { TABLE_NAMES, type TableName, WORK_TABLES } from './tables.ts';
import { factRelations, processShiftsOf, tableRelation } from './views.ts';

/** The SQL conditions that say which rows of some tables to keep. */
export type Conditions = Partial<Record<TableName, string>>;

/** Side by side and unbounded, the queries of a larger one would take several times the budget. */
export const LARGE_PROFILE_ROWS = 400_000;
/** These tables are only added up, which takes far less memory than sorting and joining events. */
const SUMMED_TABLES: readonly TableName[] = ['samples', 'arguments'];
const SUMMED_ROW_WEIGHT = 0.2;
const LEAST_BUDGET_BYTES = 110e6;
const MOST_BUDGET_BYTES = 700e6;
/** A period has as much GPU work as the memory budget can sort. */
const PERIOD_ROWS = 1_000_000;

export interface StoreOptions {
  /** The profiles were converted for this one use, so nothing derived from them is worth storing. */
  isTemporary?: boolean;
}

/** One or more finished profiles on disk, open for queries. */
export class ProfileStore {
  readonly database = new LazyDatabase((database) => this.prepare(database));
  readonly derived: DerivedTables;
  private readonly sources = new Map<string, SourceText>();
  private cachedModules?: CodeModule[];
  private cachedPeriods?: Promise<Period[]>;

  private constructor(
    readonly facts: ProfileFacts,
    readonly members: Member[],
    readonly sourceRoots: SourceRoots,
    derivedTablesFor: (store: ProfileStore) => DerivedTables,
    private readonly conditions: Conditions = {},
    private anomalies: Anomalies = NO_ANOMALIES,
  ) {
    this.derived = derivedTablesFor(this);
  }

  static async open(
    folders: readonly string[],
    sourceRoots: SourceRoots,
    { isTemporary = false }: StoreOptions = {},
  ): Promise<ProfileStore> {
    const profiles = folders.map((folder) => ({ folder: absolutePath(folder), manifest: readManifest(folder) }));
    const { facts, members } = mergeProfiles(profiles);
    const derivedTablesFor = isTemporary ? DerivedTables.unstored : DerivedTables.stored;
    const store = new ProfileStore(facts, members, sourceRoots, derivedTablesFor);
    try {
      await store.setAnomaliesAside();
      return store;
    } catch (error) {
      store.close();
      throw store.asDamage(error);
    }
  }

  /**
   * The same profile with fewer rows. It needs closing too. Give a `label` only to conditions that are the same on every
   * opening: their derived tables are stored under it.
   */
  narrowed(further: Conditions, label?: string): ProfileStore {
    const combined = TABLE_NAMES.map((table) => [
      table,
      `(${this.conditions[table] ?? true}) AND (${further[table] ?? true})`,
    ]);
    const derivedTablesFor = (store: ProfileStore): DerivedTables =>
      label === undefined ? DerivedTables.unstored(store) : this.derived.storedBeside(store, label);
    const { facts, members, sourceRoots, anomalies } = this;
    return new ProfileStore(facts, members, sourceRoots, derivedTablesFor, Object.fromEntries(combined), anomalies);
  }

  /** Kernels that have no time because theirs was impossible. */
  get setAsideKernels(): number {
    return this.anomalies.impossible.filter(({ table }) => table === 'kernels').length;
  }

  /** The one profile whose files hold exactly the rows that queries see, if there is such a one. */
  get verbatimMember(): Member | undefined {
    const [member, ...others] = this.members;
    const isChanged =
      others.length > 0 ||
      Object.keys(this.conditions).length > 0 ||
      hasAnomalies(this.anomalies) ||
      processShiftsOf(member).some((shiftNs) => shiftNs !== 0);
    return isChanged ? undefined : member;
  }

  private async setAnomaliesAside(): Promise<void> {
    this.anomalies = await findAnomalies(this);
    const opened = await this.database.opened;
    if (opened && hasAnomalies(this.anomalies)) await this.createViews(opened);
    const { notices } = this.facts;
    // A profile that was exported from another has that one's notices already.
    const isNew = ({ code }: Notice): boolean => !notices.some((notice) => notice.code === code);
    notices.push(...[...anomalyNotices(this, this.anomalies)].filter(isNew));
  }

  private async prepare(database: Database): Promise<void> {
    await this.createViews(database).catch((error) => {
      throw this.asDamage(error);
    });
    const rows = this.allRows;
    if (rows - (1 - SUMMED_ROW_WEIGHT) * sumOf(SUMMED_TABLES, (table) => this.rowCount(table)) > LARGE_PROFILE_ROWS)
      await database.limitMemory(Math.min(LEAST_BUDGET_BYTES + 16 * rows, MOST_BUDGET_BYTES));
  }

  private asDamage(error: unknown): HotwarpError {
    if (error instanceof HotwarpError) return error;
    const folders = this.members.map(({ folder }) => folder);
    return new HotwarpError(`A table of ${listed(folders)} is damaged: ${messageOf(error).split('\n')[0]}`);
  }

  /** The schema `whole` has every row, whatever the conditions. */
  async createViews(database: Database, further: Conditions = {}): Promise<void> {
    const tables = TABLE_NAMES.map((table) => [
      `whole.${table}`,
      withoutAnomalies(tableRelation(this.members, table), table, this.anomalies),
    ]);
    const narrowed = TABLE_NAMES.map((table) => [
      table,
      `SELECT * FROM whole.${table} WHERE (${this.conditions[table] ?? true}) AND (${further[table] ?? true})`,
    ]);
    const views = [...Object.entries(factRelations(this.facts)), ...tables, ...narrowed];
    await database.run(
      `CREATE SCHEMA IF NOT EXISTS whole; ${views.map(([name, rows]) => `CREATE OR REPLACE VIEW ${name} AS ${rows};`).join('\n')}`,
    );
  }

  get allRows(): number {
    return sumOf(TABLE_NAMES, (table) => this.rowCount(table));
  }

  rowCount(table: TableName): number {
    return sumOf(this.members, ({ manifest }) => manifest.tables[table]?.rows ?? 0);
  }

  /** Planning a query takes longer than most runs of it, so one over an empty table is skipped. */
  async rowsIfAny<Row>(table: TableName, sql: string): Promise<Row[]> {
    return this.rowCount(table) > 0 ? this.database.rows(sql) : [];
  }

  /** The run, cut into periods whose GPU work fits in memory. */
  cutIntoPeriods(): Promise<Period[]> {
    this.cachedPeriods ??= this.periods();
    return this.cachedPeriods;
  }

  /** The rows of a query that is run for each period of the run in turn. */
  async rowsByPeriod<Row>(sqlFor: (period: Period) => string): Promise<Row[]> {
    const parts: Row[][] = [];
    for (const period of await this.cutIntoPeriods()) parts.push(await this.database.rows(sqlFor(period)));
    return parts.flat();
  }

  async periods(workInEach = PERIOD_ROWS): Promise<Period[]> {
    const work = sumOf(WORK_TABLES, (table) => this.rowCount(table));
    // A condition with a query of its own would run again for each period.
    if (work <= workInEach || this.conditions.kernels?.includes('SELECT')) return [WHOLE_RUN];
    // A damaged manifest's counts could ask for any number of periods.
    const { kernels, copies, fills, graph_runs } = await this.database.row<Record<string, number>>(
      `SELECT ${WORK_TABLES.map((table) => `(SELECT count(*) FROM whole.${table}) AS ${table}`).join(', ')}`,
    );
    const share = (kernels || copies) / (kernels + copies + fills + graph_runs || 1);
    return cutPeriods(this.database, kernels > 0 ? 'kernels' : 'copies', Math.max(1, workInEach * share));
  }

  /** Ranks sample different parts of one module, so their sections are pooled. */
  modules(): CodeModule[] {
    this.cachedModules ??= unique(this.members.flatMap(({ manifest }) => manifest.modules)).map((id) => {
      const copies = this.members.filter(({ manifest }) => manifest.modules.includes(id));
      return copies.map(({ folder }) => this.readModule(folder, id)).reduce(poolSections);
    });
    return this.cachedModules;
  }

  source(path: string): SourceText {
    return getOrCreate(this.sources, path, () => this.findSource(path));
  }

  close(): void {
    this.derived.save();
    this.database.close();
  }

  private readModule(folder: string, id: string): CodeModule {
    const path = layout.code(folder, id);
    try {
      return decodeModule(readPlainBytes(path));
    } catch (error) {
      throw new HotwarpError(`Cannot read ${path}: ${messageOf(error)}. Copy the profile's folder again, whole.`);
    }
  }

  /** The profile's own copy, unless that is missing or stale and a source root has the file. */
  private findSource(path: string): SourceText {
    const copies = this.members.flatMap(({ folder, manifest }) =>
      manifest.sources.filter((source) => source.path === path).map((source) => ({ folder, source })),
    );
    const kept = copies.find(({ source }) => source.state === 'current') ?? copies[0];
    const stored = (): SourceText | undefined => {
      try {
        return { path, state: kept.source.state, lines: sourceLines(readPlainBytes(layout.source(kept.folder, path))) };
      } catch {
        return undefined;
      }
    };
    const moved = (): SourceText | undefined => {
      const found = this.sourceRoots.find(kept?.source ?? { path });
      return found ? { path, state: found.state, lines: sourceLines(found.bytes) } : undefined;
    };
    const best = kept?.source.state === 'current' ? (stored() ?? moved()) : (moved() ?? stored());
    return best ?? { path, state: 'missing', lines: [] };
  }
}

function poolSections(pooled: CodeModule, other: CodeModule): CodeModule {
  const fileIndices = other.files.map((file) => {
    const index = pooled.files.findIndex(({ path }) => path === file.path);
    return index >= 0 ? index : pooled.files.push(file) - 1;
  });
  for (const section of other.sections) {
    if (pooled.sections.some(({ symbol }) => symbol === section.symbol)) continue;
    const frames = section.frames.map((frame) => ({ ...frame, file: fileIndices[frame.file] }));
    pooled.sections.push({ ...section, frames });
  }
  return pooled;
}
