import type { JSX } from 'preact';
import { useRef } from 'preact/hooks';
import type { Report } from '../../../../analysis/report/types.ts';
import { counted } from '../../../../base/format.ts';
import { DataTable, usefulColumns } from '../../parts/data-table.tsx';
import { sourceRoute } from '../../parts/kernel-link.tsx';
import { NoKernels } from '../../parts/missing.tsx';
import { useCommands } from '../../state/commands.ts';
import { chosenKernel } from '../../state/profile.ts';
import { amend, navigate } from '../../state/route.ts';
import { AS_TEXT, useUrlState } from '../../state/url-state.ts';
import { KERNEL_COLUMNS } from './kernel-columns.tsx';
import { KernelDetail } from './kernel-detail.tsx';

export function KernelsView({ report }: { report: Report }): JSX.Element {
  const [filter, setFilter] = useUrlState('filter', AS_TEXT);
  const field = useRef<HTMLInputElement>(null);
  const rows = report.kernels.filter(({ name, shortName }) =>
    `${shortName}\n${name}`.toLowerCase().includes(filter.toLowerCase()),
  );
  const kernel = chosenKernel({ ...report, kernels: rows });
  useCommands([
    { title: 'Filter the kernels', key: '/', run: () => field.current?.focus() },
    {
      title: 'Open the selected kernel’s source',
      key: 'Enter',
      run: () => kernel && navigate(sourceRoute(kernel.shortName)),
    },
  ]);
  if (report.kernels.length === 0) return <NoKernels report={report} />;
  return (
    <div class="page">
      <section class="card kernel-table">
        <div class="card-head">
          <h2>
            {filter && `${rows.length} of `}
            {counted(report.kernels.length, 'kernel')}
          </h2>
          <span class="aside">
            A name opens its source, and a row its charts.
            {report.kernels.some(({ verdict }) => verdict && verdict.basis !== 'counters') && ' ~ is an estimate.'}
          </span>
          <input
            ref={field}
            type="search"
            aria-label="Filter the kernels"
            placeholder="Filter"
            value={filter}
            onInput={({ currentTarget }) => setFilter(currentTarget.value)}
          />
        </div>
        <div class="scroller">
          <DataTable
            columns={usefulColumns(Object.values(KERNEL_COLUMNS), report.kernels)}
            rows={rows}
            sortKey="sort"
            selected={kernel}
            onSelect={({ shortName }) => amend({ kernel: shortName })}
          />
        </div>
      </section>
      {kernel ? <KernelDetail kernel={kernel} report={report} /> : <p class="dim">No kernel’s name has that text.</p>}
    </div>
  );
}
