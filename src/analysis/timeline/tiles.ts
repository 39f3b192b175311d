/**
 * Answers for a stretch of the timeline at a cost that follows the screen's width, and not the number of events.
 *
 * The derived relation `overview` cuts the run into buckets, and has a row for each lane's events in each bucket: their
 * count, their time and the longest one's name. A wide view merges those rows. A view narrower than the buckets reads the
 * short events of its own stretch from the tables, and takes the long ones, which may have begun far earlier, from the overview.
 */
import { type DerivedRelation, derivedTable } from '../../profile/derived/table.ts';
import { LARGE_PROFILE_ROWS, type ProfileStore } from '../../profile/store.ts';
import { eventQueries, LANE_KEY, NESTED_RANGES, unionOf } from './sources.ts';
import { LANE_FAMILIES, type Lane, type Slice, type Span, type TimelineIndex } from './types.ts';

/** Shared among the processes, so that a job of many ranks does not outgrow memory. */
const OVERVIEW_BUCKETS = { inAll: 2 ** 17, least: 2 ** 10, most: 2 ** 14 };

/** The overview's buckets are `2 ** level` nanoseconds long, and the first starts at `firstNs`. */
interface OverviewGrid {
  firstNs: number;
  level: number;
}

const overviewGrid = derivedTable<OverviewGrid | undefined>('overview-grid', async (store) => {
  const queries = eventQueries(store);
  if (queries.length === 0) return undefined;
  const { firstNs, lastNs } = await store.database.row<{ firstNs?: number; lastNs: number }>(
    `SELECT min(start_ns) AS firstNs, max(start_ns) AS lastNs FROM ${unionOf(queries)}`,
  );
  if (firstNs === undefined) return undefined;
  const { inAll, least, most } = OVERVIEW_BUCKETS;
  const buckets = Math.max(least, Math.min(most, inAll / store.facts.processes.length));
  return { firstNs, level: Math.max(0, Math.ceil(Math.log2((lastNs - firstNs + 1) / buckets))) };
});

/** An event as long as a bucket keeps a row of its own, which its negative key gives it. */
function overviewOf(store: ProfileStore, { firstNs, level }: OverviewGrid): DerivedRelation {
  const summarised = (events: string): string => `
    SELECT ${LANE_KEY}, kind, arg_max(name, duration_ns) AS name, min(start_ns) AS start_ns, max(start_ns + duration_ns) AS end_ns,
      count(*) AS count, sum(duration_ns)::BIGINT AS busy_ns, max(duration_ns) AS longest_ns, min(correlation) AS correlation
    FROM (${events}) GROUP BY ${LANE_KEY}, kind,
      if(duration_ns >= ${2 ** level}, ${firstNs} - start_ns - 1, (start_ns - ${firstNs}) >> ${level}),
      if(duration_ns >= ${2 ** level}, duration_ns, 0)`;
  return { name: 'overview', query: `FROM ${unionOf(eventQueries(store).map(summarised))}` };
}

/** A process's lanes are in the order of their families, but each thread's stand together. */
async function numberLanes({ database }: ProfileStore): Promise<Lane[]> {
  const familyOrder = `list_position(['${LANE_FAMILIES.join("', '")}'], family)`;
  await database.rows(`
    CREATE TABLE lanes AS SELECT *, row_number() OVER (
      ORDER BY process, least(${familyOrder}, ${LANE_FAMILIES.indexOf('range') + 1}), owner, ${familyOrder}, variant, slot) - 1 AS lane
    FROM (
      SELECT * REPLACE (process::INTEGER AS process, owner::BIGINT AS owner, slot::BIGINT AS slot) FROM (
        SELECT ${LANE_KEY}, sum(count) AS events, min(start_ns)::BIGINT AS startNs, max(end_ns)::BIGINT AS endNs FROM overview GROUP BY ALL))`);
  return database.rows<Lane>(`
    SELECT lanes.* EXCLUDE (lane), threadName FROM lanes LEFT JOIN (
      SELECT process, thread AS owner, max(name) AS threadName FROM whole.threads GROUP BY ALL
    ) USING (process, owner) ORDER BY lane`);
}

export class TimelineTiles {
  private constructor(
    readonly store: ProfileStore,
    readonly index: TimelineIndex,
    private readonly overviewBucketNs: number,
  ) {}

  /** The tiles get a database of their own, so that a long report does not hold them up. They need closing. */
  static async build(whole: ProfileStore): Promise<TimelineTiles> {
    const store = whole.narrowed({}, whole.allRows > LARGE_PROFILE_ROWS ? 'timeline' : undefined);
    try {
      if (store.rowCount('ranges') > 0) await store.derived.load({ name: 'nested_ranges', query: NESTED_RANGES });
      const stored = await overviewGrid(store);
      if (!stored) return new TimelineTiles(store, { startNs: 0, endNs: 0, lanes: [] }, 1);
      // These go into SQL, and a derived table is anyone's to write.
      const grid = { firstNs: Number(stored.firstNs), level: Number(stored.level) };
      await store.derived.load(overviewOf(store, grid));
      store.derived.save();
      const lanes = await numberLanes(store);
      const endNs = lanes.reduce((latest, lane) => Math.max(latest, lane.endNs), grid.firstNs + 1);
      return new TimelineTiles(store, { startNs: grid.firstNs, endNs, lanes }, 2 ** grid.level);
    } catch (error) {
      store.close();
      throw error;
    }
  }

  close(): void {
    this.store.close();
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
