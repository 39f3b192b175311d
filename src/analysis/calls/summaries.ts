/** API calls, summed by name. */

import { type Table, table } from '../../base/table.ts';
import { derivedTable } from '../../profile/derived/table.ts';
import { callSites, sitesByName } from '../host/origins.ts';
import { countColumn, durationColumn, spreadColumns } from '../report/columns.ts';
import { type Durations, durationColumns, withTotals } from '../report/durations.ts';
import { defineSection } from '../report/section.ts';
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

export const callSummaries = derivedTable<CallSummary[]>('call-summaries', (store) => {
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
});

/** Failures come in the order in which they first happened, since the first tends to cause the rest. */
export const failedCalls = derivedTable<FailedCalls[]>('failed-calls', (store) =>
  store.database.rows(`
    SELECT name, kind, error, count(*) AS count FROM calls WHERE error IS NOT NULL
    GROUP BY ALL ORDER BY min(start_ns)`),
);

function apiTable({ api }: Pick<Report, 'api'>): Table {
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

export const apiSection = defineSection({
  heading: 'API calls',
  provides: {
    async api({ store }) {
      const [calls, sites] = await Promise.all([callSummaries(store), callSites(store).then(sitesByName)]);
      return calls.map((call) => ({ ...call, calledFrom: sites.get(call.name) }));
    },
  },
  reads: ['api'],
  tables: (report) => [apiTable(report)],
  whenEmpty: 'No API calls were recorded.',
});
