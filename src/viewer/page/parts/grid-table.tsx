/** One of the terminal's tables, made sortable. */

import type { JSX } from 'preact';
import type { Grid } from '../../../base/table.ts';
import type { SortKey } from '../state/fragment.ts';
import { type DataColumn, DataTable } from './data-table.tsx';
import { KernelLink } from './kernel-link.tsx';

export function GridTable({ grid, sortKey }: { grid: Grid; sortKey: SortKey }): JSX.Element {
  const columns = grid.columns.map(({ title, isText, isKernel }, index): DataColumn<Grid['rows'][number]> => {
    return {
      title,
      isText,
      grows: isKernel && index === grid.columns.length - 1,
      value: ({ cells }) => cells[index].value,
      cell: ({ cells, place }) => {
        const { text, value } = cells[index];
        if (isKernel) return <KernelLink name={String(value)} place={place} />;
        return isText ? <span class="text-cell">{text}</span> : text;
      },
    };
  });
  return <DataTable columns={columns} rows={grid.rows} sortKey={sortKey} />;
}
