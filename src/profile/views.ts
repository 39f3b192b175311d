/** The SQL views through which every query, ours and the user's, sees a profile. */

import { existsSync } from 'node:fs';
import { groupBy, unique } from '../base/collections.ts';
import { HotwarpError } from '../base/errors.ts';
import { SQL_TYPES } from './duckdb/database.ts';
import { layout } from './layout.ts';
import type { ProfileFacts } from './manifest.ts';
import type { Member, StoredProfile } from './merge.ts';
import { sqlText } from './sql.ts';
import { type ColumnType, columnsOf, type TableName } from './tables.ts';

/** A scan of its own lets a filter skip a member's parts, but costs each query time and memory. */
const MOST_SCANS = 16;

export function partsOf({ folder, manifest }: StoredProfile, table: TableName): string[] {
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

interface MemberFile {
  member: Member;
  path: string;
}

/** One scan of several members' files, and SQL that renumbers their columns to fit among each other's. */
class Scan {
  constructor(private readonly files: MemberFile[]) {}

  get source(): string {
    const paths = this.files.map(({ path }) => sqlText(literalPattern(path)));
    return `read_parquet([${paths.join(', ')}], hive_partitioning = false) AS stored`;
  }

  get process(): string {
    return this.plus('process', ({ firstProcess }) => firstProcess);
  }

  device(column: string): string {
    const isRenumbered = this.files.some(({ member }) => renumbersDevices(member));
    return isRenumbered ? this.lookUp(({ deviceIndices }) => deviceIndices, column) : column;
  }

  /** `shiftsOf` gives a member's shift for each of its processes, or one for all. */
  moment(column: string, shiftsOf: (member: Member) => number[]): string {
    if (this.files.every(({ member }) => unique(shiftsOf(member)).length === 1))
      return this.plus(column, (member) => shiftsOf(member)[0]);
    return `${column} + ${this.lookUp(shiftsOf, 'stored.process')}`;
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

/** The members must have stored the same columns. */
function scanTable(members: Member[], table: TableName): string {
  const scan = new Scan(members.flatMap((member) => partsOf(member, table).map((path) => ({ member, path }))));
  const columnSql = (name: string, type: ColumnType): string => {
    // A column that a later release added is NULL in an older profile.
    if (!members[0].manifest.tables[table]?.columns.includes(name)) return `NULL::${SQL_TYPES[type]}`;
    if (name === 'process') return scan.process;
    if (/^(start|queued|submitted)_ns$/.test(name)) return scan.moment(name, processShiftsOf);
    return name.endsWith('device') ? scan.device(name) : `"${name}"`;
  };
  const columns = columnsOf(table).map(([name, type]) => `${columnSql(name, type)} AS "${name}"`);
  return `SELECT ${columns.join(', ')} FROM ${scan.source}`;
}

/** The rows of a derived relation, which has a `process` and a `device`, from every member. */
export function mergedRelation(files: MemberFile[], momentColumns: string[]): string {
  const scan = new Scan(files);
  const moments = momentColumns.map((column) => `${scan.moment(column, ({ shiftNs }) => [shiftNs])} AS ${column}`);
  return `SELECT * REPLACE (${scan.process} AS process, ${scan.device('device')} AS device, ${moments.join(', ')}) FROM ${scan.source}`;
}

function renumbersDevices({ deviceIndices }: Member): boolean {
  return deviceIndices.some((merged, stored) => merged !== stored);
}

export function processShiftsOf({ manifest: { processes }, shiftNs }: Member): number[] {
  return processes.length > 0
    ? processes.map((process) => shiftNs + Math.round(Number(process.shiftNs) || 0))
    : [shiftNs];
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
  const selects = [...scans.values()].map((group) => scanTable(group, table));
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
