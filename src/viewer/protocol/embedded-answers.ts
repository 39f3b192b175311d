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

/** Events at least a bucket long stay as they are. The shorter ones that start in one bucket merge into one slice. */
function tileOf(allSlices: Slice[], key: TileKey, originNs: number): Slice[] {
  const span = tileSpan(key, originNs);
  const bucketNs = 2 ** key.level;
  const inside = allSlices.filter((slice) => Math.floor(slice.lane / TILE_LANES) === key.block && touches(slice, span));
  const isLong = ({ count, busyNs }: Slice): boolean => count === 1 && busyNs >= bucketNs;
  const buckets = groupBy(inside, (slice) =>
    isLong(slice) ? slice : `${slice.lane}:${Math.floor((slice.startNs - originNs) / bucketNs)}`,
  );
  return [...buckets.values()].map((group) =>
    group.length === 1
      ? group[0]
      : {
          ...(maxBy(group, ({ busyNs, count }) => busyNs / count) as Slice),
          startNs: group[0].startNs,
          endNs: (maxBy(group, ({ endNs }) => endNs) as Slice).endNs,
          count: sumOf(group, ({ count }) => count),
          busyNs: sumOf(group, ({ busyNs }) => busyNs),
          correlation: undefined,
        },
  );
}

function search(
  allSlices: Slice[],
  kernelReports: KernelReport[],
  { text, from, backwards }: SearchRequest,
): SearchResult {
  const hasText = (name: string): boolean => name.toLowerCase().includes(text.toLowerCase());
  const kernels = new Set(
    kernelReports.flatMap(({ name, shortName }) => ([name, shortName].some(hasText) ? shortName : [])),
  );
  const matches = allSlices
    .filter(({ kind, name }) => hasText(name) || (kind === 'kernel' && kernels.has(name)))
    .sort(byTime);
  if (matches.length === 0) return { total: 0 };
  const isBeyond = (match: Slice): boolean => !from || (backwards ? byTime(match, from) < 0 : byTime(match, from) > 0);
  const nextMatch = backwards ? matches.findLastIndex(isBeyond) : matches.findIndex(isBeyond);
  const wrappedAround = backwards ? matches.length - 1 : 0;
  const index = nextMatch >= 0 ? nextMatch : wrappedAround;
  return {
    total: matches.length,
    position: index + 1,
    match: matches[index],
    ...(kernels.size > 0 ? { kernels: [...kernels].sort() } : {}),
  };
}

function totals(allSlices: Slice[], { lanes }: TimelineIndex, span: Span): RangeTotals {
  const inside = allSlices.filter((slice) => touches(slice, span) && slice.kind !== 'blocked').sort(byTime);
  const lengthAfter = (slice: Slice, fromNs: number): number =>
    Math.max(0, Math.min(slice.endNs, span.endNs) - Math.max(slice.startNs, fromNs));
  const events = [...groupBy(inside, ({ kind, name }) => `${kind}:${name}`).values()].map((group) => ({
    kind: group[0].kind,
    name: group[0].name,
    count: group.length,
    timeNs: sumOf(group, (slice) => lengthAfter(slice, span.startNs)),
  }));
  const work = inside.filter(({ lane }) => lanes[lane].family === 'stream' && lanes[lane].owner >= 0);
  const busy = [...groupBy(work, ({ lane }) => lanes[lane].owner)].map(([device, deviceWork]) => {
    let busyNs = 0;
    let coveredNs = span.startNs;
    for (const slice of deviceWork) {
      busyNs += lengthAfter(slice, coveredNs);
      coveredNs = Math.max(coveredNs, slice.endNs);
    }
    return { device, busyNs };
  });
  return {
    events: events.sort((a, b) => b.timeNs - a.timeNs).slice(0, MOST_TOTALS),
    busy: busy.sort((a, b) => a.device - b.device),
  };
}

export function answersFrom(profile: EmbeddedProfile): ViewQueries {
  const { timeline, slices } = profile;
  const allSlices = slices.lane.map((_, sliceIndex) => sliceAt(slices, sliceIndex));
  const everyEvent = (): Slice[] => {
    if (timeline.finestBucketNs === undefined) return allSlices;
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
    tile: async (key) => packSlices(tileOf(allSlices, key, timeline.startNs)),
    async event({ lane, startNs, within }) {
      const later = allSlices.filter((slice) => slice.lane === lane && slice.startNs >= startNs);
      const event = within
        ? maxBy(
            later.filter(({ name, endNs }) => name === within.name && endNs <= within.endNs),
            ({ busyNs }) => busyNs,
          )
        : later[0];
      if (!event) return undefined;
      const eventLane = timeline.lanes[lane];
      const isPartner = (other: Slice): boolean =>
        other.correlation === event.correlation &&
        timeline.lanes[other.lane].process === eventLane.process &&
        timeline.lanes[other.lane].family !== eventLane.family;
      return {
        ...event,
        facts: {},
        linked: event.correlation ? allSlices.filter(isPartner).sort(byTime).slice(0, MOST_LINKED) : [],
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
