import type { Span } from '../../../../analysis/timeline/types.ts';

const SHORTEST_NS = 100;
const MARGIN = 0.02;

/** The stretch of time on the screen. It cannot leave the timeline. */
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
    const lengthNs = this.allowed(endNs - startNs);
    this.startNs = Math.max(
      this.limits.startNs,
      Math.min((startNs + endNs - lengthNs) / 2, this.limits.endNs - lengthNs),
    );
    this.endNs = this.startNs + lengthNs;
    this.onChange();
  }

  /** With room on each side, as a part of its length. */
  frame({ startNs, endNs }: Span, room = MARGIN): void {
    this.show(startNs - room * (endNs - startNs), endNs + room * (endNs - startNs));
  }

  pan(byPx: number): void {
    this.show(this.timeAt(byPx), this.timeAt(this.widthPx + byPx));
  }

  /** A factor below 1 zooms in. */
  zoom(factor: number, atPx: number): void {
    const lengthNs = this.allowed(this.lengthNs * factor);
    const startNs = this.timeAt(atPx) - (lengthNs * atPx) / this.widthPx;
    this.show(startNs, startNs + lengthNs);
  }

  private allowed(lengthNs: number): number {
    return Math.max(SHORTEST_NS, Math.min(lengthNs, this.limits.endNs - this.limits.startNs));
  }
}
