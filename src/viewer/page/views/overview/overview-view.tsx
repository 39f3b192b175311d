import type { JSX } from 'preact';
import { headroomTexts, noAdviceText } from '../../../../analysis/advice/headroom.ts';
import { siteText } from '../../../../analysis/host/sites.ts';
import type { OperatorTotals } from '../../../../analysis/operators/types.ts';
import type { Report } from '../../../../analysis/report/types.ts';
import { savedStepText } from '../../../../analysis/steps/wording.ts';
import { leadingStuck, remainingNotices } from '../../../../analysis/stuck/section.ts';
import { groupBy } from '../../../../base/collections.ts';
import { formatDuration, listed } from '../../../../base/format.ts';
import { NoticeGroup } from '../../../../profile/notices.ts';
import { Bars, Card, Warnings } from '../../parts/card.tsx';
import { Findings } from '../../parts/findings.tsx';
import { Missing, recordCommand } from '../../parts/missing.tsx';
import { hrefTo } from '../../state/route.ts';
import { NO_NARROWING } from '../operators/operator-columns.tsx';
import { CostliestLine } from './costliest-line.tsx';
import { KernelSteps } from './kernel-steps.tsx';
import { RanksCard } from './ranks-card.tsx';
import { RunFigures } from './run-figures.tsx';
import { StepsCard } from './steps-card.tsx';
import { StuckCard } from './stuck-card.tsx';
import { UsageStep } from './usage-step.tsx';

const SHOWN_ORIGINS = 8;

function Advice({ report }: { report: Report }): JSX.Element {
  const { findings, skippedRules, kernels, devices } = report;
  const skipped = [...groupBy(skippedRules, ({ needs }) => needs)];
  const couldGoDeep =
    report.source.format === 'hotwarp' &&
    !kernels.some(({ sharesOfPeak, counts }) => sharesOfPeak ?? counts) &&
    devices.some(({ api }) => api === 'cuda');
  return (
    <Card title="What to do" aside={findings.length > 0 ? 'savings are estimates, and may overlap' : undefined}>
      {findings.length > 0 ? <Findings findings={findings} report={report} /> : <p>{noAdviceText(report)}</p>}
      {headroomTexts(report).map((text) => (
        <p key={text}>{text}</p>
      ))}
      {skipped.length > 0 && (
        <details class="skipped">
          <summary>{skippedRules.length} checks lacked data</summary>
          {skipped.map(([needs, rules]) => (
            <p key={needs} class="dim">
              For lack of {needs}:{' '}
              {listed(
                rules.map(({ rule }) => rule),
                20,
              )}
              .
            </p>
          ))}
        </details>
      )}
      {couldGoDeep && (
        <Missing
          text="SASS metrics and hardware counters would decide more checks:"
          command={recordCommand('--deep')}
        />
      )}
    </Card>
  );
}

function Origins({ report: { origins, totals } }: { report: Report }): JSX.Element | null {
  const byOperator = origins?.operators.map(({ name, kernelTimeNs }) => ({ label: name, kernelTimeNs })) ?? [];
  const bySite = origins?.sites.map((site) => ({ label: siteText(site), kernelTimeNs: site.kernelTimeNs })) ?? [];
  const rows = (byOperator.length > 0 ? byOperator : bySite).slice(0, SHOWN_ORIGINS);
  if (rows.length < 2) return null;
  return (
    <Card title="What launches the kernel time" aside={<a href={hrefTo({ view: 'flame' })}>Flame graph</a>}>
      <Bars
        rows={rows.map(({ label, kernelTimeNs }) => ({
          label,
          note: formatDuration(kernelTimeNs),
          share: kernelTimeNs / (totals.kernelTimeNs || 1),
        }))}
      />
    </Card>
  );
}

function CostliestOperators({
  totals: { byName, kernelTimeNs: allNs },
}: {
  totals: OperatorTotals;
}): JSX.Element | null {
  const rows = byName.filter(({ kernelTimeNs }) => kernelTimeNs > 0).slice(0, SHOWN_ORIGINS);
  if (rows.length === 0) return null;
  return (
    <Card
      title="Costliest operators"
      aside={<a href={hrefTo({ view: 'operators', ...NO_NARROWING, by: 'name' })}>Operators</a>}
    >
      <Bars
        rows={rows.map(({ name, kernelTimeNs }) => ({
          label: name,
          note: formatDuration(kernelTimeNs),
          share: kernelTimeNs / allNs,
        }))}
      />
    </Card>
  );
}

export function OverviewView({ report }: { report: Report }): JSX.Element {
  const hasKernels = report.kernels.length > 0;
  // A framework's users wrote few of the kernels, so a step tells them more than a line does.
  const isOfFramework = report.operators.length > 0;
  const isLoss = ({ code }: { code: string }): boolean => !hasKernels || NoticeGroup.losesData.has(code);
  const notices = remainingNotices(report);
  const stuck = leadingStuck(report);
  const notes = notices.filter((notice) => !isLoss(notice)).map(({ text }) => text);
  return (
    <div class="page">
      <RunFigures report={report} />
      <Warnings texts={notices.filter(isLoss).map(({ text }) => text)} />
      {stuck && <StuckCard stuck={stuck} />}
      {report.slowStep && <Warnings texts={[savedStepText(report.slowStep)]} />}
      <div class="overview-columns">
        <div class="stack">
          <RanksCard report={report} />
          {isOfFramework && <StepsCard report={report} />}
          {hasKernels && <CostliestLine report={report} />}
          {!isOfFramework && <StepsCard report={report} />}
          <UsageStep report={report} />
          {hasKernels && <KernelSteps report={report} />}
          {!hasKernels && !report.window && (
            <Card title="No kernels">
              <Missing text="To check whether this machine can record them:" command="hotwarp doctor" />
            </Card>
          )}
        </div>
        <div class="stack">
          <Advice report={report} />
          {report.operatorTotals ? <CostliestOperators totals={report.operatorTotals} /> : <Origins report={report} />}
          {notes.length > 0 && (
            <Card title="About this profile">
              <ul class="notes">
                {notes.map((text) => (
                  <li key={text}>{text}</li>
                ))}
              </ul>
            </Card>
          )}
        </div>
      </div>
    </div>
  );
}
