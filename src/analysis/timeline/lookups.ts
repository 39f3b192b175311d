/** Single events, search and totals on a timeline. Kernels have their full names. */

import { GPU_WORK, sqlText, UNION_NS, withRunningEnd } from '../../profile/sql.ts';
import { eventQueries, LANE_KEY, unionOf } from './sources.ts';
import type { TimelineTiles } from './tiles.ts';
import {
  type EventDetail,
  type EventFacts,
  type EventKey,
  type LaneFamily,
  MOST_LINKED,
  MOST_TOTALS,
  type RangeTotals,
  type SearchRequest,
  type SearchResult,
  type Slice,
  type Span,
} from './types.ts';

const SLICE =
  'lane, kind, name, start_ns AS startNs, start_ns + duration_ns AS endNs, 1 AS count, duration_ns AS busyNs, correlation';
const LINKED_FAMILY: Partial<Record<LaneFamily, LaneFamily>> = { call: 'stream', stream: 'call' };

const onLanes = (queries: string[]): string =>
  `${unionOf(queries)} JOIN (SELECT ${LANE_KEY}, lane FROM lanes) USING (${LANE_KEY})`;

export async function eventAt(
  { store, index }: TimelineTiles,
  { lane, startNs }: EventKey,
  longestOf?: { endNs: number; names: string[] },
): Promise<EventDetail | undefined> {
  const shown = index.lanes[lane];
  if (!shown) return undefined;
  const { process, family } = shown;
  type Found = Slice & EventFacts & { stack?: number };
  const choice = longestOf
    ? `AND start_ns + duration_ns <= ${longestOf.endNs} AND coalesce(name, '') IN (${longestOf.names.map(sqlText).join(', ')}) ORDER BY duration_ns DESC, start_ns`
    : 'ORDER BY start_ns, duration_ns DESC';
  const [found] = await store.database.rows<Found>(`
    SELECT ${SLICE}, * EXCLUDE (lane, kind, name, correlation) FROM ${onLanes(eventQueries(store, (other) => other === family, true))}
    WHERE process = ${process} AND lane = ${lane} AND start_ns >= ${startNs} ${choice} LIMIT 1`);
  if (!found) return undefined;
  const { kind, name, endNs, busyNs, correlation, bytes, grid, block, error, disturbed } = found;
  const partners = correlation ? eventQueries(store, (other) => other === LINKED_FAMILY[family], true) : [];
  const linked =
    partners.length === 0
      ? []
      : await store.database.rows<Slice & { stack?: number }>(`
    SELECT ${SLICE}${family === 'stream' ? ', stack' : ''} FROM ${onLanes(partners)}
    WHERE process = ${process} AND correlation = ${correlation} ORDER BY start_ns LIMIT ${MOST_LINKED}`);
  const stack = found.stack ?? linked[0]?.stack;
  const [site] =
    stack === undefined
      ? []
      : await store.rowsIfAny<EventFacts>(
          'stacks',
          `SELECT function, file, line FROM stacks WHERE process = ${process} AND stack = ${stack}`,
        );
  return {
    lane,
    kind,
    name,
    startNs: found.startNs,
    endNs,
    count: 1,
    busyNs,
    correlation,
    facts: { bytes, grid, block, error, disturbed, ...site },
    linked: linked.map(({ stack: _, ...slice }) => slice),
  };
}

/** Kernels are shown by names that the store does not know, so the caller says which of them match. */
export async function searchEvents(
  { store, index }: TimelineTiles,
  { text, from, backwards }: SearchRequest,
  kernels: string[],
): Promise<SearchResult> {
  if (index.lanes.length === 0) return { total: 0 };
  const matches = `(SELECT ${SLICE} FROM ${onLanes(eventQueries(store))}
    WHERE if(kind = 'kernel', name IN (${[...kernels.map(sqlText), 'NULL'].join(', ')}), contains(lower(name), ${sqlText(text.toLowerCase())})))`;
  const [beyond, order] = backwards ? ['<', 'DESC'] : ['>', 'ASC'];
  const isBeyond = from ? `(startNs, lane) ${beyond} (${from.startNs}, ${from.lane})` : 'true';
  const { total, ahead } = await store.database.row<{ total: number; ahead: number }>(
    `SELECT count(*) AS total, count(*) FILTER (${isBeyond}) AS ahead FROM ${matches}`,
  );
  if (total === 0) return { total };
  // Past the last match comes the first.
  const match = await store.database.row<Slice>(
    `FROM ${matches} WHERE ${ahead > 0 ? isBeyond : true} ORDER BY startNs ${order}, lane ${order} LIMIT 1`,
  );
  const left = ahead || total;
  return { total, position: backwards ? left : total - left + 1, match };
}

export async function totalsWithin({ store, index }: TimelineTiles, { startNs, endNs }: Span): Promise<RangeTotals> {
  if (index.lanes.length === 0) return { events: [], busy: [] };
  const clipped = `(SELECT device, greatest(start_ns, ${startNs}) AS start_ns, least(end_ns, ${endNs}) AS end_ns
    FROM ${GPU_WORK} WHERE start_ns < ${endNs} AND end_ns > ${startNs} AND device IS NOT NULL)`;
  return {
    events: await store.database.rows(`
      SELECT kind, name, count(*) AS count, sum(least(start_ns + duration_ns, ${endNs}) - greatest(start_ns, ${startNs})) AS timeNs
      FROM ${unionOf(eventQueries(store))} WHERE start_ns < ${endNs} AND start_ns + duration_ns >= ${startNs} AND kind <> 'blocked'
      GROUP BY ALL ORDER BY timeNs DESC, name LIMIT ${MOST_TOTALS}`),
    busy: await store.database.rows(
      `SELECT device, ${UNION_NS} AS busyNs FROM ${withRunningEnd(clipped, 'device')} GROUP BY device ORDER BY device`,
    ),
  };
}
