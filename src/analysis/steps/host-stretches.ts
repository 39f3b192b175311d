/** What the host did during a lane's steps, as far as that can leave a GPU idle. */

import { getOrCreate } from '../../base/collections.ts';
import { type Period, startsNear } from '../../profile/periods.ts';
import { sqlNumber } from '../../profile/sql.ts';
import type { ProfileStore } from '../../profile/store.ts';
import type { CallSite } from '../host/sites.ts';
import type { Lane } from './lanes.ts';

/** Where two overlap, the first explains the time. `host` explains nothing, and only says where in the user's code the host is. */
export const HOST_PARTS = ['overhead', 'compilation', 'allocation', 'data', 'blocked', 'host'] as const;
export type HostPart = (typeof HOST_PARTS)[number];

export type HostSite = Omit<CallSite, 'share'>;

/** The range in which PyTorch's DataLoader hands out a batch. */
export const DATA_RANGE = 'enumerate(DataLoader)%';

/** Stretches of one kind, in the order of their starts. */
export class Stretches {
  private readonly startsNs: number[] = [];
  private readonly endsNs: number[] = [];
  private readonly stacks: (number | undefined)[] = [];
  private next = 0;

  /** Only what lies beyond the earlier ones is kept, so that no time counts twice. */
  add(startNs: number, endNs: number, stack: number | undefined): void {
    const fromNs = Math.max(startNs, this.endsNs.at(-1) ?? -Infinity);
    if (endNs <= fromNs) return;
    this.startsNs.push(fromNs);
    this.endsNs.push(endNs);
    this.stacks.push(stack);
  }

  /** How much of an interval they cover. Intervals must be asked for in order. */
  overlapNs(fromNs: number, toNs: number, onStack: (stack: number, ns: number) => void): number {
    while (this.next < this.endsNs.length && this.endsNs[this.next] <= fromNs) this.next += 1;
    let overlapNs = 0;
    for (let index = this.next; index < this.startsNs.length && this.startsNs[index] < toNs; index++) {
      const ns = Math.min(toNs, this.endsNs[index]) - Math.max(fromNs, this.startsNs[index]);
      const stack = this.stacks[index];
      if (stack !== undefined) onStack(stack, ns);
      overlapNs += ns;
    }
    return overlapNs;
  }
}

interface StretchRow {
  part: number;
  startNs: number;
  endNs: number;
  stack?: number;
}

/** The threads that launch. What the others do holds no GPU up, unless they compile. */
export async function launchingThreads(store: ProfileStore, { process }: Lane): Promise<number[]> {
  if (store.rowCount('host_samples') + store.rowCount('file_accesses') + store.rowCount('host_calls') === 0) return [];
  const rows = await store.database.rows<{ thread: number }>(
    `SELECT DISTINCT thread FROM calls WHERE process = ${sqlNumber(process)} AND kind IN ('launch', 'graph-launch') AND thread IS NOT NULL`,
  );
  return rows.map(({ thread }) => thread);
}

/** For each of `HOST_PARTS`, the stretches that touch an interval of a period. */
export async function hostStretches(
  store: ProfileStore,
  { process }: Lane,
  threads: number[],
  period: Period,
  fromNs: number,
  toNs: number,
): Promise<Stretches[]> {
  const part = (name: HostPart): number => HOST_PARTS.indexOf(name);
  const isLauncher = threads.length > 0 ? `(thread IN (${threads.map(sqlNumber).join(', ')}))` : 'false';
  // A thread that waits for another, as the main one does for the backward pass, only says where the program is.
  const sampled = `CASE WHEN in_profiler THEN NULL WHEN activity = 'compilation' THEN ${part('compilation')}
    WHEN NOT ${isLauncher} THEN NULL WHEN state = 'blocked' AND system_call NOT LIKE 'futex%' THEN ${part('blocked')}
    WHEN is_users THEN ${part('host')} END`;
  const sources = [
    ['overheads', part('overhead'), 'NULL', 'true'],
    ['disturbances', part('overhead'), 'NULL', 'true'],
    ['compilations', part('compilation'), 'NULL', 'true'],
    [
      'calls',
      `if(kind = 'compile', ${part('compilation')}, ${part('allocation')})`,
      'stack',
      `kind IN ('compile', 'allocate', 'release') AND ${startsNear({ ...period, lastNs: toNs })}`,
    ],
    ['ranges', part('data'), 'NULL', `name LIKE '${DATA_RANGE}'`],
    ['file_accesses', `if(operation = 'read', ${part('data')}, ${part('blocked')})`, 'stack', isLauncher],
    ['host_calls', part('blocked'), 'NULL', `kind = 'system' AND ${isLauncher} AND name NOT LIKE 'futex%'`],
    ['host_samples', sampled, 'stack', 'true'],
  ] as const;
  const selects = sources
    .filter(([table]) => store.rowCount(table) > 0)
    .map(
      ([table, kind, stack, condition]) => `
      SELECT (${kind})::INTEGER AS part, start_ns AS startNs, start_ns + duration_ns AS endNs, ${stack}::BIGINT AS stack
      FROM whole.${table} ${table === 'host_samples' ? 'LEFT JOIN stacks USING (process, stack)' : ''}
      WHERE process = ${sqlNumber(process)} AND start_ns < ${sqlNumber(toNs)} AND endNs > ${sqlNumber(fromNs)} AND part IS NOT NULL AND ${condition}`,
    );
  const stretches = HOST_PARTS.map(() => new Stretches());
  if (selects.length === 0) return stretches;
  const query = `${selects.join(' UNION ALL ')} ORDER BY startNs, endNs, stack`;
  for await (const { length, columns } of store.database.batches<StretchRow>(query)) {
    const { part = [], startNs = [], endNs = [], stack = [] } = columns;
    for (let row = 0; row < length; row++) stretches[part[row]].add(startNs[row], endNs[row], stack[row]);
  }
  return stretches;
}

/** The user's place on each stack. Stacks with the same place share one object. */
export async function sitesOfStacks(store: ProfileStore, { process }: Lane): Promise<Map<number, HostSite>> {
  const rows = await store.rowsIfAny<HostSite & { stacks: number[] }>(
    'stacks',
    `SELECT function, file, line, operator, list(stack) AS stacks FROM stacks WHERE process = ${sqlNumber(process)} AND is_users GROUP BY ALL`,
  );
  const sites = new Map<number, HostSite>();
  for (const { stacks, ...site } of rows) for (const stack of stacks) getOrCreate(sites, stack, () => site);
  return sites;
}
