/** Memcpy and memset operations, summed by direction and kind of host memory. */

import { formatBytes } from '../../base/format.ts';
import { type Table, table } from '../../base/table.ts';
import type { GpuApi } from '../../gpu/device.ts';
import { derivedTable } from '../../profile/derived/table.ts';
import { countColumn, durationColumn } from '../report/columns.ts';
import { type Durations, durationColumns, withTotals } from '../report/durations.ts';
import { defineSection } from '../report/section.ts';
import type { Report } from '../report/types.ts';

export interface CopySummary extends Durations {
  /** "HtoD", "DtoH", "DtoD", "PtoP" and so on, or "fill". */
  kind: string;
  api?: GpuApi;
  /** The kind of memory on the host's side. */
  hostMemory?: string;
  count: number;
  bytes?: number;
  bytesPerSecond?: number;
}

export const copySummaries = derivedTable<CopySummary[]>('copy-summaries', (store) => {
  const fromEvents = store.database.rows<CopySummary>(`
    SELECT kind, api, hostMemory, count(*) AS count, sum(bytes) AS bytes, ${durationColumns(store, 'copies')},
      1e9 * sum(bytes) FILTER (duration_ns IS NOT NULL) / nullif(sum(duration_ns), 0) AS bytesPerSecond
    FROM (
      SELECT device, kind, bytes, duration_ns,
        CASE WHEN kind LIKE 'H%' THEN source_memory WHEN kind LIKE '%H' THEN target_memory END AS hostMemory
      FROM copies
      UNION ALL SELECT device, 'fill', bytes, duration_ns, NULL FROM fills
    ) LEFT JOIN devices USING (device) GROUP BY kind, api, hostMemory ORDER BY totalNs DESC NULLS LAST, kind`);
  return withTotals(
    store,
    'copies',
    fromEvents,
    (copy) => ({ ...copy, name: copy.kind }),
    ({ name, ...copy }) => ({ ...copy, kind: name }),
  );
});

const DIRECTIONS: Record<string, string> = { H: 'host', D: 'device', A: 'array', P: 'peer' };

const OPENCL_TRANSFERS: Record<string, string> = { HtoD: 'write', DtoH: 'read', DtoD: 'copy', unknown: 'SVM copy' };

export function copyKindText({ kind, hostMemory, api }: CopySummary): string {
  if (api === 'opencl') return OPENCL_TRANSFERS[kind] ?? kind;
  if (kind === 'fill') return 'memset';
  const [, from, to] = /^([HDAP])to([HDAP])$/.exec(kind) ?? [];
  return `${from ? `${DIRECTIONS[from]} to ${DIRECTIONS[to]}` : kind}${hostMemory ? ` (${hostMemory})` : ''}`;
}

export const bandwidth = (bytesPerSecond: number): string => `${formatBytes(bytesPerSecond)}/s`;

export function copiesTable({ copies }: Pick<Report, 'copies'>): Table {
  return table<CopySummary>(
    [
      durationColumn('Time', 'total_ns', (copy) => copy.totalNs),
      countColumn('Count', 'count', (copy) => copy.count),
      durationColumn('Mean', 'mean_ns', (copy) => copy.meanNs),
      { title: 'Bytes', key: 'bytes', value: (copy) => copy.bytes, format: formatBytes },
      { title: 'Bandwidth', key: 'bytes_per_second', value: (copy) => copy.bytesPerSecond, format: bandwidth },
      { title: 'Kind', value: copyKindText, align: 'left' },
      { key: 'kind', value: (copy) => copy.kind },
      { key: 'host_memory', value: (copy) => copy.hostMemory },
    ],
    copies,
  );
}

export const transfersSection = defineSection({
  heading: 'Memcpy and memset',
  provides: { copies: ({ store }) => copySummaries(store) },
  reads: ['copies'],
  tables: (report) => [copiesTable(report)],
  whenEmpty: 'No memcpy or memset was recorded.',
});
