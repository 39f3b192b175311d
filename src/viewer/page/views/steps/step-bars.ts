/** What the chart of steps draws, apart from pixels. */

import { STEP_PARTS, type Step, type StepPart } from '../../../../analysis/steps/types.ts';
import { REASON_TEXTS, SHORT_PART_TEXTS } from '../../../../analysis/steps/wording.ts';
import { groupBy, maxBy, sumOf } from '../../../../base/collections.ts';
import { counted, formatDuration, formatShare } from '../../../../base/format.ts';
import { choiceText, only } from './step-routes.ts';

/** A bar of more than so many medians is cut short, since it would flatten the others. */
const MOST_MEDIANS = 4;
/** A cut bar stands this much higher than any whole one. */
const HEADROOM = 1.25;
const LEAST_TOLD_SHARE = 0.01;
const MOST_TOLD_PARTS = 6;

/** Where steps outnumber the bars that fit, a bar stands for several and shows the slowest, so that none of those hides. */
export interface StepBar {
  steps: Step[];
  shown: Step;
}

/** The bars that have steps which are slow for one reason. */
export interface MarkedBars {
  text: string;
  isWarmUp: boolean;
  bars: number[];
}

export function barsOf(list: Step[], most: number): StepBar[] {
  const size = Math.ceil(list.length / Math.max(1, most));
  return Array.from({ length: Math.ceil(list.length / size) }, (_, index) => {
    const steps = list.slice(index * size, (index + 1) * size);
    return { steps, shown: maxBy(steps, ({ durationNs }) => durationNs) as Step };
  });
}

export const longestNsOf = (list: Step[]): number => maxBy(list, ({ durationNs }) => durationNs)?.durationNs ?? 0;

/** The time at which bars are cut, or that of the longest if none needs to be. */
export function ceilingNsOf(list: Step[], medianNs: number): number {
  const whole = list.filter(({ durationNs }) => durationNs <= MOST_MEDIANS * medianNs);
  return Math.min(longestNsOf(list), HEADROOM * longestNsOf(whole) || Infinity);
}

/** "warm-up: compiling or loading code". A typical step has no such text. */
export function markText({ kind, reason }: Step): string | undefined {
  if (kind === 'typical') return undefined;
  return reason === undefined || reason === 'unknown' ? kind : `${kind}: ${REASON_TEXTS[reason]}`;
}

/** The marks that cost most, in the order in which they begin. */
export function marksOf(bars: StepBar[], medianNs: number, most: number): MarkedBars[] {
  const marked = bars.flatMap(({ steps }, bar) => steps.flatMap((step) => (markText(step) ? [{ step, bar }] : [])));
  const excessNsOf = (group: typeof marked): number =>
    sumOf(group, ({ step }) => step.count * (step.durationNs - medianNs));
  return [...groupBy(marked, ({ step }) => markText(step) as string)]
    .sort(([, a], [, b]) => excessNsOf(b) - excessNsOf(a))
    .slice(0, most)
    .sort(([, [a]], [, [b]]) => a.step.number - b.step.number)
    .map(([text, group]) => ({
      text,
      isWarmUp: group[0].step.kind === 'warm-up',
      bars: [...new Set(group.map(({ bar }) => bar))],
    }));
}

export const partColour = (part: StepPart): string => `var(--step-${part})`;

/** The parts that some step has enough of to be seen. */
export function visibleParts(list: Step[]): StepPart[] {
  return STEP_PARTS.filter((part) =>
    list.some(({ partsNs, durationNs }) => partsNs && partsNs[part] > LEAST_TOLD_SHARE * durationNs),
  );
}

/** A step in words: a heading, why it is slow, and its largest parts. */
export function stepLines(step: Step): string[] {
  const { durationNs, count, launches = 0, partsNs } = step;
  const held = Math.round(launches) > 0 ? `, ${counted(Math.round(launches), 'kernel')}` : '';
  const parts = STEP_PARTS.map((part) => ({ part, timeNs: partsNs?.[part] ?? 0 }))
    .filter(({ timeNs }) => timeNs > LEAST_TOLD_SHARE * durationNs)
    .sort((a, b) => b.timeNs - a.timeNs)
    .slice(0, MOST_TOLD_PARTS);
  return [
    `${choiceText(only(step))}: ${formatDuration(durationNs)}${held}${count > 1 ? ' on average' : ''}`,
    markText(step) ?? [],
    parts.map(
      ({ part, timeNs }) => `${formatShare(timeNs / durationNs)} ${SHORT_PART_TEXTS[part]} (${formatDuration(timeNs)})`,
    ),
  ].flat();
}
