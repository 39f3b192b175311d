/** The report's section on source lines. */

import { type Column, type Table, table } from '../../base/table.ts';
import { MEMORY_SPACES } from '../../gpu/sass-metrics.ts';
import type { KernelReport } from '../kernels/types.ts';
import { lineExplanation, placeText } from '../kernels/wording.ts';
import { countColumn, kernelColumn, share } from '../report/columns.ts';
import { defineSection } from '../report/section.ts';
import type { LineCost } from './types.ts';

const NOTABLE_LINE_SHARE = 0.05;

export function linesTable(kernels: KernelReport[], leastShare = 0): Table {
  type Row = LineCost & { kernel: KernelReport };
  const rows = kernels.flatMap((kernel) => (kernel.lines ?? []).map((line): Row => ({ ...line, kernel })));
  return table<Row>(
    [
      kernelColumn('kernel', ({ kernel }) => kernel.shortName),
      { title: 'Share', key: 'share', value: (line) => line.share, format: share },
      { key: 'felt_share', value: (line) => line.feltShare },
      countColumn('Samples', 'samples', (line) => line.samples),
      { title: 'Line', value: (line) => placeText(line), align: 'left' },
      { key: 'file', value: (line) => line.file },
      { key: 'line', value: (line) => line.line },
      { title: 'Why', key: 'why', value: (line) => lineExplanation(line).join(', '), align: 'left' },
      { key: 'cause', value: (line) => line.cause },
      { key: 'executed', value: (line) => line.counts?.executed },
      { key: 'threads', value: (line) => line.counts?.threads },
      { key: 'predicated_on', value: (line) => line.counts?.predicatedOn },
      ...(['taken', 'notTaken', 'divergent'] as const).map((key) => ({
        key: key === 'notTaken' ? 'not_taken' : key,
        value: (line: Row) => line.counts?.branches?.[key],
      })),
      ...MEMORY_SPACES.flatMap((space): Column<Row>[] => [
        { key: `${space}_transactions`, value: (line) => line.counts?.[space]?.transactions },
        { key: `${space}_ideal`, value: (line) => line.counts?.[space]?.idealTransactions },
        { key: `${space}_bytes`, value: (line) => line.counts?.[space]?.requestedBytes },
      ]),
      { key: 'source', value: (line) => line.text },
    ],
    rows.filter((line) => line.share >= leastShare),
  );
}

export const linesSection = defineSection({
  heading: 'Costly lines',
  reads: ['kernels'],
  tables: ({ kernels }) => [linesTable(kernels, NOTABLE_LINE_SHARE)],
  whenEmpty: 'No source lines were sampled.',
});
