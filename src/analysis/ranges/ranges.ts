import { summedBy } from '../../base/collections.ts';
import { sqlText } from '../../profile/duckdb/database.ts';
import { type Period, startsIn } from '../../profile/periods.ts';
import type { ProfileStore } from '../../profile/store.ts';
import { durationColumns } from '../kernels/summaries.ts';
import type { RangeSummary } from '../report/summary-types.ts';

export const WHOLE_PROCESS = -1;
/** PyTorch's `emit_nvtx` appends each call's own numbers and shapes to its operator's name. */
const PLAIN_NAME = `if(contains(name, ' = '), regexp_replace(name, ', (op_id|seq|sizes|input_op_ids) = .*', ''), name)`;
/** Equal for ranges of one name, and small enough for a double. */
const RANGE_ID = '(hash(name, domain) >> 11)::DOUBLE';
const TOTALS = [
  ['kernelLaunches', 'NOT is_capture', '1'],
  ['kernelTimeNs', 'NOT is_capture', 'duration_ns'],
  ['capturedLaunches', 'is_capture', '1'],
  ['capturedTimeNs', 'is_capture', 'duration_ns'],
] as const;
type Launched = Record<(typeof TOTALS)[number][0], number> & { id: number };

/**
 * Each range with the `scope` of the launches that belong to it: its thread, or the whole process. A start/end
 * range spans threads. So does a push/pop range where only one thread has any, since frameworks launch from helper
 * threads on its behalf, as PyTorch does in the backward pass.
 */
export function scopedRanges(ranges = 'ranges'): string {
  return `(
  SELECT * REPLACE (${PLAIN_NAME} AS name), name AS full_name, start_ns + duration_ns AS end_ns,
    CASE WHEN kind = 'thread' AND process IN (
      SELECT process FROM ${ranges} WHERE kind = 'thread' GROUP BY process HAVING min(thread) < max(thread))
      THEN thread ELSE ${WHOLE_PROCESS} END AS scope
  FROM ${ranges} WHERE kind <> 'mark')`;
}

/** How far the earlier ranges of the same name reach. Of two that start together, the longer is the earlier. */
function earlierReach(partition: string): string {
  return `max(end_ns) OVER (PARTITION BY process, ${partition}, id ORDER BY start_ns, end_ns DESC ROWS BETWEEN UNBOUNDED PRECEDING AND 1 PRECEDING)`;
}

/** A range's kernels are the running total at its end less that at its start, however deeply ranges nest. */
function launchedIn(period: Period): string {
  return `
    WITH launched AS MATERIALIZED (
      SELECT process, thread, calls.start_ns AS at_ns, work.duration_ns, is_capture
      FROM whole.calls JOIN (
        SELECT process, correlation, duration_ns, false AS is_capture FROM kernels WHERE ${startsIn(period)} UNION ALL
        SELECT process, capture_correlation, duration_ns, true FROM kernels WHERE ${startsIn(period)} AND capture_correlation IS NOT NULL
      ) AS work USING (process, correlation)
    ),
    edges AS (
      -- Each range keeps only what no earlier one of its name covers, so that a kernel counts once for a name.
      SELECT process, scope, unnest([greatest(start_ns, reach_ns + 1), end_ns]) AS at_ns, unnest([-1, 1])::TINYINT AS side, id
      FROM (
        SELECT process, scope, start_ns, end_ns, ${RANGE_ID} AS id, ${earlierReach('scope')} AS reach_ns
        FROM ${scopedRanges()} WHERE end_ns >= (SELECT min(at_ns) FROM launched) AND start_ns <= (SELECT max(at_ns) FROM launched)
      ) WHERE reach_ns IS NULL OR end_ns > reach_ns
    ),
    running AS (
      SELECT id, side, ${TOTALS.map(([name, when, value]) => `sum(if(${when}, ${value}, 0)) OVER earlier AS ${name}`).join(', ')}
      FROM (
        FROM edges UNION ALL BY NAME
        FROM (SELECT * EXCLUDE (thread), unnest([thread, ${WHOLE_PROCESS}]) AS scope, 0::TINYINT AS side FROM launched)
        SEMI JOIN (SELECT DISTINCT process, scope FROM edges) USING (process, scope))
      WINDOW earlier AS (ORDER BY process, scope, at_ns, side ROWS UNBOUNDED PRECEDING)
    )
    SELECT id, ${TOTALS.map(([name]) => `sum(side * coalesce(${name}, 0)) AS ${name}`).join(', ')}
    FROM running WHERE id IS NOT NULL GROUP BY ALL`;
}

export async function rangeSummaries(store: ProfileStore): Promise<RangeSummary[]> {
  if (store.rowCount('ranges') === 0) return [];
  const [ranges, parts] = await Promise.all([
    store.database.rows<RangeSummary & { id: number }>(`
      WITH named AS NOT MATERIALIZED (SELECT ${RANGE_ID} AS id, * FROM ${scopedRanges()})
      SELECT * FROM (SELECT DISTINCT id, name, domain FROM named) JOIN (
        SELECT id, count(*) AS count, ${durationColumns(store, 'ranges')} FROM (
          -- A range that a thread opens inside one of the same name, as recursion does, is a part of that one.
          SELECT id, duration_ns FROM (SELECT id, process, thread, kind, start_ns, duration_ns, end_ns FROM named)
          QUALIFY NOT coalesce(kind = 'thread' AND end_ns <= ${earlierReach('thread, kind')} AND start_ns < ${earlierReach('thread, kind')}, false)
        ) GROUP BY id
      ) USING (id) ORDER BY totalNs DESC, name`),
    store.rowsByPeriod<Launched>(launchedIn),
  ]);
  const amounts = TOTALS.map(([name]) => name);
  const byId = new Map(summedBy(parts, ({ id }) => id, amounts).map((launched) => [launched.id, launched]));
  return ranges.map(({ id, ...range }) => {
    const { kernelLaunches = 0, kernelTimeNs = 0, capturedLaunches, capturedTimeNs } = byId.get(id) ?? {};
    return {
      ...range,
      kernelLaunches,
      kernelTimeNs,
      ...(capturedLaunches && { capturedLaunches }),
      ...(capturedTimeNs && { capturedTimeNs }),
    };
  });
}

/** The names of all ranges, the commonest first. */
export async function rangeNames(store: ProfileStore): Promise<string[]> {
  const rows = await store.database.rows<{ name: string }>(
    `SELECT name FROM ${scopedRanges('whole.ranges')} GROUP BY name ORDER BY count(*) DESC, name`,
  );
  return rows.map(({ name }) => name);
}

/** The ranges of a name, which may be written with or without what `emit_nvtx` appends. */
export function rangesNamed(name: string): string {
  return `(FROM ${scopedRanges('whole.ranges')} WHERE ${sqlText(name)} IN (name, full_name))`;
}

export async function hasRange(store: ProfileStore, name: string): Promise<boolean> {
  return (await store.database.rows(`SELECT 1 AS found FROM ${rangesNamed(name)} LIMIT 1`)).length > 0;
}
