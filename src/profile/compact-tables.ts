/**
 * Tables whose repeated text is an enum. Parquet keeps a kernel's name once, but a sort, a join or a copy of the table
 * would hold it for every launch, and names run to many kilobytes.
 */

import { randomUUID } from 'node:crypto';
import { getOrCreate } from '../base/collections.ts';
import type { ProfileStore } from './store.ts';
import { columnsOf, type TableName } from './tables.ts';

export interface CompactTable {
  /** SQL for the rows that the store shows. */
  relation: string;
  rows: number;
  longestTextBytes: number;
}

/** An enum cannot spill to disk, so text that is more varied than this stays as it is. */
const MOST_MEMBERS = 50_000;

const compacted = new WeakMap<ProfileStore, Map<TableName, Promise<CompactTable>>>();

async function compact({ database }: ProfileStore, table: TableName): Promise<CompactTable> {
  const texts = columnsOf(table).flatMap(([name, type]) => (type === 'text' ? `"${name}"` : []));
  const { rows, members, bytes } = await database.row<{ rows: number; members: number[]; bytes: number[] }>(`
    SELECT count(*) AS rows, [${texts.map((text) => `approx_count_distinct(${text})`).join(', ')}] AS members,
      [${texts.map((text) => `coalesce(max(strlen(${text})), 0)`).join(', ')}] AS bytes
    FROM ${table}`);
  const casts: string[] = [];
  for (const [index, text] of texts.entries()) {
    if (members[index] === 0 || members[index] > MOST_MEMBERS) continue;
    const type = `text_${randomUUID().replaceAll('-', '')}`;
    await database.rows(
      `CREATE TYPE ${type} AS ENUM (SELECT DISTINCT ${text} FROM ${table} WHERE ${text} IS NOT NULL)`,
    );
    casts.push(`${text}::${type} AS ${text}`);
  }
  const relation = casts.length > 0 ? `(SELECT * REPLACE (${casts.join(', ')}) FROM ${table})` : `(FROM ${table})`;
  return { relation, rows, longestTextBytes: Math.max(0, ...bytes) };
}

export function compactTable(store: ProfileStore, table: TableName): Promise<CompactTable> {
  const tables = compacted.get(store) ?? new Map<TableName, Promise<CompactTable>>();
  compacted.set(store, tables);
  return getOrCreate(tables, table, () => compact(store, table));
}
