/** API calls, summed by name. */

import { type Table, table } from '../../base/table.ts';
import type { ProfileStore } from '../../profile/store.ts';
import { countColumn, durationColumn, spreadColumns } from '../report/columns.ts';
import { type Durations, durationColumns, withTotals } from '../report/durations.ts';
import type { Report } from '../report/types.ts';

export interface CallSummary extends Durations {
  name: string;
  calls: number;
  errors: number;
}

export interface FailedCalls {
  name: string;
  kind: string;
  error: string;
  count: number;
}

export function callSummaries(store: ProfileStore): Promise<CallSummary[]> {
  const fromEvents = store.database.rows<CallSummary>(`
    SELECT name, count(*) AS calls, count(error) AS errors, ${durationColumns(store, 'calls')}
    FROM calls GROUP BY name ORDER BY totalNs DESC NULLS LAST, name`);
  return withTotals(
    store,
    'calls',
    fromEvents,
    (call) => ({ ...call, count: call.calls }),
    ({ count, ...call }) => ({ errors: 0, ...call, calls: count }),
  );
}

/** In the order in which they first happened: the first failure tends to cause the rest. */
export function failedCalls(store: ProfileStore): Promise<FailedCalls[]> {
  return store.database.rows(`
    SELECT name, kind, error, count(*) AS count FROM calls WHERE error IS NOT NULL
    GROUP BY ALL ORDER BY min(start_ns)`);
}

export function apiTable({ api }: Report): Table {
  return table<Report['api'][number]>(
    [
      durationColumn('Time', 'total_ns', (call) => call.totalNs),
      countColumn('Calls', 'calls', (call) => call.calls),
      ...spreadColumns('max'),
      countColumn('Errors', 'errors', (call) => call.errors),
      { title: 'Call', key: 'name', value: (call) => call.name, align: 'left' },
    ],
    api,
  );
}
