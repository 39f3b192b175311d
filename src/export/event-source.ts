/** Every event, for exports and printed traces. */

import type { NamedFrame } from '../analysis/attribution/flame.ts';
import { launchMetrics } from '../analysis/kernels/metric-queries.ts';
import { getOrCreate, sumOf } from '../base/collections.ts';
import { Counter } from '../gpu/counters.ts';
import { compactTable } from '../profile/compact-tables.ts';
import type { ProfileStore } from '../profile/store.ts';
import { type Row, WORK_TABLES } from '../profile/tables.ts';
import { callAt, type EventMaker, rangeAt, workAt } from './event-rows.ts';
import type { CallEvent, EventSource, WorkEvent, WorkOptions } from './events.ts';

/** Every column makes the sort slower, so events have only those that some format shows. */
const WORK_COLUMNS = 'process, device, context, stream, correlation, start_ns';
const KERNEL_COLUMNS = `name, grid_x, grid_y, grid_z, block_x, block_y, block_z, registers, static_shared_bytes,
  dynamic_shared_bytes, disturbed`;
const COLUMNS_BY_TABLE = {
  copies: `${WORK_COLUMNS}, duration_ns, kind, bytes, source_memory, target_memory`,
  fills: `${WORK_COLUMNS}, duration_ns, bytes`,
  graph_runs: `${WORK_COLUMNS}, duration_ns`,
  unified_memory: 'process, device, start_ns, duration_ns, kind, address, bytes, faults',
};
const WORK_KIND = "ENUM('kernels', 'copies', 'fills', 'graph_runs', 'unified_memory')";
/** A batch is written out as one piece, so it has fewer events where their names are long. */
const BATCH_TEXT_BYTES = 2 ** 20;

interface EventQuery {
  sql: string;
  rows: number;
  longestTextBytes: number;
}

async function* batchesOf<Event>(
  store: ProfileStore,
  { sql, rows, longestTextBytes }: EventQuery,
  eventAt: EventMaker<Event>,
): AsyncGenerator<Event[]> {
  const mostEvents = Math.ceil(BATCH_TEXT_BYTES / Math.max(1, longestTextBytes));
  for await (const { length, columns } of store.database.stream<Event>(sql, rows)) {
    for (let row = 0; row < length; ) {
      const events: Event[] = [];
      while (row < length && events.length < mostEvents) events.push(eventAt(columns, row++));
      yield events;
    }
  }
}

/** A replayed launch has a time only among its counters. */
function kernelRows(store: ProfileStore, kernels: string, withLogColumns?: boolean): string {
  const metrics = `LEFT JOIN (
    SELECT process, correlation, list(metric) AS metrics, list(value) AS amounts FROM ${launchMetrics(store)} GROUP BY ALL
  ) USING (process, correlation)`;
  return `
    SELECT ${WORK_COLUMNS}, coalesce(duration_ns, round(value)::BIGINT, disturbed_ns) AS duration_ns, ${KERNEL_COLUMNS}
      ${withLogColumns ? ', symbol, metrics, amounts' : ''}
    FROM ${kernels} LEFT JOIN (FROM whole.counters WHERE metric = '${Counter.durationNs}') USING (process, correlation)
    ${withLogColumns ? metrics : ''}`;
}

async function* work(
  store: ProfileStore,
  { withUnifiedMemory, withGraphRuns, withLogColumns }: WorkOptions = {},
): AsyncGenerator<WorkEvent[]> {
  const tables: WorkEvent['of'][] = ['kernels', 'copies', 'fills'];
  if (withGraphRuns) tables.push('graph_runs');
  if (withUnifiedMemory) tables.push('unified_memory');
  const compacted = await Promise.all(tables.map((table) => compactTable(store, table)));
  const selects = tables.map((table, index) => {
    const { relation } = compacted[index];
    const rows =
      table === 'kernels'
        ? kernelRows(store, relation, withLogColumns)
        : `SELECT ${COLUMNS_BY_TABLE[table]} FROM ${relation}`;
    return `SELECT *, '${table}'::${WORK_KIND} AS "of" FROM (${rows})`;
  });
  const sql = `
    SELECT * FROM (${selects.join(' UNION ALL BY NAME ')}) LEFT JOIN (
      SELECT process, correlation, min(start_ns) AS called_ns${withLogColumns ? ', max(duration_ns) AS call_duration_ns' : ''}
      FROM whole.calls GROUP BY ALL
    ) USING (process, correlation)
    ORDER BY coalesce(start_ns, called_ns), process, correlation`;
  const longestTextBytes = Math.max(...compacted.map((table) => table.longestTextBytes));
  const rows = sumOf(compacted, (table) => table.rows);
  yield* batchesOf(store, { sql, rows, longestTextBytes }, workAt);
}

async function* calls(store: ProfileStore, withKernels?: boolean): AsyncGenerator<CallEvent[]> {
  const { relation, rows, longestTextBytes } = await compactTable(store, 'calls');
  const kernels = withKernels ? await compactTable(store, 'kernels') : undefined;
  let select = `SELECT process, thread, correlation, start_ns, duration_ns, name, kind, error FROM ${relation}`;
  if (kernels)
    select = `FROM (${select}) LEFT JOIN (
      SELECT process, correlation, any_value(name) AS kernel FROM ${kernels.relation} GROUP BY ALL HAVING count(*) = 1
    ) USING (process, correlation)`;
  const sql = `${select} ORDER BY start_ns, correlation`;
  yield* batchesOf(store, { sql, rows, longestTextBytes: longestTextBytes + (kernels?.longestTextBytes ?? 0) }, callAt);
}

async function* ranges(store: ProfileStore): AsyncGenerator<Row<'ranges'>[]> {
  const { relation, rows, longestTextBytes } = await compactTable(store, 'ranges');
  const sql = `SELECT process, thread, start_ns, duration_ns, name, domain, kind FROM ${relation} ORDER BY start_ns, duration_ns DESC`;
  yield* batchesOf(store, { sql, rows, longestTextBytes }, rangeAt);
}

export function eventsOf(store: ProfileStore): EventSource {
  return {
    work: (options) => work(store, options),
    calls: ({ withKernels } = {}) => calls(store, withKernels),
    ranges: () => ranges(store),
  };
}

/** By kernel name: the host stacks that launch it, outermost frame first, with their shares of its time. */
export async function launchStacks(
  store: ProfileStore,
): Promise<Map<string, { frames: NamedFrame[]; share: number }[]>> {
  const [launches, frames] = await Promise.all([
    store.rowsIfAny<{ name: string; process: number; frame: number; share: number }>(
      'stacks',
      `SELECT kernels.name, process, frame, sum(greatest(1, kernels.duration_ns)::DOUBLE * stack_weight) AS weight,
        weight / sum(weight) OVER (PARTITION BY kernels.name) AS share
      FROM kernels JOIN whole.calls USING (process, correlation) JOIN stacks USING (process, stack) GROUP BY kernels.name, process, frame`,
    ),
    store.rowsIfAny<NamedFrame & { process: number; frame: number; caller?: number }>(
      'frames',
      'SELECT process, frame, caller, function AS name, file, line, object FROM frames',
    ),
  ]);
  const byId = new Map(frames.map((row) => [`${row.process}:${row.frame}`, row]));
  const stacks = new Map<string, { frames: NamedFrame[]; share: number }[]>();
  for (const { name, process, frame, share } of launches) {
    const chain: NamedFrame[] = [];
    let callee = byId.get(`${process}:${frame}`);
    while (callee) {
      chain.push({ name: callee.name, file: callee.file, line: callee.line, object: callee.object });
      // A caller has a lower number, so a damaged table cannot make this loop for ever.
      callee = Number(callee.caller) < callee.frame ? byId.get(`${process}:${callee.caller}`) : undefined;
    }
    getOrCreate(stacks, name, () => []).push({ frames: chain.reverse(), share });
  }
  return stacks;
}

/** The processes and devices that have any GPU work or calls, in pairs. */
export function busyPairs(store: ProfileStore): Promise<{ process: number; device?: number }[]> {
  const tables = [...WORK_TABLES, 'totals'].map((table) => `SELECT process, device FROM ${table}`);
  return store.database.rows(`${tables.join(' UNION ')} UNION SELECT process, NULL FROM calls ORDER BY ALL`);
}
