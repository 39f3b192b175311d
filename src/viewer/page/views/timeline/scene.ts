/**
 * The timeline's three canvases: the lanes, the ruler and the minimap. viewport.ts has their coordinate systems.
 *
 * They are drawn outside Preact, at most once a frame and only after a change. A frame finds the rows in sight, takes
 * their tiles from the cache (tile-cache.ts), and asks it for those that are missing: first the tiles in sight, then
 * the minimap's, then half a screen to each side. It paints from back to front: the grid, the rows, the critical path
 * or the arrows from calls to their work, the marked span, and the selection.
 */

import type { EventDetail, Label, Slice, Span, TileKey, TimelineIndex } from '../../../../analysis/timeline/types.ts';
import type { Gap } from '../../../../analysis/utilization/gaps.ts';
import { getOrCreate, unique } from '../../../../base/collections.ts';
import type { LaneIndex, LanePath, ViewQueries } from '../../../protocol/queries.ts';
import { Brush } from './brush.ts';
import { drawLane, sliceNear } from './draw-lane.ts';
import {
  drawArrow,
  drawGaps,
  drawMinimap,
  drawOutline,
  drawPath,
  drawRuler,
  drawSeries,
  ticksOf,
} from './draw-marks.ts';
import type { Row } from './layout.ts';
import { blockOf, type LaneBlock, type Piece, TileCache } from './tile-cache.ts';
import { Viewport } from './viewport.ts';

export const MINIMAP_PX = 36;
export const RULER_PX = 22;
/** More arrows than this hide what they point at. */
const MOST_ARROWS = 60;
const MINIMAP_BLOCKS = 4;

export interface SceneElements {
  lanes: HTMLCanvasElement;
  ruler: HTMLCanvasElement;
  minimap: HTMLCanvasElement;
  /** Marks the viewport on the minimap. */
  window: HTMLElement;
}

/** What the view's state says to show. */
export interface Shown {
  rows: Row[];
  scrollPx: number;
  heightPx: number;
  gaps: Gap[];
  search?: string;
  /** The kernels that the search found, perhaps by names longer than those shown. */
  foundKernels?: string[];
  selected?: EventDetail;
  path?: LanePath;
  /** A dragged range, or a gap. */
  marked?: Span;
}

export interface SceneEvents {
  onMoved(): void;
  onComplete(): void;
  onError(error: unknown): void;
}

/** One end of an arrow: a call, or its work. */
type Anchor = Span & { lane: LaneIndex };

export class Scene {
  readonly view: Viewport;
  private shown: Shown = { rows: [], scrollPx: 0, heightPx: 0, gaps: [] };
  private readonly brushes: Record<'lanes' | 'ruler' | 'minimap', Brush>;
  private readonly tiles: TileCache;
  private pieces = new Map<LaneBlock, Piece[]>();
  private rowOfLane = new Map<LaneIndex | undefined, Row>();
  private faded = new WeakMap<Label, boolean>();
  /** The minimap is drawn again only when its width or the theme changes. */
  private minimapWidthPx?: number;
  private pendingFrame = 0;
  private isClosed = false;

  constructor(
    private readonly elements: SceneElements,
    private readonly index: TimelineIndex,
    queries: ViewQueries,
    private readonly events: SceneEvents,
  ) {
    this.brushes = {
      lanes: new Brush(elements.lanes),
      ruler: new Brush(elements.ruler),
      minimap: new Brush(elements.minimap),
    };
    this.tiles = new TileCache(queries, index, () => this.invalidate(), events.onError);
    this.view = new Viewport(index, () => {
      this.invalidate();
      events.onMoved();
    });
  }

  show(change: Partial<Shown>): void {
    const isChanged = (key: keyof Shown): boolean => key in change && change[key] !== this.shown[key];
    if (isChanged('search') || isChanged('foundKernels')) this.faded = new WeakMap();
    if (change.rows && change.rows !== this.shown.rows)
      this.rowOfLane = new Map(change.rows.map((row) => [row.lane, row]));
    this.shown = { ...this.shown, ...change };
    this.invalidate();
  }

  repaint(): void {
    for (const brush of Object.values(this.brushes)) brush.forgetColours();
    this.minimapWidthPx = undefined;
    this.invalidate();
  }

  /** What is at a point of the lanes' canvas. */
  targetAt(xPx: number, yPx: number): { row?: Row; slice?: Slice; timeNs: number } {
    const row = this.shown.rows.findLast(
      ({ topPx, heightPx }) => yPx + this.shown.scrollPx >= topPx && yPx + this.shown.scrollPx < topPx + heightPx,
    );
    const slice = row?.lane === undefined ? undefined : sliceNear(this.view, row.lane, this.piecesOn(row.lane), xPx);
    return { row, slice, timeNs: this.view.timeAt(xPx) };
  }

  close(): void {
    this.isClosed = true;
    cancelAnimationFrame(this.pendingFrame);
    this.tiles.want([]);
  }

  private invalidate(): void {
    if (this.isClosed) return;
    this.pendingFrame ||= requestAnimationFrame(() => {
      this.pendingFrame = 0;
      if (this.shown.heightPx > 0) this.draw();
    });
  }

  private piecesOn(lane: LaneIndex): Piece[] {
    return this.pieces.get(blockOf(lane)) ?? [];
  }

  private draw(): void {
    const { view, tiles } = this;
    const { rows, scrollPx, heightPx } = this.shown;
    const visible = rows.filter((row) => row.topPx + row.heightPx > scrollPx && row.topPx < scrollPx + heightPx);
    const blocks = unique(visible.flatMap(({ lane }) => (lane === undefined ? [] : [blockOf(lane)])));
    const keys = new Map(blocks.map((block) => [block, tiles.keysFor(view, view.widthPx, block)]));
    this.pieces = new Map(
      [...keys].map(([block, blockKeys]) => [block, blockKeys.flatMap((key) => tiles.piecesOf(key))]),
    );
    const around = { startNs: view.startNs - view.lengthNs / 2, endNs: view.endNs + view.lengthNs / 2 };
    const prefetchKeys = blocks.flatMap((block) => tiles.keysFor(around, 2 * view.widthPx, block));
    tiles.want([...[...keys.values()].flat(), ...this.drawOverview(), ...prefetchKeys]);

    drawRuler(this.brushes.ruler, view, RULER_PX);
    this.drawRows(visible);
    const isComplete = [...this.pieces.values()].flat().every(({ isExact }) => isExact);
    this.elements.lanes.ariaBusy = String(!isComplete);
    if (isComplete) this.events.onComplete();
  }

  /** Draws the minimap and its window, and returns the tiles that it still needs. */
  private drawOverview(): TileKey[] {
    const { view, tiles, index } = this;
    const percent = (ns: number): string => `${(100 * ns) / (view.limits.endNs - view.limits.startNs)}%`;
    Object.assign(this.elements.window.style, {
      left: percent(view.startNs - view.limits.startNs),
      width: percent(view.lengthNs),
    });
    if (this.minimapWidthPx === view.widthPx) return [];
    const blocks = unique(
      index.lanes.flatMap(({ family }, lane) => (family === 'stream' || family === 'call' ? [blockOf(lane)] : [])),
    );
    const keys = blocks.slice(0, MINIMAP_BLOCKS).flatMap((block) => tiles.keysFor(view.limits, view.widthPx, block));
    const pieces = keys.flatMap((key) => tiles.piecesOf(key));
    const isReady = pieces.every(({ isExact }) => isExact);
    drawMinimap(this.brushes.minimap, view, MINIMAP_PX, index.lanes, isReady ? pieces : []);
    if (isReady) this.minimapWidthPx = view.widthPx;
    return keys;
  }

  private readonly isFaded = (label: Label): boolean => {
    const { search, foundKernels } = this.shown;
    if (!search) return false;
    const { name } = label;
    if (!this.faded.has(label))
      this.faded.set(label, !name.toLowerCase().includes(search.toLowerCase()) && !foundKernels?.includes(name));
    return this.faded.get(label) as boolean;
  };

  private drawRows(visible: Row[]): void {
    const { view } = this;
    const brush = this.brushes.lanes;
    const { scrollPx, heightPx, gaps, marked, selected, path } = this.shown;
    brush.begin(view.widthPx, heightPx);
    for (const timeNs of ticksOf(view).timesNs)
      brush.rect(Math.round(view.xOf(timeNs)), 0, 1, heightPx, brush.colour('grid'));
    const correlated = new Map<string, Anchor[]>();
    let anchorCount = 0;
    for (const row of visible) {
      const { lane, series, gapsOfDevice } = row;
      const topPx = row.topPx - scrollPx;
      if (series) drawSeries(brush, view, series, topPx, row.heightPx);
      if (gapsOfDevice !== undefined)
        drawGaps(
          brush,
          view,
          gaps.filter(({ device }) => device === gapsOfDevice),
          topPx,
          row.heightPx,
        );
      if (lane === undefined) continue;
      const { process, family } = this.index.lanes[lane];
      const onSlice = (correlation: number, startNs: number, endNs: number): void => {
        if (family !== 'call' && family !== 'stream') return;
        anchorCount++;
        if (anchorCount <= 2 * MOST_ARROWS && correlation > 0)
          getOrCreate(correlated, `${process}:${correlation}`, () => []).push({ lane, startNs, endNs });
      };
      drawLane(brush, view, row, topPx, this.piecesOn(lane), { isFaded: this.isFaded, onSlice });
    }
    const footOf = (lane: LaneIndex): number | undefined => {
      const row = this.rowOfLane.get(lane);
      return row && row.topPx + row.heightPx - scrollPx;
    };
    if (path) drawPath(brush, view, path.segments, footOf);
    else if (anchorCount <= 2 * MOST_ARROWS) for (const ends of correlated.values()) this.drawArrows(ends, false);
    if (marked) {
      const x0 = Math.max(-1, view.xOf(marked.startNs));
      const x1 = Math.min(view.widthPx, view.xOf(marked.endNs));
      brush.rect(x0, 0, Math.max(0, x1 - x0), heightPx, brush.colour('link'), 0.12);
      for (const x of x1 >= x0 ? [x0, x1] : []) brush.rect(Math.round(x), 0, 1, heightPx, brush.colour('link'));
    }
    for (const slice of selected ? [selected, ...selected.linked] : []) {
      const row = this.rowOfLane.get(slice.lane);
      if (row)
        drawOutline(
          brush,
          view,
          slice,
          row.topPx - scrollPx,
          row.heightPx,
          brush.colour(slice === selected ? 'text' : 'dim'),
        );
    }
    if (selected) this.drawArrows([selected, ...selected.linked], true);
  }

  /** Draws an arrow from the call among these events to each of the others. */
  private drawArrows(ends: Anchor[], isStrong: boolean): void {
    const isCall = ({ lane }: Anchor): boolean => this.index.lanes[lane].family === 'call';
    const call = ends.find(isCall);
    const from = call && this.rowOfLane.get(call.lane);
    if (!from) return;
    for (const work of ends.filter((anchor) => !isCall(anchor)).slice(0, MOST_ARROWS)) {
      const to = this.rowOfLane.get(work.lane);
      if (!to) continue;
      const edge = (row: Row, other: Row): number =>
        row.topPx - this.shown.scrollPx + (other.topPx > row.topPx ? row.heightPx - 2 : 2);
      drawArrow(
        this.brushes.lanes,
        [this.view.xOf(call.startNs), edge(from, to)],
        [this.view.xOf(work.startNs), edge(to, from)],
        isStrong,
      );
    }
  }
}
