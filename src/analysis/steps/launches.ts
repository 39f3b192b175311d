/** Reads a lane's work in the order in which the host launched it, one period of the run at a time. */

import { getOrCreate } from '../../base/collections.ts';
import { type Period, startsIn, startsNear } from '../../profile/periods.ts';
import { sqlNumber } from '../../profile/sql.ts';
import type { ProfileStore } from '../../profile/store.ts';
import { isInLane, type Lane, NAME_KEY } from './lanes.ts';
import { Role, rolesOfKernel } from './roles.ts';

/** A small number that is equal for launches of the same thing. */
export type LaunchSymbol = number;

/** Kernels, memcpy and memset operations, and the host's waits among them. A time that is not known is NaN. */
export interface Work {
  symbols: LaunchSymbol[];
  /** The nodes of a graph share one. */
  correlations: number[];
  startsNs: number[];
  endsNs: number[];
  callStartsNs: number[];
  callEndsNs: number[];
}

/** The same with one entry for each call, so that a graph is one launch and no step starts inside it. */
export interface Launches {
  symbols: LaunchSymbol[];
  /** How many pieces of work it has, and their time. */
  sizes: number[];
  timesNs: number[];
  /**
   * When the GPU came to it: its start, or the latest start of earlier launches. An upload on a stream of its own can
   * start long before its step's turn.
   */
  reachedNs: number[];
  /** How far it and all earlier launches reach. */
  endsNs: number[];
  callStartsNs: number[];
  callEndsNs: number[];
}

/** The keys of all but kernels are negative. Those of whole graphs lie below these. */
const Key = { upload: -1, download: -2, otherCopy: -3, memset: -4, wait: -5, firstGraph: -10 } as const;
const KEY_ROLES: Record<number, number> = {
  [Key.upload]: Role.upload,
  [Key.download]: Role.download,
  [Key.wait]: Role.wait,
};

function workIn(lane: Lane, period: Period): string {
  const keys = {
    kernels: NAME_KEY,
    copies: `CASE kind WHEN 'HtoD' THEN ${Key.upload} WHEN 'DtoH' THEN ${Key.download} ELSE ${Key.otherCopy} END`,
    fills: Key.memset,
    graph_runs: `${Key.firstGraph} - coalesce(graph, 0) % 1000000007`,
  };
  const work = Object.entries(keys).map(
    ([table, key]) =>
      `SELECT (${key})::BIGINT AS key, correlation, start_ns, duration_ns FROM ${table} WHERE ${isInLane(lane)} AND ${startsIn(period)}`,
  );
  const ofProcess = `process = ${sqlNumber(lane.process)}`;
  return `
    FROM (
      SELECT key, correlation, work.start_ns AS startNs, work.start_ns + work.duration_ns AS endNs,
        call.start_ns AS callStartNs, call.start_ns + call.duration_ns AS callEndNs
      FROM (${work.join(' UNION ALL ')}) AS work LEFT JOIN (FROM whole.calls WHERE ${ofProcess}) AS call USING (correlation)
      UNION ALL
      -- A wait belongs to the period in which it ends, as the work that it waits for does.
      SELECT ${Key.wait}, NULL, NULL, NULL, called_ns, start_ns FROM (
        SELECT start_ns AS called_ns, start_ns + duration_ns AS start_ns FROM calls
        WHERE ${ofProcess} AND kind = 'wait' AND ${startsNear(period)}
      ) WHERE ${startsIn(period)}
    ) ORDER BY coalesce(callStartNs, startNs), correlation, startNs, key`;
}

type WorkRow = Record<'key' | 'correlation' | 'startNs' | 'endNs' | 'callStartNs' | 'callEndNs', number | undefined>;

/** Scatters symbols, so that a sum over a graph's nodes tells graphs apart whatever the order of the nodes. */
function scattered(symbol: LaunchSymbol): number {
  const product = Math.imul(symbol + 1, 0x9e3779b1);
  return Math.imul(product ^ (product >>> 15), 0x85ebca6b) >>> 0;
}

export class LaneReader {
  /** The bits of `Role` for each symbol. */
  readonly roles: number[] = [];
  private readonly symbolsByKey = new Map<number, LaunchSymbol>();
  private readonly graphSymbols = new Map<number, LaunchSymbol>();
  private readonly names: Map<number | undefined, string | undefined>;
  /** Most runs are one period, which is then read only once. */
  private lastRead?: { period: Period; work: Work; launches?: Launches };

  constructor(
    private readonly store: ProfileStore,
    readonly lane: Lane,
  ) {
    this.names = new Map(lane.forms.map(({ key, name }) => [key, name]));
  }

  async work(period: Period): Promise<Work> {
    if (this.lastRead?.period === period) return this.lastRead.work;
    this.lastRead = undefined;
    const work: Work = { symbols: [], correlations: [], startsNs: [], endsNs: [], callStartsNs: [], callEndsNs: [] };
    for await (const { length, columns } of this.store.database.batches<WorkRow>(workIn(this.lane, period))) {
      const { key = [], correlation = [], startNs = [], endNs = [], callStartNs = [], callEndNs = [] } = columns;
      for (let row = 0; row < length; row++) {
        work.symbols.push(this.symbolOf(key[row] ?? 0));
        work.correlations.push(correlation[row] ?? Number.NaN);
        work.startsNs.push(startNs[row] ?? Number.NaN);
        work.endsNs.push(endNs[row] ?? Number.NaN);
        work.callStartsNs.push(callStartNs[row] ?? Number.NaN);
        work.callEndsNs.push(callEndNs[row] ?? Number.NaN);
      }
    }
    this.lastRead = { period, work };
    return work;
  }

  async launches(period: Period): Promise<Launches> {
    const work = await this.work(period);
    const launches = this.lastRead?.launches ?? this.byCall(work);
    this.lastRead = { period, work, launches };
    return launches;
  }

  private symbolOf(key: number): LaunchSymbol {
    const known = this.symbolsByKey.get(key);
    if (known !== undefined) return known;
    let roles = KEY_ROLES[key] ?? 0;
    if (key >= 0) roles = rolesOfKernel(this.names.get(key) ?? '');
    else if (key <= Key.firstGraph) roles = Role.kernel | Role.graph;
    this.symbolsByKey.set(key, this.roles.length);
    return this.roles.push(roles) - 1;
  }

  private graphSymbolOf(nodes: LaunchSymbol[]): LaunchSymbol {
    const key = nodes.reduce((sum, node) => sum + scattered(node), 0);
    return getOrCreate(this.graphSymbols, key, () => {
      const roles = nodes.reduce((all, node) => all | this.roles[node], Role.graph as number);
      return this.roles.push(roles) - 1;
    });
  }

  private byCall({ symbols, correlations, startsNs, endsNs, callStartsNs, callEndsNs }: Work): Launches {
    const launches = noLaunches();
    let latestStartNs = -Infinity;
    let latestEndNs = -Infinity;
    for (let first = 0, end = 0; first < symbols.length; first = end) {
      const reachedNs = Number.isNaN(startsNs[first]) ? latestStartNs : Math.max(startsNs[first], latestStartNs);
      let timeNs = 0;
      do {
        if (startsNs[end] > latestStartNs) latestStartNs = startsNs[end];
        if (endsNs[end] > latestEndNs) latestEndNs = endsNs[end];
        timeNs += endsNs[end] - startsNs[end] || 0;
        end += 1;
      } while (end < symbols.length && correlations[end] === correlations[first]);
      launches.symbols.push(end === first + 1 ? symbols[first] : this.graphSymbolOf(symbols.slice(first, end)));
      launches.sizes.push(end - first);
      launches.timesNs.push(timeNs);
      launches.reachedNs.push(reachedNs);
      launches.endsNs.push(latestEndNs);
      launches.callStartsNs.push(callStartsNs[first]);
      launches.callEndsNs.push(callEndsNs[first]);
    }
    return launches;
  }
}

export function noLaunches(): Launches {
  return { symbols: [], sizes: [], timesNs: [], reachedNs: [], endsNs: [], callStartsNs: [], callEndsNs: [] };
}

/** The last `count` of some launches, and then all of the next. */
export function continued(earlier: Launches, count: number, next: Launches): Launches {
  if (earlier.symbols.length === 0) return next;
  const joined = noLaunches();
  for (const column of Object.keys(joined) as (keyof Launches)[])
    joined[column] = earlier[column].slice(-count).concat(next[column]);
  return joined;
}
