import type { ProfileStore } from '../../profile/store.ts';
import { eventQueries, LANE_KEY, NESTED_RANGES, unionOf } from './sources.ts';
import { LANE_FAMILIES, type Lane, type Slice, type Span, type TimelineIndex } from './types.ts';

/** Shared among the processes, so that a job of many ranks does not outgrow memory. */
const OVERVIEW_BUCKETS = { inAll: 2 ** 17, least: 2 ** 10, most: 2 ** 14 };

export class TimelineTiles {
  private constructor(
    readonly store: ProfileStore,
    readonly index: TimelineIndex,
    private readonly overviewBucketNs: number,
  ) {}

  /** Adds the tables `nested_ranges`, `overview` and `lanes` to the store's database. */
  static async build(store: ProfileStore): Promise<TimelineTiles> {
    const { database } = store;
    if (store.rowCount('ranges') > 0) await database.rows(`CREATE TABLE nested_ranges AS ${NESTED_RANGES}`);
    const queries = eventQueries(store);
    const [starts] =
      queries.length === 0
        ? []
        : await database.rows<{ firstNs?: number; lastNs: number }>(
            `SELECT min(start_ns) AS firstNs, max(start_ns) AS lastNs FROM ${unionOf(queries)}`,
          );
    if (starts?.firstNs === undefined) return new TimelineTiles(store, { startNs: 0, endNs: 0, lanes: [] }, 1);

    const { firstNs, lastNs } = starts;
    const { inAll, least, most } = OVERVIEW_BUCKETS;
    const buckets = Math.max(least, Math.min(most, inAll / store.facts.processes.length));
    const level = Math.max(0, Math.ceil(Math.log2((lastNs - firstNs + 1) / buckets)));
    const summarised = (events: string): string => `
      SELECT ${LANE_KEY}, kind, arg_max(name, duration_ns) AS name, min(start_ns) AS start_ns, max(start_ns + duration_ns) AS end_ns,
        count(*) AS count, sum(duration_ns)::BIGINT AS busy_ns, max(duration_ns) AS longest_ns, min(correlation) AS correlation
      FROM (${events}) GROUP BY ${LANE_KEY}, kind,
        if(duration_ns >= ${2 ** level}, ${firstNs} - start_ns - 1, (start_ns - ${firstNs}) >> ${level}),
        if(duration_ns >= ${2 ** level}, duration_ns, 0)`;
    await database.rows(`CREATE TABLE overview AS FROM ${unionOf(queries.map(summarised))}`);
    await database.rows(`
      CREATE TABLE lanes AS SELECT *, row_number() OVER (
        ORDER BY process, least(list_position(['${LANE_FAMILIES.join("', '")}'], family), ${LANE_FAMILIES.indexOf('range') + 1}),
          owner, list_position(['${LANE_FAMILIES.join("', '")}'], family), variant, slot) - 1 AS lane
      FROM (SELECT ${LANE_KEY}, sum(count) AS events, min(start_ns) AS startNs, max(end_ns) AS endNs FROM overview GROUP BY ALL)`);
    const lanes = await database.rows<Lane>(`
      SELECT lanes.* EXCLUDE (lane), threadName FROM lanes LEFT JOIN (
        SELECT process, thread AS owner, max(name) AS threadName FROM whole.threads GROUP BY ALL
      ) USING (process, owner) ORDER BY lane`);
    const endNs = lanes.reduce((latest, lane) => Math.max(latest, lane.endNs), firstNs + 1);
    return new TimelineTiles(store, { startNs: firstNs, endNs, lanes }, 2 ** level);
  }

  /** The slices that touch a span, on lanes from `firstLane` to before `endLane`. Kernels have their full names. */
  async slices(
    { startNs, endNs }: Span,
    bucketNs: number,
    firstLane = 0,
    endLane = this.index.lanes.length,
  ): Promise<Slice[]> {
    const lanes = this.index.lanes.slice(firstLane, endLane);
    if (lanes.length === 0) return [];
    const families = new Set(lanes.map(({ family }) => family));
    // The overview has every long event, so the tables need be read only from just before the span.
    const fine = `
      FROM overview WHERE longest_ns >= ${this.overviewBucketNs} UNION ALL BY NAME
      SELECT * EXCLUDE (duration_ns), start_ns + duration_ns AS end_ns, 1 AS count, duration_ns AS busy_ns, duration_ns AS longest_ns
      FROM ${unionOf(eventQueries(this.store, (family) => families.has(family)))}
      WHERE start_ns >= ${startNs - this.overviewBucketNs} AND start_ns < ${endNs} AND duration_ns < ${this.overviewBucketNs}
        AND process BETWEEN ${lanes[0].process} AND ${lanes[lanes.length - 1].process}`;
    return this.store.database.rows(`
      SELECT lane, min(start_ns) AS startNs, max(end_ns) AS endNs, sum(count) AS count, sum(busy_ns) AS busyNs,
        arg_max(kind, longest_ns) AS kind, arg_max(name, longest_ns) AS name, if(sum(count) = 1, min(correlation), NULL) AS correlation
      FROM (${bucketNs < this.overviewBucketNs ? fine : 'FROM overview'})
      JOIN (SELECT ${LANE_KEY}, lane FROM lanes WHERE lane >= ${firstLane} AND lane < ${endLane}) USING (${LANE_KEY})
      WHERE start_ns < ${endNs} AND end_ns >= ${startNs}
      GROUP BY lane, (start_ns - ${this.index.startNs}) // ${bucketNs}, if(longest_ns >= ${bucketNs}, [start_ns, end_ns], NULL)
      ORDER BY lane, startNs, endNs DESC`);
  }
}
