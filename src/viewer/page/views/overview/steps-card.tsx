import type { JSX } from 'preact';
import type { Report } from '../../../../analysis/report/types.ts';
import { timeTexts } from '../../../../analysis/steps/wording.ts';
import { counted } from '../../../../base/format.ts';
import { Await } from '../../parts/await.tsx';
import { Card } from '../../parts/card.tsx';
import { ask } from '../../state/profile.ts';
import { hrefTo } from '../../state/route.ts';
import { ceilingNsOf } from '../steps/step-bars.ts';
import { StepChart } from '../steps/step-chart.tsx';

const CHART_PX = 104;

export function StepsCard({ report: { steps } }: { report: Report }): JSX.Element | null {
  if (!steps) return null;
  const { count, medianNs } = steps;
  const title = (
    <>
      {counted(count, 'step')} <span class="dim clip">{timeTexts(steps).join(' · ')}</span>
    </>
  );
  return (
    <Card title={title} class="steps-card" aside={<a href={hrefTo({ view: 'steps' })}>Steps</a>}>
      <Await answer={ask('steps')} doing="Reading the steps">
        {(list) => (
          <StepChart
            list={list}
            medianNs={medianNs}
            ceilingNs={ceilingNsOf(list, medianNs)}
            heightPx={CHART_PX}
            mostMarks={0}
          />
        )}
      </Await>
    </Card>
  );
}
