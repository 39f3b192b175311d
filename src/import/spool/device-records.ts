/** Unified memory's migrations and page faults, and NVML's readings of each GPU. */

import { unifiedMemoryEvent } from '../../gpu/cupti-codes.ts';
import { GpuState, RecordType, UnifiedMemory } from './records.generated.ts';
import type { SpoolContext } from './spool-context.ts';
import type { RecordBody, RecordReaders } from './spool-file.ts';

/** The bits of NVML's clock throttle reasons that slow a busy GPU. */
const THROTTLE_REASONS: [mask: number, reason: string][] = [
  [0x60, 'heat'],
  [0x84, 'its power limit'],
  [0x08, 'a hardware slowdown'],
];

function readUnifiedMemory(spool: SpoolContext, body: RecordBody): void {
  spool.sink.batch('unified_memory').add({
    process: spool.process,
    ...spool.interval(body, UnifiedMemory.startNs),
    address: body.u64(UnifiedMemory.address),
    device: spool.device(body.optional(UnifiedMemory.device)),
    ...unifiedMemoryEvent(body.u32(UnifiedMemory.kind), body.u64(UnifiedMemory.value)),
  });
}

function readGpuState(spool: SpoolContext, body: RecordBody): void {
  spool.sink.batch('gpu_states').add({
    process: spool.process,
    start_ns: spool.time(body, GpuState.timeNs),
    device: spool.device(body.u32(GpuState.device)),
    busy_percent: body.optional(GpuState.busyPercent),
    memory_busy_percent: body.optional(GpuState.memoryBusyPercent),
    sm_clock_mhz: body.optional(GpuState.smClockMhz),
    memory_clock_mhz: body.optional(GpuState.memoryClockMhz),
    power_mw: body.optional(GpuState.powerMw),
    celsius: body.optional(GpuState.celsius),
    throttling: THROTTLE_REASONS.find(([mask]) => body.optional(GpuState.throttleReasons) & mask)?.[1],
  });
}

export function deviceReaders(spool: SpoolContext): RecordReaders {
  return {
    [RecordType.unifiedMemory]: (body) => readUnifiedMemory(spool, body),
    [RecordType.gpuState]: (body) => readGpuState(spool, body),
  };
}
