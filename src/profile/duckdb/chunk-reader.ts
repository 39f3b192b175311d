/** Turns the chunks of a result into columns. It reads DuckDB's memory, which is far quicker than asking for each value. */
import { createRequire } from 'node:module';
import type { DuckDBDataChunk, DuckDBResult, DuckDBType } from '@duckdb/node-api';

export type Bindings = typeof import('@duckdb/node-bindings');

export interface ColumnBatch<Row> {
  length: number;
  /** A column has `undefined` for NULL. One that the result lacks is absent. */
  columns: { [Name in keyof Row]?: Row[Name][] };
}

export function loadBindings(): Bindings {
  return createRequire(import.meta.url)('@duckdb/node-bindings');
}

/** Integers come as numbers, and lists as arrays. */
export function plainValue(value: unknown): unknown {
  if (typeof value === 'bigint') return Number(value);
  const isList = typeof value === 'object' && value !== null && 'items' in value;
  return isList ? (value.items as unknown[]).map(plainValue) : value;
}

/** Without a mask, no row is NULL. */
function isValid(mask: Uint8Array | null, row: number): boolean {
  return !mask || (mask[row >> 3] & (1 << (row & 7))) !== 0;
}

export class ChunkReader<Row> {
  private readonly bindings = loadBindings();
  private readonly names: string[];
  private readonly types: DuckDBType[];

  constructor(result: DuckDBResult) {
    this.names = result.columnNames();
    this.types = result.columnTypes();
  }

  read(chunk: DuckDBDataChunk): ColumnBatch<Row> {
    const columns = Object.fromEntries(this.names.map((name, index) => [name, this.column(chunk, index)]));
    return { length: chunk.rowCount, columns: columns as ColumnBatch<Row>['columns'] };
  }

  private column(chunk: DuckDBDataChunk, index: number): unknown[] {
    const { bindings } = this;
    const count = chunk.rowCount;
    const type = this.types[index];
    const typeId: number = type.typeId;
    const vector = bindings.data_chunk_get_vector(chunk.chunk, index);
    const mask: Uint8Array | null = bindings.vector_get_validity(vector, Math.ceil(count / 64) * 8);
    const dataOf = (width: number): DataView => {
      const { buffer, byteOffset, byteLength } = bindings.vector_get_data(vector, count * width);
      return new DataView(buffer, byteOffset, byteLength);
    };
    const values = new Array<unknown>(count).fill(undefined);
    if (typeId === bindings.Type.INTEGER) {
      const data = dataOf(4);
      for (let row = 0; row < count; row++) if (isValid(mask, row)) values[row] = data.getInt32(4 * row, true);
    } else if (typeId === bindings.Type.BIGINT) {
      const data = dataOf(8);
      for (let row = 0; row < count; row++) if (isValid(mask, row)) values[row] = longAt(data, 8 * row);
    } else if ('values' in type && type.values.length <= 0xffff) {
      // The rows share the one copy of each member of an enum.
      const isWide = type.values.length > 0xff;
      const data = dataOf(isWide ? 2 : 1);
      for (let row = 0; row < count; row++)
        if (isValid(mask, row)) values[row] = type.values[isWide ? data.getUint16(2 * row, true) : data.getUint8(row)];
    } else {
      const items = chunk.getColumnVector(index);
      for (let row = 0; row < count; row++) if (isValid(mask, row)) values[row] = plainValue(items.getItem(row));
    }
    return values;
  }
}

/** A small value is returned as an integer, which takes no allocation. */
function longAt(data: DataView, offset: number): number {
  const low = data.getInt32(offset, true);
  const high = data.getInt32(offset + 4, true);
  return high === 0 && low >= 0 ? low : high * 2 ** 32 + (low >>> 0);
}
