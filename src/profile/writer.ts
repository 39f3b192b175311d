import { renameSync, writeFileSync } from 'node:fs';
import { constants, copyFile, open } from 'node:fs/promises';
import { dirname } from 'node:path';
import { makeFolders } from '../base/paths.ts';
import type { CompiledFile } from '../binary/dwarf-lines.ts';
import type { CodeModule } from '../gpu/code/module.ts';
import { encodeModule } from './code-files.ts';
import { compactTable } from './compact-tables.ts';
import { Database } from './duckdb/database.ts';
import { copyStatement, ParquetWriter, type PartWriting } from './duckdb/parquet-writer.ts';
import { layout } from './layout.ts';
import { type Manifest, PROFILE_FORMAT, PROFILE_VERSION, type ProfileFacts, type SourceInfo } from './manifest.ts';
import { RowBatch, type RowSink } from './row-batch.ts';
import { readSource, type SourceRoots, type SourceText } from './source-files.ts';
import type { ProfileStore } from './store.ts';
import { TABLE_NAMES, TABLES, type TableName } from './tables.ts';
import { partsOf } from './views.ts';

/** Each part is sorted in memory, so this bounds what conversion needs. */
const PART_ROWS = 120_000;
/** A batch overshoots a part by what one chunk of input holds. */
const PART_CAPACITY = 2 ** 17;

async function flushToDisk(path: string): Promise<void> {
  const file = await open(path, 'r');
  await file.sync().finally(() => file.close());
}

/** Fills a profile's folder. The manifest comes last, so a folder that has one is whole. */
export class ProfileWriter implements RowSink {
  private readonly batches = new Map<TableName, RowBatch>();
  private readonly tables: Manifest['tables'] = {};
  private readonly modules = new Set<string>();
  private readonly sources = new Map<string, SourceInfo>();
  private readonly written: string[] = [];
  private writing: Promise<void> = Promise.resolve();

  private constructor(
    private readonly folder: string,
    private readonly sourceRoots: SourceRoots,
    private readonly database: Database,
    private readonly parquet: ParquetWriter,
  ) {}

  static async open(folder: string, sourceRoots: SourceRoots): Promise<ProfileWriter> {
    const database = await Database.open();
    return new ProfileWriter(folder, sourceRoots, database, await ParquetWriter.open(database));
  }

  batch<Table extends TableName>(table: Table): RowBatch<Table> {
    let batch = this.batches.get(table);
    if (!batch) {
      // A table that has filled one part is likely to fill the next.
      batch = new RowBatch<TableName>(table, this.tables[table] ? PART_CAPACITY : undefined);
      this.batches.set(table, batch);
    }
    return batch as RowBatch<Table>;
  }

  /** Full batches become parts. DuckDB sorts and compresses one while the caller fills the next. */
  async drain(): Promise<void> {
    for (const batch of this.batches.values()) {
      if (batch.length < PART_ROWS) continue;
      await this.writing;
      const { read, written } = this.writePart(batch);
      this.writing = written;
      await Promise.race([read, written]);
    }
  }

  /** Stores what an open profile shows of its tables. */
  async copyTables(store: ProfileStore): Promise<void> {
    const verbatim = store.verbatimMember;
    for (const table of TABLE_NAMES.filter((name) => store.rowCount(name) > 0)) {
      const columns = Object.keys(TABLES[table]);
      const stored = verbatim?.manifest.tables[table];
      if (verbatim && stored?.columns.join() === columns.join()) {
        for (const [part, path] of partsOf(verbatim, table).entries())
          await copyFile(path, this.prepare(layout.part(this.folder, table, part)), constants.COPYFILE_FICLONE);
        this.tables[table] = stored;
      } else {
        const path = this.prepare(layout.part(this.folder, table, 0));
        const { relation, rows } = await compactTable(store, table);
        await store.database.rows(copyStatement(table, `FROM ${relation}`, path));
        this.tables[table] = { rows, parts: 1, columns };
      }
    }
  }

  /** Keeps a source file as another profile has it. */
  copySource({ path, state, lines }: SourceText): void {
    if (state !== 'missing') writeFileSync(this.prepare(layout.source(this.folder, path)), lines.join('\n'));
    this.sources.set(path, { path, state });
  }

  /** A module replaces an earlier one with the same id. */
  addModule(module: CodeModule): void {
    writeFileSync(this.prepare(layout.code(this.folder, module.id)), encodeModule(module));
    this.modules.add(module.id);
    for (const file of module.files) this.addSource(file);
  }

  /** Keeps a copy of a source file: `text` if given, else the file as it is now. */
  addSource({ path, bytes, modifiedS }: CompiledFile, text?: string): void {
    if (!path || this.sources.has(path)) return;
    const compiled = { path, compiledBytes: bytes, compiledModifiedS: modifiedS };
    const found =
      text === undefined
        ? (readSource(path, compiled) ?? this.sourceRoots.find(compiled))
        : { bytes: text, state: 'current' as const };
    if (found) writeFileSync(this.prepare(layout.source(this.folder, path)), found.bytes);
    this.sources.set(path, { ...compiled, state: found?.state ?? 'missing' });
  }

  async finish(facts: ProfileFacts): Promise<void> {
    await this.writing;
    const writes = [...this.batches.values()]
      .filter(({ length }) => length > 0)
      .map((batch) => this.writePart(batch).written);
    // A failure must wait for the others, which would go on writing into a folder that the caller removes.
    await Promise.allSettled(writes);
    await Promise.all(writes);
    const manifest: Manifest = {
      format: PROFILE_FORMAT,
      version: PROFILE_VERSION,
      ...facts,
      tables: this.tables,
      modules: [...this.modules],
      sources: [...this.sources.values()],
    };
    makeFolders(layout.derived(this.folder));
    const path = layout.manifest(this.folder);
    writeFileSync(`${this.prepare(path)}.new`, `${JSON.stringify(manifest, null, 2)}\n`);
    renameSync(`${path}.new`, path);
  }

  /** Resolves once the finished profile would survive a power cut, and its spool may go. */
  async flush(): Promise<void> {
    for (const path of new Set(this.written.flatMap((file) => [file, dirname(file)]))) await flushToDisk(path);
  }

  close(): void {
    this.database.close();
  }

  private writePart(batch: RowBatch): PartWriting {
    const { table, length, byName } = batch;
    const { rows, parts, columns } = this.tables[table] ?? { rows: 0, parts: 0, columns: [...byName.keys()] };
    this.tables[table] = { rows: rows + length, parts: parts + 1, columns };
    this.batches.delete(table);
    return this.parquet.write(batch, this.prepare(layout.part(this.folder, table, parts)));
  }

  private prepare(path: string): string {
    makeFolders(dirname(path));
    this.written.push(path);
    return path;
  }
}
