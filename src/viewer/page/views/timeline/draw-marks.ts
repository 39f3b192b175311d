/** Draws all on the timeline that is not a lane's slices: the ruler, series, gaps, arrows, path and minimap. */

import type { Lane, Series, Span } from '../../../../analysis/timeline/types.ts';
import { activityText, type Gap } from '../../../../analysis/utilization/gaps.ts';
import { formatBytes, formatCount, formatDuration } from '../../../../base/format.ts';
import type { LaneIndex, LanePath } from '../../../protocol/queries.ts';
import { momentText } from '../../parts/moment-text.ts';
import { tickSpacing } from '../../parts/plot.tsx';
import type { Brush } from './brush.ts';
import type { Piece } from './tile-cache.ts';
import type { Viewport } from './viewport.ts';

const TICK_SPACING_PX = 130;
const PATH_PX = 4;
const LEAST_BAR_PX = 2;

export function ticksOf(view: Viewport): { stepNs: number; timesNs: number[] } {
  const stepNs = tickSpacing(view.lengthNs, view.widthPx / TICK_SPACING_PX);
  const first = Math.ceil(view.startNs / stepNs);
  return {
    stepNs,
    timesNs: Array.from(
      { length: Math.floor(view.endNs / stepNs) - first + 1 },
      (_, offset) => (first + offset) * stepNs,
    ),
  };
}

export function drawRuler(brush: Brush, view: Viewport, heightPx: number): void {
  const { stepNs, timesNs } = ticksOf(view);
  brush.begin(view.widthPx, heightPx);
  for (const timeNs of timesNs) {
    const x = Math.round(view.xOf(timeNs));
    brush.rect(x, 4, 1, heightPx, brush.colour('line'));
    brush.text(momentText(timeNs, stepNs, view.endNs), x, Infinity, heightPx / 2, brush.colour('dim'));
  }
}

export function seriesText({ unit }: Series, value: number): string {
  return unit === 'bytes' ? formatBytes(value) : `${formatCount(value)}${unit === '%' ? '' : ' '}${unit}`;
}

export const peakOf = ({ values }: Series): number => Math.max(...values);

export function drawSeries(brush: Brush, view: Viewport, series: Series, topPx: number, heightPx: number): void {
  const { timesNs, values } = series;
  const scale = (heightPx - 5) / (series.unit === '%' ? 100 : peakOf(series) || 1);
  const xAt = (index: number): number =>
    Math.round(Math.max(0, Math.min(view.widthPx, view.xOf(timesNs[index] ?? view.limits.endNs))));
  // Values that share a pixel are drawn as their peak, so that no spike is lost.
  let peak = 0;
  for (const [index, value] of values.entries()) {
    const x0 = xAt(index);
    const x1 = xAt(index + 1);
    peak = x0 > 0 ? Math.max(peak, value) : value;
    if (x1 === x0) continue;
    for (const [from, to, level] of [
      [x0, x0 + 1, peak],
      [x0 + 1, x1, value],
    ]) {
      const top = Math.round(topPx + heightPx - 2 - level * scale);
      brush.rect(from, top, to - from, topPx + heightPx - 1 - top, brush.colour('series-fill'));
      brush.rect(from, top, to - from, 1, brush.colour('series'));
    }
    peak = 0;
  }
}

export function drawGaps(brush: Brush, view: Viewport, gaps: Gap[], topPx: number, heightPx: number): void {
  for (const { startNs, durationNs, cause } of gaps) {
    const x0 = Math.max(0, view.xOf(startNs));
    const x1 = Math.min(view.widthPx, view.xOf(startNs + durationNs));
    if (x1 <= x0) continue;
    brush.rect(Math.floor(x0), topPx + 2, Math.max(1, Math.round(x1 - x0)), heightPx - 4, brush.colour('gap'));
    brush.text(
      `${formatDuration(durationNs)}${cause ? `: ${activityText(cause)}` : ''}`,
      x0,
      x1,
      topPx + heightPx / 2,
      brush.colour('text'),
    );
  }
}

export function drawOutline(
  brush: Brush,
  view: Viewport,
  { startNs, endNs }: Span,
  topPx: number,
  heightPx: number,
  colour: string,
): void {
  const x0 = Math.max(-9, view.xOf(startNs));
  const x1 = Math.min(view.widthPx + 9, view.xOf(endNs));
  if (x1 < x0) return;
  brush.use(colour);
  Object.assign(brush.context, { strokeStyle: colour, lineWidth: 2 });
  brush.context.strokeRect(Math.round(x0), topPx + 1, Math.max(1, Math.round(x1 - x0)), heightPx - 2);
}

/** Draws an arrow from a call to the start of its work. */
export function drawArrow(
  brush: Brush,
  [x0, y0]: [number, number],
  [x1, y1]: [number, number],
  isStrong: boolean,
): void {
  const { context } = brush;
  const colour = brush.colour(isStrong ? 'text' : 'dim');
  const clamped = (x: number): number => Math.max(-4000, Math.min(8000, x));
  const from = clamped(x0);
  const to = clamped(x1);
  const headPx = isStrong ? 7 : 5;
  const down = Math.sign(y1 - y0) || 1;
  brush.use(colour, isStrong ? 1 : 0.45);
  Object.assign(context, { strokeStyle: colour, lineWidth: isStrong ? 1.5 : 1 });
  context.beginPath();
  context.moveTo(from, y0);
  context.bezierCurveTo(from, (y0 + y1) / 2, to, (y0 + y1) / 2, to, y1 - down * headPx);
  context.stroke();
  context.beginPath();
  context.moveTo(to, y1);
  for (const side of [-1, 1]) context.lineTo(to + side * headPx * 0.55, y1 - down * headPx);
  context.fill();
}

/** A line along the foot of each segment's row, which steps from row to row where there is room. */
export function drawPath(
  brush: Brush,
  view: Viewport,
  segments: LanePath['segments'],
  footOf: (lane: LaneIndex) => number | undefined,
): void {
  const colour = brush.colour('hot');
  const reachedPx = new Map<LaneIndex, number>();
  let last: { xPx: number; footPx?: number } = { xPx: -Infinity };
  for (const { startNs, endNs, lane } of segments) {
    if (startNs > view.endNs) break;
    const footPx = footOf(lane);
    const x0 = Math.floor(view.xOf(startNs));
    const x1 = Math.min(view.widthPx, Math.ceil(view.xOf(endNs)));
    if (footPx === undefined) continue;
    const from = Math.max(x0, reachedPx.get(lane) ?? 0);
    if (x1 > from) brush.rect(from, footPx - PATH_PX, x1 - from, PATH_PX, colour);
    reachedPx.set(lane, Math.max(from, x1));
    if (footPx === last.footPx) continue;
    if (last.footPx !== undefined && x0 - last.xPx > PATH_PX)
      brush.rect(x0, Math.min(footPx, last.footPx), 1, Math.abs(footPx - last.footPx), colour, 0.6);
    last = { xPx: x0, footPx };
  }
}

/** How busy the GPUs are over the whole run, above the host's calls. */
export function drawMinimap(
  brush: Brush,
  { limits, widthPx }: Viewport,
  heightPx: number,
  lanes: Lane[],
  pieces: Piece[],
): void {
  const pixelNs = (limits.endNs - limits.startNs) / widthPx;
  const busy = { stream: new Float32Array(Math.ceil(widthPx)), call: new Float32Array(Math.ceil(widthPx)) };
  for (const { tile, startNs: fromNs, endNs: toNs } of pieces) {
    for (const [slice, lane] of tile?.slices.lane.entries() ?? []) {
      const { family } = lanes[lane];
      if (!tile || (family !== 'stream' && family !== 'call')) continue;
      const startNs = tile.slices.startNs[slice];
      const endNs = tile.slices.endNs[slice] + 1;
      const [x0, x1] = [Math.max(startNs, fromNs), Math.min(endNs, toNs)].map(
        (timeNs) => (timeNs - limits.startNs) / pixelNs,
      );
      const density = (tile.slices.busyNs[slice] + 1) / (endNs - startNs);
      for (let x = Math.floor(x0); x < x1; x++) busy[family][x] += density * (Math.min(x1, x + 1) - Math.max(x0, x));
    }
  }
  brush.begin(widthPx, heightPx, 'sunken');
  const bands = [
    [busy.stream, 'kernel', heightPx * 0.7, heightPx * 0.6],
    [busy.call, 'call', heightPx - 1, heightPx * 0.2],
  ] as const;
  for (const [levels, colour, bottomPx, roomPx] of bands) {
    const most = Math.max(1, ...levels);
    for (const [x, level] of levels.entries()) {
      const barPx = Math.max(LEAST_BAR_PX, (roomPx * level) / most);
      if (level > 0) brush.rect(x, bottomPx - barPx, 1, barPx, brush.colour(colour));
    }
  }
}
