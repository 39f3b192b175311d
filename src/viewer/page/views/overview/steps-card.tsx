import type { JSX } from 'preact';
import type { Report } from '../../../../analysis/report/types.ts';
import type { Steps } from '../../../../analysis/steps/types.ts';
import { largestParts, SHORT_PART_TEXTS, timeTexts } from '../../../../analysis/steps/wording.ts';
import { counted, formatShare } from '../../../../base/format.ts';
import { Await } from '../../parts/await.tsx';
import { Card } from '../../parts/card.tsx';
import { ask } from '../../state/profile.ts';
import { hrefTo } from '../../state/route.ts';
import { ceilingNsOf, partColour } from '../steps/step-bars.ts';
import { StepChart } from '../steps/step-chart.tsx';
import { TypicalBar } from '../steps/typical-bar.tsx';

const CHART_PX = 104;
/** Fewer steps make no picture of a run, so the card shows what they are made of. */
const FEWEST_CHARTED = 4;
const LEAST_NAMED_SHARE = 0.01;

function MakeUp({ steps }: { steps: Steps }): JSX.Element {
  const parts = largestParts(steps, LEAST_NAMED_SHARE);
  return (
    <>
      <TypicalBar parts={parts} />
      <div class="legend">
        {parts.map(({ part, share }) => (
          <span key={part}>
            <span class="swatch" style={{ background: partColour(part) }} />
            {SHORT_PART_TEXTS[part]} <strong>{formatShare(share)}</strong>
          </span>
        ))}
      </div>
    </>
  );
}

export function StepsCard({ report: { steps } }: { report: Report }): JSX.Element | null {
  if (!steps) return null;
  const { count, medianNs } = steps;
  const title = (
    <>
      {counted(count, 'step')} <span class="dim clip">{timeTexts(steps).join(' · ')}</span>
    </>
  );
  return (
    <Card title={title} aside={<a href={hrefTo({ view: 'steps' })}>Steps</a>}>
      {count < FEWEST_CHARTED ? (
        <MakeUp steps={steps} />
      ) : (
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
      )}
    </Card>
  );
}
