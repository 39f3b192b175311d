/** A canvas at the screen's resolution, with the theme's colours. */
import type { Label } from '../../../../analysis/timeline/types.ts';
import { colourOf, rangeColourOf } from '../../state/colours.ts';
import { token } from '../../state/theme.ts';

const FONT_PX = 11;
const NARROWEST_TEXT_PX = 24;
const TEXT_PADDING_PX = 4;
const LONGEST_TEXT = 240;

export class Brush {
  readonly context: CanvasRenderingContext2D;
  private colours = new Map<string, string>();
  private labelColours = new WeakMap<Label, string>();
  private readonly letterWidths = new Map<string, number>();
  private lastFill = '';
  private lastAlpha = 1;

  constructor(readonly canvas: HTMLCanvasElement) {
    this.context = canvas.getContext('2d', { alpha: false }) as CanvasRenderingContext2D;
  }

  forgetColours(): void {
    this.colours = new Map();
    this.labelColours = new WeakMap();
  }

  begin(widthPx: number, heightPx: number, background = 'surface'): void {
    const { canvas, context } = this;
    const width = Math.round(widthPx * devicePixelRatio);
    const height = Math.round(heightPx * devicePixelRatio);
    if (canvas.width !== width || canvas.height !== height) {
      Object.assign(canvas, { width, height });
      Object.assign(canvas.style, { width: `${widthPx}px`, height: `${heightPx}px` });
    }
    context.setTransform(devicePixelRatio, 0, 0, devicePixelRatio, 0, 0);
    context.font = `${FONT_PX}px ${this.colour('sans')}`;
    context.textBaseline = 'middle';
    this.lastFill = '';
    this.lastAlpha = -1;
    this.rect(0, 0, widthPx, heightPx, this.colour(background));
  }

  colour(name: string): string {
    if (!this.colours.has(name)) this.colours.set(name, token(name));
    return this.colours.get(name) as string;
  }

  colourOfLabel(label: Label): string {
    let colour = this.labelColours.get(label);
    if (colour === undefined) {
      const { kind, name } = label;
      if (kind === 'kernel') colour = colourOf(name);
      else colour = kind === 'range' ? rangeColourOf(name) : this.colour(kind);
      this.labelColours.set(label, colour);
    }
    return colour;
  }

  /** Sets the fill only if it changes, since setting a style costs more than filling a small rectangle. */
  use(colour: string, alpha = 1): void {
    if (colour !== this.lastFill) this.context.fillStyle = colour;
    if (alpha !== this.lastAlpha) this.context.globalAlpha = alpha;
    this.lastFill = colour;
    this.lastAlpha = alpha;
  }

  rect(x: number, y: number, width: number, height: number, colour: string, alpha = 1): void {
    this.use(colour, alpha);
    this.context.fillRect(x, y, width, height);
  }

  /** Draws as much of a text as fits between two points. */
  text(whole: string, fromPx: number, toPx: number, y: number, colour: string, alpha = 1): void {
    if (toPx - fromPx < NARROWEST_TEXT_PX) return;
    const roomPx = toPx - fromPx - 2 * TEXT_PADDING_PX;
    const text = whole.slice(0, LONGEST_TEXT);
    let usedPx = 0;
    let fitting = 0;
    while (fitting < text.length && usedPx <= roomPx) usedPx += this.widthOf(text[fitting++]);
    this.use(colour, alpha);
    this.context.fillText(
      usedPx <= roomPx ? text : `${text.slice(0, Math.max(1, fitting - 3))}…`,
      fromPx + TEXT_PADDING_PX,
      y + 0.5,
    );
  }

  private widthOf(letter: string): number {
    if (!this.letterWidths.has(letter)) this.letterWidths.set(letter, this.context.measureText(letter).width);
    return this.letterWidths.get(letter) as number;
  }
}
