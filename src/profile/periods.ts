/** A window function holds all its rows in memory, so a long run is queried one period at a time. */

import type { LazyDatabase } from './duckdb/lazy-database.ts';
import { GPU_WORK, withRunningEnd } from './sql.ts';
import type { DeviceIndex } from './tables.ts';

/** The latest end of a device's work so far. */
interface Reach {
  device?: DeviceIndex;
  endNs: number;
}

export interface Period {
  /** A period has the work that starts after `afterNs` and no later than `lastNs`. Either may be infinite. */
  afterNs: number;
  lastNs: number;
  /** How far each device's work from earlier periods reaches. */
  reaches: Reach[];
  /** No call or piece of work that starts earlier lasts into the period, or into the gap before it. */
  earliestNs: number;
}

export const WHOLE_RUN: Period = { afterNs: -Infinity, lastNs: Infinity, reaches: [], earliestNs: -Infinity };

const SAMPLES_IN_A_PERIOD = 64;

function between(afterNs: number, lastNs: number): string {
  const bounds: string[] = [];
  if (afterNs > -Infinity) bounds.push(`start_ns > ${afterNs}`);
  if (lastNs < Infinity) bounds.push(`start_ns <= ${lastNs}`);
  return bounds.join(' AND ') || 'true';
}

/** The condition for a period's own rows, which for the first include those with no time. */
export function startsIn({ afterNs, lastNs }: Period): string {
  return `(${between(afterNs, lastNs)}${afterNs === -Infinity ? ' OR start_ns IS NULL' : ''})`;
}

/** The condition for all that may touch a period. */
export function startsNear({ earliestNs, lastNs }: Period, slackNs = 0): string {
  return between(earliestNs - slackNs, lastNs);
}

/** A period's own part of `work`, after a row for each reach. */
function withEarlier(period: Period, work: string, reaches: Reach[]): string {
  const inPeriod = `FROM ${work} WHERE ${between(period.afterNs, period.lastNs)}`;
  if (reaches.length === 0) return `(${inPeriod})`;
  const earlier = reaches.map(({ device, endNs }) => `(${device ?? 'NULL'}, ${period.afterNs}, ${endNs})`);
  return `(${inPeriod} UNION ALL BY NAME FROM (VALUES ${earlier.join(', ')}) AS earlier(device, start_ns, end_ns))`;
}

/** Gives a period's own part of `work` each device's running end, which earlier periods carry into it. */
export function coveredIn(period: Period, work = GPU_WORK, reaches = period.reaches): string {
  return `(FROM ${withRunningEnd(withEarlier(period, work, reaches), 'device')} WHERE ${between(period.afterNs, Infinity)})`;
}

/** Periods with about `rows` rows of `table` each, which end where one of those starts. */
export async function cutPeriods(database: LazyDatabase, table: 'kernels' | 'copies', rows: number): Promise<Period[]> {
  const stride = Math.ceil(rows / SAMPLES_IN_A_PERIOD);
  const cuts = await database.rows<{ ns: number }>(`
    SELECT ns FROM (SELECT DISTINCT start_ns AS ns FROM ${table} WHERE start_ns IS NOT NULL AND hash(start_ns) % ${stride} = 0)
    QUALIFY row_number() OVER (ORDER BY ns) % ${Math.ceil(rows / stride)} = 0 ORDER BY ns`);
  if (cuts.length === 0) return [WHOLE_RUN];
  const { longestNs } = await database.row<{ longestNs: number }>(`
    SELECT greatest(0, (SELECT max(end_ns - start_ns) FROM ${GPU_WORK}), (SELECT max(duration_ns) FROM whole.calls)) AS longestNs`);
  const periods = [{ ...WHOLE_RUN, lastNs: cuts[0].ns }];
  for (const [index, { ns: afterNs }] of cuts.entries()) {
    const reaches = await database.rows<Reach>(
      `SELECT device, max(end_ns) AS endNs FROM ${withEarlier(periods[index], GPU_WORK, periods[index].reaches)} GROUP BY device`,
    );
    const earliestNs = Math.min(afterNs, ...reaches.map(({ endNs }) => endNs)) - longestNs - 1;
    periods.push({ afterNs, lastNs: cuts[index + 1]?.ns ?? Infinity, reaches, earliestNs });
  }
  return periods;
}
