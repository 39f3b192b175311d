/** A bar for each step. A click, a drag or Enter opens the timeline on the steps. */

import type { JSX } from 'preact';
import { useMemo, useRef, useState } from 'preact/hooks';
import type { Step } from '../../../../analysis/steps/types.ts';
import { SHORT_PART_TEXTS } from '../../../../analysis/steps/wording.ts';
import { formatCount, formatDuration } from '../../../../base/format.ts';
import { type Axis, MARGIN, Plot, tickSpacing } from '../../parts/plot.tsx';
import { hideTip, showTip } from '../../parts/tooltip.tsx';
import { useSize } from '../../parts/use-size.ts';
import { amend, navigate } from '../../state/route.ts';
import { barsOf, marksOf, partColour, type StepBar, stepLines, visibleParts } from './step-bars.ts';
import { Cuts, MARK_ROW_PX, MarkRows, Stacks } from './step-marks.tsx';
import {
  choiceRoute,
  choiceText,
  chosenSteps,
  inOrder,
  lastNumberOf,
  only,
  type StepChoice,
  spanOfSteps,
  timelineRoute,
} from './step-routes.ts';

const NARROWEST_BAR_PX = 2;
const WIDEST_BAR_PX = 72;
const TICK_ROOM_PX = { x: 70, y: 40 };
/** A press that moves less than this is a click, even where bars are narrower. */
const LEAST_DRAG_PX = 4;
const BARS_IN_A_PAGE = 10;

interface Props {
  list: Step[];
  medianNs: number;
  ceilingNs: number;
  heightPx: number;
  /** How many reasons are named below the bars. */
  mostMarks: number;
}

/** Remembers the choice first, so that Back returns to it. */
export function openTimeline(choice: StepChoice): void {
  amend(choiceRoute(choice));
  navigate(timelineRoute(choice));
}

export function choiceLines(choice: StepChoice): string[] {
  if (choice.from === choice.to) return stepLines(choice.to);
  const { startNs, endNs } = spanOfSteps(choice);
  return [`${choiceText(choice)}: ${formatDuration(endNs - startNs)} in all`];
}

/** The axis counts bars, and is labelled with the numbers of steps. */
function stepAxis(bars: StepBar[], slots: number, widthPx: number): Axis {
  const count = lastNumberOf(bars[bars.length - 1].steps.at(-1) as Step);
  const stepsInABar = bars.length > 1 ? bars[1].steps[0].number - 1 : count;
  const spacing = tickSpacing(slots * stepsInABar, widthPx / TICK_ROOM_PX.x);
  const numbers = Array.from({ length: Math.floor(count / spacing) }, (_, index) => (index + 1) * spacing);
  return {
    min: 0,
    max: slots,
    ticks: (spacing > 1 ? [1, ...numbers] : numbers).map((number) => (number - 0.5) / stepsInABar),
    format: (tick) => formatCount(tick * stepsInABar + 0.5),
  };
}

function timeAxis(ceilingNs: number, heightPx: number): Axis {
  const spacingNs = tickSpacing(ceilingNs, heightPx / TICK_ROOM_PX.y);
  return {
    min: 0,
    max: ceilingNs,
    ticks: Array.from({ length: Math.floor(ceilingNs / spacingNs) + 1 }, (_, index) => index * spacingNs),
    format: (ns) => (ns > 0 ? formatDuration(ns).replace(/\.?0* /, (zeros) => (zeros[0] === '.' ? ' ' : zeros)) : '0'),
  };
}

/** All steps of the bars from one to another. */
function across(bars: StepBar[], from: number, to: number): StepChoice {
  const [first, last] = [bars[Math.min(from, to)].steps[0], bars[Math.max(from, to)].steps.at(-1) as Step];
  return from <= to ? { from: first, to: last } : { from: last, to: first };
}

/** The place in the list that a key leads to. */
function placeAfter(key: string, place: number, list: Step[], page: number): number | undefined {
  const places: Record<string, number> = {
    ArrowLeft: place - 1,
    ArrowRight: place + 1,
    PageUp: place - page,
    PageDown: place + page,
    Home: 0,
    End: list.length - 1,
  };
  return Object.hasOwn(places, key) ? Math.max(0, Math.min(places[key], list.length - 1)) : undefined;
}

export function StepChart({ list, medianNs, ceilingNs, heightPx, mostMarks }: Props): JSX.Element {
  const box = useRef<HTMLDivElement>(null);
  const widthPx = Math.max(1, useSize(box).widthPx - MARGIN.left - MARGIN.right);
  const bars = useMemo(() => barsOf(list, Math.floor(widthPx / NARROWEST_BAR_PX)), [list, widthPx]);
  const marks = useMemo(() => marksOf(bars, medianNs, mostMarks), [bars, medianNs, mostMarks]);
  const parts = useMemo(() => visibleParts(list), [list]);
  const [pointed, setPointed] = useState<StepChoice>();
  const pressed = useRef<{ bar: number; xPx: number } | undefined>(undefined);
  const slots = Math.max(bars.length, widthPx / WIDEST_BAR_PX);
  const chosen = chosenSteps(list);
  const barOf = (step: Step): number => Math.floor(list.indexOf(step) / bars[0].steps.length);

  const slotAt = ({ clientX }: PointerEvent): number =>
    ((clientX - (box.current?.getBoundingClientRect().left ?? 0) - MARGIN.left) / widthPx) * slots;
  const barAt = (event: PointerEvent): number => Math.max(0, Math.min(Math.floor(slotAt(event)), bars.length - 1));
  /** A few bars leave room on the right, which stands for no step. */
  const isPastBars = (event: PointerEvent): boolean => bars.length < slots && slotAt(event) > bars.length;
  const choiceAt = (event: PointerEvent): StepChoice => {
    const [from, bar] = [pressed.current, barAt(event)];
    const isDrag = from && Math.abs(event.clientX - from.xPx) >= LEAST_DRAG_PX;
    return isDrag ? across(bars, from.bar, bar) : only(bars[from?.bar ?? bar].shown);
  };
  const onPointerDown = (event: PointerEvent): void => {
    if (event.button !== 0 || isPastBars(event)) return;
    box.current?.setPointerCapture(event.pointerId);
    pressed.current = { bar: barAt(event), xPx: event.clientX };
  };
  const letGo = (): void => {
    pressed.current = undefined;
    setPointed(undefined);
    hideTip();
  };
  const onPointerMove = (event: PointerEvent): void => {
    if (!pressed.current && isPastBars(event)) {
      letGo();
      return;
    }
    const choice = choiceAt(event);
    const { steps } = bars[barAt(event)];
    const among = choiceText({ from: steps[0], to: steps.at(-1) as Step }).toLowerCase();
    setPointed(choice);
    const isOneOfSeveral = steps.length > 1 && choice.from === choice.to;
    showTip(event, ...choiceLines(choice), isOneOfSeveral ? `It is the slowest of ${among}.` : undefined);
  };
  const onPointerUp = (event: PointerEvent): void => {
    if (pressed.current) openTimeline(choiceAt(event));
    letGo();
  };
  const onKeyDown = (event: KeyboardEvent): void => {
    if (event.altKey || event.ctrlKey || event.metaKey) return;
    const page = BARS_IN_A_PAGE * bars[0].steps.length;
    const place = placeAfter(event.key, chosen ? list.indexOf(chosen.to) : -1, list, page);
    if (event.key === 'Enter') openTimeline(chosen ?? only(list[0]));
    else if (event.key === 'Escape' && pressed.current) letGo();
    else if (place === undefined) return;
    else amend(choiceRoute({ from: event.shiftKey && chosen ? chosen.from : list[place], to: list[place] }));
    event.preventDefault();
  };

  const marksPx = marks.length * MARK_ROW_PX;
  return (
    <>
      <div
        ref={box}
        class="step-chart"
        style={{ paddingBottom: `${marksPx}px` }}
        role="slider"
        tabIndex={0}
        aria-label="Steps"
        aria-valuemin={1}
        aria-valuemax={lastNumberOf(list[list.length - 1])}
        aria-valuenow={chosen?.to.number ?? 1}
        aria-valuetext={choiceLines(chosen ?? only(list[0])).join('; ')}
        {...{ onPointerDown, onPointerMove, onPointerUp, onKeyDown }}
        onPointerLeave={letGo}
        onPointerCancel={letGo}
      >
        <Plot
          label="Time of each step"
          heightPx={heightPx}
          x={stepAxis(bars, slots, widthPx)}
          y={timeAxis(ceilingNs, heightPx)}
        >
          {(toX, toY) => {
            const band = (choice: StepChoice | undefined, name: string): JSX.Element | undefined => {
              if (!choice) return undefined;
              const [first, last] = inOrder(choice).map(barOf);
              const size = { width: toX(last + 1) - toX(first), height: toY(0) - toY(ceilingNs) };
              return <rect class={name} x={toX(first)} y={toY(ceilingNs)} {...size} />;
            };
            return (
              <>
                <Stacks {...{ bars, ceilingNs, toX, toY }} />
                <Cuts {...{ bars, ceilingNs, toX, toY }} />
                <line class="median" x1={toX(0)} x2={toX(slots)} y1={toY(medianNs)} y2={toY(medianNs)} />
                {band(chosen, 'chosen')}
                {band(pointed, 'pointed')}
                <MarkRows marks={marks} toX={toX} topPx={heightPx} rightPx={toX(slots) + MARGIN.right} />
              </>
            );
          }}
        </Plot>
      </div>
      <div class="legend">
        <span>
          <span class="median-swatch" />
          median {formatDuration(medianNs)}
        </span>
        {parts.map((part) => (
          <span key={part}>
            <span class="swatch" style={{ background: partColour(part) }} />
            {SHORT_PART_TEXTS[part]}
          </span>
        ))}
        {bars.some(({ shown }) => !shown.partsNs) && (
          <span>
            <span class="swatch" style={{ background: 'var(--step-unsplit)' }} />
            not split into parts
          </span>
        )}
      </div>
    </>
  );
}
