/** Axes and a grid, around marks that the caller draws. */
import type { ComponentChildren, JSX } from 'preact';
import { useRef } from 'preact/hooks';
import { useSize } from './use-size.ts';

export interface Axis {
  min: number;
  max: number;
  isLog?: boolean;
  ticks: number[];
  format: (value: number) => string;
  title?: string;
}

export type Scale = (value: number) => number;

export const MARGIN = { left: 48, right: 26, top: 14, bottom: 22, title: 16 };

/** The least of 1, 2 and 5 times a power of ten that cuts a length into at most so many pieces. */
export function tickSpacing(length: number, most: number): number {
  const least = Math.max(1, length / Math.max(1, most));
  const power = 10 ** Math.floor(Math.log10(least));
  return power * ([1, 2, 5].find((factor) => factor * power >= least) ?? 10);
}

function scaleOf({ min, max, isLog }: Axis, fromPx: number, toPx: number): Scale {
  const along = isLog ? Math.log : Number;
  return (value) => fromPx + ((toPx - fromPx) * (along(value) - along(min))) / (along(max) - along(min) || 1);
}

interface Props {
  label: string;
  x: Axis;
  y: Axis;
  heightPx?: number;
  children: (x: Scale, y: Scale) => ComponentChildren;
}

export function Plot({ label, x, y, heightPx = 150, children }: Props): JSX.Element {
  const box = useRef<HTMLDivElement>(null);
  const { widthPx } = useSize(box);
  const rightPx = widthPx - MARGIN.right;
  const bottomPx = heightPx - MARGIN.bottom - (x.title ? MARGIN.title : 0);
  const toX = scaleOf(x, MARGIN.left, rightPx);
  const toY = scaleOf(y, bottomPx, MARGIN.top);
  return (
    <div ref={box} class="plot" style={{ height: `${heightPx}px` }}>
      {widthPx > 0 && (
        <svg width={widthPx} height={heightPx} aria-label={label}>
          {y.ticks.map((tick) => (
            <g key={tick}>
              <line class="grid" x1={MARGIN.left} x2={rightPx} y1={toY(tick)} y2={toY(tick)} />
              <text x={MARGIN.left - 6} y={toY(tick) + 4} text-anchor="end">
                {y.format(tick)}
              </text>
            </g>
          ))}
          {x.ticks.map((tick) => (
            <text
              key={tick}
              x={toX(tick)}
              y={bottomPx + 16}
              text-anchor={toX(tick) > rightPx - 1 && x.format(tick).length > 7 ? 'end' : 'middle'}
            >
              {x.format(tick)}
            </text>
          ))}
          {x.title && (
            <text x={(MARGIN.left + rightPx) / 2} y={heightPx - 4} text-anchor="middle">
              {x.title}
            </text>
          )}
          {y.title && (
            <text x={MARGIN.left + 4} y={MARGIN.top - 4}>
              {y.title}
            </text>
          )}
          {children(toX, toY)}
        </svg>
      )}
    </div>
  );
}
