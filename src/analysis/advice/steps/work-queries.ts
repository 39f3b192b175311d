/** What the steps of a framework's loop launch, copy and allocate. */

import { sqlNumber, withRunningEnd } from '../../../profile/sql.ts';
import type { ProfileStore } from '../../../profile/store.ts';
import type { DeviceIndex, ProcessIndex } from '../../../profile/tables.ts';
import type { Site } from '../../host/sites.ts';
import { DATA_RANGE } from '../../steps/host-stretches.ts';
import { isInLane } from '../../steps/lanes.ts';

/** Consecutive steps. The host may be several steps ahead of the GPU. */
export interface StepWindow {
  process: ProcessIndex;
  device?: DeviceIndex;
  count: number;
  fromNs: number;
  toNs: number;
  hostFromNs: number;
  hostToNs: number;
}

/** The rows of a host's table that start in the window. */
export function onHost(table: string, { process, hostFromNs, hostToNs }: StepWindow): string {
  return `(FROM ${table} WHERE process = ${sqlNumber(process)} AND start_ns >= ${sqlNumber(hostFromNs)} AND start_ns < ${sqlNumber(hostToNs)})`;
}

function onGpu(table: string, window: StepWindow): string {
  return `(FROM ${table} WHERE ${isInLane(window)} AND start_ns >= ${sqlNumber(window.fromNs)} AND start_ns < ${sqlNumber(window.toNs)})`;
}

/** The user's line that makes most of some calls. `weight` is what each call counts for. */
export async function usualSite(store: ProfileStore, calls: string, weight = '1'): Promise<Site | undefined> {
  const [site] = await store.rowsIfAny<Site>(
    'stacks',
    `SELECT function, file, line FROM ${calls} JOIN stacks USING (process, stack) WHERE is_users
    GROUP BY ALL ORDER BY sum(stack_weight::DOUBLE * ${weight}) DESC, line LIMIT 1`,
  );
  return site;
}

function callsOf(work: string): string {
  return `(FROM whole.calls SEMI JOIN ${work} AS work USING (process, correlation))`;
}

export interface Launching {
  /** The kernels that were launched one by one, and not in a graph. */
  count: number;
  site?: Site;
  /** The host's time in PyTorch's DataLoader. */
  loader?: { hasWorkers: boolean; timeNs: number };
}

export async function launchingIn(store: ProfileStore, window: StepWindow): Promise<Launching> {
  const launches = `(FROM ${onHost('calls', window)} WHERE kind = 'launch' AND captured IS NOT TRUE)`;
  const [{ count }, site, [loader]] = await Promise.all([
    store.database.row<{ count: number }>(`SELECT count(*) AS count FROM ${launches}`),
    usualSite(store, launches),
    store.rowsIfAny<Launching['loader']>(
      'ranges',
      `SELECT contains(name, 'MultiProcessing') AS hasWorkers, sum(duration_ns) / ${sqlNumber(window.count)} AS timeNs
      FROM ${onHost('ranges', window)} WHERE name LIKE '${DATA_RANGE}' GROUP BY ALL ORDER BY timeNs DESC LIMIT 1`,
    ),
  ]);
  return { count: count / window.count, site, loader };
}

export interface Uploads {
  isPageable: boolean;
  bytes: number;
  timeNs: number;
  site?: Site;
}

export async function uploadsIn(store: ProfileStore, window: StepWindow): Promise<Uploads[]> {
  const uploads = `(SELECT *, source_memory IS NOT DISTINCT FROM 'pageable' AS isPageable FROM ${onGpu('copies', window)} WHERE kind = 'HtoD' AND bytes > 0)`;
  const steps = sqlNumber(window.count);
  const groups = await store.rowsIfAny<Uploads>(
    'copies',
    `SELECT isPageable, sum(bytes) / ${steps} AS bytes, coalesce(sum(duration_ns), 0) / ${steps} AS timeNs
    FROM ${uploads} GROUP BY ALL ORDER BY timeNs DESC`,
  );
  const withSite = async (group: Uploads): Promise<Uploads> => {
    const calls = `(SELECT calls.process, stack, stack_weight, bytes FROM whole.calls JOIN ${uploads} USING (process, correlation) WHERE isPageable = ${group.isPageable === true})`;
    return { ...group, site: await usualSite(store, calls, 'bytes') };
  };
  return Promise.all(groups.map(withSite));
}

export interface OptimizerWork {
  /** Its class, such as AdamW. */
  name: string;
  launches: number;
  kernelNs: number;
  /** The GPU's idle time before its kernels. */
  idleNs: number;
  /** The share of its kernel time in _foreach operators, in fused ones, and in products. */
  foreachShare: number;
  fusedShare: number;
  productShare: number;
  site?: Site;
}

/** A closure runs the model inside the optimiser's range, so the model's kernels are left out. */
export async function optimizerWorkIn(store: ProfileStore, window: StepWindow): Promise<OptimizerWork | undefined> {
  if (store.rowCount('operator_calls') === 0) return undefined;
  const ranges = `(SELECT process, thread, start_ns, start_ns + duration_ns AS end_ns, name FROM ${onHost('ranges', window)} WHERE name LIKE 'Optimizer.step#%')`;
  if ((await store.rowsIfAny('ranges', `FROM ${ranges} LIMIT 1`)).length === 0) return undefined;
  const kernels = withRunningEnd(
    `(SELECT *, start_ns + duration_ns AS end_ns FROM ${onGpu('kernels', window)})`,
    'device',
  );
  const launches = `(
    SELECT calls.process, correlation, stack, stack_weight, step.name AS range
    FROM (FROM ${onHost('calls', window)} WHERE kind = 'launch') AS calls
    -- Written so that the join goes by time, and not by the few threads.
    JOIN ${ranges} AS step ON calls.start_ns >= step.start_ns AND calls.start_ns < step.end_ns
    WHERE calls.thread - step.thread = 0)`;
  const steps = sqlNumber(window.count);
  const shareOf = (pattern: string): string =>
    `coalesce(sum(duration_ns) FILTER (regexp_matches(operators.name, '${pattern}')) / sum(duration_ns), 0)`;
  const [work] = await store.database.rows<OptimizerWork>(
    `SELECT regexp_extract(range, '#([^.]*)', 1) AS name, count(*) / ${steps} AS launches, sum(duration_ns) / ${steps} AS kernelNs,
      sum(greatest(0, start_ns - coalesce(covered_ns, start_ns))) / ${steps} AS idleNs, ${shareOf('_foreach_')} AS foreachShare,
      ${shareOf('_fused_')} AS fusedShare, ${shareOf('mm$')} AS productShare
    FROM ${kernels} AS kernels JOIN ${launches} USING (process, correlation)
    JOIN operator_calls USING (process, correlation) JOIN operators USING (process, operator)
    WHERE module IS NULL AND is_backward IS NOT TRUE AND operators.name LIKE 'aten::%' AND duration_ns > 0
    GROUP BY range ORDER BY kernelNs DESC LIMIT 1`,
  );
  return work && { ...work, site: await usualSite(store, launches) };
}

export interface Allocating {
  call: string;
  count: number;
  releases: number;
  site?: Site;
}

export async function allocatingIn(store: ProfileStore, window: StepWindow): Promise<Allocating | undefined> {
  const calls = `(FROM ${onHost('calls', window)} WHERE kind IN ('allocate', 'release'))`;
  const steps = sqlNumber(window.count);
  const [found, site] = await Promise.all([
    store.database.row<Partial<Allocating>>(
      `SELECT arg_max(name, duration_ns) AS call, count(*) / ${steps} AS count, count(*) FILTER (kind = 'release') / ${steps} AS releases FROM ${calls}`,
    ),
    usualSite(store, calls, 'duration_ns'),
  ]);
  const { call, count = 0, releases = 0 } = found;
  return call === undefined ? undefined : { call, count, releases, site };
}

export interface MemoryGrowth {
  /** The device memory in use when the steady steps begin, and after each quarter of their time. */
  bytes: number[];
  /** Where most of the new memory was first needed. */
  site?: Site;
}

const QUARTERS = [0, 1, 2, 3, 4];

export async function memoryGrowthIn(store: ProfileStore, window: StepWindow): Promise<MemoryGrowth | undefined> {
  const { hostFromNs, hostToNs } = window;
  const allocations = `(FROM whole.allocations WHERE ${isInLane(window)} AND memory = 'device')`;
  const levels = QUARTERS.map((quarter) => {
    const untilNs = sqlNumber(Math.round(hostFromNs + ((hostToNs - hostFromNs) * quarter) / 4));
    return `coalesce(sum(if(released, -bytes, bytes)) FILTER (start_ns < ${untilNs}), 0)::DOUBLE`;
  });
  const [growth] = await store.rowsIfAny<MemoryGrowth>(
    'allocations',
    `SELECT [${levels.join(', ')}] AS bytes FROM ${allocations}`,
  );
  if (!growth || growth.bytes[4] <= growth.bytes[0]) return undefined;
  const made = `(FROM ${onHost(allocations, window)} WHERE released IS NOT TRUE)`;
  return { ...growth, site: await usualSite(store, callsOf(made)) };
}
