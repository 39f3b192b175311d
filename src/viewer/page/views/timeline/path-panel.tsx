import type { JSX } from 'preact';
import type { PathTotal } from '../../../../analysis/simulation/types.ts';
import { formatDuration, formatShare } from '../../../../base/format.ts';
import type { LanePath } from '../../../protocol/queries.ts';
import { Warnings } from '../../parts/card.tsx';
import { type DataColumn, DataTable, numberColumn } from '../../parts/data-table.tsx';
import { KernelLink } from '../../parts/kernel-link.tsx';
import { Missing, profileWords } from '../../parts/missing.tsx';

const NAMES_BY_KIND: Partial<Record<PathTotal['kind'], string>> = {
  host: 'The host’s own code',
  latency: 'Launch latency',
  fill: 'Memset',
};
function nameOf({ kind, name, shortName }: PathTotal): string {
  if (kind === 'copy') return `Memcpy ${name}`;
  return NAMES_BY_KIND[kind] ?? shortName ?? name ?? kind;
}

const PATH_COLUMNS: DataColumn<PathTotal>[] = [
  {
    title: 'On the path',
    isText: true,
    grows: true,
    value: nameOf,
    cell: (total) => (total.kind === 'kernel' ? <KernelLink name={nameOf(total)} /> : nameOf(total)),
  },
  numberColumn('Share', ({ share }) => share, formatShare),
  numberColumn('Time', ({ timeNs }) => timeNs, formatDuration),
  numberColumn('On or off it', ({ totalNs }) => totalNs, formatDuration),
];

export function PathPanel({ path: { totals, warnings } }: { path: LanePath }): JSX.Element {
  return (
    <>
      <div>
        <h2>Critical path</h2>
        <Warnings texts={warnings} />
        {totals.length > 0 && (
          <Missing
            text="The orange line follows what decided how long the run took. Speeding up anything else gains nothing. To try changes:"
            command={`hotwarp whatif ${profileWords()}`}
          />
        )}
      </div>
      {totals.length > 0 && (
        <div class="wide">
          <DataTable columns={PATH_COLUMNS} rows={totals} />
        </div>
      )}
    </>
  );
}
