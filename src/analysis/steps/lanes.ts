/** A lane is one process's work on its busiest GPU. Each lane has steps of its own. */

import { groupBy, maxBy, sumOf } from '../../base/collections.ts';
import { NoticeGroup } from '../../profile/notices.ts';
import { sqlNumber } from '../../profile/sql.ts';
import type { ProfileStore } from '../../profile/store.ts';
import type { DeviceIndex, ProcessIndex } from '../../profile/tables.ts';
import { isLateWindow, lacksHistory } from '../../profile/window.ts';
import { queryKernelSums } from '../kernels/sums.ts';

/** Equal for kernels of one name, positive, and small enough for a double. */
export const NAME_KEY = '(hash(name) >> 12)::BIGINT';

/** A kernel as compiled and configured. An autotuner tries several forms under one name. */
export interface KernelForm {
  process: ProcessIndex;
  device?: DeviceIndex;
  /** Both are absent for the graphs that were traced as wholes. */
  name?: string;
  key?: number;
  launches: number;
  timeNs?: number;
  firstNs: number;
  lastNs: number;
}

export interface Lane {
  process: ProcessIndex;
  device?: DeviceIndex;
  forms: KernelForm[];
  launches: number;
  timeNs: number;
  firstNs: number;
  lastNs: number;
}

/** Each lane is read on its own, so one profile of a large job has steps only for its busiest processes. */
const MOST_LANES = 16;
/** With more than this share of a lane's kernels left out, its gaps are not the program's. */
const MUCH_HIDDEN = 0.02;

function laneOf(forms: KernelForm[]): Lane {
  return {
    process: forms[0].process,
    device: forms[0].device,
    forms,
    launches: sumOf(forms, ({ launches }) => launches),
    timeNs: sumOf(forms, ({ timeNs = 0 }) => timeNs),
    firstNs: forms.reduce((first, { firstNs }) => Math.min(first, firstNs), Infinity),
    lastNs: forms.reduce((last, { lastNs }) => Math.max(last, lastNs), -Infinity),
  };
}

/** The busiest first. A trace with no GPU work has an empty lane for each process, whose ranges may still be steps. */
export async function lanesOf(store: ProfileStore): Promise<Lane[]> {
  const forms = await Promise.all([
    queryKernelSums<KernelForm>(
      store,
      `SELECT process, device, name, ${NAME_KEY} AS key, sum(launches) AS launches, sum(time_ns) AS timeNs,
        min(first_start_ns) AS firstNs, max(last_start_ns) AS lastNs
      FROM kernel_sums WHERE has_start AND process IS NOT NULL
      GROUP BY process, device, name, block_x, block_y, block_z, registers, static_shared_bytes ORDER BY process, device, firstNs`,
    ),
    store.rowsIfAny<KernelForm>(
      'graph_runs',
      `SELECT process, device, count(*) AS launches, sum(duration_ns) AS timeNs, min(start_ns) AS firstNs, max(start_ns) AS lastNs
      FROM graph_runs WHERE start_ns IS NOT NULL AND process IS NOT NULL GROUP BY ALL ORDER BY process, device`,
    ),
  ]);
  const lanes = [...groupBy(forms.flat(), ({ process }) => process).values()].map((ofProcess) => {
    const onEachDevice = [...groupBy(ofProcess, ({ device }) => device).values()].map(laneOf);
    return maxBy(onEachDevice, ({ timeNs }) => timeNs) ?? onEachDevice[0];
  });
  if (store.rowCount('kernels') + store.rowCount('graph_runs') === 0)
    for (const process of store.facts.processes.keys())
      lanes.push({ process, forms: [], launches: 0, timeNs: 0, firstNs: -Infinity, lastNs: Infinity });
  return lanes.sort((a, b) => b.timeNs - a.timeNs).slice(0, MOST_LANES);
}

/** The condition for a lane's rows in a table of GPU work. */
export function isInLane({ process, device }: Pick<Lane, 'process' | 'device'>): string {
  return `process = ${sqlNumber(process)} AND device ${device === undefined ? 'IS NULL' : `= ${sqlNumber(device)}`}`;
}

/** What a selection, a trigger or a loss has left out of a lane. */
export interface Omissions {
  /** Its first steps are then no warm-up. */
  lacksStart: boolean;
  /** The program was warm long before, so even a first step that compiles is a slow one. */
  isWarm?: boolean;
  /** Work is missing between the work that is there. */
  hasHoles: boolean;
}

export async function omissionsOf(store: ProfileStore, lane: Lane): Promise<Omissions> {
  const { notices, processes, source, trigger } = store.facts;
  const [all] = await store.rowsIfAny<{ before: number; during: number }>(
    'kernels',
    `SELECT count(*) FILTER (start_ns < ${sqlNumber(lane.firstNs)}) AS before,
      count(*) FILTER (start_ns BETWEEN ${sqlNumber(lane.firstNs)} AND ${sqlNumber(lane.lastNs)}) AS during
    FROM whole.kernels WHERE ${isInLane(lane)}`,
  );
  return {
    // Another tool's file is often a window into a run.
    lacksStart: source.format !== 'hotwarp' || trigger !== undefined || lacksHistory(store.facts) || all?.before > 0,
    isWarm: isLateWindow(store.facts),
    hasHoles:
      lane.launches === 0 ||
      all?.during > lane.launches * (1 + MUCH_HIDDEN) ||
      trigger?.range !== undefined ||
      processes[lane.process]?.dropped > 0 ||
      notices.some(({ code }) => NoticeGroup.incompleteTimeline.has(code)),
  };
}
