/** What devices did unasked: moving managed memory, and changing their clocks. */

import { unifiedMemoryEvent } from '../../gpu/cupti-codes.ts';
import type { RecordReaders, SpoolContext } from './spool-context.ts';
import { type RecordBody, RecordType } from './spool-file.ts';

/** Of NVML's reasons for a low clock, those that slow a busy GPU. */
const THROTTLE_REASONS: [mask: number, reason: string][] = [
  [0x60, 'heat'],
  [0x84, 'its power limit'],
  [0x08, 'a hardware slowdown'],
];

function readUnifiedMemory(spool: SpoolContext, body: RecordBody): void {
  spool.sink.batch('unified_memory').add({
    process: spool.process,
    ...spool.interval(body, 0),
    address: body.u64(24),
    device: spool.device(body.optional(36)),
    ...unifiedMemoryEvent(body.u32(32), body.u64(16)),
  });
}

function readState(spool: SpoolContext, body: RecordBody): void {
  spool.sink.batch('gpu_states').add({
    process: spool.process,
    start_ns: spool.time(body, 0),
    device: spool.device(body.u32(8)),
    busy_percent: body.optional(12),
    memory_busy_percent: body.optional(16),
    sm_clock_mhz: body.optional(20),
    memory_clock_mhz: body.optional(24),
    power_mw: body.optional(28),
    celsius: body.optional(32),
    throttling: THROTTLE_REASONS.find(([mask]) => body.optional(36) & mask)?.[1],
  });
}

export function deviceReaders(spool: SpoolContext): RecordReaders {
  return {
    [RecordType.unifiedMemory]: [40, (body) => readUnifiedMemory(spool, body)],
    [RecordType.gpuState]: [40, (body) => readState(spool, body)],
  };
}
