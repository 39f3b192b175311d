/** Answers the viewer's queries from what an exported page holds, as the store does from tables. */

import type { KernelReport } from '../../analysis/kernels/types.ts';
import {
  type EventKey,
  MOST_LINKED,
  MOST_TOTALS,
  packSlices,
  type RangeTotals,
  type SearchRequest,
  type SearchResult,
  type Slice,
  type Span,
  sliceAt,
  TILE_LANES,
  type TileKey,
  type TimelineIndex,
  tileSpan,
} from '../../analysis/timeline/types.ts';
import { groupBy, maxBy, sumOf } from '../../base/collections.ts';
import { HotwarpError } from '../../base/errors.ts';
import { type EmbeddedProfile, type ViewQueries, WHOLE_QUERIES, type WholeQuery } from './queries.ts';

const touches = (slice: Slice, { startNs, endNs }: Span): boolean => slice.startNs < endNs && slice.endNs >= startNs;
const byTime = (a: EventKey, b: EventKey): number => a.startNs - b.startNs || a.lane - b.lane;

function tileOf(all: Slice[], key: TileKey, originNs: number): Slice[] {
  const [span, bucketNs] = [tileSpan(key, originNs), 2 ** key.level];
  const inside = all.filter((slice) => Math.floor(slice.lane / TILE_LANES) === key.block && touches(slice, span));
  const isLong = ({ count, busyNs }: Slice): boolean => count === 1 && busyNs >= bucketNs;
  const buckets = groupBy(inside, (slice) =>
    isLong(slice) ? slice : `${slice.lane}:${Math.floor((slice.startNs - originNs) / bucketNs)}`,
  );
  return [...buckets.values()].map((alike) =>
    alike.length === 1
      ? alike[0]
      : {
          ...(maxBy(alike, ({ busyNs, count }) => busyNs / count) as Slice),
          startNs: alike[0].startNs,
          endNs: (maxBy(alike, ({ endNs }) => endNs) as Slice).endNs,
          count: sumOf(alike, ({ count }) => count),
          busyNs: sumOf(alike, ({ busyNs }) => busyNs),
          correlation: undefined,
        },
  );
}

function search(all: Slice[], known: KernelReport[], { text, from, backwards }: SearchRequest): SearchResult {
  const hasText = (name: string): boolean => name.toLowerCase().includes(text.toLowerCase());
  const kernels = new Set(known.flatMap(({ name, shortName }) => ([name, shortName].some(hasText) ? shortName : [])));
  const matches = all
    .filter(({ kind, name }) => hasText(name) || (kind === 'kernel' && kernels.has(name)))
    .sort(byTime);
  if (matches.length === 0) return { total: 0 };
  const isBeyond = (match: Slice): boolean => !from || (backwards ? byTime(match, from) < 0 : byTime(match, from) > 0);
  const found = backwards ? matches.findLastIndex(isBeyond) : matches.findIndex(isBeyond);
  const index = found >= 0 ? found : backwards ? matches.length - 1 : 0;
  return {
    total: matches.length,
    position: index + 1,
    match: matches[index],
    ...(kernels.size > 0 && { kernels: [...kernels].sort() }),
  };
}

function totals(all: Slice[], { lanes }: TimelineIndex, span: Span): RangeTotals {
  const inside = all.filter((slice) => touches(slice, span) && slice.kind !== 'blocked').sort(byTime);
  const lengthAfter = (slice: Slice, fromNs: number): number =>
    Math.max(0, Math.min(slice.endNs, span.endNs) - Math.max(slice.startNs, fromNs));
  const events = [...groupBy(inside, ({ kind, name }) => `${kind}:${name}`).values()].map((alike) => ({
    kind: alike[0].kind,
    name: alike[0].name,
    count: alike.length,
    timeNs: sumOf(alike, (slice) => lengthAfter(slice, span.startNs)),
  }));
  const work = inside.filter(({ lane }) => lanes[lane].family === 'stream' && lanes[lane].owner >= 0);
  const busy = [...groupBy(work, ({ lane }) => lanes[lane].owner)].map(([device, own]) => {
    let [busyNs, coveredNs] = [0, span.startNs];
    for (const slice of own)
      [busyNs, coveredNs] = [busyNs + lengthAfter(slice, coveredNs), Math.max(coveredNs, slice.endNs)];
    return { device, busyNs };
  });
  return {
    events: events.sort((a, b) => b.timeNs - a.timeNs).slice(0, MOST_TOTALS),
    busy: busy.sort((a, b) => a.device - b.device),
  };
}

export function answersFrom(profile: EmbeddedProfile): ViewQueries {
  const { timeline, slices } = profile;
  const all = slices.lane.map((_, at) => sliceAt(slices, at));
  const everyEvent = (): Slice[] => {
    if (timeline.finestBucketNs === undefined) return all;
    throw new HotwarpError(
      'This page holds only a summary of so many events. Use hotwarp view, or export less with --from and --to.',
    );
  };
  const whole = Object.fromEntries(WHOLE_QUERIES.map((name) => [name, async () => profile[name]]));
  return {
    ...(whole as Pick<ViewQueries, WholeQuery>),
    async code(kernel) {
      const code = profile.code.find(([name]) => name === kernel)?.[1];
      return (
        code ?? {
          sources: [],
          listings: [],
          warnings: ['This page holds the code of the costliest kernels only. Export again with --kernels.'],
        }
      );
    },
    tile: async (key) => packSlices(tileOf(all, key, timeline.startNs)),
    async event({ lane, startNs, within }) {
      const later = all.filter((slice) => slice.lane === lane && slice.startNs >= startNs);
      const found = within
        ? maxBy(
            later.filter(({ name, endNs }) => name === within.name && endNs <= within.endNs),
            ({ busyNs }) => busyNs,
          )
        : later[0];
      if (!found) return undefined;
      const own = timeline.lanes[lane];
      const isPartner = (other: Slice): boolean =>
        other.correlation === found.correlation &&
        timeline.lanes[other.lane].process === own.process &&
        timeline.lanes[other.lane].family !== own.family;
      return {
        ...found,
        facts: {},
        linked: found.correlation ? all.filter(isPartner).sort(byTime).slice(0, MOST_LINKED) : [],
      };
    },
    search: async (request) => search(everyEvent(), profile.report.kernels, request),
    totals: async (span) => totals(everyEvent(), timeline, span),
    gapAt: async ({ device, timeNs }) =>
      profile.gaps.find(
        (gap) => gap.device === device && gap.startNs <= timeNs && timeNs < gap.startNs + gap.durationNs,
      ),
  };
}
