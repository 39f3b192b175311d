import type { DuckDBDataChunk, DuckDBTableFunctionBindInfo } from '@duckdb/node-api';
import { type RowBatch, TextColumn } from '../row-batch.ts';
import { sqlText } from '../sql.ts';
import { columnsOf, type TableName } from '../tables.ts';
import { type Bindings, loadBindings } from './chunk-reader.ts';
import { type Database, SQL_TYPES } from './database.ts';

const CHUNK_ROWS = 2048;

interface EnumColumn {
  members: string[];
  indices: Uint8Array<ArrayBuffer> | Uint16Array<ArrayBuffer> | Uint32Array<ArrayBuffer>;
  validity: Uint8Array<ArrayBuffer>;
}

/** DuckDB stores an enum in the narrowest integer that holds its members. */
function enumIndices(members: number, rows: number): EnumColumn['indices'] {
  if (members <= 0xff) return new Uint8Array(rows);
  return members <= 0xffff ? new Uint16Array(rows) : new Uint32Array(rows);
}

/** As an enum, text reaches Parquet's dictionary without being copied or hashed for each row. */
function asEnum(column: TextColumn, rows: number): EnumColumn {
  // DuckDB takes members as C strings, and needs them distinct and at least one.
  const members = new Map<string, number>();
  const memberOf = [...column.dictionary.keys(), ...(column.dictionary.size ? [] : [''])].map((text): number => {
    const member = Buffer.from(text.replaceAll('\0', '\ufffd')).toString();
    if (!members.has(member)) members.set(member, members.size);
    return members.get(member) ?? 0;
  });
  const indices = enumIndices(members.size, rows);
  const validity = new Uint8Array(Math.ceil(rows / 64) * 8);
  const { values } = column.indices;
  for (let row = 0; row < rows; row++) {
    if (Number.isNaN(values[row])) continue;
    indices[row] = memberOf[values[row]];
    validity[row >> 3] |= 1 << (row & 7);
  }
  return { members: [...members.keys()], indices, validity };
}

export function copyStatement(table: TableName, query: string, path: string): string {
  // Spark cannot read doubles in the encoding that version 2 gives them.
  const version = columnsOf(table).some(([, type]) => type === 'double') ? 'V1' : 'V2';
  return `COPY (${query}) TO ${sqlText(path)} (FORMAT parquet, COMPRESSION zstd, PARQUET_VERSION ${version})`;
}

interface PendingRows {
  columns: [name: string, data: Float64Array<ArrayBuffer> | EnumColumn][];
  count: number;
  next: number;
  onRead: () => void;
}

export interface PartWriting {
  /** DuckDB has taken the last row, and needs this thread no more. It never settles if writing fails before that. */
  read: Promise<void>;
  written: Promise<void>;
}

/**
 * Writes batches as Parquet, those of different tables side by side. A table function that copies whole vectors is
 * five times faster than an appender.
 */
export class ParquetWriter {
  private readonly pending = new Map<unknown, PendingRows>();

  private constructor(
    private readonly database: Database,
    private readonly bindings: Bindings,
  ) {
    database.connection.registerTableFunction(
      database.duckdb.DuckDBTableFunction.create({
        name: 'pending_rows',
        parameterTypes: [database.duckdb.VARCHAR],
        bindFunction: (info) => this.describe(info),
        initFunction: ({ bindData }) => {
          this.rowsOf(bindData).next = 0;
        },
        mainFunction: ({ bindData }, chunk) => this.fill(this.rowsOf(bindData), chunk),
      }),
    );
  }

  static async open(database: Database): Promise<ParquetWriter> {
    return new ParquetWriter(database, loadBindings());
  }

  /** One batch of a table must be written before the next is begun. */
  write(batch: RowBatch, path: string): PartWriting {
    const { table, length, byName } = batch;
    const read = new Promise<void>((onRead) => {
      this.pending.set(table, {
        columns: [...byName].map(([name, column]) => [
          name,
          column instanceof TextColumn ? asEnum(column, length) : column.values,
        ]),
        count: length,
        next: 0,
        onRead,
      });
    });
    const selected = columnsOf(table).map(([name, type]) =>
      type === 'text' ? `"${name}"` : `nullif("${name}", 'NaN'::DOUBLE)::${SQL_TYPES[type]} AS "${name}"`,
    );
    const order = byName.has('start_ns') ? 'ORDER BY start_ns' : '';
    const query = `SELECT ${selected.join(', ')} FROM pending_rows(${sqlText(table)}) ${order}`;
    const written = this.database.rows(copyStatement(table, query, path)).then(() => {
      this.pending.delete(table);
    });
    // Its failure is for whoever awaits it, which may be later.
    written.catch(() => undefined);
    return { read, written };
  }

  /** Bind data holds only the table's name, so that the rows are freed when we are done with them. */
  private rowsOf(bindData: object | undefined): PendingRows {
    return this.pending.get((bindData as { table: unknown }).table) as PendingRows;
  }

  private describe(info: DuckDBTableFunctionBindInfo): void {
    const { DOUBLE, ENUM } = this.database.duckdb;
    const bindData = { table: info.getParameter(0) };
    const { columns, count } = this.rowsOf(bindData);
    for (const [name, data] of columns)
      info.addResultColumn(name, data instanceof Float64Array ? DOUBLE : ENUM(data.members));
    info.setCardinality(count, true);
    info.setBindData(bindData);
  }

  private fill(rows: PendingRows, chunk: DuckDBDataChunk): void {
    const { bindings } = this;
    const { columns, next } = rows;
    const count = Math.min(CHUNK_ROWS, rows.count - next);
    bindings.data_chunk_set_size(chunk.chunk, count);
    if (count === 0) {
      rows.onRead();
      return;
    }
    for (const [index, [, data]] of columns.entries()) {
      const vector = bindings.data_chunk_get_vector(chunk.chunk, index);
      const values = data instanceof Float64Array ? data : data.indices;
      const width = values.BYTES_PER_ELEMENT;
      bindings.copy_data_to_vector(vector, 0, values.buffer, next * width, count * width);
      if (data instanceof Float64Array) continue;
      bindings.vector_ensure_validity_writable(vector);
      bindings.copy_data_to_vector_validity(vector, 0, data.validity.buffer, next / 8, Math.ceil(count / 64) * 8);
    }
    rows.next += count;
  }
}
