/** The viewer's questions about events. */

import { eventAt, searchEvents, totalsWithin } from '../../analysis/timeline/lookups.ts';
import { TimelineTiles } from '../../analysis/timeline/tiles.ts';
import {
  type EventDetail,
  type EventRequest,
  type Label,
  packSlices,
  type RangeTotals,
  type SearchRequest,
  type SearchResult,
  type Slices,
  type Span,
  TILE_LANES,
  type TileKey,
  type TimelineIndex,
  tileSpan,
} from '../../analysis/timeline/types.ts';
import { sumOf } from '../../base/collections.ts';
import type { ProfileStore } from '../../profile/store.ts';

export class TimelineQueries {
  private constructor(
    private readonly tiles: TimelineTiles,
    private readonly shortNameOf: Map<string, string>,
  ) {}

  static async open(whole: ProfileStore, shortNames: Promise<Map<string, string>>): Promise<TimelineQueries> {
    const building = TimelineTiles.build(whole);
    try {
      const [names, tiles] = await Promise.all([shortNames, building]);
      return new TimelineQueries(tiles, names);
    } catch (error) {
      building.then(
        (tiles) => tiles.close(),
        () => undefined,
      );
      throw error;
    }
  }

  get index(): TimelineIndex {
    return this.tiles.index;
  }

  async tile(key: TileKey): Promise<Slices> {
    const span = tileSpan(key, this.index.startNs);
    const slices = await this.tiles.slices(span, 2 ** key.level, key.block * TILE_LANES, (key.block + 1) * TILE_LANES);
    return packSlices(slices.map(this.named));
  }

  /** The whole timeline, as finely as about `mostSlices` allow. `bucketNs` is absent if every event is there. */
  async whole(mostSlices: number): Promise<{ slices: Slices; bucketNs?: number }> {
    const { lanes, startNs, endNs } = this.index;
    const slicesAt = (bucketNs: number): number =>
      sumOf(lanes, (lane) => Math.min(lane.events, 1 + (lane.endNs - lane.startNs) / bucketNs));
    let bucketNs = 1;
    while (slicesAt(bucketNs) > mostSlices && bucketNs < endNs - startNs) bucketNs *= 2;
    const slices = await this.tiles.slices({ startNs, endNs: endNs + 1 }, bucketNs);
    return { slices: packSlices(slices.map(this.named)), bucketNs: bucketNs > 1 ? bucketNs : undefined };
  }

  async event({ within, ...key }: EventRequest): Promise<EventDetail | undefined> {
    const kernels = [...this.shortNameOf].flatMap(([name, short]) => (short === within?.name ? name : []));
    const among = within ? { endNs: within.endNs, names: [within.name, ...kernels] } : undefined;
    const event = await eventAt(this.tiles, key, among);
    if (!event) return undefined;
    return { ...this.named(event), linked: event.linked.map(this.named) };
  }

  async search(request: SearchRequest): Promise<SearchResult> {
    const text = request.text.toLowerCase();
    const kernels = [...this.shortNameOf]
      .filter((names) => names.some((name) => name.toLowerCase().includes(text)))
      .map(([name]) => name);
    const found = await searchEvents(this.tiles, request, kernels);
    const shortNames = kernels.map((name) => this.shortNameOf.get(name) ?? name).sort();
    return {
      ...found,
      match: found.match && this.named(found.match),
      kernels: kernels.length > 0 ? shortNames : undefined,
    };
  }

  async totals(span: Span): Promise<RangeTotals> {
    const { events, busy } = await totalsWithin(this.tiles, span);
    return { events: events.map(this.named), busy };
  }

  close(): void {
    this.tiles.close();
  }

  private readonly named = <Named extends Label>(label: Named): Named =>
    label.kind === 'kernel' ? { ...label, name: this.shortNameOf.get(label.name) ?? label.name } : label;
}
