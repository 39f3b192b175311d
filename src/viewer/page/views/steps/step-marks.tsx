/** The shapes of the chart of steps. Bars of one colour are one path, so that hundreds of them stay cheap. */

import type { JSX } from 'preact';
import { STEP_PARTS } from '../../../../analysis/steps/types.ts';
import { formatDuration } from '../../../../base/format.ts';
import type { Scale } from '../../parts/plot.tsx';
import { type MarkedBars, partColour, type StepBar } from './step-bars.ts';

export const MARK_ROW_PX = 24;
/** The labels' font is about this wide. */
const LETTER_PX = 6;
const GAP_SHARE = 0.18;
const WIDEST_GAP_PX = 12;
/** Bars narrower than this touch, since gaps between them would shimmer. */
const NARROWEST_WITH_GAP_PX = 4;
const BREAK_DEPTH_PX = 9;

/** `toX` takes a bar's index to its left edge. */
interface Scales {
  toX: Scale;
  toY: Scale;
}

function sidesOf(toX: Scale, bar: number): [leftPx: number, rightPx: number] {
  const slotPx = toX(1) - toX(0);
  const gapPx = slotPx < NARROWEST_WITH_GAP_PX ? 0 : Math.min(WIDEST_GAP_PX, Math.max(1, slotPx * GAP_SHARE));
  return [Math.round(toX(bar) + gapPx / 2), Math.round(toX(bar + 1) + gapPx / 2) - Math.round(gapPx)];
}

function box(toX: Scale, bar: number, topPx: number, bottomPx: number): string {
  const [leftPx, rightPx] = sidesOf(toX, bar);
  return `M${leftPx} ${topPx.toFixed(1)}H${rightPx}V${bottomPx.toFixed(1)}H${leftPx}Z`;
}

/** A cut bar keeps the proportions of its parts. */
export function Stacks({ bars, ceilingNs, toX, toY }: Scales & { bars: StepBar[]; ceilingNs: number }): JSX.Element {
  const paths = STEP_PARTS.map(() => '');
  let unsplit = '';
  for (const [bar, { shown }] of bars.entries()) {
    const { durationNs, partsNs } = shown;
    const scale = durationNs > ceilingNs ? ceilingNs / durationNs : 1;
    if (!partsNs) unsplit += box(toX, bar, toY(durationNs * scale), toY(0));
    let belowNs = 0;
    for (const [column, part] of STEP_PARTS.entries()) {
      const timeNs = (partsNs?.[part] ?? 0) * scale;
      if (timeNs > 0) paths[column] += box(toX, bar, toY(belowNs + timeNs), toY(belowNs));
      belowNs += timeNs;
    }
  }
  return (
    <g class="stacks">
      {unsplit && <path d={unsplit} fill="var(--step-unsplit)" />}
      {STEP_PARTS.map(
        (part, column) =>
          paths[column] && <path key={part} data-part={part} d={paths[column]} fill={partColour(part)} />,
      )}
    </g>
  );
}

/** A break through each cut bar, and its time above it. Where labels would collide, the longer step keeps its own. */
export function Cuts({ bars, ceilingNs, toX, toY }: Scales & { bars: StepBar[]; ceilingNs: number }): JSX.Element {
  const cut = [...bars.entries()].filter(([, { shown }]) => shown.durationNs > ceilingNs);
  const labels: { text: string; xPx: number }[] = [];
  for (const [bar, { shown }] of cut.toSorted(([, a], [, b]) => b.shown.durationNs - a.shown.durationNs)) {
    const text = formatDuration(shown.durationNs);
    const xPx = Math.max(toX(bar + 0.5), toX(0) + (text.length * LETTER_PX) / 2);
    const isApart = (other: (typeof labels)[number]): boolean =>
      Math.abs(other.xPx - xPx) > ((other.text.length + text.length) / 2 + 1) * LETTER_PX;
    if (labels.every(isApart)) labels.push({ text, xPx });
  }
  const breakPx = toY(ceilingNs) + BREAK_DEPTH_PX;
  const breaks = cut.map(([bar]) => {
    const [leftPx, rightPx] = sidesOf(toX, bar);
    return `M${leftPx} ${breakPx + 2}L${rightPx} ${breakPx - 2}v3L${leftPx} ${breakPx + 5}Z`;
  });
  return (
    <g class="cuts">
      <path d={breaks.join('')} />
      {labels.map(({ text, xPx }) => (
        <text key={xPx} x={xPx} y={toY(ceilingNs) - 4} text-anchor="middle">
          {text}
        </text>
      ))}
    </g>
  );
}

/** A row for each reason, with a tick below each of its bars. */
export function MarkRows({
  marks,
  toX,
  topPx,
  rightPx,
}: {
  marks: MarkedBars[];
  toX: Scale;
  topPx: number;
  rightPx: number;
}): JSX.Element {
  return (
    <>
      {marks.map(({ text, isWarmUp, bars }, row) => {
        const yPx = topPx + row * MARK_ROW_PX;
        const xPx = Math.max(0, Math.min(sidesOf(toX, bars[0])[0], rightPx - text.length * LETTER_PX));
        return (
          <g key={text} class={isWarmUp ? 'mark is-warm-up' : 'mark'}>
            <line class="grid" x1={toX(bars[0])} x2={toX(bars[bars.length - 1])} y1={yPx + 2.5} y2={yPx + 2.5} />
            <path d={bars.map((bar) => box(toX, bar, yPx, yPx + 5)).join('')} />
            <text x={xPx} y={yPx + 17}>
              {text}
            </text>
          </g>
        );
      })}
    </>
  );
}
