/** Loads a bounded stretch of the timeline for a simulation. */

import { sumOf } from '../../base/collections.ts';
import { SYNCHRONIZATION_KINDS } from '../../gpu/cupti-codes.ts';
import { sqlText } from '../../profile/sql.ts';
import type { ProfileStore } from '../../profile/store.ts';
import { overheadIntervals } from '../utilization/overhead.ts';
import {
  EVENT_COLUMNS,
  type Label,
  LINK_COLUMNS,
  Link,
  type NumberColumns,
  type SimulationEvents,
} from './event-types.ts';

interface Stretch {
  fromNs: number;
  /** The first moment that is left out. */
  toNs: number;
  work: number;
}

const BUCKETS = 4096;
const TIMED = 'start_ns + duration_ns IS NOT NULL';
const WORK_COLUMNS = 'process, correlation, start_ns, duration_ns, stream AS lane, device, context';

/** Nsight Systems lists the migrations that a kernel causes as copies. They are part of that kernel's time. */
const WORK = `(
  SELECT ${WORK_COLUMNS}, 'kernel' AS "of", name, NULL AS hostMemory, grid_x::DOUBLE * grid_y * grid_z AS detail
  FROM kernels WHERE ${TIMED} UNION ALL
  SELECT ${WORK_COLUMNS}, 'copy', kind, if(kind = 'HtoD', source_memory, target_memory), bytes
  FROM copies WHERE ${TIMED} AND (correlation IS NOT NULL OR source_memory IS DISTINCT FROM 'managed') UNION ALL
  SELECT ${WORK_COLUMNS}, 'fill', 'fill', NULL, bytes FROM fills WHERE ${TIMED})`;

/** Equal for events with one label, and small enough for a double. */
const LABEL_KEY = 'hash("of", name, callKind, hostMemory) >> 12';

function within({ fromNs, toNs }: Pick<Stretch, 'fromNs' | 'toNs'>): string {
  return `start_ns >= ${fromNs} AND start_ns < ${toNs}`;
}

/** An object for each row would cost more than the simulation does. */
async function numberColumns<Name extends string>(
  { database }: ProfileStore,
  names: readonly Name[],
  rows: string,
  order: string,
): Promise<NumberColumns<Name>> {
  const numbers = names.map((name) => `coalesce(${name}::DOUBLE, 'nan'::DOUBLE)`);
  const result = await database.run(`SELECT ${numbers.join(', ')} FROM (${rows}) ORDER BY ${order}`);
  const columns = names.map(() => new Float64Array(result.rowCount));
  for (let offset = 0; offset < result.rowCount; ) {
    const chunk = await result.fetchChunk();
    const count = chunk?.rowCount;
    if (!chunk || !count) break;
    for (const [index, column] of columns.entries()) {
      const vector = chunk.getColumnVector(index);
      for (let row = 0; row < count; row++) column[offset + row] = vector.getItem(row) as number;
    }
    offset += count;
  }
  return Object.fromEntries(names.map((name, index) => [name, columns[index]])) as NumberColumns<Name>;
}

/** The middle of a stretch, with at most so much work. Counting by buckets takes no memory, as sorting would. */
async function middleOf(store: ProfileStore, stretch: Stretch, mostWork: number): Promise<Stretch> {
  const widthNs = Math.ceil((stretch.toNs - stretch.fromNs) / BUCKETS);
  const buckets = await store.database.rows<Stretch>(`
    SELECT ${stretch.fromNs} + (start_ns - ${stretch.fromNs}) // ${widthNs} * ${widthNs} AS fromNs, fromNs + ${widthNs} AS toNs, count(*) AS work
    FROM ${WORK} WHERE ${within(stretch)} GROUP BY ALL ORDER BY fromNs`);
  let skipped = 0;
  const first = buckets.findIndex(({ work }) => {
    skipped += work;
    return skipped > (stretch.work - mostWork) / 2;
  });
  let middle = buckets[first];
  if (middle.work > mostWork) return widthNs > 1 ? middleOf(store, middle, mostWork) : middle;
  for (const { toNs, work } of buckets.slice(first + 1)) {
    if (middle.work + work > mostWork) break;
    middle = { fromNs: middle.fromNs, toNs, work: middle.work + work };
  }
  return middle;
}

/** The calls from the first that queued some of the work to the last. The host may run far ahead of the GPU. */
async function callsAround(store: ProfileStore, work: string): Promise<string> {
  const { fromNs = 0, toNs = 0 } = await store.database.row<Partial<Stretch>>(`
    SELECT min(start_ns) AS fromNs, max(start_ns) + 1 AS toNs FROM whole.calls SEMI JOIN ${work} AS work USING (process, correlation)`);
  const { firstNs = toNs } = await store.database.row<{ firstNs?: number }>(
    `SELECT min(start_ns) AS firstNs FROM calls WHERE ${within({ fromNs, toNs })}`,
  );
  return `(FROM whole.calls WHERE ${within({ fromNs, toNs: firstNs })} UNION ALL FROM calls WHERE ${within({ fromNs, toNs })})`;
}

function linksOf(store: ProfileStore, calls: string): Promise<SimulationEvents['links']> {
  const kinds = SYNCHRONIZATION_KINDS.slice(1).map((kind = '') => sqlText(kind));
  const rows = `FROM (
    SELECT list_position([${kinds.join(', ')}], kind) AS link, process, correlation, context, stream, event FROM whole.waits UNION ALL
    SELECT ${Link.record}, process, correlation, context, stream, event FROM whole.event_records UNION ALL
    SELECT ${Link.waitList}, process, correlation, NULL, NULL, awaited FROM whole.dependencies
  ) SEMI JOIN ${calls} AS calls USING (process, correlation)`;
  return numberColumns(store, LINK_COLUMNS, rows, 'process, correlation, link DESC');
}

async function eventsOf(
  store: ProfileStore,
  calls: string,
  work: string,
): Promise<Omit<SimulationEvents, 'links' | 'sites' | 'overheadIntervals' | 'isExcerpt'>> {
  const both = `(
    SELECT process, correlation, start_ns, duration_ns, thread AS lane, 'call' AS "of", name, kind AS callKind, stack AS detail
    FROM ${calls} WHERE ${TIMED} UNION ALL BY NAME FROM ${work})`;
  const rows = `SELECT *, ${LABEL_KEY} AS label, start_ns AS startNs, start_ns + greatest(0, duration_ns) AS endNs FROM ${both}`;
  const [columns, labels] = await Promise.all([
    numberColumns(store, EVENT_COLUMNS, rows, `"of" <> 'call', startNs, correlation, endNs DESC, process, lane`),
    store.database.rows<Label & { key: number; count: number }>(`
      SELECT "of", coalesce(name, '(unnamed)') AS name, callKind, hostMemory, ${LABEL_KEY} AS key, count(*) AS count
      FROM ${both} GROUP BY ALL ORDER BY ALL`),
  ]);
  const indices = new Map(labels.map(({ key }, index) => [key, index]));
  const { label } = columns;
  for (let event = 0; event < label.length; event++) label[event] = indices.get(label[event]) as number;
  const callCount = sumOf(labels, ({ of, count }) => (of === 'call' ? count : 0));
  return { ...columns, labels, callCount, count: label.length };
}

/** Launches that `--deep` slowed have no times, so only what follows the last of them counts. */
export async function simulationEvents(
  store: ProfileStore,
  mostEvents: number,
  isNarrowed: boolean,
): Promise<SimulationEvents | undefined> {
  const [{ calls: callCount, allWork, ...undisturbed }] = await store.database.rows<
    Stretch & { calls: number; allWork: number }
  >(`
    SELECT min(start_ns) FILTER (is_undisturbed) AS fromNs, max(start_ns) + 1 AS toNs, count(*) FILTER (is_undisturbed) AS work,
      count(*) AS allWork, (SELECT count(*) FROM calls) AS calls
    FROM (
      SELECT start_ns, start_ns >= (SELECT coalesce(max(start_ns + duration_ns), -'inf'::DOUBLE) FROM whole.disturbances) AS is_undisturbed
      FROM ${WORK})`);
  if (undisturbed.work === 0) return undefined;
  const mostWork = Math.ceil((mostEvents * allWork) / (allWork + callCount));
  const stretch = undisturbed.work > mostWork ? await middleOf(store, undisturbed, mostWork) : undisturbed;
  let reason: 'length' | 'deep' | undefined;
  if (stretch.work < undisturbed.work) reason = 'length';
  else if (store.rowCount('disturbances') > 0) reason = 'deep';
  const isExcerpt = isNarrowed || reason !== undefined;

  // Calls are not spread evenly over the work, and work may share one moment.
  const bounded = (rows: string): string =>
    allWork + store.rowCount('calls') > mostEvents ? `(FROM ${rows} LIMIT ${2 * mostEvents})` : rows;
  const work = bounded(`(FROM ${WORK} WHERE ${within(stretch)})`);
  const calls = bounded(isExcerpt ? await callsAround(store, work) : 'calls');
  const events = await eventsOf(store, calls, work);
  const [links, sites, overhead] = await Promise.all([
    linksOf(store, calls),
    store.rowsIfAny<SimulationEvents['sites'][number]>(
      'stacks',
      `SELECT process, stack, function, file, line FROM stacks
      SEMI JOIN (FROM ${calls} WHERE kind NOT LIKE '%launch') AS calls USING (process, stack)`,
    ),
    events.callCount > 0 ? overheadIntervals(store, events.startNs[0], events.endNs[events.callCount - 1]) : [],
  ]);
  const { fromNs, toNs } = stretch;
  return {
    ...events,
    links,
    sites,
    overheadIntervals: overhead,
    isExcerpt,
    window: reason ? { reason, fromNs, toNs, share: stretch.work / allWork } : undefined,
  };
}
