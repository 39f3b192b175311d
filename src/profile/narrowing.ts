/** The conditions that leave only a part of a profile. */

import { rangesNamed, WHOLE_PROCESS } from './range-scopes.ts';
import { sqlText } from './sql.ts';
import type { Conditions } from './store.ts';
import { type DeviceIndex, type ProcessIndex, TABLE_NAMES, TABLES, type TableName, WORK_TABLES } from './tables.ts';

export interface Narrowing {
  fromNs?: number;
  toNs?: number;
  range?: string;
  devices?: DeviceIndex[];
  processes?: ProcessIndex[];
}

/** Memory in use depends on all that went before. */
const TIMELESS: readonly TableName[] = ['allocations'];
/** PC samples have no moment of their own, so a batch that overlaps the selection is kept whole. */
const BATCHED: readonly TableName[] = ['samples', 'sample_batches'];

function rangeCondition(table: TableName, name: string): string | undefined {
  const ranges = rangesNamed(name);
  // Overlapping ranges are covered by how far the ones that began earlier reach.
  const reach = `(
    SELECT process, scope, start_ns, max(end_ns) OVER (PARTITION BY process, scope ORDER BY start_ns) AS end_ns FROM ${ranges})`;
  const inside = (rows: string, key: string): string => `
    SELECT ${key} FROM (SELECT *, unnest([thread, ${WHOLE_PROCESS}]) AS scope FROM ${rows}) AS event
    ASOF JOIN ${reach} AS reach ON event.process = reach.process AND event.scope = reach.scope AND event.start_ns >= reach.start_ns
    WHERE event.start_ns <= reach.end_ns`;
  const calls = inside('whole.calls', 'event.process, event.correlation');
  if (WORK_TABLES.includes(table))
    return `(process, correlation) IN (${calls}) OR (capture_correlation IS NOT NULL AND (process, capture_correlation) IN (${calls}))`;
  if (!('thread' in TABLES[table] && 'start_ns' in TABLES[table])) return undefined;
  return `(process, thread, start_ns) IN (${inside(`whole.${table}`, 'event.process, event.thread, event.start_ns')})`;
}

function listOf(indices: number[]): string {
  return `(${[...indices.map(Number), 'NULL'].join(', ')})`;
}

/** The host's rows stay, but for the calls that gave work to other GPUs and the processes that used only those. */
function deviceCondition(table: TableName, devices: DeviceIndex[]): string {
  if ('device' in TABLES[table]) return `device IS NULL OR device IN ${listOf(devices)}`;
  const work = `(${WORK_TABLES.map((workTable) => `SELECT process, correlation, device IN ${listOf(devices)} AS is_chosen FROM whole.${workTable}`).join(' UNION ALL ')})`;
  const elsewhere = (key: string): string =>
    `SELECT ${key} FROM ${work} WHERE ${key.split(', ').at(-1)} IS NOT NULL GROUP BY ALL HAVING NOT bool_or(is_chosen IS TRUE)`;
  const ofProcess = `process NOT IN (${elsewhere('process')})`;
  if (table !== 'calls') return `process IS NULL OR ${ofProcess}`;
  return `${ofProcess} AND (correlation IS NULL OR (process, correlation) NOT IN (${elsewhere('process, correlation')}))`;
}

function conditionsOn(table: TableName, { fromNs, toNs, range, devices, processes }: Narrowing): string[] {
  const conditions: string[] = [];
  if ('start_ns' in TABLES[table] && !TIMELESS.includes(table)) {
    const lastNs = BATCHED.includes(table) ? 'start_ns + duration_ns' : 'start_ns';
    if (fromNs !== undefined) conditions.push(`${lastNs} >= ${Number(fromNs)}`);
    if (toNs !== undefined) conditions.push(`start_ns < ${Number(toNs)}`);
  }
  if (range !== undefined) conditions.push(rangeCondition(table, range) ?? 'true');
  if (devices) conditions.push(deviceCondition(table, devices));
  if (processes) conditions.push(`process IN ${listOf(processes)}`);
  return conditions;
}

/** Leaves the named kernels, the calls that launched them, and their samples. `symbols` are those of all their code. */
export function kernelConditions(names: string[], symbols: string[]): Conditions {
  const among = (column: string, values: string[]): string =>
    `${column} IN (${[...values.map(sqlText), 'NULL'].join(', ')})`;
  const launched = `(process, correlation) IN (SELECT process, correlation FROM whole.kernels WHERE ${among('name', names)})`;
  return {
    kernels: among('name', names),
    calls: `kind NOT LIKE '%launch' OR ${launched}`,
    samples: among('symbol', symbols),
    instruction_counts: launched,
    counters: launched,
    arguments: launched,
    totals: `"of" <> 'kernels' OR ${among('name', names)}`,
    metric_totals: among('name', names),
  };
}

/** Leaves the named kernels and their calls, and no other GPU work. */
export function onlyKernels(names: string[]): Conditions {
  const { kernels, calls, totals } = kernelConditions(names, []);
  return { ...Object.fromEntries(WORK_TABLES.map((table) => [table, 'false'])), kernels, calls, totals };
}

/** Leaves one process's rows, and of those one device's. */
export function processConditions(process: ProcessIndex, device?: DeviceIndex): Conditions {
  const conditionOn = (table: TableName): string =>
    `process = ${process}${device !== undefined && 'device' in TABLES[table] ? ` AND device = ${device}` : ''}`;
  return Object.fromEntries(TABLE_NAMES.map((table) => [table, conditionOn(table)]));
}

export function conditionsFor(narrowing: Narrowing): Conditions {
  const entries = TABLE_NAMES.map((table) => [
    table,
    ['true', ...conditionsOn(table, narrowing)].map((condition) => `(${condition})`).join(' AND '),
  ]);
  return Object.fromEntries(entries);
}
