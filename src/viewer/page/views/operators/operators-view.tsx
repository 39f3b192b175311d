import type { JSX } from 'preact';
import { useRef } from 'preact/hooks';
import { operatorsSection } from '../../../../analysis/operators/operators-section.ts';
import type { OperatorSummary } from '../../../../analysis/operators/types.ts';
import type { Report } from '../../../../analysis/report/types.ts';
import { sumOf } from '../../../../base/collections.ts';
import { counted, formatCount, formatDuration } from '../../../../base/format.ts';
import { Await } from '../../parts/await.tsx';
import { type DataColumn, DataTable, usefulColumns } from '../../parts/data-table.tsx';
import { Missing } from '../../parts/missing.tsx';
import { useCommands } from '../../state/commands.ts';
import { ask } from '../../state/profile.ts';
import { amend, hrefTo, route } from '../../state/route.ts';
import { AS_TEXT, useUrlState } from '../../state/url-state.ts';
import { categoryColumns, NO_NARROWING, nameColumns, shapeColumns } from './operator-columns.tsx';

type Row = Pick<OperatorSummary, 'category' | 'kernelTimeNs'> & Partial<OperatorSummary>;

const GROUPINGS = [
  [undefined, 'By shapes'],
  ['name', 'By name'],
  ['category', 'By category'],
] as const;

/** A row must have each word of the search, in any of its texts. */
function isShown({ name, shapes, category, file, kernels = [] }: Row): boolean {
  const wanted = route.value;
  if ((wanted.operator ?? name) !== name || (wanted.category ?? category) !== category) return false;
  const text = [name, shapes, category, file, ...kernels].join('\n').toLowerCase();
  const words = wanted.matching?.toLowerCase().split(/\s+/) ?? [];
  return words.every((word) => text.includes(word));
}

function Rows<Shown extends Row>({
  columns,
  rows,
  by,
}: {
  columns: DataColumn<Shown>[];
  rows: Shown[];
  by: string;
}): JSX.Element {
  const shown = rows.filter(isShown);
  if (shown.length === 0) return <p class="dim">No row matches.</p>;
  return (
    <>
      {shown.length < rows.length && (
        <p class="dim" role="status">
          {formatCount(shown.length)} of {counted(rows.length, 'row')}, with{' '}
          {formatDuration(sumOf(shown, ({ kernelTimeNs }) => kernelTimeNs))} of kernel time
        </p>
      )}
      <div class="scroller">
        <DataTable columns={usefulColumns(columns, rows)} rows={shown} sortKey={`sort-operators-by-${by}`} />
      </div>
    </>
  );
}

function GroupedRows({ report: { operators, operatorTotals, totals } }: { report: Report }): JSX.Element {
  const { by } = route.value;
  if (!operatorTotals || !by) {
    const columns = shapeColumns((operatorTotals ?? totals).kernelTimeNs, operators[0].isEstimate);
    return (
      <Await answer={ask('operatorKernels')} doing="Finding their kernels">
        {(kernels) => (
          <Rows
            by="shapes"
            columns={columns}
            rows={operators.map((row, index) => ({ ...row, kernels: kernels[index] }))}
          />
        )}
      </Await>
    );
  }
  const { byName, byCategory, kernelTimeNs } = operatorTotals;
  if (by === 'name') return <Rows by={by} columns={nameColumns(kernelTimeNs)} rows={byName} />;
  return <Rows by={by} columns={categoryColumns(kernelTimeNs)} rows={byCategory} />;
}

export function OperatorsView({ report }: { report: Report }): JSX.Element {
  const [search, setSearch] = useUrlState('matching', AS_TEXT);
  const field = useRef<HTMLInputElement>(null);
  useCommands([
    { title: 'Search the operators', key: '/', run: () => field.current?.focus() },
    { title: 'Show all operators', key: 'Escape', run: () => amend({ ...NO_NARROWING, by: route.peek().by }) },
  ]);
  if (report.operators.length === 0)
    return (
      <div class="page narrow">
        <Missing text={operatorsSection.whenEmpty} />
      </div>
    );
  const { by, operator, category } = route.value;
  const narrowedTo = operator ?? category;
  const widened = { operator: undefined, category: undefined };
  return (
    <div class="page fitted">
      <section class="card">
        <div class="card-head">
          <h2>Operators</h2>
          {report.operatorTotals && (
            <nav class="segments" aria-label="Grouping">
              {GROUPINGS.map(([grouping, title]) => (
                <a
                  key={title}
                  href={hrefTo({ ...widened, by: grouping })}
                  aria-current={grouping === by ? 'page' : undefined}
                >
                  {title}
                </a>
              ))}
            </nav>
          )}
          {narrowedTo !== undefined && (
            <a class="pill narrowing" href={hrefTo(widened)} title="Show all operators">
              <span class="clip">Only {narrowedTo}</span> ✕
            </a>
          )}
          <span class="spacer" />
          <input
            ref={field}
            type="search"
            aria-label="Search the operators"
            placeholder="Name, shape or kernel"
            value={search}
            onInput={({ currentTarget }) => setSearch(currentTarget.value)}
          />
        </div>
        <GroupedRows report={report} />
      </section>
      <p class="dim footnote">
        {operatorsSection.footnote?.(report)}
        {report.operators.some(({ memoryTimeNs }) => memoryTimeNs) &&
          ' “Copies” is the time of an operator’s memcpy and memset.'}
      </p>
    </div>
  );
}
