/** Finds the long stretches in which a GPU had no work, and what the host did in them. */

import { groupBy } from '../../base/collections.ts';
import { derivedTable, type MemberValue } from '../../profile/derived/table.ts';
import { scopedRanges } from '../../profile/range-scopes.ts';
import { GPU_WORK, sqlNumber, withRunningEnd } from '../../profile/sql.ts';
import type { ProfileStore } from '../../profile/store.ts';
import {
  areTimelinesApart,
  busyIntervals,
  type IdleInterval,
  longestGaps,
  MOST_GAPS,
  renumberedInterval,
  SHORTEST_GAP_NS,
} from './busy-intervals.ts';
import type { Gap, HostActivity } from './gaps.ts';
import { programsSamples } from './overhead.ts';

/** A range this many times as long as a gap is about something else. */
const LONGEST_COVER = 10;

/** A gap, with the process and thread that queued the work that ends it. */
type EndedGap = Gap & { process?: number; thread?: number };

/** Each gap with the piece of work that ends it. */
function endingWork(gaps: IdleInterval[]): string {
  const tuples = gaps.map(
    ({ device, startNs, durationNs }) =>
      `(${[device, startNs, startNs + durationNs].map((value) => `${sqlNumber(value)}::BIGINT`).join(', ')})`,
  );
  return `(
    SELECT work.*, covered_ns FROM ${GPU_WORK} AS work JOIN (VALUES ${tuples.join(', ')}) AS gaps(device, covered_ns, end_ns)
      ON work.start_ns = gaps.end_ns AND work.device IS NOT DISTINCT FROM gaps.device
    QUALIFY row_number() OVER (PARTITION BY work.device, work.start_ns ORDER BY process, correlation) = 1)`;
}

function mergeGaps(parts: MemberValue<FoundGaps>[], store: ProfileStore): FoundGaps | undefined {
  if (!areTimelinesApart(store)) return undefined;
  const withTheirEvidence = parts.flatMap(({ member, value }) => {
    const evidence = groupBy(value.evidence, ({ gap }) => gap);
    const covers = groupBy(value.covers, ({ gap }) => gap);
    return value.gaps.map((gap, index) => ({
      ...renumberedInterval(member, gap),
      evidence: evidence.get(index) ?? [],
      covers: covers.get(index) ?? [],
    }));
  });
  const longest = longestGaps(withTheirEvidence);
  return {
    gaps: longest.map(({ evidence: _evidence, covers: _covers, ...gap }) => gap),
    evidence: longest.flatMap(({ evidence }, gap) => evidence.map((row) => ({ ...row, gap }))),
    covers: longest.flatMap(({ covers }, gap) => covers.map((row) => ({ ...row, gap }))),
  };
}

export const longGaps = derivedTable<FoundGaps>(
  'gaps',
  async (store) => {
    const { gaps } = await busyIntervals(store);
    return withEvidence(store, gaps.length > 0 ? await store.database.rows(gapsIn(endingWork(gaps), 'true')) : []);
  },
  mergeGaps,
);

/** The gap of any length that holds a moment, if one does. */
export async function gapAround(store: ProfileStore, device: number, timeNs: number): Promise<FoundGaps> {
  const first = (condition: string, order: string): string =>
    `(FROM ${GPU_WORK} WHERE device = ${device} AND ${condition} ORDER BY ${order} LIMIT 1)`;
  const neighbours = `(${first(`start_ns <= ${timeNs}`, 'end_ns DESC')} UNION ALL ${first(`start_ns > ${timeNs}`, 'start_ns')})`;
  return withEvidence(
    store,
    await store.database.rows(gapsIn(withRunningEnd(neighbours, 'device'), `covered_ns <= ${timeNs}`)),
  );
}

function gapsIn(coveredWork: string, condition: string): string {
  return `
    SELECT device, covered_ns AS startNs, work.start_ns - covered_ns AS durationNs, work.process, calls.thread,
      calls.start_ns + calls.duration_ns < covered_ns AS isQueued
    FROM (
      SELECT * FROM ${coveredWork} AS found WHERE ${condition}
        -- What the GPU does while it is measured has no times, but is no gap.
        AND NOT EXISTS (FROM whole.disturbances AS measured WHERE measured.start_ns < found.start_ns AND measured.start_ns + duration_ns > covered_ns)
      ORDER BY start_ns - covered_ns DESC LIMIT ${MOST_GAPS}
    ) AS work LEFT JOIN whole.calls USING (process, correlation) ORDER BY durationNs DESC, startNs`;
}

/** Frameworks launch from helper threads, so another thread's range counts where the launching thread has none. */
function coversOf(store: ProfileStore, gaps: string, shortestNs: number): Promise<GapCover[]> {
  if (store.rowCount('ranges') + store.rowCount('host_calls') === 0) return Promise.resolve([]);
  return store.database.rows(`
    WITH ${gaps},
    covers AS (
      SELECT process, thread, start_ns, duration_ns, 'range' AS kind, name, NULL AS file, NULL AS line
      FROM ${scopedRanges('whole.ranges')} UNION ALL
      SELECT process, thread, start_ns, duration_ns, kind, name, file, line FROM whole.host_calls
    )
    SELECT gap, kind, name, file, line, least(start_ns + duration_ns, to_ns) - greatest(start_ns, from_ns) AS timeNs
    FROM gaps JOIN (FROM covers WHERE duration_ns >= ${Math.floor(shortestNs / 2)}) AS cover
      ON start_ns < to_ns AND start_ns + duration_ns > from_ns
    WHERE gaps.process - cover.process = 0 AND timeNs >= (to_ns - from_ns) / 2
      AND duration_ns <= (to_ns - from_ns) * ${LONGEST_COVER} AND (thread = launcher OR kind = 'range')
    QUALIFY row_number() OVER (PARTITION BY gap, kind ORDER BY thread IS DISTINCT FROM launcher, file IS NULL, duration_ns, name) = 1`);
}

async function withEvidence(store: ProfileStore, found: EndedGap[]): Promise<FoundGaps> {
  const gaps = found.map(({ device, startNs, durationNs, isQueued }) => ({
    device,
    startNs,
    durationNs,
    isQueued: isQueued || undefined,
  }));
  if (found.length === 0) return { gaps, evidence: [], covers: [] };
  const tuples = found.map(
    ({ process, thread, startNs, durationNs }, gap) =>
      `(${gap}, ${process ?? 'NULL'}, ${thread ?? 'NULL'}, ${startNs}::BIGINT, ${startNs + durationNs}::BIGINT)`,
  );
  const listed = `gaps(gap, process, launcher, from_ns, to_ns) AS (VALUES ${tuples.join(', ')})`;
  const shortestNs = found[found.length - 1].durationNs;
  const [evidence, covers] = await Promise.all([
    activitiesIn(store, listed, shortestNs < SHORTEST_GAP_NS),
    coversOf(store, listed, shortestNs),
  ]);
  return { gaps, evidence, covers };
}

function activitiesIn(store: ProfileStore, gaps: string, isShort: boolean): Promise<GapEvidence[]> {
  return store.database.rows(`
    WITH ${gaps},
    activities AS (
      SELECT process, thread, start_ns, duration_ns, stack, 'file' AS kind, operation || ' ' || path AS detail, NULL AS callKind
      FROM whole.file_accesses UNION ALL
      SELECT process, thread, start_ns, duration_ns, stack, 'call', name, kind FROM whole.calls
      WHERE duration_ns >= ${isShort ? 0 : SHORTEST_GAP_NS / 20} UNION ALL
      SELECT process, thread, start_ns, duration_ns, stack, if(state = 'blocked', state, 'computing'), system_call, NULL
      FROM ${programsSamples(store, 'whole.host_samples')} UNION ALL
      SELECT process, thread, start_ns, duration_ns, NULL, 'overhead', NULL, NULL FROM whole.overheads
    ),
    overlaps_gap AS (
      SELECT gap, activities.*, thread IS NOT DISTINCT FROM launcher AS isLauncher,
        least(start_ns + duration_ns, to_ns) - greatest(start_ns, from_ns) AS time_ns
      -- Written so that the join goes by time, and not by the few processes.
      FROM gaps JOIN activities ON start_ns < to_ns AND start_ns + duration_ns > from_ns
      WHERE gaps.process - activities.process = 0
    )
    SELECT gap, isLauncher, callKind, function, file, line, sum(time_ns) AS timeNs,
      if(kind IN ('file', 'call'), kind, coalesce(activity, kind)) AS kind,
      if(kind IN ('file', 'call') OR activity IS NULL, detail, NULL) AS detail
    FROM overlaps_gap LEFT JOIN stacks USING (process, stack)
    WHERE isLauncher OR is_users OR kind <> 'blocked' GROUP BY ALL`);
}

/** An activity during one gap, and whether it was on the thread that ended the gap. */
export interface GapEvidence extends HostActivity {
  gap: number;
  isLauncher: boolean;
  callKind?: string;
}

/** The innermost range, Python frame or system call that covers most of a gap. */
export interface GapCover {
  gap: number;
  kind: 'range' | 'python' | 'system';
  name: string;
  file?: string;
  line?: number;
  timeNs: number;
}

/** Gaps, and what the host did in them. Evidence and covers refer to gaps by index. */
export interface FoundGaps {
  gaps: Gap[];
  evidence: GapEvidence[];
  covers: GapCover[];
}
