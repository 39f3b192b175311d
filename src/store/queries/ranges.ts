import { summedBy } from '../../model/collections.ts';
import type { RangeSummary } from '../../model/summaries.ts';
import type { ProfileStore } from '../profile-store.ts';
import { type Period, startsIn } from './periods.ts';
import { durationColumns } from './summaries.ts';

export const WHOLE_PROCESS = -1;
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
  SELECT *, start_ns + duration_ns AS end_ns,
    CASE WHEN kind = 'thread' AND process IN (
      SELECT process FROM ${ranges} WHERE kind = 'thread' GROUP BY process HAVING min(thread) < max(thread))
      THEN thread ELSE ${WHOLE_PROCESS} END AS scope
  FROM ${ranges} WHERE kind <> 'mark')`;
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
      SELECT process, scope, unnest([start_ns, end_ns]) AS at_ns, unnest([-1, 1])::TINYINT AS side, ${RANGE_ID} AS id
      FROM ${scopedRanges()} WHERE end_ns >= (SELECT min(at_ns) FROM launched) AND start_ns <= (SELECT max(at_ns) FROM launched)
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
      SELECT ${RANGE_ID} AS id, name, domain, count(*) AS count, ${durationColumns(store, 'ranges')}
      FROM ranges WHERE kind <> 'mark' GROUP BY name, domain ORDER BY totalNs DESC, name`),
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
    `SELECT name FROM whole.ranges WHERE kind <> 'mark' GROUP BY name ORDER BY count(*) DESC, name`,
  );
  return rows.map(({ name }) => name);
}
