/** How the application uses its busiest GPU, from its first kernel to its last. Start-up is left out. */

import { summedBy, sumOf } from '../../base/collections.ts';
import { CLOCK_SLACK_NS } from '../../gpu/clock-slack.ts';
import { derivedTable } from '../../profile/derived/table.ts';
import { coveredIn, type Period, startsNear } from '../../profile/periods.ts';
import type { ProfileStore } from '../../profile/store.ts';
import type { DeviceIndex } from '../../profile/tables.ts';
import { isLateWindow } from '../../profile/window.ts';
import type { Site } from '../host/sites.ts';
import { queryKernelSums } from '../kernels/sums.ts';
import { areTimelinesApart, busyIntervals, type UsageWindow } from './busy-intervals.ts';
import { overheadOf } from './overhead.ts';

/** Idle stretches of one kind. */
export interface Bubbles extends Site {
  /**
   * What the host did last before it gave the GPU more work: it came back from a wait, a blocking memcpy or memset, or
   * an allocation; it was only launching; or it did something else. `queued` is work that the host had given before
   * the gap began, and that waited for something else, such as an event or another GPU.
   */
  after: 'wait' | 'copy' | 'fill' | 'allocation' | 'launch' | 'host' | 'queued';
  call?: string;
  count: number;
  timeNs: number;
  /** The time of the gaps that end with a small copy. */
  beforeSmallCopyNs: number;
}

export interface CopyGroup extends Site {
  kind: string;
  hostMemory?: string;
  isSmall: boolean;
  count: number;
  bytes: number;
  timeNs: number;
}

export interface Usage {
  device: number;
  /** The span leaves out what recording cost, the pauses in which code was loaded or compiled, and all before `--deep` had measured. */
  spanNs: number;
  busyNs: number;
  kernelNs: number;
  copyNs: number;
  /** The time in which a kernel and a copy ran at once; then two kernels; then copies in both directions. */
  overlapNs: number;
  concurrentNs: number;
  duplexNs: number;
  bubbles: Bubbles[];
  copies: CopyGroup[];
}

export const SMALL_COPY_BYTES = 65536;

/** A host that takes longer than this between two launches is doing more than launching. */
export const LAUNCH_GAP_NS = 50_000;
/** A launch call that takes this long is setting something up. */
const DRIVER_PAUSE_NS = 5_000_000;
/** A gap in which we took this long is no evidence of anything. */
const OWN_PAUSE_NS = 200_000;
/** The GPU's own pause between two kernels, which is there however early the second is launched. */
export const LEAST_GAP_NS = 1000;
/** The memcpy and memset operations just before a kernel's first launch are part of its start-up. */
const LOOKED_AHEAD = 64;

function workIn({ device, fromNs, toNs }: UsageWindow): string {
  const rows = [
    "SELECT *, 'kernel' AS what, false AS is_small FROM kernels",
    `SELECT *, kind AS what, bytes < ${SMALL_COPY_BYTES} AS is_small FROM copies`,
    "SELECT *, 'fill' AS what FROM fills",
  ];
  return `(
    SELECT process, device, correlation, what, is_small, start_ns, start_ns + duration_ns AS end_ns
    FROM (${rows.join(' UNION ALL BY NAME ')})
    WHERE device = ${device} AND start_ns + duration_ns >= ${fromNs} AND start_ns <= ${toNs})`;
}

/**
 * A gap before a kernel's first launch is start-up, wherever in the run it falls: its code is loaded then.
 * A wait may seem to end just before the work that it awaited, but not before work that was launched after it.
 */
function bubblesIn(period: Period, window: UsageWindow, firstLaunchesNs: number[]): string {
  const firsts = firstLaunchesNs.filter((ns) => ns > period.afterNs && ns <= period.lastNs);
  const reaches = period.reaches.filter(({ device, endNs }) => device === window.device && endNs >= window.fromNs);
  const near = startsNear(period, CLOCK_SLACK_NS);
  return `
    WITH gaps AS (
      SELECT process, correlation, is_small, covered_ns AS from_ns, start_ns AS to_ns,
        lag(correlation) OVER (ORDER BY start_ns) AS last_correlation,
        first(if(what = 'kernel', start_ns IN (SELECT unnest([${firsts.join(', ')}]::BIGINT[])), NULL) IGNORE NULLS)
          OVER (ORDER BY start_ns ROWS BETWEEN CURRENT ROW AND ${LOOKED_AHEAD} FOLLOWING) AS is_first
      FROM ${coveredIn(period, workIn(window), reaches)} QUALIFY start_ns > covered_ns
    ), pauses AS (
      SELECT process, start_ns, max(start_ns + duration_ns) OVER (PARTITION BY process ORDER BY start_ns) AS end_ns FROM (
        SELECT process, start_ns, duration_ns FROM whole.calls WHERE kind = 'compile' AND ${near} UNION ALL
        SELECT process, start_ns, duration_ns FROM whole.overheads WHERE duration_ns > ${OWN_PAUSE_NS} UNION ALL
        SELECT process, start_ns, duration_ns FROM whole.compilations)
    ), blockers AS (
      SELECT process, start_ns, start_ns + duration_ns AS end_ns, kind, name, stack, correlation FROM whole.calls
      WHERE (kind IN ('wait', 'allocate', 'release') OR (kind IN ('copy', 'fill') AND duration_ns > ${2 * CLOCK_SLACK_NS})) AND ${near}
    ), explained AS (
      SELECT gaps.*, to_ns - from_ns AS time_ns,
        if(launcher.kind LIKE '%launch', least(to_ns, launcher.start_ns + launcher.duration_ns) - greatest(from_ns, launcher.start_ns), 0) AS launching_ns,
        CASE
          WHEN is_first OR pauses.end_ns > from_ns OR launching_ns > ${DRIVER_PAUSE_NS} THEN 'start-up'
          WHEN b.kind IN ('allocate', 'release') AND b.end_ns >= from_ns THEN 'allocation'
          WHEN b.end_ns >= from_ns - if(last_correlation > b.correlation, 0, ${CLOCK_SLACK_NS}) AND (b.start_ns < from_ns OR b.kind = 'wait') THEN b.kind
          WHEN time_ns < ${LAUNCH_GAP_NS} OR launching_ns > time_ns / 2 THEN 'launch'
          WHEN launcher.start_ns + launcher.duration_ns < from_ns THEN 'queued' ELSE 'host' END AS after,
        if(after IN ('launch', 'queued', 'host'), launcher.name, b.name) AS call, if(after IN ('launch', 'queued', 'host'), launcher.stack, b.stack) AS stack
      FROM gaps
      ASOF LEFT JOIN pauses ON gaps.process = pauses.process AND to_ns >= pauses.start_ns
      ASOF LEFT JOIN blockers b ON gaps.process = b.process AND to_ns >= b.end_ns
      LEFT JOIN whole.calls launcher ON gaps.process = launcher.process AND gaps.correlation = launcher.correlation
    )
    SELECT after, call, count, timeNs, beforeSmallCopyNs, lateLaunches, function, file, line FROM (
      SELECT after, call, count(*) AS count, sum(time_ns) AS timeNs, coalesce(sum(time_ns) FILTER (is_small), 0) AS beforeSmallCopyNs,
        count(*) FILTER (launching_ns > 0) AS lateLaunches,
        mode({'process': process, 'stack': stack} ORDER BY from_ns) FILTER (stack IS NOT NULL) AS usual
      FROM explained WHERE after <> 'start-up' GROUP BY ALL
    ) LEFT JOIN stacks ON stacks.process = usual.process AND stacks.stack = usual.stack`;
}

/** Bubbles, with the number of them that end in a launch which the host was still making. */
type RecordedBubbles = Bubbles & { lateLaunches: number };

/** Each late launch would have come that much sooner without tracing. */
function asBare({ lateLaunches, ...bubbles }: RecordedBubbles, perLaunchNs: number): Bubbles {
  const leastNs = Math.min(bubbles.timeNs, bubbles.beforeSmallCopyNs + bubbles.count * LEAST_GAP_NS);
  return { ...bubbles, timeNs: Math.max(leastNs, bubbles.timeNs - lateLaunches * perLaunchNs) };
}

function longestFirst(a: Bubbles, b: Bubbles): number {
  return b.timeNs - a.timeNs;
}

async function recordedBubbles(store: ProfileStore, window: UsageWindow): Promise<RecordedBubbles[]> {
  const firsts = await queryKernelSums<{ ns: number }>(
    store,
    `
    SELECT min(first_start_ns) AS ns FROM kernel_sums WHERE has_start GROUP BY process, name
    HAVING arg_min(device, first_start_ns) = ${window.device}`,
  );
  const firstLaunchesNs = isLateWindow(store.facts) ? [] : firsts.map(({ ns }) => Number(ns));
  const parts = await store.rowsByPeriod<RecordedBubbles>((period) => bubblesIn(period, window, firstLaunchesNs));
  // Stacks are sampled, so some periods have none.
  const placedFirst = (a: Bubbles, b: Bubbles): number =>
    Number(!a.function) - Number(!b.function) || longestFirst(a, b);
  const amounts = ['count', 'timeNs', 'beforeSmallCopyNs', 'lateLaunches'] as const;
  return summedBy(parts.sort(placedFirst), ({ after, call }) => `${after} ${call}`, amounts);
}

/** Groups the copies between the first kernel and the last. A program's first upload and last download are no loop to improve. */
function copyGroups(store: ProfileStore, { device, fromNs, toNs }: UsageWindow): Promise<CopyGroup[]> {
  return store.rowsIfAny(
    'copies',
    `SELECT * EXCLUDE (usual, process, stack, frame, is_users, operator, activity, in_profiler) FROM (
      SELECT copies.kind, if(copies.kind = 'HtoD', source_memory, target_memory) AS hostMemory, bytes < ${SMALL_COPY_BYTES} AS isSmall,
        count(*) AS count, sum(bytes) AS bytes, sum(copies.duration_ns) AS timeNs,
        mode({'process': process, 'stack': stack} ORDER BY copies.start_ns) FILTER (stack IS NOT NULL) AS usual
      FROM copies LEFT JOIN whole.calls USING (process, correlation)
      WHERE device = ${device} AND copies.start_ns BETWEEN ${fromNs} AND ${toNs} AND copies.kind IN ('HtoD', 'DtoH') AND bytes IS NOT NULL
        AND source_memory IS DISTINCT FROM 'managed'
      GROUP BY ALL
    ) LEFT JOIN stacks ON stacks.process = usual.process AND stacks.stack = usual.stack ORDER BY timeNs DESC`,
  );
}

/** What the busiest GPU's idle time and copies are made of. */
interface UsageDetail {
  device?: DeviceIndex;
  bubbles: RecordedBubbles[];
  copies: CopyGroup[];
}

const usageDetail = derivedTable<UsageDetail>(
  'usage',
  async (store) => {
    const { busiest } = await busyIntervals(store);
    if (!busiest) return { bubbles: [], copies: [] };
    const { device, fromNs, toNs } = busiest.window;
    // These go into SQL, and a derived table is anyone's to write.
    const window = { ...busiest.window, device: Number(device), fromNs: Number(fromNs), toNs: Number(toNs) };
    const [bubbles, copies] = await Promise.all([recordedBubbles(store, window), copyGroups(store, window)]);
    return { device, bubbles, copies };
  },
  async (parts, store) => {
    if (!areTimelinesApart(store)) return undefined;
    const device = (await busyIntervals(store)).busiest?.window.device;
    const owner = parts.find(({ member, value }) => member.deviceIndices[value.device ?? -1] === device);
    return owner ? { ...owner.value, device } : undefined;
  },
);

export async function usageOf(store: ProfileStore): Promise<Usage | undefined> {
  const [{ busiest }, detail, overhead] = await Promise.all([
    busyIntervals(store),
    usageDetail(store),
    overheadOf(store),
  ]);
  if (!busiest) return undefined;
  const bubbles = detail.bubbles.map((recorded) => asBare(recorded, overhead?.perLaunchNs ?? 0)).sort(longestFirst);
  return {
    device: busiest.window.device,
    spanNs: busiest.overlaps.busyNs + sumOf(bubbles, ({ timeNs }) => timeNs),
    ...busiest.overlaps,
    bubbles,
    copies: detail.copies,
  };
}
