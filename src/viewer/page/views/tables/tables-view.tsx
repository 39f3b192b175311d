/** Every section of the report, as the terminal has them, but sortable. */

import type { JSX } from 'preact';
import { SECTIONS } from '../../../../analysis/report/sections.ts';
import type { Report } from '../../../../analysis/report/types.ts';
import type { Grid } from '../../../../base/table.ts';
import { type DataColumn, DataTable } from '../../parts/data-table.tsx';
import { KernelLink } from '../../parts/kernel-link.tsx';
import { Missing, recordCommand } from '../../parts/missing.tsx';
import type { SortKey } from '../../state/fragment.ts';
import { hrefTo, route } from '../../state/route.ts';

/** The flags with which a recording fills a section, where a recording can. */
const FILLED_BY: Record<string, string[]> = {
  lines: [],
  limits: ['--deep'],
  metrics: ['--metrics', 'achieved_occupancy'],
  origins: [],
  host: [],
  memory: [],
  api: [],
};

function GridTable({ grid, sortKey, isAlone }: { grid: Grid; sortKey: SortKey; isAlone: boolean }): JSX.Element {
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
  return (
    <div class={`card scroller ${isAlone ? '' : 'is-one-of-several'}`}>
      <DataTable columns={columns} rows={grid.rows} sortKey={sortKey} />
    </div>
  );
}

export function TablesView({ report }: { report: Report }): JSX.Element {
  const sections = Object.entries(SECTIONS).map(([name, section]) => ({
    name,
    ...section,
    filled: section.tables(report).filter(({ rowCount }) => rowCount > 0),
  }));
  const shown =
    sections.find(({ name }) => name === route.value.table) ??
    sections.find(({ filled }) => filled.length > 0) ??
    sections[0];
  const { name, heading, filled, whenEmpty, footnote } = shown;
  return (
    <div class="page tables">
      <nav aria-label="Tables">
        {sections.map((section) => (
          <a
            key={section.name}
            href={hrefTo({ table: section.name })}
            aria-current={section === shown ? 'page' : undefined}
            class={section.filled.length > 0 ? undefined : 'is-empty'}
          >
            {section.heading}
          </a>
        ))}
      </nav>
      <div class="stack" key={name}>
        <h1>{heading}</h1>
        {filled.map((table, index) => (
          <GridTable key={index} grid={table.grid()} sortKey={`sort-${name}-${index}`} isAlone={filled.length === 1} />
        ))}
        {filled.length > 0 ? (
          <p class="dim footnote">{footnote?.(report)}</p>
        ) : (
          <Missing text={whenEmpty} command={FILLED_BY[name] && recordCommand(...FILLED_BY[name])} />
        )}
      </div>
    </div>
  );
}
