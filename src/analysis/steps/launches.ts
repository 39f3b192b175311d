/** Reads a lane's work in the order in which the host launched it, one period of the run at a time. */

import { getOrCreate, sumOf } from '../../base/collections.ts';
import { type Period, startsIn, startsNear } from '../../profile/periods.ts';
import { sqlNumber } from '../../profile/sql.ts';
import type { ProfileStore } from '../../profile/store.ts';
import { isInLane, type Lane, NAME_KEY } from './lanes.ts';
import { Role, rolesOfKernel } from './roles.ts';

/** A small number that is equal for launches of the same thing. */
export type LaunchSymbol = number;

/** Kernels, memcpy and memset operations, and the host's waits among them. A time that is not known is NaN. */
export interface Work {
  symbols: Int32Array;
  /** The nodes of a graph share one. */
  correlations: Float64Array;
  startsNs: Float64Array;
  endsNs: Float64Array;
  callStartsNs: Float64Array;
  callEndsNs: Float64Array;
}

/** The same with one entry for each call, so that a graph is one launch and no step starts inside it. */
export interface Launches {
  symbols: Int32Array;
  /** How many pieces of work it has, and their time. */
  sizes: Int32Array;
  timesNs: Float64Array;
  /**
   * When the GPU came to it: its start, or the latest start of earlier launches. An upload on a stream of its own can
   * start long before its step's turn.
   */
  reachedNs: Float64Array;
  /** How far it and all earlier launches reach. */
  endsNs: Float64Array;
  callStartsNs: Float64Array;
  callEndsNs: Float64Array;
}

/** The keys of all but kernels are negative. Those of whole graphs lie below these. */
const Key = { upload: -1, download: -2, otherCopy: -3, memset: -4, wait: -5, firstGraph: -10 } as const;
const KEY_ROLES: Record<number, number> = {
  [Key.upload]: Role.upload,
  [Key.download]: Role.download,
  [Key.wait]: Role.wait,
};

/** A command buffer's kernels have no times, so its run stands in for each of them. */
const RUN_FOR_EACH_KERNEL =
  '(FROM graph_runs LEFT JOIN (SELECT process, correlation FROM whole.kernels WHERE start_ns IS NULL) USING (process, correlation))';

function workIn(store: ProfileStore, lane: Lane, period: Period): string {
  const graphRuns = store.rowCount('graph_runs') > 0 ? RUN_FOR_EACH_KERNEL : 'graph_runs';
  const keys = {
    kernels: NAME_KEY,
    copies: `CASE kind WHEN 'HtoD' THEN ${Key.upload} WHEN 'DtoH' THEN ${Key.download} ELSE ${Key.otherCopy} END`,
    fills: Key.memset,
    [graphRuns]: `${Key.firstGraph} - coalesce(graph, 0) % 1000000007`,
  };
  const work = Object.entries(keys).map(
    ([table, key]) =>
      `SELECT (${key})::BIGINT AS key, correlation, start_ns, duration_ns FROM ${table} WHERE ${isInLane(lane)} AND ${startsIn(period)}`,
  );
  return `(${work.join(' UNION ALL ')})`;
}

/** Correlation ids grow with time, so bounding them lets the join skip the calls of other periods unread. */
async function callsOf(store: ProfileStore, work: string): Promise<string> {
  const { least, most } = await store.database.row<{ least?: number; most?: number }>(
    `SELECT min(correlation) AS least, max(correlation) AS most FROM ${work}`,
  );
  return `correlation BETWEEN ${sqlNumber(least)} AND ${sqlNumber(most)}`;
}

async function launchedIn(store: ProfileStore, lane: Lane, period: Period): Promise<string> {
  const work = workIn(store, lane, period);
  const ofProcess = `process = ${sqlNumber(lane.process)}`;
  const isWholeRun = period.afterNs === -Infinity && period.lastNs === Infinity;
  const calls = `(FROM whole.calls WHERE ${ofProcess} AND ${isWholeRun ? 'true' : await callsOf(store, work)})`;
  // A window cuts calls off at both ends. Work with a lower id than any call's was launched before it.
  const window = store.facts.processes[lane.process]?.window;
  const firstCorrelation = `(SELECT min(correlation) FROM whole.calls WHERE ${ofProcess})`;
  const earlierNs = window ? `if(correlation < ${firstCorrelation}, ${sqlNumber(window.startNs - 1)}, NULL)` : 'NULL';
  return `
    FROM (
      SELECT key, correlation, work.start_ns AS startNs, work.start_ns + work.duration_ns AS endNs,
        coalesce(call.start_ns, ${earlierNs}) AS callStartNs, coalesce(call.start_ns + call.duration_ns, ${earlierNs}) AS callEndNs
      FROM ${work} AS work LEFT JOIN ${calls} AS call USING (correlation)
      UNION ALL
      -- A wait belongs to the period in which it ends, as the work that it waits for does.
      SELECT ${Key.wait}, NULL, NULL, NULL, called_ns, start_ns FROM (
        SELECT start_ns AS called_ns, start_ns + duration_ns AS start_ns FROM calls
        WHERE ${ofProcess} AND kind = 'wait' AND ${startsNear(period)}
      ) WHERE ${startsIn(period)}
    ) ORDER BY coalesce(callStartNs, startNs), correlation, startNs, key`;
}

type WorkRow = Record<'key' | 'correlation' | 'startNs' | 'endNs' | 'callStartNs' | 'callEndNs', number>;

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
    const batches: Work[] = [];
    for await (const { columns } of this.store.database.batches<WorkRow>(
      await launchedIn(this.store, this.lane, period),
    )) {
      const { key = [], correlation = [], startNs = [], endNs = [], callStartNs = [], callEndNs = [] } = columns;
      // A typed array takes `undefined` as NaN.
      batches.push({
        symbols: new Int32Array(key.map((each) => this.symbolOf(each ?? 0))),
        correlations: new Float64Array(correlation),
        startsNs: new Float64Array(startNs),
        endsNs: new Float64Array(endNs),
        callStartsNs: new Float64Array(callStartNs),
        callEndsNs: new Float64Array(callEndNs),
      });
    }
    const work = joined(batches, emptyWork);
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

  private graphSymbolOf(nodes: Int32Array): LaunchSymbol {
    const key = nodes.reduce((sum, node) => sum + scattered(node), 0);
    return getOrCreate(this.graphSymbols, key, () => {
      const roles = nodes.reduce((all, node) => all | this.roles[node], Role.graph as number);
      return this.roles.push(roles) - 1;
    });
  }

  private byCall({ symbols, correlations, startsNs, endsNs, callStartsNs, callEndsNs }: Work): Launches {
    const launches = emptyLaunches(symbols.length);
    let count = 0;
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
      launches.symbols[count] = end === first + 1 ? symbols[first] : this.graphSymbolOf(symbols.subarray(first, end));
      launches.sizes[count] = end - first;
      launches.timesNs[count] = timeNs;
      launches.reachedNs[count] = reachedNs;
      launches.endsNs[count] = latestEndNs;
      launches.callStartsNs[count] = callStartsNs[first];
      launches.callEndsNs[count] = callEndsNs[first];
      count += 1;
    }
    return sliced(launches, 0, count);
  }
}

function emptyWork(length: number): Work {
  const times = (): Float64Array => new Float64Array(length);
  return {
    symbols: new Int32Array(length),
    correlations: times(),
    startsNs: times(),
    endsNs: times(),
    callStartsNs: times(),
    callEndsNs: times(),
  };
}

export function emptyLaunches(length: number): Launches {
  const times = (): Float64Array => new Float64Array(length);
  return {
    symbols: new Int32Array(length),
    sizes: new Int32Array(length),
    timesNs: times(),
    reachedNs: times(),
    endsNs: times(),
    callStartsNs: times(),
    callEndsNs: times(),
  };
}

function joined<Columns extends Work | Launches>(parts: Columns[], empty: (length: number) => Columns): Columns {
  const whole = empty(sumOf(parts, ({ symbols }) => symbols.length));
  let offset = 0;
  for (const part of parts) {
    for (const [name, column] of Object.entries(whole)) column.set(part[name as keyof Columns], offset);
    offset += part.symbols.length;
  }
  return whole;
}

function sliced(launches: Launches, from: number, to?: number): Launches {
  const columns = Object.entries(launches).map(([name, column]) => [name, column.subarray(from, to)]);
  return Object.fromEntries(columns);
}

/** The last `count` of some launches, and then all of the next. */
export function continued(earlier: Launches, count: number, next: Launches): Launches {
  return count === 0 ? next : joined([sliced(earlier, -count), next], emptyLaunches);
}
