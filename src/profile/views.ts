/** The SQL views through which every query, ours and the user's, sees a profile. */

import { existsSync } from 'node:fs';
import { groupBy, unique } from '../base/collections.ts';
import { HotwarpError } from '../base/errors.ts';
import { SQL_TYPES } from './duckdb/database.ts';
import { layout } from './layout.ts';
import type { ProfileFacts } from './manifest.ts';
import type { Member } from './merge.ts';
import { sqlText } from './sql.ts';
import { type ColumnType, columnsOf, type TableName } from './tables.ts';

/** A scan of its own lets a filter skip a member's parts, but costs each query time and memory. */
const MOST_SCANS = 16;

export function partsOf({ folder, manifest }: Member, table: TableName): string[] {
  const paths: string[] = [];
  for (let part = 0; part < (manifest.tables[table]?.parts ?? 0); part++) {
    const path = layout.part(folder, table, part);
    if (!existsSync(path)) throw new HotwarpError(`${path} is missing. Copy the profile's folder again, whole.`);
    paths.push(path);
  }
  return paths;
}

/** DuckDB takes every path as a pattern. */
export function literalPattern(path: string): string {
  return path.replace(/[*?[]/g, '[$&]');
}

/** Members that one scan reads. They have the same columns. */
class Scan {
  private readonly files: { member: Member; path: string }[];

  constructor(
    private readonly members: Member[],
    private readonly table: TableName,
  ) {
    this.files = members.flatMap((member) => partsOf(member, table).map((path) => ({ member, path })));
  }

  get sql(): string {
    const columns = columnsOf(this.table).map(([name, type]) => `${this.column(name, type)} AS "${name}"`);
    const paths = this.files.map(({ path }) => sqlText(literalPattern(path)));
    return `SELECT ${columns.join(', ')} FROM read_parquet([${paths.join(', ')}], hive_partitioning = false) AS stored`;
  }

  private column(name: string, type: ColumnType): string {
    const { members } = this;
    // A column that a later release added is NULL in an older profile.
    if (!members[0].manifest.tables[this.table]?.columns.includes(name)) return `NULL::${SQL_TYPES[type]}`;
    if (name === 'process') return this.plus(name, ({ firstProcess }) => firstProcess);
    if (/^(start|queued|submitted)_ns$/.test(name))
      return members.every((member) => unique(shiftsOf(member)).length === 1)
        ? this.plus(name, (member) => shiftsOf(member)[0])
        : `${name} + ${this.lookUp(shiftsOf, 'stored.process')}`;
    if (/device$/.test(name) && members.some(renumbersDevices))
      return this.lookUp(({ deviceIndices }) => deviceIndices, name);
    return `"${name}"`;
  }

  private plus(column: string, amountOf: (member: Member) => number): string {
    const amount = this.byMember((member) => String(amountOf(member)));
    return amount === '0' ? column : `${column} + ${amount}`;
  }

  private lookUp(listOf: (member: Member) => number[], index: string): string {
    return `${this.byMember((member) => `[${listOf(member).join(', ')}]`)}[${index} + 1]`;
  }

  private byMember(sqlOf: (member: Member) => string): string {
    const values = this.files.map(({ member }) => sqlOf(member));
    return unique(values).length === 1 ? values[0] : `[${values.join(', ')}][file_index::BIGINT + 1]`;
  }
}

function renumbersDevices({ deviceIndices }: Member): boolean {
  return deviceIndices.some((merged, own) => merged !== own);
}

function shiftsOf({ manifest: { processes }, shiftNs }: Member): number[] {
  return processes.length > 0 ? processes.map((own) => shiftNs + Math.round(Number(own.shiftNs) || 0)) : [shiftNs];
}

function emptyRelation(columns: [string, ColumnType][]): string {
  return `SELECT ${columns.map(([name, type]) => `NULL::${SQL_TYPES[type]} AS "${name}"`).join(', ')} WHERE false`;
}

/** All rows of a table, from every member. */
export function tableRelation(members: Member[], table: TableName): string {
  const filled = members.filter(({ manifest }) => manifest.tables[table]?.parts);
  const scans = groupBy(filled, (member) =>
    filled.length > MOST_SCANS ? member.manifest.tables[table]?.columns.join() : member,
  );
  const selects = [...scans.values()].map((group) => new Scan(group, table).sql);
  return selects.length > 0 ? selects.join(' UNION ALL ') : emptyRelation(columnsOf(table));
}

function valuesRelation(columns: Record<string, ColumnType>, rows: unknown[][]): string {
  const types = Object.values(columns);
  if (rows.length === 0) return emptyRelation(Object.entries(columns));
  const cell = (value: unknown, index: number): string =>
    `${value === undefined || value === null ? 'NULL' : sqlText(String(value))}::${SQL_TYPES[types[index]]}`;
  const tuples = rows.map((row) => `(${row.map(cell).join(', ')})`);
  return `SELECT * FROM (VALUES ${tuples.join(', ')}) AS listed(${Object.keys(columns).join(', ')})`;
}

/** The manifest's lists, as relations that the tables' `process` and `device` columns join to. */
export function factRelations({ processes, devices }: ProfileFacts): Record<string, string> {
  return {
    processes: valuesRelation(
      { process: 'int', host: 'text', pid: 'long', command: 'text', ended: 'text', rank: 'int' },
      processes.map(({ host, pid, command, ending, rank }, index) => [
        index,
        host,
        pid,
        command.join(' '),
        ending.how,
        rank,
      ]),
    ),
    devices: valuesRelation(
      {
        device: 'int',
        host: 'text',
        ordinal: 'long',
        name: 'text',
        sm_count: 'int',
        memory_bytes: 'long',
        api: 'text',
      },
      devices.map((gpu, index) => [index, gpu.host, gpu.ordinal, gpu.name, gpu.smCount, gpu.memoryBytes, gpu.api]),
    ),
  };
}
