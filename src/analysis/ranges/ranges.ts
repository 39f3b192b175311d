/** NVTX ranges and OpenACC regions, summed by name, with the kernels that were launched inside them. */

import { summedBy } from '../../base/collections.ts';
import { printable } from '../../base/escaping.ts';
import { type Column, type Table, table } from '../../base/table.ts';
import { clip } from '../../base/terminal.ts';
import { derivedTable } from '../../profile/derived/table.ts';
import { type Period, startsIn } from '../../profile/periods.ts';
import { rangesNamed, scopedRanges, WHOLE_PROCESS } from '../../profile/range-scopes.ts';
import type { ProfileStore } from '../../profile/store.ts';
import { countColumn, durationColumn, spreadColumns } from '../report/columns.ts';
import { type Durations, durationColumns } from '../report/durations.ts';
import { defineSection } from '../report/section.ts';
import type { Report } from '../report/types.ts';

export interface RangeSummary extends Durations {
  name: string;
  domain?: string;
  /** It leaves out the `partial` ones, as do the mean and the spread. The total has their part. */
  count: number;
  /** Ranges that a window's start or end has cut. */
  partial?: number;
  /** The number and time of the kernels launched while it was open, wherever and whenever they ran. */
  kernelLaunches: number;
  kernelTimeNs: number;
  /** The same for kernels captured into a graph while it was open, counted each time that the graph ran. */
  capturedLaunches?: number;
  capturedTimeNs?: number;
}

/** Equal for ranges of one name, and small enough for a double. */
const RANGE_ID = '(hash(name, domain) >> 11)::DOUBLE';
const TOTALS = [
  ['kernelLaunches', 'NOT is_capture', '1'],
  ['kernelTimeNs', 'NOT is_capture', 'duration_ns'],
  ['capturedLaunches', 'is_capture', '1'],
  ['capturedTimeNs', 'is_capture', 'duration_ns'],
] as const;
type Launched = Record<(typeof TOTALS)[number][0], number> & { id: number };

/** How far the earlier ranges of the same name reach. Of two that start together, the longer is the earlier. */
function earlierReach(partition: string): string {
  return `max(end_ns) OVER (PARTITION BY process, ${partition}, id ORDER BY start_ns, end_ns DESC ROWS BETWEEN UNBOUNDED PRECEDING AND 1 PRECEDING)`;
}

/**
 * A range's kernels are the running total at its end less that just before its start, however deeply ranges nest. Launches
 * are first summed between neighbouring edges, so that the running total passes over edges and not over launches.
 */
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
      SELECT process, scope, unnest([greatest(start_ns - 1, reach_ns), end_ns]) AS until_ns, unnest([-1, 1])::TINYINT AS side, id
      FROM (
        SELECT process, scope, start_ns, end_ns, ${RANGE_ID} AS id, ${earlierReach('scope')} AS reach_ns
        FROM ${scopedRanges()} WHERE end_ns >= (SELECT min(at_ns) FROM launched) AND start_ns <= (SELECT max(at_ns) FROM launched)
      ) WHERE reach_ns IS NULL OR end_ns > reach_ns
    ),
    between_edges AS (
      SELECT edge.process, edge.scope, until_ns, ${TOTALS.map(([name, when, value]) => `sum(if(${when}, ${value}, 0)) AS ${name}`).join(', ')}
      FROM (
        FROM (SELECT * EXCLUDE (thread), unnest([thread, ${WHOLE_PROCESS}]) AS scope FROM launched)
        SEMI JOIN (SELECT DISTINCT process, scope FROM edges) USING (process, scope)
      ) AS launch ASOF JOIN (SELECT DISTINCT process, scope, until_ns FROM edges) AS edge
        ON launch.process = edge.process AND launch.scope = edge.scope AND launch.at_ns <= until_ns
      GROUP BY ALL
    ),
    running AS (
      SELECT id, side, ${TOTALS.map(([name]) => `sum(${name}) OVER earlier AS ${name}`).join(', ')}
      FROM (FROM edges UNION ALL BY NAME FROM between_edges)
      WINDOW earlier AS (ORDER BY process, scope, until_ns, id NULLS FIRST ROWS UNBOUNDED PRECEDING)
    )
    SELECT id, ${TOTALS.map(([name]) => `sum(side * coalesce(${name}, 0)) AS ${name}`).join(', ')}
    FROM running WHERE id IS NOT NULL GROUP BY ALL`;
}

const LAUNCH_AMOUNTS = TOTALS.map(([name]) => name);

function summedByRange(rows: Launched[]): Launched[] {
  return summedBy(rows, ({ id }) => id, LAUNCH_AMOUNTS);
}

/** Each kernel is tied to its launch call, and that to the ranges that were open around it. */
const rangeLaunches = derivedTable<Launched[]>(
  'range-launches',
  async (store) => (store.rowCount('ranges') > 0 ? summedByRange(await store.rowsByPeriod(launchedIn)) : []),
  (parts) => summedByRange(parts.flatMap(({ value }) => value)),
);

export const rangeSummaries = derivedTable<RangeSummary[]>('range-summaries', async (store) => {
  const [ranges, launches] = await Promise.all([
    store.rowsIfAny<RangeSummary & { id: number }>(
      'ranges',
      `
      WITH named AS NOT MATERIALIZED (SELECT ${RANGE_ID} AS id, * FROM ${scopedRanges()})
      SELECT * EXCLUDE (all_ns) REPLACE (all_ns AS totalNs) FROM (SELECT DISTINCT id, name, domain FROM named) JOIN (
        SELECT id, count(*) FILTER (partial IS NOT true) AS count, nullif(count(*) FILTER (partial), 0) AS partial,
          ${durationColumns(store, 'ranges', 'if(partial, NULL, duration_ns)')}, sum(duration_ns) AS all_ns
        FROM (
          -- A range that a thread opens inside one of the same name, as recursion does, is a part of that one.
          SELECT id, duration_ns, partial FROM (SELECT id, process, thread, kind, start_ns, duration_ns, end_ns, partial FROM named)
          QUALIFY NOT coalesce(kind = 'thread' AND end_ns <= ${earlierReach('thread, kind')} AND start_ns < ${earlierReach('thread, kind')}, false)
        ) GROUP BY id
      ) USING (id) ORDER BY all_ns DESC, name`,
    ),
    rangeLaunches(store),
  ]);
  const byId = new Map(launches.map((launched) => [launched.id, launched]));
  return ranges.map(({ id, ...range }) => {
    const { kernelLaunches = 0, kernelTimeNs = 0, capturedLaunches, capturedTimeNs } = byId.get(id) ?? {};
    return {
      ...range,
      kernelLaunches,
      kernelTimeNs,
      capturedLaunches: capturedLaunches || undefined,
      capturedTimeNs: capturedTimeNs || undefined,
    };
  });
});

/** The names of all ranges, the commonest first. */
export const rangeNames = derivedTable<string[]>('range-names', async (store) => {
  const rows = await store.database.rows<{ name: string }>(
    `SELECT name FROM ${scopedRanges('whole.ranges')} GROUP BY name ORDER BY count(*) DESC, name`,
  );
  return rows.map(({ name }) => name);
});

export async function hasRange(store: ProfileStore, name: string): Promise<boolean> {
  return (await store.database.rows(`SELECT 1 AS found FROM ${rangesNamed(name)} LIMIT 1`)).length > 0;
}

const CAPTURED_COLUMNS: Column<Report['ranges'][number]>[] = [
  countColumn('In graphs', 'captured_launches', (range) => range.capturedLaunches),
  durationColumn('Their time', 'captured_time_ns', (range) => range.capturedTimeNs),
];

function rangeTitle({ name, domain }: RangeSummary): string {
  return domain ? `${domain}: ${name}` : name;
}

/** An OpenACC region's name ends with its line, which tells it from the others, so the rest gives way first. */
function clippedTitle(range: RangeSummary, width: number): string {
  const title = printable(rangeTitle(range));
  if (range.domain !== 'OpenACC' || title.length <= width) return clip(title, width);
  const name = printable(range.name);
  const [, kind, file, line] = /^(.*?)(?: in .*)? at (.*)(:\d+)$/.exec(name) ?? [];
  if (name.length <= width || !line) return clip(name, width);
  return `${clip(`${kind} at ${file}`, width - line.length)}${line}`;
}

export function rangesTable({ ranges }: Pick<Report, 'ranges'>): Table {
  return table<Report['ranges'][number]>(
    [
      durationColumn('Time', 'total_ns', (range) => range.totalNs),
      countColumn('Count', 'count', (range) => range.count),
      ...spreadColumns('max'),
      countColumn('Kernels', 'kernel_launches', (range) => range.kernelLaunches),
      durationColumn('Kernel time', 'kernel_time_ns', (range) => range.kernelTimeNs),
      ...(ranges.some((range) => range.capturedLaunches) ? CAPTURED_COLUMNS : []),
      { title: 'Range', value: rangeTitle, clip: clippedTitle, align: 'left' },
      { key: 'domain', value: (range) => range.domain },
      { key: 'name', value: (range) => range.name },
      ...(ranges.some(({ partial }) => partial)
        ? [{ key: 'partial', value: (range: RangeSummary) => range.partial }]
        : []),
    ],
    ranges,
  );
}

export const rangesSection = defineSection({
  heading: 'Ranges',
  provides: { ranges: async (scope) => rangeSummaries(await scope.chosenKernelsStore()) },
  reads: ['ranges'],
  tables: (report) => [rangesTable(report)],
  whenEmpty: 'The profile has no ranges, which come from NVTX, ROCTx and OpenACC.',
  footnote: ({ ranges }) =>
    ranges.some(({ partial }) => partial)
      ? "A range that the window's edge cuts adds its part to Time and Kernels, and is left out of the other columns."
      : undefined,
});
