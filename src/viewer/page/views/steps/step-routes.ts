/** How steps are named in the URL, and how they lead into the timeline. */

import type { Step } from '../../../../analysis/steps/types.ts';
import type { Span } from '../../../../analysis/timeline/types.ts';
import { formatCount } from '../../../../base/format.ts';
import { pairText, type Route, route } from '../../state/route.ts';
import { rangeRoute } from '../timeline/selection.ts';

/** The timeline shows this share of the steps' length on each side of them. */
const ROOM = 0.04;

/** A run of steps. A drag or the keys move `to`, which may thus come before `from`. */
export interface StepChoice {
  from: Step;
  to: Step;
}

export const only = (step: Step): StepChoice => ({ from: step, to: step });

export function inOrder({ from, to }: StepChoice): [first: Step, last: Step] {
  return from.number <= to.number ? [from, to] : [to, from];
}

export const lastNumberOf = ({ number, count }: Step): number => number + count - 1;

export function stepNumbered(list: Step[], number: number): Step | undefined {
  return list.find((step) => step.number <= number && number <= lastNumberOf(step));
}

export function chosenSteps(list: Step[]): StepChoice | undefined {
  const ends = route.value.steps?.split(',').map((number) => stepNumbered(list, Number(number))) ?? [];
  const [from, to] = [ends[0], ends.at(-1)];
  return from && to && { from, to };
}

export function choiceRoute({ from, to }: StepChoice): Route {
  return { steps: from === to ? String(from.number) : pairText(from.number, to.number) };
}

/** "Step 3", or "Steps 3 to 9". */
export function choiceText(choice: StepChoice): string {
  const [first, last] = inOrder(choice);
  const [from, to] = [first.number, lastNumberOf(last)].map(formatCount);
  return from === to ? `Step ${from}` : `Steps ${from} to ${to}`;
}

export function spanOfSteps(choice: StepChoice): Span {
  const [first, last] = inOrder(choice);
  return { startNs: Math.round(first.startNs), endNs: Math.round(last.startNs + last.count * last.durationNs) };
}

/** Selects the steps' time on the GPU. The frame also takes in their first launches, unless the host ran far ahead. */
export function timelineRoute(choice: StepChoice): Route {
  const span = spanOfSteps(choice);
  const lengthNs = span.endNs - span.startNs;
  const leadNs = span.startNs - (inOrder(choice)[0].hostStartNs ?? span.startNs);
  const startNs = span.startNs - (leadNs > 0 && leadNs <= lengthNs ? leadNs : 0);
  const window = pairText(startNs - ROOM * lengthNs, span.endNs + ROOM * lengthNs);
  return { view: 'timeline', ...choiceRoute(choice), ...rangeRoute(span), window };
}
