/** What recording cost the program. */

import { sumOf } from '../../base/collections.ts';
import { derivedTable } from '../../profile/derived/table.ts';
import type { ProfileStore } from '../../profile/store.ts';

/** Loading CUPTI and starting the sampler; keeping code and arguments; `--deep` or `--instrument`; the last flush. */
export type OverheadKind = 'set-up' | 'code' | 'measuring' | 'saving';

/** Times are the host's, of all processes together. Where the GPU is the limit, the run is slowed by less. */
export interface Overhead {
  /** Timed: setting up, keeping code as it loads, and saving at the end. */
  setUpNs: number;
  /** Timed: the launches that `--deep` or `--instrument` measured, and the changes of mode around them. */
  measuringNs?: number;
  /** What tracing adds to each launch and to the calls around it. It is an estimate, and is known only for CUDA. */
  perLaunchNs?: number;
  /** The estimate rests on the host samples that fell inside CUPTI or the collector, or else on the usual share of a launch's time. */
  perLaunchBasis?: 'samples' | 'launch-time';
  /** All of the above, with `perLaunchNs` for every launch call. */
  totalNs: number;
}

/** An interval in which one of the program's threads worked for the profiler. */
export interface OverheadInterval {
  process: number;
  thread: number;
  endNs: number;
  durationNs: number;
}

/** With fewer samples inside the profiler, their sum is off by more than a fifth. */
const FEWEST_SAMPLES = 25;
/** Tracing takes this share of a launch call, as bench/overhead.js finds for empty launches on an H100. */
const TRACING_SHARE = 1 / 3;

const CUDA_LAUNCHES =
  "(FROM calls WHERE kind IN ('launch', 'graph-launch') AND name LIKE 'cu%' AND captured IS NOT true)";

/** The host samples outside the stretches that were timed as ours. */
function samplesBetweenStretches(samples: string): string {
  return `(
    SELECT sample.* EXCLUDE (middle_ns) FROM (SELECT *, start_ns + duration_ns // 2 AS middle_ns FROM ${samples}) AS sample
    ASOF LEFT JOIN whole.overheads AS overhead ON sample.process = overhead.process AND sample.thread = overhead.thread AND middle_ns >= overhead.start_ns
    WHERE overhead.start_ns IS NULL OR middle_ns > overhead.start_ns + overhead.duration_ns)`;
}

/** The host samples in which a thread did the program's own work. */
export function programsSamples(store: ProfileStore, samples = 'host_samples'): string {
  if (store.rowCount('overheads') === 0) return samples;
  return `(FROM ${samplesBetweenStretches(samples)} AS sample ANTI JOIN (FROM stacks WHERE in_profiler) USING (process, stack))`;
}

interface LaunchCosts {
  launches: number;
  /** A launch that finds the queue full waits, so the quicker ones tell what launching takes. */
  quickNs?: number;
  samples: number;
  sampledNs?: number;
}

function launchCosts(store: ProfileStore): Promise<LaunchCosts> {
  return store.database.row(`
    WITH launchers AS (
      SELECT process, thread, min(start_ns) AS from_ns, max(start_ns) AS to_ns FROM ${CUDA_LAUNCHES} GROUP BY ALL
    )
    FROM (SELECT count(*) AS launches, approx_quantile(duration_ns, 0.25) AS quickNs FROM ${CUDA_LAUNCHES}), (
      SELECT count(*) AS samples, sum(duration_ns) AS sampledNs
      FROM ${samplesBetweenStretches('host_samples')} AS sample JOIN launchers USING (process, thread) JOIN stacks USING (process, stack)
      WHERE in_profiler AND start_ns BETWEEN from_ns AND to_ns)`);
}

function perLaunchOf({ launches, quickNs, samples, sampledNs = 0 }: LaunchCosts): Partial<Overhead> {
  if (quickNs === undefined) return {};
  // CUPTI can be the one that waits for a full queue, and that is the GPU's time.
  return samples >= FEWEST_SAMPLES
    ? { perLaunchNs: Math.round(Math.min(quickNs, sampledNs / launches)), perLaunchBasis: 'samples' }
    : { perLaunchNs: Math.round(quickNs * TRACING_SHARE), perLaunchBasis: 'launch-time' };
}

/** Other tools' files have no overhead, nor have recordings that did not measure it. */
export const overheadOf = derivedTable<Overhead | undefined>('overhead', async (store) => {
  if (store.rowCount('overheads') === 0) return undefined;
  const [stretches, costs] = await Promise.all([
    store.database.rows<{ kind: OverheadKind; timeNs?: number }>(
      'SELECT kind, sum(duration_ns) AS timeNs FROM overheads GROUP BY kind',
    ),
    launchCosts(store),
  ]);
  const timedNs = sumOf(stretches, ({ timeNs = 0 }) => timeNs);
  const measuringNs = stretches.find(({ kind }) => kind === 'measuring')?.timeNs;
  const perLaunch = perLaunchOf(costs);
  return {
    setUpNs: timedNs - (measuringNs ?? 0),
    measuringNs,
    ...perLaunch,
    totalNs: timedNs + costs.launches * (perLaunch.perLaunchNs ?? 0),
  };
});

/** The intervals within a stretch of time, in the order of their ends. */
export function overheadIntervals(store: ProfileStore, fromNs: number, toNs: number): Promise<OverheadInterval[]> {
  return store.rowsIfAny(
    'overheads',
    `SELECT process, thread, start_ns + duration_ns AS endNs, duration_ns AS durationNs FROM whole.overheads
    WHERE start_ns >= ${fromNs} AND start_ns + duration_ns <= ${toNs} ORDER BY endNs`,
  );
}
