/**
 * One sweep over all GPU work, in the order of its starts, finds each GPU's busy time, its long gaps, and how kernels and
 * copies overlap on the busiest GPU.
 *
 * In that order, the union of some intervals needs only the latest end so far: each interval adds what lies beyond it.
 *
 *     ├── a ──────┤        ├─ c ─┤
 *          ├─── b ───┤
 *     ├───────────┼──┤ gap ├─────┤      what each adds to the union
 *          ├──────┤                     b up to the latest end: two run at once
 *
 * The time in which two kinds of work overlap is the sum of their unions less the union of both.
 */
import { getOrCreate, maxBy } from '../../base/collections.ts';
import { derivedTable, type MemberValue } from '../../profile/derived/table.ts';
import type { Member } from '../../profile/merge.ts';
import { type Period, startsIn } from '../../profile/periods.ts';
import type { ProfileStore } from '../../profile/store.ts';
import type { DeviceIndex } from '../../profile/tables.ts';

/** Host samples are 4 ms apart, but calls and file accesses are timed exactly. */
export const SHORTEST_GAP_NS = 1_000_000;
export const MOST_GAPS = 1000;

interface DeviceActivity {
  /** Absent for work whose file names no device. */
  device?: DeviceIndex;
  busyNs: number;
  firstNs: number;
  lastNs: number;
}

export interface IdleInterval {
  device?: DeviceIndex;
  startNs: number;
  durationNs: number;
}

/** From the busiest GPU's first kernel to its last, after the launches that `--deep` measured. */
export interface UsageWindow {
  device: DeviceIndex;
  fromNs: number;
  toNs: number;
  kernelTimeNs: number;
}

/** The time within a window in which each kind of work ran. `Usage` explains them. */
type Overlaps = Record<'busyNs' | 'kernelNs' | 'copyNs' | 'overlapNs' | 'concurrentNs' | 'duplexNs', number>;

export interface BusyIntervals {
  devices: DeviceActivity[];
  /** The longest, longest first. */
  gaps: IdleInterval[];
  busiest?: { window: UsageWindow; overlaps: Overlaps };
}

const WorkKind = { kernel: 0, hostToDevice: 1, deviceToHost: 2, otherMemoryOperation: 3, graph: 4 } as const;

interface WorkRow {
  device: DeviceIndex | undefined;
  kind: number;
  startNs: number;
  endNs: number;
}

/** The union of intervals that are added in the order of their starts. */
export class IntervalUnion {
  lengthNs = 0;
  endNs = -Infinity;

  add(startNs: number, endNs: number): void {
    this.lengthNs += Math.max(0, endNs - Math.max(startNs, this.endNs));
    this.endNs = Math.max(this.endNs, endNs);
  }
}

class OverlapSweep {
  private readonly all = new IntervalUnion();
  private readonly kernels = new IntervalUnion();
  private readonly concurrentKernels = new IntervalUnion();
  private readonly hostToDevice = new IntervalUnion();
  private readonly deviceToHost = new IntervalUnion();
  private readonly copies = new IntervalUnion();
  private readonly kernelsOrCopies = new IntervalUnion();

  constructor(readonly window: UsageWindow) {}

  add(kind: number, workStartNs: number, workEndNs: number): void {
    const startNs = Math.max(workStartNs, this.window.fromNs);
    const endNs = Math.min(workEndNs, this.window.toNs);
    if (endNs <= startNs || kind === WorkKind.graph) return;
    this.all.add(startNs, endNs);
    if (kind === WorkKind.otherMemoryOperation) return;
    this.kernelsOrCopies.add(startNs, endNs);
    if (kind === WorkKind.kernel) {
      this.concurrentKernels.add(startNs, Math.min(endNs, this.kernels.endNs));
      this.kernels.add(startNs, endNs);
    } else {
      this.copies.add(startNs, endNs);
      (kind === WorkKind.hostToDevice ? this.hostToDevice : this.deviceToHost).add(startNs, endNs);
    }
  }

  get overlaps(): Overlaps {
    return {
      busyNs: this.all.lengthNs,
      kernelNs: this.kernels.lengthNs,
      copyNs: this.copies.lengthNs,
      overlapNs: this.kernels.lengthNs + this.copies.lengthNs - this.kernelsOrCopies.lengthNs,
      concurrentNs: this.concurrentKernels.lengthNs,
      duplexNs: this.hostToDevice.lengthNs + this.deviceToHost.lengthNs - this.copies.lengthNs,
    };
  }
}

export function longestGaps<Interval extends IdleInterval>(gaps: Interval[]): Interval[] {
  return gaps.toSorted((a, b) => b.durationNs - a.durationNs || a.startNs - b.startNs).slice(0, MOST_GAPS);
}

/** Keeps the longest gaps. What the GPU runs while `--deep` measures has no times, but is no gap. */
class GapList {
  private gaps: IdleInterval[] = [];
  private nextMeasurement = 0;
  private measuredUntilNs = -Infinity;

  /** `measurements` are in the order of their starts. */
  constructor(private readonly measurements: { startNs: number; endNs: number }[]) {}

  /** Gaps must come in the order of their ends. */
  add(device: DeviceIndex | undefined, startNs: number, endNs: number): void {
    while (this.measurements[this.nextMeasurement]?.startNs < endNs) {
      this.measuredUntilNs = Math.max(this.measuredUntilNs, this.measurements[this.nextMeasurement].endNs);
      this.nextMeasurement += 1;
    }
    if (this.measuredUntilNs > startNs) return;
    this.gaps.push({ device, startNs, durationNs: endNs - startNs });
    if (this.gaps.length > 4 * MOST_GAPS) this.gaps = this.longest;
  }

  get longest(): IdleInterval[] {
    return longestGaps(this.gaps);
  }
}

function workInOrder(period: Period): string {
  const copyKind = `CASE kind WHEN 'HtoD' THEN ${WorkKind.hostToDevice} WHEN 'DtoH' THEN ${WorkKind.deviceToHost} ELSE ${WorkKind.otherMemoryOperation} END`;
  const kinds = {
    kernels: WorkKind.kernel,
    copies: copyKind,
    fills: WorkKind.otherMemoryOperation,
    graph_runs: WorkKind.graph,
  };
  const rows = Object.entries(kinds).map(
    ([table, kind]) => `
      SELECT device::INTEGER AS device, ${kind} AS kind, start_ns AS startNs, start_ns + duration_ns AS endNs FROM ${table}
      WHERE ${startsIn(period)} AND endNs IS NOT NULL`,
  );
  return `${rows.join(' UNION ALL ')} ORDER BY startNs`;
}

async function usageWindowOf(store: ProfileStore): Promise<UsageWindow | undefined> {
  const [window] = await store.rowsIfAny<UsageWindow>(
    'kernels',
    `SELECT device, min(start_ns) AS fromNs, max(start_ns + duration_ns) AS toNs, sum(duration_ns) AS kernelTimeNs FROM kernels
    WHERE start_ns + duration_ns IS NOT NULL AND device IS NOT NULL
      AND start_ns >= (SELECT coalesce(max(start_ns + duration_ns), -'inf'::DOUBLE) FROM whole.disturbances)
    GROUP BY device ORDER BY kernelTimeNs DESC, device LIMIT 1`,
  );
  return window;
}

async function sweep(store: ProfileStore): Promise<BusyIntervals> {
  const [window, measurements, periods] = await Promise.all([
    usageWindowOf(store),
    store.rowsIfAny<{ startNs: number; endNs: number }>(
      'disturbances',
      'SELECT start_ns AS startNs, start_ns + duration_ns AS endNs FROM whole.disturbances WHERE endNs IS NOT NULL ORDER BY startNs',
    ),
    store.cutIntoPeriods(),
  ]);
  const busiest = window && new OverlapSweep(window);
  const gaps = new GapList(measurements);
  const devices = new Map<DeviceIndex | undefined, { firstNs: number; busy: IntervalUnion }>();
  for (const period of periods)
    for await (const { length, columns } of store.database.batches<WorkRow>(workInOrder(period))) {
      const { device = [], kind = [], startNs = [], endNs = [] } = columns;
      for (let row = 0; row < length; row++) {
        const { busy } = getOrCreate(devices, device[row], () => ({
          firstNs: startNs[row],
          busy: new IntervalUnion(),
        }));
        if (busy.endNs > -Infinity && startNs[row] - busy.endNs >= SHORTEST_GAP_NS)
          gaps.add(device[row], busy.endNs, startNs[row]);
        busy.add(startNs[row], endNs[row]);
        if (busiest && device[row] === busiest.window.device) busiest.add(kind[row], startNs[row], endNs[row]);
      }
    }
  return {
    devices: [...devices].map(([device, { firstNs, busy }]) => ({
      device,
      busyNs: busy.lengthNs,
      firstNs,
      lastNs: busy.endNs,
    })),
    gaps: gaps.longest,
    busiest: busiest ? { window: busiest.window, overlaps: busiest.overlaps } : undefined,
  };
}

/** Whether each profile's timeline is what it would be alone: no two share a GPU, and `--deep` paused none. */
export function areTimelinesApart(store: ProfileStore): boolean {
  const parts = store.derived.memberValues<BusyIntervals>('busy-intervals');
  if (!parts || store.rowCount('disturbances') > 0) return false;
  const used = parts.flatMap(({ member, value }) =>
    value.devices.map(({ device = -1 }) => member.deviceIndices[device]),
  );
  return used.every((device) => device !== undefined) && new Set(used).size === used.length;
}

/** An interval of one profile, as it lies among the others'. */
export function renumberedInterval<Interval extends IdleInterval>(
  { deviceIndices, shiftNs }: Member,
  interval: Interval,
): Interval {
  return { ...interval, device: deviceIndices[interval.device ?? -1], startNs: interval.startNs + shiftNs };
}

function merge(parts: MemberValue<BusyIntervals>[], store: ProfileStore): BusyIntervals | undefined {
  if (!areTimelinesApart(store)) return undefined;
  const devices = parts.flatMap(({ member: { deviceIndices, shiftNs }, value }) =>
    value.devices.map(({ device = -1, busyNs, firstNs, lastNs }) => ({
      device: deviceIndices[device],
      busyNs,
      firstNs: firstNs + shiftNs,
      lastNs: lastNs + shiftNs,
    })),
  );
  const candidates = parts.flatMap(({ member: { deviceIndices, shiftNs }, value: { busiest } }) => {
    if (!busiest) return [];
    const { device, fromNs, toNs, kernelTimeNs } = busiest.window;
    const window = { device: deviceIndices[device], fromNs: fromNs + shiftNs, toNs: toNs + shiftNs, kernelTimeNs };
    return [{ ...busiest, window }];
  });
  return {
    devices,
    gaps: longestGaps(parts.flatMap(({ member, value }) => value.gaps.map((gap) => renumberedInterval(member, gap)))),
    busiest: maxBy(candidates, ({ window }) => window.kernelTimeNs),
  };
}

export const busyIntervals = derivedTable<BusyIntervals>('busy-intervals', sweep, merge);
