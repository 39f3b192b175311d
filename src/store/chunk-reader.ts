/** Turns the chunks of a result into rows. It reads DuckDB's memory, which is ten times faster than asking for each value. */
import { createRequire } from 'node:module';
import type { DuckDBDataChunk, DuckDBResult, DuckDBType } from '@duckdb/node-api';
import type { Vector } from '@duckdb/node-bindings';

export type Bindings = typeof import('@duckdb/node-bindings');

/** Gives the values of one column of a chunk. It is not asked for those that are NULL. */
type CellReader = (row: number) => unknown;

export function loadBindings(): Bindings {
  return createRequire(import.meta.url)('@duckdb/node-bindings');
}

/** Integers come as numbers, and lists as arrays. */
export function plainValue(value: unknown): unknown {
  if (typeof value === 'bigint') return Number(value);
  const isList = typeof value === 'object' && value !== null && 'items' in value;
  return isList ? (value.items as unknown[]).map(plainValue) : value;
}

export class ChunkReader<Row> {
  private readonly bindings = loadBindings();
  private readonly names: string[];
  private readonly types: DuckDBType[];

  constructor(result: DuckDBResult) {
    this.names = result.columnNames();
    this.types = result.columnTypes();
  }

  /** A NULL is an absent key. Rows share the one copy of each member of an enum. */
  rowsOf(chunk: DuckDBDataChunk): Row[] {
    const count = chunk.rowCount;
    const rows: Record<string, unknown>[] = Array.from({ length: count }, () => ({}));
    for (const [column, name] of this.names.entries()) {
      const vector = this.bindings.data_chunk_get_vector(chunk.chunk, column);
      const validity: Uint8Array | null = this.bindings.vector_get_validity(vector, Math.ceil(count / 64) * 8);
      const cellAt = this.directReader(vector, this.types[column], count) ?? generalReader(chunk, column);
      for (let row = 0; row < count; row++)
        if (!validity || validity[row >> 3] & (1 << (row & 7))) rows[row][name] = cellAt(row);
    }
    return rows as Row[];
  }

  private directReader(vector: Vector, type: DuckDBType, count: number): CellReader | undefined {
    const { Type } = this.bindings;
    const viewOf = (width: number): DataView => {
      const { buffer, byteOffset, byteLength } = this.bindings.vector_get_data(vector, count * width);
      return new DataView(buffer, byteOffset, byteLength);
    };
    if ('values' in type) {
      const members = type.values;
      if (members.length > 0xffff) return undefined;
      const isWide = members.length > 0xff;
      const view = viewOf(isWide ? 2 : 1);
      return (row) => members[isWide ? view.getUint16(2 * row, true) : view.getUint8(row)];
    }
    const typeId: number = type.typeId;
    if (typeId === Type.INTEGER) {
      const view = viewOf(4);
      return (row) => view.getInt32(4 * row, true);
    }
    if (typeId === Type.BIGINT) {
      const view = viewOf(8);
      return (row) => view.getInt32(8 * row + 4, true) * 2 ** 32 + view.getUint32(8 * row, true);
    }
    return undefined;
  }
}

function generalReader(chunk: DuckDBDataChunk, column: number): CellReader {
  const vector = chunk.getColumnVector(column);
  return (row) => plainValue(vector.getItem(row));
}
