/** The report's section on ranks. */

import { formatDuration } from '../../base/format.ts';
import { type Table, table } from '../../base/table.ts';
import { countColumn, durationColumn, textColumn } from '../report/columns.ts';
import { defineSection } from '../report/section.ts';
import type { Report } from '../report/types.ts';
import type { JobReport, RankReport } from './job.ts';
import { jobReport } from './job.ts';

function ranksTable({ job }: Pick<Report, 'job'>): Table {
  return table<RankReport>(
    [
      { title: 'Rank', key: 'rank', value: (rank) => rank.rank },
      { title: 'Process', key: 'pid', value: (rank) => rank.pid },
      countColumn('Kernels', 'kernel_launches', (rank) => rank.kernelLaunches),
      durationColumn('Compute', 'compute_ns', (rank) => rank.computeNs),
      durationColumn('Communication', 'communication_ns', (rank) => rank.communicationNs),
      durationColumn('Waiting', 'waiting_ns', (rank) => rank.waitingNs),
      countColumn('Samples', 'samples', (rank) => rank.samples),
      textColumn('Host', undefined, ({ host, isStraggler }) => (isStraggler ? `${host}  ← straggler` : host)),
      { key: 'host', value: (rank) => rank.host },
      { key: 'straggler', value: (rank) => rank.isStraggler },
    ],
    job?.ranks ?? [],
  );
}

export function rankName({ rank, pid }: { rank?: number; pid: number }): string {
  return rank === undefined ? `process ${pid}` : `rank ${rank}`;
}

export function stragglerText({ straggler, unjudged, ranks, missingRanks }: JobReport): string {
  if (unjudged === 'one-rank') return 'a straggler cannot be judged from one rank';
  if (unjudged) return 'a straggler cannot be judged: no collectives are recorded';
  if (!straggler) return missingRanks.length > 0 ? `no straggler among these ${ranks.length}` : 'no straggler';
  const delay = formatDuration(straggler.delayNs);
  if (straggler.basis === 'ending') return `${rankName(straggler)} finishes about ${delay} after the others`;
  const other = ranks.length === 2 && ranks.find(({ isStraggler }) => !isStraggler);
  return `${rankName(straggler)} holds ${other ? rankName(other) : 'the others'} up by about ${delay}`;
}

/** Which rank computes longest, and in which kernel most of all. */
function busiestText({ job, kernels }: Pick<Report, 'job' | 'kernels'>): string | undefined {
  if (!job?.busiest) return undefined;
  const [first] = job.busiest.kernels;
  const kernel = first && (kernels.find(({ name }) => name === first.name)?.shortName ?? first.name);
  return `${rankName(job.busiest)} computes ${formatDuration(job.busiest.extraNs)} longer${kernel ? `, most of all in ${kernel}` : ''}`;
}

/** A rank that the others still wait for matters more than who was late before, and is told of elsewhere. */
export function rankTexts(report: Pick<Report, 'job' | 'kernels' | 'stuck'>): (string | undefined)[] {
  return [report.job && !report.stuck?.holdouts ? stragglerText(report.job) : undefined, busiestText(report)];
}

export function rankSentences(report: Pick<Report, 'job' | 'kernels' | 'stuck'>): string[] {
  return rankTexts(report).flatMap((text) => (text ? `${text[0].toUpperCase()}${text.slice(1)}.` : []));
}

export const ranksSection = defineSection({
  heading: 'Ranks',
  provides: { job: ({ store }) => jobReport(store) },
  reads: ['job', 'kernels'],
  tables: (report) => [ranksTable(report)],
  whenEmpty: 'At most one process launched kernels.',
  footnote: (report) =>
    [...rankSentences(report), 'Waiting is estimated: time in collectives beyond the rank with the least.'].join(' '),
});
