/** Guided analysis past the first step: which kernel, its limiter, which line. */

import type { JSX } from 'preact';
import { kernelPriorities } from '../../../../analysis/advice/headroom.ts';
import type { KernelReport } from '../../../../analysis/kernels/types.ts';
import type { Report } from '../../../../analysis/report/types.ts';
import { unique } from '../../../../base/collections.ts';
import { counted, formatDuration } from '../../../../base/format.ts';
import { Card } from '../../parts/card.tsx';
import { DataTable, numberColumn, usefulColumns } from '../../parts/data-table.tsx';
import { HotLines } from '../../parts/hot-lines.tsx';
import { KernelLink, sourceRoute } from '../../parts/kernel-link.tsx';
import { SpeedOfLight, Verdict } from '../../parts/verdict.tsx';
import { chosenKernel } from '../../state/profile.ts';
import { amend, hrefTo } from '../../state/route.ts';
import { KERNEL_COLUMNS } from '../kernels/kernel-columns.tsx';

const SHOWN_KERNELS = 8;

export function KernelSteps({ report }: { report: Report }): JSX.Element {
  const ranked = unique([...kernelPriorities(report), ...report.kernels]).slice(0, SHOWN_KERNELS);
  const kernel = chosenKernel(report, ranked[0]) as KernelReport;
  const savingOf = ({ name }: KernelReport): number | undefined =>
    Math.max(0, ...report.findings.filter((finding) => finding.kernel === name).map(({ savingNs = 0 }) => savingNs)) ||
    undefined;
  const { name, share, time, launches, bound } = KERNEL_COLUMNS;
  const columns = usefulColumns(
    [name, share, time, launches, bound, numberColumn('Could save', savingOf, formatDuration)],
    ranked,
  );
  const { shortName } = kernel;
  return (
    <>
      <Card
        title={
          <>
            <span class="step">2</span>Which kernel first
          </>
        }
        aside={
          <a href={hrefTo({ view: 'kernels' })}>
            {report.kernels.length > 1 ? `All ${counted(report.kernels.length, 'kernel')}` : 'Kernels'}
          </a>
        }
      >
        <DataTable
          columns={columns}
          rows={ranked}
          selected={kernel}
          onSelect={(row) => amend({ kernel: row.shortName })}
        />
      </Card>
      <Card
        title={
          <>
            <span class="step">3</span>Limiter of <KernelLink name={shortName} />
          </>
        }
        aside={<a href={hrefTo({ view: 'kernels', kernel: shortName })}>Charts</a>}
      >
        <Verdict kernel={kernel} />
        {kernel.sharesOfPeak && <SpeedOfLight kernel={kernel} />}
      </Card>
      <Card
        title={
          <>
            <span class="step">4</span>Which line
          </>
        }
        aside={<a href={hrefTo(sourceRoute(shortName))}>Source</a>}
      >
        <HotLines kernel={kernel} />
      </Card>
    </>
  );
}
