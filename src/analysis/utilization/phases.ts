/** Sets start-up, warm-up and autotuning apart from the steady state. */

import { groupBy, maxBy, sumOf, unique } from '../../base/collections.ts';
import { formatDuration, listed } from '../../base/format.ts';
import { type Table, table } from '../../base/table.ts';
import { derivedTable } from '../../profile/derived/table.ts';
import { sqlNumber, UNION_NS, withRunningEnd } from '../../profile/sql.ts';
import type { ProfileStore } from '../../profile/store.ts';
import { lacksHistory } from '../../profile/window.ts';
import { queryKernelSums } from '../kernels/sums.ts';
import { countColumn, durationColumn, textColumn } from '../report/columns.ts';
import { defineSection } from '../report/section.ts';
import type { Report } from '../report/types.ts';
import { programsSamples } from './overhead.ts';

/** A kernel as compiled and configured. Autotuning tries several under one name. */
export interface KernelSpan {
  name: string;
  firstNs: number;
  lastNs: number;
  /** The launches and time of all kernels, from this one's first launch to that of the next new one. */
  launchesUntilNext: number;
  kernelTimeUntilNextNs: number;
}

export interface PhaseBounds {
  name: 'start-up' | 'warm-up' | 'steady' | 'wind-down' | 'work';
  startNs: number;
  durationNs: number;
  /** Kernels that were tried in several forms here, of which some were dropped. */
  autotuned?: string[];
}

export interface Phase extends PhaseBounds {
  kernelLaunches: number;
  kernelTimeNs: number;
  /** Compiling and loading device code. */
  compilationNs: number;
  /** The stretches of it that recording took. `durationNs` leaves them out. */
  overheadNs?: number;
}

type LaunchesFrom = { firstNs: number; launches: number; timeNs?: number };

/**
 * The launches from each of `firstsNs` to the next. Joining every launch to its stretch would need a sort, so the longest
 * stretch, which is nearly all of most runs, is left to subtraction.
 */
async function launchesByStretch(
  store: ProfileStore,
  firstsNs: number[],
  all: Omit<LaunchesFrom, 'firstNs'>,
  lastNs: number,
): Promise<LaunchesFrom[]> {
  const stretches = firstsNs.map((fromNs, index) => ({ fromNs, toNs: firstsNs[index + 1] ?? lastNs + 1 }));
  const longest = maxBy(stretches, ({ fromNs, toNs }) => toNs - fromNs) ?? stretches[0];
  const others = await store.database.rows<LaunchesFrom>(`
    SELECT first_ns AS firstNs, count(*) AS launches, sum(duration_ns) AS timeNs
    FROM (FROM kernels WHERE start_ns < ${sqlNumber(longest.fromNs)} OR start_ns >= ${sqlNumber(longest.toNs)})
    ASOF JOIN (SELECT unnest([${firstsNs.map(sqlNumber).join(', ')}]::BIGINT[]) AS first_ns) ON start_ns >= first_ns GROUP BY first_ns`);
  const launches = all.launches - sumOf(others, (other) => other.launches);
  const timeNs = (all.timeNs ?? 0) - sumOf(others, (other) => other.timeNs ?? 0);
  return [...others, { firstNs: longest.fromNs, launches, timeNs }];
}

/** Each compiled and configured kernel, in the order of first launches. */
export const kernelSpans = derivedTable<KernelSpan[]>('kernel-spans', async (store) => {
  type Row = LaunchesFrom & Pick<KernelSpan, 'name' | 'lastNs'> & { lastStartNs: number };
  const rows = await queryKernelSums<Row>(
    store,
    `
    SELECT name, min(first_start_ns) AS firstNs, max(last_end_ns) AS lastNs, max(last_start_ns) AS lastStartNs,
      sum(launches) AS launches, sum(time_ns) AS timeNs
    FROM kernel_sums WHERE has_start GROUP BY process, name, block_x, block_y, block_z, registers, static_shared_bytes
    ORDER BY firstNs, name`,
  );
  if (rows.length === 0) return [];
  const all = { launches: sumOf(rows, ({ launches }) => launches), timeNs: sumOf(rows, ({ timeNs = 0 }) => timeNs) };
  const lastStartNs = rows.reduce((latest, row) => Math.max(latest, row.lastStartNs), -Infinity);
  const stretches = await launchesByStretch(store, unique(rows.map(({ firstNs }) => firstNs)), all, lastStartNs);
  const byStart = new Map(stretches.map((stretch) => [stretch.firstNs, stretch]));
  return rows.map(({ name, firstNs, lastNs }) => ({
    name,
    firstNs,
    lastNs,
    launchesUntilNext: byStart.get(firstNs)?.launches ?? 0,
    kernelTimeUntilNextNs: byStart.get(firstNs)?.timeNs ?? 0,
  }));
});

async function measurePhases(store: ProfileStore, bounds: PhaseBounds[]): Promise<Phase[]> {
  if (bounds.length === 0) return [];
  const tuples = bounds.map(
    ({ startNs, durationNs }, phase) => `(${phase}, ${sqlNumber(startNs)}, ${sqlNumber(startNs + durationNs)})`,
  );
  const timeIn = (intervals: string, name: string): string => `(
    SELECT phase, ${UNION_NS} AS ${name} FROM ${withRunningEnd(
      `(SELECT phase, greatest(start_ns, from_ns) AS start_ns, least(start_ns + duration_ns, to_ns) AS end_ns
        FROM phases, (${intervals}) WHERE duration_ns IS NOT NULL)`,
      'phase',
    )} GROUP BY phase)`;
  const compiling = `
    SELECT start_ns, duration_ns FROM calls WHERE kind = 'compile' UNION ALL
    SELECT start_ns, duration_ns FROM compilations UNION ALL
    SELECT start_ns, duration_ns FROM ${programsSamples(store)} JOIN stacks USING (process, stack) WHERE activity = 'compilation'`;
  const figures = await store.database.rows<Omit<Phase, keyof PhaseBounds>>(`
    WITH phases(phase, from_ns, to_ns) AS (VALUES ${tuples.join(', ')})
    SELECT coalesce(launches, 0) AS kernelLaunches, coalesce(time_ns, 0) AS kernelTimeNs, coalesce(compilation_ns, 0) AS compilationNs,
      nullif(overhead_ns, 0) AS overheadNs
    FROM phases
    LEFT JOIN (
      SELECT phase, count(*) AS launches, sum(duration_ns) AS time_ns
      FROM phases JOIN kernels ON start_ns >= from_ns AND start_ns < to_ns GROUP BY phase
    ) USING (phase)
    LEFT JOIN ${timeIn(compiling, 'compilation_ns')} USING (phase)
    LEFT JOIN ${timeIn('FROM overheads', 'overhead_ns')} USING (phase)
    ORDER BY phase`);
  return bounds.map((phase, index) => ({
    ...phase,
    ...figures[index],
    durationNs: phase.durationNs - (figures[index].overheadNs ?? 0),
  }));
}

const FEWEST_STEADY_LAUNCHES = 10;
const LEAST_STEADY_PART = 0.4;

/**
 * The steady state is the stretch with the most work in which no new kernel appears. It starts once the kernels that
 * are not going to last, such as an autotuner's losers, have run for the last time.
 */
function steadyState(spans: KernelSpan[], lastNs: number): [startNs: number, endNs: number] | undefined {
  const stretches = [...groupBy(spans, ({ firstNs }) => firstNs).values()].map(([first]) => first);
  const launches = sumOf(stretches, ({ launchesUntilNext }) => launchesUntilNext);
  const timeNs = sumOf(stretches, ({ kernelTimeUntilNextNs }) => kernelTimeUntilNextNs) || 1;
  const partOf = (stretch: KernelSpan): number =>
    (stretch.launchesUntilNext / launches + stretch.kernelTimeUntilNextNs / timeNs) / 2;
  const busiest = maxBy(stretches, partOf);
  if (!busiest || partOf(busiest) < LEAST_STEADY_PART || busiest.launchesUntilNext < FEWEST_STEADY_LAUNCHES)
    return undefined;
  const endNs = stretches[stretches.indexOf(busiest) + 1]?.firstNs ?? lastNs;
  const middleNs = (busiest.firstNs + endNs) / 2;
  const retiredNs = spans.reduce(
    (latest, span) => (span.lastNs < middleNs ? Math.max(latest, span.lastNs) : latest),
    0,
  );
  return [Math.max(busiest.firstNs, retiredNs), endNs];
}

function autotunedBefore(spans: KernelSpan[], steadyNs: number): string[] {
  const early = groupBy(
    spans.filter(({ firstNs }) => firstNs <= steadyNs),
    ({ name }) => name,
  );
  const isTuned = (forms: KernelSpan[]): boolean =>
    forms.some(({ lastNs }) => lastNs > steadyNs) && forms.some(({ lastNs }) => lastNs <= steadyNs);
  return [...early].filter(([, forms]) => isTuned(forms)).map(([name]) => name);
}

/** `spans` are in the order of their first launches. */
export function findPhases(spans: KernelSpan[], wallNs = 0): PhaseBounds[] {
  if (spans.length === 0) return [];
  const [{ firstNs }] = spans;
  const lastNs = spans.reduce((latest, span) => Math.max(latest, span.lastNs), firstNs + 1);
  const steady = steadyState(spans, lastNs);
  const between = (name: PhaseBounds['name'], startNs: number, endNs: number): PhaseBounds => ({
    name,
    startNs,
    durationNs: endNs - startNs,
  });
  const autotuned = steady ? autotunedBefore(spans, steady[0]) : [];
  const middle = steady
    ? [
        { ...between('warm-up', firstNs, steady[0]), autotuned: autotuned.length > 0 ? autotuned : undefined },
        between('steady', ...steady),
      ]
    : [between('work', firstNs, lastNs)];
  const phases = [
    between('start-up', 0, firstNs),
    ...middle,
    between('wind-down', steady?.[1] ?? lastNs, Math.max(lastNs, wallNs)),
  ];
  return phases.filter(({ durationNs }) => durationNs > 0);
}

function phasesTable({ phases, kernels }: Pick<Report, 'phases' | 'kernels'>): Table {
  const shortNameOf = (name: string): string => kernels.find((kernel) => kernel.name === name)?.shortName ?? name;
  return table<Phase>(
    [
      durationColumn('From', 'start_ns', (phase) => phase.startNs),
      durationColumn('Length', 'duration_ns', (phase) => phase.durationNs),
      countColumn('Kernels', 'kernel_launches', (phase) => phase.kernelLaunches),
      durationColumn('Kernel time', 'kernel_time_ns', (phase) => phase.kernelTimeNs),
      durationColumn('Compiling', 'compilation_ns', (phase) => phase.compilationNs),
      ...(phases.some(({ overheadNs }) => overheadNs)
        ? [{ title: 'Overhead', value: (phase: Phase) => phase.overheadNs, format: formatDuration }]
        : []),
      textColumn('Phase', undefined, ({ name, autotuned }) =>
        autotuned ? `${name}, autotuning ${listed(autotuned.map(shortNameOf))}` : name,
      ),
      { key: 'phase', value: (phase) => phase.name },
      { key: 'overhead_ns', value: (phase) => phase.overheadNs },
    ],
    phases,
  );
}

const phasesOf = derivedTable<Phase[]>('phases', async (store) =>
  measurePhases(store, findPhases(await kernelSpans(store), store.facts.run?.wallNs)),
);

export const phasesSection = defineSection({
  heading: 'Phases',
  provides: { phases: ({ store, isPartOfRun }) => (isPartOfRun || lacksHistory(store.facts) ? [] : phasesOf(store)) },
  reads: ['phases', 'kernels'],
  tables: (report) => [phasesTable(report)],
  whenEmpty: 'Only a whole run with kernels has phases.',
});
