/** Which rank of a job is slow, and in which kernels. */

import type { JSX } from 'preact';
import type { JobReport, KernelExcess, RankReport } from '../../../../analysis/ranks/job.ts';
import { rankName, rankSentences } from '../../../../analysis/ranks/section.ts';
import type { Report } from '../../../../analysis/report/types.ts';
import { maxBy } from '../../../../base/collections.ts';
import { formatDuration } from '../../../../base/format.ts';
import { isExported } from '../../backend/embedded.ts';
import { Card } from '../../parts/card.tsx';
import { type DataColumn, DataTable, numberColumn } from '../../parts/data-table.tsx';
import { KernelLink } from '../../parts/kernel-link.tsx';
import { profileId } from '../../state/profile.ts';
import { hrefTo } from '../../state/route.ts';

const PARTS = [
  ['Compute', 'computeNs', 'kernel'],
  ['Communication', 'communicationNs', 'copy'],
  ['Waiting', 'waitingNs', 'idle'],
] as const;

const timeOf = ({ computeNs, communicationNs, waitingNs }: RankReport): number =>
  computeNs + communicationNs + waitingNs;

function rankColumns({ ranks }: JobReport): DataColumn<RankReport>[] {
  const longestNs = timeOf(maxBy(ranks, timeOf) as RankReport) || 1;
  const link = (row: RankReport): JSX.Element | string =>
    isExported || row.rank === undefined ? (
      rankName(row)
    ) : (
      <a href={hrefTo({ rank: String(row.rank) })}>{rankName(row)}</a>
    );
  const bar = (row: RankReport): JSX.Element => (
    <span class="stacked is-thin" style={{ width: `${(100 * timeOf(row)) / longestNs}%` }}>
      {PARTS.map(([title, key, colour]) => (
        <span
          key={key}
          title={title}
          style={{ flexGrow: row[key] / (timeOf(row) || 1), background: `var(--${colour})` }}
        />
      ))}
    </span>
  );
  return [
    { title: 'Rank', isText: true, value: ({ rank, pid }) => rank ?? pid, cell: link },
    { title: 'GPU time', isText: true, grows: true, value: timeOf, cell: bar },
    ...PARTS.map(([title, key]) => numberColumn<RankReport>(title, (row) => row[key], formatDuration)),
  ];
}

function excessColumns({ kernels }: Report, rank: string): DataColumn<KernelExcess>[] {
  const shortNameOf = ({ name }: KernelExcess): string =>
    kernels.find((kernel) => kernel.name === name)?.shortName ?? name;
  return [
    {
      title: 'Kernel',
      isText: true,
      grows: true,
      value: shortNameOf,
      cell: (excess) => <KernelLink name={shortNameOf(excess)} />,
    },
    numberColumn(`In ${rank}`, ({ timeNs }) => timeNs, formatDuration),
    numberColumn('In the others', ({ typicalNs }) => typicalNs, formatDuration),
    numberColumn('More by', ({ timeNs, typicalNs }) => timeNs - typicalNs, formatDuration),
  ];
}

export function RanksCard({ report }: { report: Report }): JSX.Element | null {
  const { job } = report;
  if (!job || job.ranks.length < 2) return null;
  const { busiest } = job;
  const byCompute = job.ranks.toSorted((a, b) => b.computeNs - a.computeNs);
  const typical = byCompute[Math.floor(byCompute.length / 2)];
  const comparison = {
    view: 'compare',
    base: String(profileId.value),
    rank: byCompute[0].rank?.toString(),
    baseRank: typical.rank?.toString(),
  } as const;
  return (
    <Card
      title="Ranks"
      class="ranks"
      aside={!isExported && comparison.rank && <a href={hrefTo(comparison)}>Compare two ranks</a>}
    >
      <p>{rankSentences(report).join(' ')}</p>
      <div class="scroller">
        <DataTable columns={rankColumns(job)} rows={byCompute} />
      </div>
      {busiest && busiest.kernels.length > 0 && (
        <DataTable columns={excessColumns(report, rankName(busiest))} rows={busiest.kernels} sortKey="sort-excess" />
      )}
    </Card>
  );
}
