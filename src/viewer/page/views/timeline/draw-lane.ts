/** Draws the slices of one lane, and finds the one at a point. */
import { type Label, type Slice, sliceAt } from '../../../../analysis/timeline/types.ts';
import type { Brush } from './brush.ts';
import type { Row } from './layout.ts';
import type { Piece } from './tile-cache.ts';
import type { Viewport } from './viewport.ts';

export interface LaneStyle {
  isFaded: (label: Label) => boolean;
  /** Told of each slice in sight. Its correlation is -1 if it has none, or stands for several events. */
  onSlice: (correlation: number, startNs: number, endNs: number) => void;
}

const PADDING_PX = 2;
const FADED = 0.16;
const REACH_PX = 4;
/** Copies and fills are lower than kernels, so that they differ in more than hue. */
const TRANSFER_INSET_PX = 4;

/** Of two that overlap, the later is drawn in the lower half. */
const overlaps = (x0: number, reachedPx: number): boolean => x0 < reachedPx - 3;

export function drawLane(
  brush: Brush,
  view: Viewport,
  row: Row,
  rowTopPx: number,
  pieces: Piece[],
  style: LaneStyle,
): void {
  const scale = view.widthPx / view.lengthNs;
  const ink = brush.colour('on-colour');
  const captions: Parameters<Brush['text']>[] = [];
  for (const { tile, startNs: pieceStartNs, endNs: pieceEndNs } of pieces) {
    const [first, end] = tile?.lanes.get(row.lane as number) ?? [0, 0];
    if (!tile) continue;
    const { startNs, endNs, count, busyNs, label: labelOf, labels, correlation } = tile.slices;
    const [leftPx, rightPx] = [
      Math.max(0, Math.round(view.xOf(pieceStartNs))),
      Math.min(view.widthPx, Math.round(view.xOf(pieceEndNs))),
    ];
    let reachedPx = -Infinity;
    for (let at = first; at < end; at++) {
      const label = labels[labelOf[at]];
      const x0 = Math.floor((startNs[at] - view.startNs) * scale);
      if (x0 > rightPx) break;
      // Samples of one function in a row read as one stretch.
      const isSample = label.kind === 'cpu' || label.kind === 'blocked';
      while (
        isSample &&
        at + 1 < end &&
        labelOf[at + 1] === labelOf[at] &&
        startNs[at + 1] - endNs[at] < busyNs[at] / count[at] / 2
      )
        at++;
      const x1 = Math.max(x0 + 1, Math.round((endNs[at] - view.startNs) * scale));
      const isLower = !isSample && count[at] === 1 && overlaps(x0, reachedPx);
      reachedPx = Math.max(reachedPx, x1);
      if (x1 <= leftPx) continue;
      const insetPx = PADDING_PX + (label.kind === 'copy' || label.kind === 'fill' ? TRANSFER_INSET_PX : 0);
      const bottom = rowTopPx + row.heightPx - insetPx;
      const top = isLower ? rowTopPx + row.heightPx / 2 : rowTopPx + insetPx;
      const isFaded = style.isFaded(label);
      const isSparse = count[at] > 1 && !isSample && 2 * busyNs[at] < endNs[at] - startNs[at];
      const from = Math.max(x0, leftPx);
      // A pixel between wide neighbours tells them apart.
      const to = Math.min(x1 - x0 > 4 && count[at] === 1 ? x1 - 1 : x1, rightPx);
      if (isLower) brush.rect(from, top - 1, to - from, 1, brush.colour('surface'));
      if (to > from)
        brush.rect(
          from,
          top,
          to - from,
          bottom - top,
          brush.colourOfLabel(label),
          isFaded ? FADED : isSparse ? 0.55 : 1,
        );
      const isItsFirstPiece = x0 >= leftPx || leftPx === 0;
      if (!isItsFirstPiece || x0 === rightPx) continue;
      style.onSlice(correlation[at], startNs[at], endNs[at]);
      if (x1 - x0 > 20 && (count[at] === 1 || isSample)) {
        const colour = isFaded || label.kind === 'blocked' ? brush.colour('dim') : ink;
        captions.push([
          label.name,
          Math.max(x0, 0),
          Math.min(x1, view.widthPx),
          (top + bottom) / 2,
          colour,
          isFaded ? 0.6 : 1,
        ]);
      }
    }
  }
  for (const caption of captions) brush.text(...caption);
}

/** The nearest within a few pixels, so that the smallest can be hit. Of several under the point, the last to start. */
export function sliceNear(view: Viewport, lane: number, pieces: Piece[], xPx: number): Slice | undefined {
  let best: Slice | undefined;
  let bestPx = REACH_PX;
  for (const { tile, startNs, endNs } of pieces) {
    if (!tile || xPx + REACH_PX < view.xOf(startNs) || xPx - REACH_PX > view.xOf(endNs)) continue;
    const [first, end] = tile.lanes.get(lane) ?? [0, 0];
    for (let at = first; at < end; at++) {
      const awayPx = Math.max(0, view.xOf(tile.slices.startNs[at]) - xPx, xPx - view.xOf(tile.slices.endNs[at]));
      if (awayPx <= bestPx) [best, bestPx] = [sliceAt(tile.slices, at), awayPx];
    }
  }
  return best;
}
