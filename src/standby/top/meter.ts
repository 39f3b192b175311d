/**
 * Adds up a process's GPU work as it comes: busy time, launches and each kernel's time. It touches every record, so it
 * does little for each, and holds only the work of the last moments.
 *
 * Work is recorded some time after it has ended, and out of order. So the timeline counts as settled only up to a
 * little before the newest records, and no further than the work seen while a launch still has none. A long kernel is
 * thus not mistaken for an idle GPU. Each reading covers what has settled since the one before.
 */

import { IntervalUnion } from '../../analysis/utilization/busy-intervals.ts';
import { getOrCreate } from '../../base/collections.ts';
import { forEachRecord } from '../../import/ring/records.ts';
import { Call, Kernel, RecordType, Work } from '../../import/spool/records.generated.ts';
import type { SpoolContext } from '../../import/spool/spool-context.ts';
import { dispatchTo, type RecordBody } from '../../import/spool/spool-file.ts';
import { callKindOf, plainCallName } from '../../profile/api-calls.ts';

export interface KernelTime {
  name: string;
  launches: number;
  /** Absent if no launch had times. */
  totalNs?: number;
}

export interface Reading {
  windowNs: number;
  /** That of its busiest GPU. Absent until some work is seen, since a kernel from before may still be running. */
  busyNs?: number;
  kernels: KernelTime[];
}

/** CUPTI's buffers are flushed every quarter of a second, and the collector writes what it has soon after. */
const LATENESS_NS = 500e6;
const SHORTEST_READING_NS = 250e6;
/** The name of work that is no kernel. Texts are numbered from 1. */
const NO_KERNEL = 0;

/** One GPU's work. The columns hold what has not settled. */
class DeviceWork {
  private startsNs: number[] = [];
  private endsNs: number[] = [];
  private names: number[] = [];
  private readonly busy = new IntervalUnion();
  private busyUpToReadingNs = 0;

  /** Counts the work that starts before `toNs`. What lies before `fromNs` has been read already. */
  settle(fromNs: number, toNs: number, onKernel: (name: number, durationNs: number) => void): void {
    const { startsNs, endsNs, names } = this;
    const settledStartsNs = new Float64Array(names.length);
    const settledEndsNs = new Float64Array(names.length);
    let settled = 0;
    this.startsNs = [];
    this.endsNs = [];
    this.names = [];
    for (let index = 0; index < names.length; index++) {
      if (startsNs[index] >= toNs) {
        this.add(startsNs[index], endsNs[index], names[index]);
        continue;
      }
      if (names[index] !== NO_KERNEL) onKernel(names[index], endsNs[index] - startsNs[index]);
      settledStartsNs[settled] = startsNs[index];
      settledEndsNs[settled] = endsNs[index];
      settled += 1;
    }
    // Pairing the sorted starts with the sorted ends gives other intervals with the same union.
    settledStartsNs.subarray(0, settled).sort();
    settledEndsNs.subarray(0, settled).sort();
    for (let index = 0; index < settled; index++)
      this.busy.add(Math.max(fromNs, settledStartsNs[index]), settledEndsNs[index]);
  }

  add(startNs: number, endNs: number, name: number): void {
    this.startsNs.push(startNs);
    this.endsNs.push(endNs);
    this.names.push(name);
  }

  /** The busy time from the last reading up to `toNs`. */
  readBusyNs(toNs: number): number {
    const earlierNs = this.busyUpToReadingNs;
    this.busyUpToReadingNs = this.busy.lengthNs - Math.max(0, this.busy.endNs - toNs);
    return this.busyUpToReadingNs - earlierNs;
  }
}

export class Meter {
  private readonly devices = new Map<number, DeviceWork>();
  private readonly isLaunch = new Map<number, boolean>();
  /** By the id of the kernel's symbol, and by its name, which several symbols may share. */
  private readonly kernelsById = new Map<number, KernelTime>();
  private readonly kernels = new Map<string, KernelTime>();
  /** The highest correlation ids of launch calls, and of work. */
  private launched?: number;
  private finished?: number;
  private firstStartNs = Infinity;
  private lastEndNs = -Infinity;
  private hasBeenRead = false;
  private clockNs: number;
  /** Where the next reading starts, and how far it would reach. */
  private readNs: number;
  settledNs: number;
  private readonly onRecord = dispatchTo({
    [RecordType.call]: (body) => this.readCall(body),
    [RecordType.kernel]: (body) => this.readWork(body, body.u32(Kernel.name)),
    [RecordType.memcpy]: (body) => this.readWork(body, NO_KERNEL),
    [RecordType.memset]: (body) => this.readWork(body, NO_KERNEL),
    [RecordType.commandBufferRun]: (body) => this.readWork(body, NO_KERNEL),
  });

  constructor(
    private readonly spool: SpoolContext,
    private readonly startNs: number,
  ) {
    this.clockNs = startNs;
    this.readNs = startNs;
    this.settledNs = startNs;
  }

  /** For how long the timeline has stood still behind a launch whose work has not been seen to end. */
  get unfinishedNs(): number {
    return Math.max(0, this.clockNs - LATENESS_NS - this.settledNs);
  }

  /** Takes the next segment's events, and the time at which it started. */
  add(events: Buffer, segmentStartNs: number): void {
    forEachRecord(events, this.onRecord);
    this.clockNs = Math.max(segmentStartNs, this.lastEndNs);
    const isAwaiting = this.launched !== undefined && isLater(this.launched, this.finished);
    const toNs = Math.min(this.clockNs - LATENESS_NS, isAwaiting ? this.lastEndNs : Infinity);
    // What was queued before the process woke is not traced, so the time before the first work may not have been idle.
    if (!this.hasBeenRead && this.devices.size > 0) this.readNs = Math.max(this.startNs, this.firstStartNs);
    this.settledNs = Math.max(this.settledNs, toNs);
    for (const work of this.devices.values())
      work.settle(this.readNs, this.settledNs, (name, durationNs) => this.count(name, durationNs));
  }

  /** Undefined if too little has settled since the last. */
  read(): Reading | undefined {
    const windowNs = this.settledNs - this.readNs;
    if (windowNs < SHORTEST_READING_NS) return undefined;
    const busyNs = [...this.devices.values()].map((work) => work.readBusyNs(this.settledNs));
    const kernels = [...this.kernels.values()];
    this.kernels.clear();
    this.kernelsById.clear();
    this.readNs = this.settledNs;
    this.hasBeenRead = true;
    return { windowNs, busyNs: busyNs.length > 0 ? Math.max(...busyNs) : undefined, kernels };
  }

  private count(id: number, durationNs?: number): void {
    const time = getOrCreate(this.kernelsById, id, () => {
      const name = this.spool.demangle(this.spool.texts.get(id) ?? '(unnamed)');
      return getOrCreate(this.kernels, name, () => ({ name, launches: 0 }));
    });
    time.launches += 1;
    if (durationNs !== undefined) time.totalNs = (time.totalNs ?? 0) + durationNs;
  }

  private readCall(body: RecordBody): void {
    const name = body.u32(Call.name);
    const isLaunch = getOrCreate(this.isLaunch, name, () =>
      callKindOf(plainCallName(this.spool.texts.get(name) ?? '')).endsWith('launch'),
    );
    if (!isLaunch || body.i32(Call.error) !== 0 || body.u32(Call.flags) & Call.Flags.captured) return;
    if (isLater(body.u32(Call.correlation), this.launched)) this.launched = body.u32(Call.correlation);
  }

  private readWork(body: RecordBody, name: number): void {
    const correlation = body.u32(Work.correlation);
    if (correlation !== 0 && isLater(correlation, this.finished)) this.finished = correlation;
    const { start_ns: startNs, duration_ns: durationNs } = this.spool.interval(body, Work.startNs);
    if (Number.isNaN(startNs)) {
      if (name !== NO_KERNEL) this.count(name);
      return;
    }
    const endNs = startNs + durationNs;
    if (endNs < this.startNs) return;
    this.firstStartNs = Math.min(this.firstStartNs, startNs);
    this.lastEndNs = Math.max(this.lastEndNs, endNs);
    getOrCreate(this.devices, body.u32(Work.device), () => new DeviceWork()).add(startNs, endNs, name);
  }
}

/** Correlation ids have 32 bits, and a busy program uses them up within hours. */
function isLater(correlation: number, other: number | undefined): boolean {
  return other === undefined || ((correlation - other) | 0) > 0;
}
