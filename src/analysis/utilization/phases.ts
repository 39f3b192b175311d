/** Sets start-up, warm-up and autotuning apart from the steady state. */

import { groupBy, maxBy, sumOf } from '../../base/collections.ts';
import { formatDuration, listed } from '../../base/format.ts';
import { type Table, table } from '../../base/table.ts';
import { UNION_NS, withRunningEnd } from '../../profile/sql.ts';
import type { ProfileStore } from '../../profile/store.ts';
import { countColumn, durationColumn, textColumn } from '../report/columns.ts';
import type { Report } from '../report/types.ts';
import { programsSamples } from './overhead.ts';

/** A kernel as compiled and configured. Autotuning tries several under one name. */
export interface KernelSpan {
  name: string;
  firstNs: number;
  lastNs: number;
  /** Of all kernels, from this one's first launch to that of the next new one. */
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

/** In the order of their first launches. */
export function kernelSpans(store: ProfileStore): Promise<KernelSpan[]> {
  return store.rowsIfAny(
    'kernels',
    `
    WITH variants AS (
      SELECT name, min(start_ns) AS first_ns, max(start_ns + duration_ns) AS last_ns FROM kernels WHERE start_ns IS NOT NULL
      GROUP BY process, name, block_x, block_y, block_z, registers, static_shared_bytes
    )
    SELECT name, first_ns AS firstNs, last_ns AS lastNs, launches AS launchesUntilNext, time_ns AS kernelTimeUntilNextNs
    FROM variants JOIN (
      SELECT first_ns, count(*) AS launches, sum(duration_ns) AS time_ns
      FROM kernels ASOF JOIN (SELECT DISTINCT first_ns FROM variants) ON start_ns >= first_ns GROUP BY first_ns
    ) USING (first_ns) ORDER BY first_ns`,
  );
}

export async function measurePhases(store: ProfileStore, bounds: PhaseBounds[]): Promise<Phase[]> {
  if (bounds.length === 0) return [];
  const tuples = bounds.map(({ startNs, durationNs }, phase) => `(${phase}, ${startNs}, ${startNs + durationNs})`);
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
function steadyState(variants: KernelSpan[], lastNs: number): [startNs: number, endNs: number] | undefined {
  const stretches = [...groupBy(variants, ({ firstNs }) => firstNs).values()].map(([first]) => first);
  const launches = sumOf(stretches, ({ launchesUntilNext }) => launchesUntilNext);
  const timeNs = sumOf(stretches, ({ kernelTimeUntilNextNs }) => kernelTimeUntilNextNs) || 1;
  const partOf = (stretch: KernelSpan): number =>
    (stretch.launchesUntilNext / launches + stretch.kernelTimeUntilNextNs / timeNs) / 2;
  const busiest = maxBy(stretches, partOf);
  if (!busiest || partOf(busiest) < LEAST_STEADY_PART || busiest.launchesUntilNext < FEWEST_STEADY_LAUNCHES)
    return undefined;
  const endNs = stretches[stretches.indexOf(busiest) + 1]?.firstNs ?? lastNs;
  const middleNs = (busiest.firstNs + endNs) / 2;
  const retiredNs = variants.reduce(
    (latest, variant) => (variant.lastNs < middleNs ? Math.max(latest, variant.lastNs) : latest),
    0,
  );
  return [Math.max(busiest.firstNs, retiredNs), endNs];
}

function autotunedBefore(variants: KernelSpan[], steadyNs: number): string[] {
  const early = groupBy(
    variants.filter(({ firstNs }) => firstNs <= steadyNs),
    ({ name }) => name,
  );
  const isTuned = (forms: KernelSpan[]): boolean =>
    forms.some(({ lastNs }) => lastNs > steadyNs) && forms.some(({ lastNs }) => lastNs <= steadyNs);
  return [...early].filter(([, forms]) => isTuned(forms)).map(([name]) => name);
}

/** `variants` are in the order of their first launches. */
export function findPhases(variants: KernelSpan[], wallNs = 0): PhaseBounds[] {
  if (variants.length === 0) return [];
  const [{ firstNs }] = variants;
  const lastNs = variants.reduce((latest, variant) => Math.max(latest, variant.lastNs), firstNs + 1);
  const steady = steadyState(variants, lastNs);
  const between = (name: PhaseBounds['name'], startNs: number, endNs: number): PhaseBounds => ({
    name,
    startNs,
    durationNs: endNs - startNs,
  });
  const autotuned = steady ? autotunedBefore(variants, steady[0]) : [];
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

export function phasesTable({ phases, kernels }: Report): Table {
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
