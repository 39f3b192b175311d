import { randomUUID } from 'node:crypto';
import { createRequire } from 'node:module';
import { tmpdir, totalmem } from 'node:os';
import { join } from 'node:path';
import type {
  DuckDBConnection,
  DuckDBDataChunk,
  DuckDBInstance,
  DuckDBMaterializedResult,
  DuckDBResult,
} from '@duckdb/node-api';
import { getOrCreate } from '../../base/collections.ts';
import { HotwarpError, messageOf } from '../../base/errors.ts';
import { removeIfInterrupted } from '../../base/unfinished.ts';
import type { ColumnType } from '../tables.ts';
import { ChunkReader, type ColumnBatch, plainValue } from './chunk-reader.ts';

export type DuckDB = typeof import('@duckdb/node-api');

export const SQL_TYPES: Record<ColumnType, string> = {
  int: 'INTEGER',
  long: 'BIGINT',
  double: 'DOUBLE',
  bool: 'BOOLEAN',
  text: 'VARCHAR',
};

/** With less memory, a sort of millions of rows cannot merge what it has spilled. */
const STREAM_BUDGET_BYTES = 400e6;

/** Loading takes a few tenths of a second, so it is left until needed, or done while the program runs. */
export async function loadDuckDB(): Promise<DuckDB> {
  // An import would parse each of its many files twice, the first time for their exports.
  return createRequire(import.meta.url)('@duckdb/node-api');
}

/** Equal texts share one string, as a kernel's name may take kilobytes and stand in every row. */
async function plainRows<Row>(result: DuckDBResult): Promise<Row[]> {
  const names = result.columnNames();
  const texts = new Map<string, string>();
  const rows: Row[] = [];
  for (let chunk = await result.fetchChunk(); chunk?.rowCount; chunk = await result.fetchChunk())
    for (const cells of chunk.getRows()) {
      const row: Record<string, unknown> = {};
      for (const [index, cell] of cells.entries())
        if (typeof cell === 'string') row[names[index]] = getOrCreate(texts, cell, () => cell);
        else if (cell !== null) row[names[index]] = plainValue(cell);
      rows.push(row as Row);
    }
  return rows;
}

const BYTES_IN_A_CELL = 8;
const standIns = new WeakMap<DuckDBMaterializedResult, ArrayBuffer>();

/**
 * Only the garbage collector frees a result, and it does not see DuckDB's memory, so large ones would pile up. A buffer
 * of the result's size makes it collect in time. The buffer is never touched, and so takes no memory.
 */
function reportSizeToGarbageCollector(result: DuckDBMaterializedResult): void {
  standIns.set(result, new ArrayBuffer(result.rowCount * result.columnCount * BYTES_IN_A_CELL));
}

/** An in-memory DuckDB that fetches nothing. */
export class Database {
  private budgetBytes?: number;
  private lastQuery: Promise<unknown> = Promise.resolve();
  private callsUnderWay = 0;
  private isClosed = false;

  private constructor(
    readonly duckdb: DuckDB,
    private readonly instance: DuckDBInstance,
    readonly connection: DuckDBConnection,
    private readonly spillFolder: string,
  ) {}

  static async open(): Promise<Database> {
    const duckdb = await loadDuckDB();
    const spillFolder = join(tmpdir(), `hotwarp-spill-${randomUUID()}`);
    const instance = await duckdb.DuckDBInstance.create(':memory:', {
      autoinstall_known_extensions: 'false',
      autoload_known_extensions: 'false',
      temp_directory: spillFolder,
    });
    return new Database(duckdb, instance, await instance.connect(), spillFolder);
  }

  run(sql: string): Promise<DuckDBMaterializedResult> {
    return this.keepingOpen(() => this.connection.run(sql));
  }

  /** From now on queries take turns, and spill to disk what exceeds the budget. One that cannot gets more. */
  async limitMemory(bytes: number): Promise<void> {
    this.budgetBytes = bytes;
    await this.run(`SET memory_limit = '${Math.round(bytes)}B'`);
  }

  /** Integers come as numbers, and a NULL is an absent key. */
  rows<Row>(sql: string): Promise<Row[]> {
    return this.inTurn(() => this.query<Row>(sql));
  }

  /** Gives a result as batches of columns, which are far quicker to read than rows. DuckDB holds all of it meanwhile. */
  async *batches<Row>(sql: string): AsyncGenerator<ColumnBatch<Row>> {
    const connection = await this.keepingOpen(() => this.instance.connect());
    try {
      const result = await this.inTurn(() => connection.run(sql));
      reportSizeToGarbageCollector(result);
      const reader = new ChunkReader<Row>(result);
      for (let index = 0; index < result.chunkCount; index++) yield reader.read(result.getChunk(index));
    } finally {
      connection.closeSync();
    }
  }

  private inTurn<Result>(attempt: () => Promise<Result>): Promise<Result> {
    if (this.budgetBytes === undefined) return attempt();
    const result = this.lastQuery.then(() => this.withinBudget(attempt));
    this.lastQuery = result.catch(() => undefined);
    return result;
  }

  private async withinBudget<Result>(attempt: () => Promise<Result>): Promise<Result> {
    try {
      return await attempt();
    } catch (error) {
      const doubled = 2 * (this.budgetBytes ?? Infinity);
      if (!/Out of Memory|No space left/.test(messageOf(error)) || doubled > totalmem()) throw error;
      await this.limitMemory(doubled);
      return this.withinBudget(attempt);
    }
  }

  private async query<Row>(sql: string): Promise<Row[]> {
    // With a connection each, queries run side by side, and while we analyse.
    const connection = await this.keepingOpen(() => this.instance.connect());
    try {
      return await plainRows(await connection.run(sql));
    } finally {
      connection.closeSync();
    }
  }

  /**
   * Batches of columns, for results that may not fit in memory. DuckDB ends a stream that fails midway as it does a
   * whole one, so the caller says how many rows must come.
   */
  async *stream<Row>(sql: string, leastRows = 0): AsyncGenerator<ColumnBatch<Row>> {
    if ((this.budgetBytes ?? Infinity) < STREAM_BUDGET_BYTES) await this.limitMemory(STREAM_BUDGET_BYTES);
    const connection = await this.keepingOpen(() => this.instance.connect());
    const keepSpill = removeIfInterrupted(this.spillFolder);
    let next: Promise<DuckDBDataChunk | null> | undefined;
    try {
      const result = await this.inTurn(() => connection.stream(sql));
      const reader = new ChunkReader<Row>(result);
      let rows = 0;
      for (let chunk = await result.fetchChunk(); chunk?.rowCount; chunk = await next) {
        // DuckDB makes the next chunk while the caller works on this one.
        next = result.fetchChunk();
        rows += chunk.rowCount;
        yield reader.read(chunk);
      }
      if (rows < leastRows)
        throw new HotwarpError(
          `Only ${rows} of ${leastRows} events could be read. Memory may have run out, or the room in ${tmpdir()}, where they are sorted. TMPDIR names another folder.`,
        );
    } finally {
      await next?.catch(() => undefined);
      connection.closeSync();
      keepSpill();
    }
  }

  async row<Row>(sql: string): Promise<Row> {
    return (await this.rows<Row>(sql))[0];
  }

  close(): void {
    this.isClosed = true;
    this.freeIfDone();
  }

  /** DuckDB's threads would crash on a handle that was freed under them, as when one of several queries fails. */
  private async keepingOpen<Result>(call: () => Promise<Result>): Promise<Result> {
    if (this.isClosed) throw new HotwarpError('The profile has been closed.');
    this.callsUnderWay += 1;
    try {
      return await call();
    } finally {
      this.callsUnderWay -= 1;
      this.freeIfDone();
    }
  }

  private freeIfDone(): void {
    if (!this.isClosed || this.callsUnderWay > 0) return;
    this.connection.closeSync();
    this.instance.closeSync();
  }
}
