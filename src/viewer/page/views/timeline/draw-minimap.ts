import type { Lane } from '../../../../analysis/timeline/types.ts';
import type { Brush } from './brush.ts';
import type { Piece } from './tile-cache.ts';
import type { Viewport } from './viewport.ts';

const LEAST_BAR_PX = 2;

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
