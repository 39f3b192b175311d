/**
 * Draws the slices of one lane, and finds the one at a point.
 *
 * A lane is drawn piece by piece, each clipped to its own span, so a slice that crosses tiles is not drawn twice. Every
 * slice is at least a pixel wide. A merged slice that is mostly idle is paler. Captions are drawn last, above all
 * slices.
 */

import { type Label, type Slice, sliceAt } from '../../../../analysis/timeline/types.ts';
import type { LaneIndex } from '../../../protocol/queries.ts';
import type { Brush } from './brush.ts';
import type { Row } from './layout.ts';
import type { Piece } from './tile-cache.ts';
import type { Viewport } from './viewport.ts';

export interface LaneStyle {
  isFaded: (label: Label) => boolean;
  /** Is called for each slice in sight. The correlation is -1 if it has none, or stands for several events. */
  onSlice: (correlation: number, startNs: number, endNs: number) => void;
}

const PADDING_PX = 2;
const FADED_ALPHA = 0.16;
const SPARSE_ALPHA = 0.55;
const REACH_PX = 4;
/** Memcpys and memsets are drawn lower than kernels, so that they differ in more than hue. */
const TRANSFER_INSET_PX = 4;

/** Of two slices that overlap, the later is drawn in the lower half. */
const overlaps = (x0: number, reachedPx: number): boolean => x0 < reachedPx - 3;

export function drawLane(
  brush: Brush,
  view: Viewport,
  row: Row,
  rowTopPx: number,
  pieces: Piece[],
  style: LaneStyle,
): void {
  const pxPerNs = view.widthPx / view.lengthNs;
  const ink = brush.colour('on-colour');
  const captions: Parameters<Brush['text']>[] = [];
  for (const { tile, startNs: pieceStartNs, endNs: pieceEndNs } of pieces) {
    if (!tile) continue;
    const [first, end] = tile.lanes.get(row.lane as LaneIndex) ?? [0, 0];
    const { startNs, endNs, count, busyNs, label: labelOf, labels, correlation } = tile.slices;
    const leftPx = Math.max(0, Math.round(view.xOf(pieceStartNs)));
    const rightPx = Math.min(view.widthPx, Math.round(view.xOf(pieceEndNs)));
    let reachedPx = -Infinity;
    for (let slice = first; slice < end; slice++) {
      const label = labels[labelOf[slice]];
      const x0 = Math.floor((startNs[slice] - view.startNs) * pxPerNs);
      if (x0 > rightPx) break;
      // Samples of one function in a row read as one stretch.
      const isSample = label.kind === 'cpu' || label.kind === 'blocked';
      while (
        isSample &&
        slice + 1 < end &&
        labelOf[slice + 1] === labelOf[slice] &&
        startNs[slice + 1] - endNs[slice] < busyNs[slice] / count[slice] / 2
      )
        slice++;
      const x1 = Math.max(x0 + 1, Math.round((endNs[slice] - view.startNs) * pxPerNs));
      const isLower = !isSample && count[slice] === 1 && overlaps(x0, reachedPx);
      reachedPx = Math.max(reachedPx, x1);
      if (x1 <= leftPx) continue;
      const insetPx = PADDING_PX + (label.kind === 'copy' || label.kind === 'fill' ? TRANSFER_INSET_PX : 0);
      const bottom = rowTopPx + row.heightPx - insetPx;
      const top = isLower ? rowTopPx + row.heightPx / 2 : rowTopPx + insetPx;
      const isFaded = style.isFaded(label);
      const isSparse = count[slice] > 1 && !isSample && 2 * busyNs[slice] < endNs[slice] - startNs[slice];
      const alpha = isSparse ? SPARSE_ALPHA : 1;
      const from = Math.max(x0, leftPx);
      // A pixel between wide neighbours tells them apart.
      const to = Math.min(x1 - x0 > 4 && count[slice] === 1 ? x1 - 1 : x1, rightPx);
      if (isLower) brush.rect(from, top - 1, to - from, 1, brush.colour('surface'));
      if (to > from)
        brush.rect(from, top, to - from, bottom - top, brush.colourOfLabel(label), isFaded ? FADED_ALPHA : alpha);
      const isItsFirstPiece = x0 >= leftPx || leftPx === 0;
      if (!isItsFirstPiece || x0 === rightPx) continue;
      style.onSlice(correlation[slice], startNs[slice], endNs[slice]);
      if (x1 - x0 > 20 && (count[slice] === 1 || isSample)) {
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

/** The nearest slice within a few pixels, so that the smallest can be hit. Of several, it is the last to start. */
export function sliceNear(view: Viewport, lane: LaneIndex, pieces: Piece[], xPx: number): Slice | undefined {
  let best: Slice | undefined;
  let bestPx = REACH_PX;
  for (const { tile, startNs, endNs } of pieces) {
    if (!tile || xPx + REACH_PX < view.xOf(startNs) || xPx - REACH_PX > view.xOf(endNs)) continue;
    const [first, end] = tile.lanes.get(lane) ?? [0, 0];
    for (let slice = first; slice < end; slice++) {
      const awayPx = Math.max(0, view.xOf(tile.slices.startNs[slice]) - xPx, xPx - view.xOf(tile.slices.endNs[slice]));
      if (awayPx > bestPx) continue;
      best = sliceAt(tile.slices, slice);
      bestPx = awayPx;
    }
  }
  return best;
}
