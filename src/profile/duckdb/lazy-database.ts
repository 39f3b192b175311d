/** Loading DuckDB takes longer than a whole report from derived tables, so it waits for the first query. */
import type { DuckDBMaterializedResult } from '@duckdb/node-api';
import { HotwarpError } from '../../base/errors.ts';
import type { ColumnBatch } from './chunk-reader.ts';
import { Database } from './database.ts';

export class LazyDatabase {
  private opening?: Promise<Database>;
  private database?: Database;
  private isClosed = false;

  constructor(private readonly setUp: (database: Database) => Promise<void>) {}

  /** The database, once a query has needed it. */
  get opened(): Promise<Database> | undefined {
    return this.opening;
  }

  async run(sql: string): Promise<DuckDBMaterializedResult> {
    return (await this.open()).run(sql);
  }

  async rows<Row>(sql: string): Promise<Row[]> {
    return (await this.open()).rows(sql);
  }

  async row<Row>(sql: string): Promise<Row> {
    return (await this.open()).row(sql);
  }

  async *batches<Row>(sql: string): AsyncGenerator<ColumnBatch<Row>> {
    yield* (await this.open()).batches<Row>(sql);
  }

  async *stream<Row>(sql: string, leastRows = 0): AsyncGenerator<ColumnBatch<Row>> {
    yield* (await this.open()).stream<Row>(sql, leastRows);
  }

  close(): void {
    if (!this.isClosed) this.database?.close();
    this.isClosed = true;
  }

  private open(): Promise<Database> {
    if (this.isClosed) throw new HotwarpError('The profile has been closed.');
    this.opening ??= Database.open().then(async (database) => {
      this.database = database;
      if (this.isClosed) database.close();
      await this.setUp(database);
      return database;
    });
    return this.opening;
  }
}
