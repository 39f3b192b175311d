import type { Site } from '../host/types.ts';

/** One process's memory of one kind. A framework's allocator shows as the blocks that it takes from the driver. */
export interface MemoryUse {
  pid: number;
  /** An index into the report's devices. Absent for memory on the host. */
  device?: number;
  kind: string;
  allocations: number;
  peakBytes: number;
  peakAtNs: number;
  /** Still allocated when the recording ended. */
  unfreedBytes: number;
  /** The most in use in each of equal parts of the time from its first allocation to its last change. */
  history: number[];
}

export interface UnfreedMemory extends Site {
  kind: string;
  allocations: number;
  bytes: number;
}

export interface UnifiedMemoryTotal {
  /** "HtoD", "DtoH", "DtoD", "CPU fault", "GPU fault" or "thrashing". */
  kind: string;
  count: number;
  bytes?: number;
  faults?: number;
  totalNs?: number;
}

export interface MemoryReport {
  use: MemoryUse[];
  unfreed: UnfreedMemory[];
  unified: UnifiedMemoryTotal[];
}

/** The unified-memory events of one kind on one device. */
export interface MigrationSizes {
  device?: number;
  kind: string;
  count: number;
  bytes?: number;
  minBytes?: number;
  maxBytes?: number;
  totalNs?: number;
}
