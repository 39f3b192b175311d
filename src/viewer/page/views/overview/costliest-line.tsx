/** The first thing on the first screen. */

import type { JSX } from 'preact';
import { costliestLine } from '../../../../analysis/attribution/costliest-line.ts';
import type { LineCost } from '../../../../analysis/attribution/types.ts';
import { callSiteText } from '../../../../analysis/host/sites.ts';
import type { KernelReport } from '../../../../analysis/kernels/types.ts';
import { lineExplanation, placeText } from '../../../../analysis/kernels/wording.ts';
import type { Report } from '../../../../analysis/report/types.ts';
import { counted, formatDuration, formatShare } from '../../../../base/format.ts';
import { Card } from '../../parts/card.tsx';
import { Code, highlighted, languageOf } from '../../parts/highlight.tsx';
import { KernelLink, sourceRoute } from '../../parts/kernel-link.tsx';
import { NoLines } from '../../parts/missing.tsx';
import { ask } from '../../state/profile.ts';
import { hrefTo } from '../../state/route.ts';

const CONTEXT_LINES = 2;

function Excerpt({ kernel, line }: { kernel: KernelReport; line: LineCost }): JSX.Element | null {
  if (line.text === undefined) return null;
  const source = ask('code', kernel.shortName).value?.sources.find(({ path }) => path === line.file);
  const first = Math.max(1, line.line - CONTEXT_LINES);
  const texts = Array.from(
    { length: 2 * CONTEXT_LINES + 1 },
    (_, index) => source?.lines[first + index - 1] ?? (first + index === line.line ? (line.text as string) : ''),
  );
  return (
    <a class="excerpt" href={hrefTo(sourceRoute(kernel.shortName, line))} aria-label={`Open ${placeText(line)}`}>
      {highlighted(texts, languageOf(line.file)).map((pieces, index) => (
        <span key={index} class={first + index === line.line ? 'is-hot' : undefined}>
          <span class="line-number">{first + index}</span>
          <Code pieces={pieces} />
        </span>
      ))}
    </a>
  );
}

function timeText({ totalNs, share }: Pick<KernelReport, 'totalNs' | 'share'>): string | undefined {
  if (totalNs === undefined || share === undefined) return undefined;
  return `${formatDuration(totalNs)} · ${formatShare(share)} of kernel time`;
}

export function CostliestLine({ report }: { report: Report }): JSX.Element {
  const costliest = costliestLine(report.kernels);
  if (!costliest) {
    const [kernel] = report.kernels;
    const [origin] = kernel.launchedFrom ?? [];
    return (
      <Card
        class="hero"
        title={kernel.totalNs === undefined ? 'First kernel' : 'Costliest kernel'}
        aside={timeText(kernel)}
      >
        <p class="lead">
          <KernelLink name={kernel.shortName} />
        </p>
        {origin && (
          <p>
            Launched by <strong>{callSiteText(origin)}</strong>
          </p>
        )}
        <NoLines kernel={kernel} />
      </Card>
    );
  }
  const { kernel, line } = costliest;
  return (
    <Card class="hero" title="Costliest line" aside={kernel.totalNs !== undefined && timeText(costliest)}>
      <p class="lead">
        <a href={hrefTo(sourceRoute(kernel.shortName, line))}>{placeText(line)}</a> <span class="dim">in</span>{' '}
        <KernelLink name={kernel.shortName} />
        {costliest.kernels > 1 && <span class="dim"> and {counted(costliest.kernels - 1, 'other kernel')}</span>}
      </p>
      <Excerpt kernel={kernel} line={line} />
      <p>
        <strong class="hot-text">
          {formatShare(line.share)} of {costliest.kernels > 1 ? kernel.shortName : 'the kernel'}
        </strong>
        : {lineExplanation(line).join(', ')}.
      </p>
    </Card>
  );
}
