/**
 * The part of the timeline that is on the screen, and the coordinate systems of the timeline.
 *
 *   time, in ns    limits.startNs      startNs            endNs       limits.endNs
 *                  ├───────────────────┬──────────────────┬───────────┤   the minimap spans the limits
 *   x, in px                           0               widthPx
 *                                      ┌──────────────────┐ y = 0         row.topPx = scrollPx
 *                                      │ the lanes' canvas│
 *                                      └──────────────────┘ y = heightPx
 *
 * - Time is the profile's own. `xOf` and `timeAt` convert between it and x.
 * - A row's `topPx` counts from the top of all rows (layout.ts). The canvas is only as high as the scroller's window,
 *   so y is `topPx` less `scrollPx`.
 * - All pixels are CSS pixels. Only `Brush` knows of device pixels.
 */

import type { Span } from '../../../../analysis/timeline/types.ts';

const SHORTEST_NS = 100;
const MARGIN = 0.02;

/** A span of time and its width on the screen. It cannot leave `limits`: the run, with a margin on each side. */
export class Viewport implements Span {
  startNs = 0;
  endNs = 1;
  widthPx = 1;
  readonly limits: Span;

  constructor(
    whole: Span,
    private readonly onChange: () => void,
  ) {
    const marginNs = Math.max(SHORTEST_NS, (whole.endNs - whole.startNs) * MARGIN);
    this.limits = { startNs: whole.startNs - marginNs, endNs: whole.endNs + marginNs };
  }

  get lengthNs(): number {
    return this.endNs - this.startNs;
  }

  xOf(timeNs: number): number {
    return ((timeNs - this.startNs) * this.widthPx) / this.lengthNs;
  }

  timeAt(xPx: number): number {
    return this.startNs + (xPx * this.lengthNs) / this.widthPx;
  }

  show(startNs: number, endNs: number): void {
    const lengthNs = this.clampedLength(endNs - startNs);
    this.startNs = Math.max(
      this.limits.startNs,
      Math.min((startNs + endNs - lengthNs) / 2, this.limits.endNs - lengthNs),
    );
    this.endNs = this.startNs + lengthNs;
    this.onChange();
  }

  /** Shows a span with `room` on each side, as a share of its length. */
  frame({ startNs, endNs }: Span, room = MARGIN): void {
    this.show(startNs - room * (endNs - startNs), endNs + room * (endNs - startNs));
  }

  pan(byPx: number): void {
    this.show(this.timeAt(byPx), this.timeAt(this.widthPx + byPx));
  }

  /** Scales the length, keeping the time at `atPx` in place. A factor below 1 zooms in. */
  zoom(factor: number, pivotPx: number): void {
    const lengthNs = this.clampedLength(this.lengthNs * factor);
    const startNs = this.timeAt(pivotPx) - (lengthNs * pivotPx) / this.widthPx;
    this.show(startNs, startNs + lengthNs);
  }

  private clampedLength(lengthNs: number): number {
    return Math.max(SHORTEST_NS, Math.min(lengthNs, this.limits.endNs - this.limits.startNs));
  }
}
