/** Clips a spool to its window. docs/formats.md says how a ring is assembled into such a spool. */

import type { ProcessWindow } from '../../profile/manifest.ts';
import type { FactHandlers } from './fact-records.ts';
import type { RangeReader } from './range-records.ts';
import * as Records from './records.generated.ts';
import type { SpoolContext } from './spool-context.ts';
import type { RecordReaders } from './spool-file.ts';

const { RecordType, Work } = Records;

/**
 * For each type of event, where the time is that must not lie before the window. Those that only cover time go by their
 * ends, and `SpoolContext.interval` cuts them.
 */
const DECIDING_TIMES: Record<number, number> = {
  [RecordType.call]: Records.Call.startNs,
  [RecordType.kernel]: Work.startNs,
  [RecordType.memcpy]: Work.startNs,
  [RecordType.memset]: Work.startNs,
  [RecordType.commandBufferRun]: Work.startNs,
  [RecordType.allocation]: Records.Allocation.timeNs,
  [RecordType.synchronization]: Records.Synchronization.startNs,
  [RecordType.compilation]: Records.Compilation.startNs,
  [RecordType.fileAccess]: Records.FileAccess.startNs,
  [RecordType.unifiedMemory]: Records.UnifiedMemory.startNs,
  [RecordType.gpuState]: Records.GpuState.timeNs,
  [RecordType.openAccStart]: Records.OpenAccStart.timeNs,
  [RecordType.sampleBatch]: Records.SampleBatch.endNs,
  [RecordType.hostSample]: Records.HostSample.endNs,
  [RecordType.overhead]: Records.Overhead.endNs,
};

/** The same readers, but for the events from before the window. Work without times stays. */
export function clippedToWindow(spool: SpoolContext, readers: RecordReaders): RecordReaders {
  if (spool.windowStartNs === -Infinity) return readers;
  const clipped = { ...readers };
  for (const [type, offset] of Object.entries(DECIDING_TIMES)) {
    const read = readers[Number(type)];
    clipped[Number(type)] = (body) => {
      if (!spool.isBeforeWindow(spool.time(body, offset))) read(body);
    };
  }
  return clipped;
}

/** Reads a window's gaps, its slow steps and its end. */
export class WindowReader {
  constructor(
    private readonly spool: SpoolContext,
    private readonly window: ProcessWindow,
    private readonly ranges: RangeReader,
  ) {}

  get factHandlers(): FactHandlers {
    const { spool, window } = this;
    return {
      gap: ({ durationNs = 0 }, timeNs) => {
        if (!(timeNs >= window.startNs)) return;
        this.ranges.closeAll(timeNs);
        this.ranges.cutAt(timeNs + durationNs);
        window.gaps.push({ startNs: timeNs, durationNs });
      },
      'slow-step': ({ symbol, startNs, gapNs, usualNs }) => {
        const lastLaunchNs = spool.timeOf(BigInt(startNs));
        if (spool.isBeforeWindow(lastLaunchNs + gapNs)) return;
        window.slowSteps.push({ kernel: spool.demangle(symbol), startNs: lastLaunchNs, durationNs: gapNs, usualNs });
      },
      'window-end': (_, timeNs) => {
        if (timeNs >= window.startNs) window.endNs = timeNs;
        spool.info.ending = { how: 'running' };
      },
    };
  }

  /** The window of a process that ended in it lasts until its last record. */
  finish(): void {
    if (this.spool.info.ending.how !== 'running') this.window.endNs = Math.max(this.window.endNs, this.spool.lastNs);
    this.ranges.closeAll(this.window.endNs);
  }
}
