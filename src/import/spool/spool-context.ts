import type { Demangler } from '../../binary/demangle.ts';
import { type DeviceInfo, deviceIndexIn } from '../../gpu/device.ts';
import type { ProcessInfo } from '../../profile/manifest.ts';
import type { RowSink } from '../../profile/row-batch.ts';
import type { RecordBody } from './spool-file.ts';

/** What the records of one spool refer to: its texts, devices and clock, and what earlier records have announced. */
export class SpoolContext {
  readonly texts = new Map<number, string>();
  /** The build ids of the host's executables and libraries, by path. */
  readonly buildIds = new Map<string, string>();
  /** For each graph node, the correlation id of the call that first made it. */
  readonly captureCorrelations = new Map<number, number>();
  /** The pass of each launch that did not run at its own speed, by correlation id. */
  readonly serialisedPasses = new Map<number, number>();
  /** For each probed launch, what the kernel needs without its probes. */
  readonly unprobedResources = new Map<number, { registers: number; localBytes: number }>();
  /** The streams and times in which the collector loaded and read probes. That work is not the program's. */
  readonly probeStreams = new Set<number>();
  readonly probeIntervals: { startNs: number; endNs: number }[] = [];
  /** The latest time seen, which closes whatever the process left open. */
  lastNs = 0;
  private readonly deviceIndices = new Map<number, number>();
  private readonly originHigh: number;
  private readonly originLow: number;

  constructor(
    readonly sink: RowSink,
    readonly demangle: Demangler,
    readonly process: number,
    readonly info: ProcessInfo,
    private readonly devices: DeviceInfo[],
    private readonly originNs: bigint,
    /** Where the spool's window starts, if it has one. */
    readonly windowStartNs = -Infinity,
  ) {
    this.originHigh = Number(originNs >> 32n);
    this.originLow = Number(originNs & 0xffffffffn);
  }

  /** Nanoseconds from the profile's origin, or NaN if unknown. Subtracting by halves keeps them exact. */
  time(body: RecordBody, offset: number): number {
    const low = body.u32(offset);
    const high = body.u32(offset + 4);
    if (low === 0 && high === 0) return NaN;
    const ns = (high - this.originHigh) * 2 ** 32 + (low - this.originLow);
    if (Math.abs(ns) > Number.MAX_SAFE_INTEGER) return NaN;
    if (ns > this.lastNs) this.lastNs = ns;
    return ns;
  }

  /** The same as `time`, for one that a fact gives as text. */
  timeOf(ns: bigint): number {
    return Number(ns - this.originNs);
  }

  isBeforeWindow(timeNs: number): boolean {
    return timeNs < this.windowStartNs;
  }

  /**
   * The interval whose start is at `offset`, with its end next, cut to the window. Both are NaN unless both are known
   * and in order.
   */
  interval(body: RecordBody, offset: number): { start_ns: number; duration_ns: number } {
    const startNs = Math.max(this.time(body, offset), this.windowStartNs);
    const durationNs = this.time(body, offset + 8) - startNs;
    return durationNs >= 0 ? { start_ns: startNs, duration_ns: durationNs } : { start_ns: NaN, duration_ns: NaN };
  }

  isWhileProbing(body: RecordBody, offset: number): boolean {
    const timeNs = this.probeIntervals.length > 0 ? this.time(body, offset) : NaN;
    return this.probeIntervals.some(({ startNs, endNs }) => timeNs >= startNs && timeNs <= endNs);
  }

  text(body: RecordBody, offset: number): string | undefined {
    return this.texts.get(body.u32(offset));
  }

  addDevice(id: number, device: Omit<DeviceInfo, 'host' | 'ordinal'> & { ordinal?: number }): number {
    const index = deviceIndexIn(this.devices, { ordinal: id, ...device, host: this.info.host });
    this.deviceIndices.set(id, index);
    return index;
  }

  /** The profile's index for the device that this process calls `id`. */
  device(id: number): number {
    if (Number.isNaN(id)) return NaN;
    return this.deviceIndices.get(id) ?? this.addDevice(id, { name: `GPU ${id}`, api: 'cuda' });
  }
}
