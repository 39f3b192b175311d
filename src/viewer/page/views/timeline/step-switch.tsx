/** Names the steps that the timeline is on, and moves to their neighbours. */

import type { JSX } from 'preact';
import type { Step } from '../../../../analysis/steps/types.ts';
import type { Span } from '../../../../analysis/timeline/types.ts';
import { useCommands } from '../../state/commands.ts';
import { ask } from '../../state/profile.ts';
import { amend, hrefTo, route } from '../../state/route.ts';
import { markText } from '../steps/step-bars.ts';
import {
  choiceText,
  chosenSteps,
  inOrder,
  only,
  type StepChoice,
  spanOfSteps,
  timelineRoute,
} from '../steps/step-routes.ts';

function Switch({ list, chosen }: { list: Step[]; chosen: StepChoice }): JSX.Element {
  const [first, last] = inOrder(chosen);
  const previous: Step | undefined = list[list.indexOf(first) - 1];
  const next: Step | undefined = list[list.indexOf(last) + 1];
  const goTo = (step: Step | undefined): void => step && amend(timelineRoute(only(step)));
  useCommands([
    { title: 'Frame the previous step', key: '[', run: () => goTo(previous) },
    { title: 'Frame the next step', key: ']', run: () => goTo(next) },
  ]);
  const mark = first === last && markText(first);
  return (
    <>
      <button type="button" aria-label="Previous step" disabled={!previous} onClick={() => goTo(previous)}>
        ‹
      </button>
      <a href={hrefTo({ view: 'steps' })}>{choiceText(chosen)}</a>
      <button type="button" aria-label="Next step" disabled={!next} onClick={() => goTo(next)}>
        ›
      </button>
      {mark && (
        <span class="pill hot clip" title={mark}>
          {mark}
        </span>
      )}
    </>
  );
}

/** It is shown while the chosen steps are the timeline's selection. */
export function StepSwitch({ range }: { range?: Span }): JSX.Element | null {
  const list = range && route.value.steps ? ask('steps').value : undefined;
  const chosen = list && chosenSteps(list);
  if (!chosen) return null;
  const { startNs, endNs } = spanOfSteps(chosen);
  return startNs === range?.startNs && endNs === range.endNs ? <Switch list={list} chosen={chosen} /> : null;
}
