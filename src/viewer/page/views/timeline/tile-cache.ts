/** Keeps tiles, fetches those that are wanted, and stands in coarser ones meanwhile. */
import {
  type Slices,
  type Span,
  TILE_BUCKETS,
  type TileKey,
  type TimelineIndex,
  tileSpan,
} from '../../../../analysis/timeline/types.ts';
import type { ViewQueries } from '../../../protocol/queries.ts';

export interface Tile {
  slices: Slices;
  /** Each lane's part of the slices. */
  lanes: Map<number, [first: number, end: number]>;
}

/** A stretch of time, and the tile to draw it from. */
export interface Piece extends Span {
  tile?: Tile;
  isExact: boolean;
}

/** At 56 bytes each. */
const KEPT_SLICES = 600_000;
const LEAST_TILE_WEIGHT = 300;
const FETCHES_AT_ONCE = 2;
const LEAST_BUCKET_PX = 1.25;
const STAND_IN_LEVELS = 40;

const nameOf = ({ level, index, block }: TileKey): string => `${level}:${index}:${block}`;
const weightOf = ({ slices }: Tile): number => Math.max(LEAST_TILE_WEIGHT, slices.lane.length);

function indexed(slices: Slices): Tile {
  const lanes: Tile['lanes'] = new Map();
  for (const [at, lane] of slices.lane.entries()) lanes.set(lane, [lanes.get(lane)?.[0] ?? at, at + 1]);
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
  keysFor({ startNs, endNs }: Span, widthPx: number, block: number): TileKey[] {
    const bucketNs = Math.max(this.index.finestBucketNs ?? 1, (LEAST_BUCKET_PX * (endNs - startNs)) / widthPx);
    const level = Math.ceil(Math.log2(bucketNs));
    const indexAt = (timeNs: number): number => Math.floor((timeNs - this.index.startNs) / (TILE_BUCKETS * 2 ** level));
    const [first, last] = [Math.max(0, indexAt(startNs)), indexAt(Math.min(endNs, this.index.endNs))];
    return Array.from({ length: Math.max(0, last - first + 1) }, (_, offset) => ({
      level,
      index: first + offset,
      block,
    }));
  }

  /** When zooming out, the finer tiles that were just on the screen stand in. When zooming in, a coarser one does. */
  piecesOf(key: TileKey): Piece[] {
    const { level, index, block } = key;
    const piece = (own: TileKey, tile: Tile | undefined, isExact = false): Piece => ({
      ...tileSpan(own, this.index.startNs),
      tile,
      isExact,
    });
    const exact = this.used(key);
    if (exact) return [piece(key, exact, true)];
    const halves = [0, 1].map((half) => ({ level: level - 1, index: 2 * index + half, block }));
    const coarser = (): Tile | undefined => {
      for (let up = 1; up <= STAND_IN_LEVELS; up++) {
        const tile = this.used({ level: level + up, index: Math.floor(index / 2 ** up), block });
        if (tile) return tile;
      }
    };
    return halves.map((half) => piece(half, this.used(half) ?? coarser()));
  }

  /** Replaces the list of tiles to fetch, the most urgent first. */
  want(keys: TileKey[]): void {
    this.wanted = keys;
    this.fetchMore();
  }

  private used(key: TileKey): Tile | undefined {
    const name = nameOf(key);
    const tile = this.tiles.get(name);
    if (tile && this.tiles.delete(name)) this.tiles.set(name, tile);
    return tile;
  }

  private fetchMore(): void {
    while (this.fetching.size < FETCHES_AT_ONCE && this.wanted.length > 0) {
      const key = this.wanted.shift() as TileKey;
      const name = nameOf(key);
      if (this.tiles.has(name) || this.fetching.has(name)) continue;
      this.fetching.add(name);
      this.queries.tile(key).then((slices) => this.keep(name, indexed(slices)), this.onError);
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
