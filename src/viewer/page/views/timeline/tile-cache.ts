/**
 * Keeps the timeline's tiles, and fetches those that are wanted.
 *
 * Tiles are a mipmap of the events. A tile of level L has `TILE_BUCKETS` buckets of 2^L ns, for one block of
 * `TILE_LANES` lanes. Short events that start in one bucket arrive merged as one slice. The level is chosen so that a
 * bucket is one to three pixels wide, so the cost of drawing follows the screen's width and not the profile's size.
 *
 *   level L+1   [           index 0           ][           index 1           ]
 *   level L     [   index 0   ][   index 1    ][   index 2   ][   index 3    ]
 *
 * Until a tile arrives, each of its halves is drawn from the finer tile for that half, or else from the nearest coarser
 * tile. The least recently used tiles are dropped first.
 */

import {
  type Slices,
  type Span,
  TILE_BUCKETS,
  TILE_LANES,
  type TileKey,
  type TimelineIndex,
  tileSpan,
} from '../../../../analysis/timeline/types.ts';
import type { LaneIndex, ViewQueries } from '../../../protocol/queries.ts';

/** Block n holds the `TILE_LANES` lanes from n × `TILE_LANES` on. */
export type LaneBlock = number;
/** An index into the columns of a tile's `Slices`. */
type SliceIndex = number;

export const blockOf = (lane: LaneIndex): LaneBlock => Math.floor(lane / TILE_LANES);

export interface Tile {
  slices: Slices;
  /** Each lane's part of the slices. */
  lanes: Map<LaneIndex, [first: SliceIndex, end: SliceIndex]>;
}

/** A stretch of time, and the tile to draw it from. */
export interface Piece extends Span {
  tile?: Tile;
  isExact: boolean;
}

/** The cache's size in slices, of 56 bytes each. A tile counts as at least `LEAST_TILE_WEIGHT` of them. */
const KEPT_SLICES = 600_000;
const LEAST_TILE_WEIGHT = 300;
const FETCHES_AT_ONCE = 2;
const LEAST_BUCKET_PX = 1.25;
const STAND_IN_LEVELS = 40;

const cacheKeyOf = ({ level, index, block }: TileKey): string => `${level}:${index}:${block}`;
const weightOf = ({ slices }: Tile): number => Math.max(LEAST_TILE_WEIGHT, slices.lane.length);

function tileOf(slices: Slices): Tile {
  const lanes: Tile['lanes'] = new Map();
  for (const [slice, lane] of slices.lane.entries()) lanes.set(lane, [lanes.get(lane)?.[0] ?? slice, slice + 1]);
  return { slices, lanes };
}

export class TileCache {
  private readonly tiles = new Map<string, Tile>();
  private readonly fetching = new Set<string>();
  private wanted: TileKey[] = [];
  private weight = 0;

  constructor(
    private readonly queries: ViewQueries,
    private readonly index: TimelineIndex,
    private readonly onTile: () => void,
    private readonly onError: (error: unknown) => void,
  ) {}

  /** The tiles of a span that is drawn so many pixels wide. */
  keysFor({ startNs, endNs }: Span, widthPx: number, block: LaneBlock): TileKey[] {
    const bucketNs = Math.max(this.index.finestBucketNs ?? 1, (LEAST_BUCKET_PX * (endNs - startNs)) / widthPx);
    const level = Math.ceil(Math.log2(bucketNs));
    const indexAt = (timeNs: number): number => Math.floor((timeNs - this.index.startNs) / (TILE_BUCKETS * 2 ** level));
    const first = Math.max(0, indexAt(startNs));
    const last = indexAt(Math.min(endNs, this.index.endNs));
    return Array.from({ length: Math.max(0, last - first + 1) }, (_, offset) => ({
      level,
      index: first + offset,
      block,
    }));
  }

  /** When zooming out, the finer tiles that were just on the screen stand in. When zooming in, a coarser one does. */
  piecesOf(key: TileKey): Piece[] {
    const { level, index, block } = key;
    const piece = (pieceKey: TileKey, tile: Tile | undefined, isExact = false): Piece => ({
      ...tileSpan(pieceKey, this.index.startNs),
      tile,
      isExact,
    });
    const exact = this.touch(key);
    if (exact) return [piece(key, exact, true)];
    const halves = [0, 1].map((half) => ({ level: level - 1, index: 2 * index + half, block }));
    const coarser = (): Tile | undefined => {
      for (let up = 1; up <= STAND_IN_LEVELS; up++) {
        const tile = this.touch({ level: level + up, index: Math.floor(index / 2 ** up), block });
        if (tile) return tile;
      }
    };
    return halves.map((half) => piece(half, this.touch(half) ?? coarser()));
  }

  /** Replaces the list of tiles to fetch, the most urgent first. */
  want(keys: TileKey[]): void {
    this.wanted = keys;
    this.fetchMore();
  }

  private touch(key: TileKey): Tile | undefined {
    const name = cacheKeyOf(key);
    const tile = this.tiles.get(name);
    if (!tile) return undefined;
    // A map keeps the order of insertion, so this makes the tile the most recently used.
    this.tiles.delete(name);
    this.tiles.set(name, tile);
    return tile;
  }

  private fetchMore(): void {
    while (this.fetching.size < FETCHES_AT_ONCE && this.wanted.length > 0) {
      const key = this.wanted.shift() as TileKey;
      const name = cacheKeyOf(key);
      if (this.tiles.has(name) || this.fetching.has(name)) continue;
      this.fetching.add(name);
      this.queries.tile(key).then((slices) => this.keep(name, tileOf(slices)), this.onError);
    }
  }

  private keep(name: string, tile: Tile): void {
    this.fetching.delete(name);
    this.tiles.set(name, tile);
    this.weight += weightOf(tile);
    for (const [oldName, oldest] of this.tiles) {
      if (this.weight <= KEPT_SLICES) break;
      this.tiles.delete(oldName);
      this.weight -= weightOf(oldest);
    }
    this.fetchMore();
    this.onTile();
  }
}
