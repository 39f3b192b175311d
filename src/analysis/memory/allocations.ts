/** Memory in use over time, and what was never freed. */

import { type Table, table } from '../../base/table.ts';
import { derivedTable } from '../../profile/derived/table.ts';
import type { ProfileStore } from '../../profile/store.ts';
import { lacksHistory } from '../../profile/window.ts';
import type { Site } from '../host/sites.ts';
import { bytesColumn, countColumn, durationColumn, siteColumns, textColumn } from '../report/columns.ts';
import { withTotals } from '../report/durations.ts';
import { defineSection } from '../report/section.ts';
import type { Report } from '../report/types.ts';
import { type UnifiedMemoryTotal, unifiedKindText } from './unified.ts';

/** One process's memory of one kind. A framework's allocator shows as the blocks that it takes from the driver. */
export interface MemoryUse {
  pid: number;
  /** An index into the report's devices. Absent for memory on the host. */
  device?: number;
  kind: string;
  allocations: number;
  peakBytes: number;
  peakAtNs: number;
  /** Still allocated when the recording ended. */
  unfreedBytes: number;
  /** The most in use in each of equal parts of the time from its first allocation to its last change. */
  history: number[];
}

export interface UnfreedMemory extends Site {
  kind: string;
  allocations: number;
  bytes: number;
}

export interface MemoryReport {
  use: MemoryUse[];
  unfreed: UnfreedMemory[];
  unified: UnifiedMemoryTotal[];
  /** The program also ran unseen, so `use` and `unfreed` are only of the allocations and releases that were recorded. */
  isPartial?: boolean;
}

const HISTORY_PARTS = 24;
const LISTED = 50;

/** A release has the size of the allocation before it at that address. Static variables are nobody's to free. */
export const MEMORY_CHANGES = `(
  SELECT *, if(released, -coalesce(lag(if(released, 0, bytes)) OVER at_address, 0), bytes) AS change,
    lead(start_ns) OVER at_address IS NULL AND NOT released AS is_unfreed
  FROM allocations WHERE memory NOT LIKE '% static' AND memory <> 'pageable'
  WINDOW at_address AS (PARTITION BY process, address ORDER BY start_ns, correlation))`;

async function memoryUse(store: ProfileStore): Promise<MemoryUse[]> {
  type Found = Omit<MemoryUse, 'history'> & Record<'parts' | 'peaks' | 'lasts', number[]>;
  const rows = await store.rowsIfAny<Found>(
    'allocations',
    `
    WITH levels AS (
      SELECT *, sum(change) OVER (pool ORDER BY start_ns, correlation) AS level,
        floor(${HISTORY_PARTS} * (start_ns - min(start_ns) OVER pool) / (1 + max(start_ns) OVER pool - min(start_ns) OVER pool)) AS part
      FROM (SELECT * REPLACE (if(memory = 'pinned', NULL, device) AS device) FROM ${MEMORY_CHANGES})
      WINDOW pool AS (PARTITION BY process, device, memory)
    ), by_part AS (
      SELECT process, device, memory, part, count(*) FILTER (NOT released) AS allocations, max(level) AS peak,
        arg_max(start_ns, (level, -start_ns)) AS peak_ns, arg_max(level, start_ns) AS last, sum(change) AS change
      FROM levels GROUP BY ALL
    )
    SELECT pid, device, memory AS kind, sum(allocations) AS allocations, max(peak) AS peakBytes,
      arg_max(peak_ns, (peak, -peak_ns)) AS peakAtNs, sum(change) AS unfreedBytes,
      list(part ORDER BY part) AS parts, list(peak ORDER BY part) AS peaks, list(last ORDER BY part) AS lasts
    FROM by_part JOIN processes USING (process) GROUP BY process, pid, device, memory ORDER BY peakBytes DESC, pid`,
  );
  return rows.map(({ parts, peaks, lasts, ...use }) => {
    const carriedInto = (part: number): number => lasts[parts.findLastIndex((earlier) => earlier < part)] ?? 0;
    const history = Array.from({ length: HISTORY_PARTS }, (_, part) =>
      Math.max(carriedInto(part), peaks[parts.indexOf(part)] ?? 0),
    );
    return { ...use, history };
  });
}

const memoryReport = derivedTable<MemoryReport>('memory', async (store) => {
  const [use, unfreed, unified] = await Promise.all([
    memoryUse(store),
    store.rowsIfAny<UnfreedMemory>(
      'allocations',
      `
      SELECT memory AS kind, function, file, line, count(*) AS allocations, sum(bytes) AS bytes
      FROM ${MEMORY_CHANGES} LEFT JOIN whole.calls USING (process, correlation) LEFT JOIN stacks USING (process, stack)
      WHERE is_unfreed GROUP BY ALL ORDER BY bytes DESC, line LIMIT ${LISTED}`,
    ),
    withTotals(
      store,
      'unified_memory',
      store.rowsIfAny<UnifiedMemoryTotal>(
        'unified_memory',
        `
      SELECT kind, count(*) AS count, sum(bytes) AS bytes, sum(faults) AS faults, nullif(sum(duration_ns), 0) AS totalNs
      FROM unified_memory GROUP BY kind ORDER BY totalNs DESC NULLS LAST, kind`,
      ),
      (total) => ({ ...total, name: total.kind }),
      ({ name, count, bytes, totalNs }) => ({ kind: name, count, bytes, totalNs }),
    ),
  ]);
  return { use, unfreed, unified, isPartial: lacksHistory(store.facts) || undefined };
});

const BARS = ' ▁▂▃▄▅▆▇█';

function memoryTables({ memory, devices }: Pick<Report, 'memory' | 'devices'>): Table[] {
  const bars = ({ history, peakBytes }: MemoryUse): string =>
    history.map((bytes) => BARS[Math.ceil((8 * bytes) / (peakBytes || 1))]).join('');
  const held = memory.isPartial ? 'Still held' : 'Not freed';
  return [
    table<MemoryUse>(
      [
        bytesColumn(memory.isPartial ? 'Most added' : 'Peak', 'peak_bytes', (use) => use.peakBytes),
        durationColumn('At', 'peak_at_ns', (use) => use.peakAtNs),
        countColumn('Allocations', 'allocations', (use) => use.allocations),
        bytesColumn(held, 'unfreed_bytes', (use) => use.unfreedBytes),
        { title: 'Process', key: 'pid', value: (use) => use.pid },
        { title: 'Device', key: 'device', value: (use) => devices[use.device ?? -1]?.ordinal },
        textColumn('Memory', 'kind', (use) => use.kind),
        textColumn('Over time', undefined, bars),
      ],
      memory.use,
    ),
    table<UnfreedMemory>(
      [
        bytesColumn(held, 'bytes', (row) => row.bytes),
        countColumn('Allocations', 'allocations', (row) => row.allocations),
        textColumn('Memory', 'kind', (row) => row.kind),
        ...siteColumns('Allocated in'),
      ],
      memory.unfreed,
    ),
    table<UnifiedMemoryTotal>(
      [
        durationColumn('Time', 'total_ns', (row) => row.totalNs),
        countColumn('Count', 'count', (row) => row.count),
        bytesColumn('Bytes', 'bytes', (row) => row.bytes),
        textColumn('Unified memory', 'kind', unifiedKindText),
      ],
      memory.unified,
    ),
  ];
}

export const memorySection = defineSection({
  heading: 'Memory',
  provides: { memory: ({ store }) => memoryReport(store) },
  reads: ['memory', 'devices'],
  tables: memoryTables,
  whenEmpty: 'No allocations were recorded.',
  footnote: ({ memory }) =>
    memory.isPartial && memory.use.length > 0
      ? 'These are only of the time that was recorded. What the program allocated or freed outside it is not known.'
      : undefined,
});
