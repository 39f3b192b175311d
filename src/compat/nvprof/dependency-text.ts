/** The table of `--dependency-analysis`. */
import type { PathTotal } from '../../analysis/simulation/types.ts';
import { groupBy, sumOf } from '../../base/collections.ts';
import { nameOfWork } from '../../import/gpu-work.ts';
import { type NvprofPrinting, nvprofName, PrintedTable } from './print-format.ts';

/** nvprof has one name for all time that is in no call and no work. */
function nameOf({ kind, name = '' }: PathTotal): string {
  if (kind === 'host' || kind === 'latency') return '<Other>';
  if (kind === 'copy' || kind === 'fill') return nameOfWork({ of: kind === 'copy' ? 'copies' : 'fills', kind: name });
  return nvprofName(name);
}

export function dependencyText(totals: PathTotal[], options: NvprofPrinting): string {
  const rows = [...groupBy(totals, nameOf)]
    .map(([name, parts]) => ({
      name,
      percent: 100 * sumOf(parts, ({ share }) => share),
      timeNs: sumOf(parts, ({ timeNs }) => timeNs),
      waitingNs: sumOf(parts, ({ waitingNs = 0 }) => waitingNs),
    }))
    .sort((a, b) => b.timeNs - a.timeNs);
  const largest = rows.reduce((most, { timeNs, waitingNs }) => Math.max(most, timeNs, waitingNs), 0);
  const table = new PrintedTable(
    [
      { title: 'Critical path(%)', width: 16, kind: 'percent' },
      { title: 'Critical path', width: 13, kind: 'time', largest, isPrecise: true },
      { title: 'Waiting time', width: 12, kind: 'time', largest, isPrecise: true },
      { title: 'Name', width: 0 },
    ],
    options,
  );

  const lines = rows.map(({ percent, timeNs, waitingNs, name }) => table.row([percent, timeNs, waitingNs, name]));
  return `\n======== Dependency Analysis:\n${table.heading()}${lines.join('')}`;
}
