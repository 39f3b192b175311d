/** How the application uses its busiest GPU, from its first kernel to its last. Start-up is left out. */
import type { Site } from '../host/types.ts';

/** Idle stretches of one kind. */
export interface Bubbles extends Site {
  /**
   * What the host did last before it gave the GPU more work: it came back from a wait, a blocking copy or fill, or
   * an allocation; it was only launching; or it did something else. `queued` is work that the host had given before
   * the gap began, and that waited for something else, such as an event or another GPU.
   */
  after: 'wait' | 'copy' | 'fill' | 'allocation' | 'launch' | 'host' | 'queued';
  call?: string;
  count: number;
  timeNs: number;
  /** Of those that end with a small copy. */
  beforeSmallCopyNs: number;
}

export interface CopyGroup extends Site {
  kind: string;
  hostMemory?: string;
  isSmall: boolean;
  count: number;
  bytes: number;
  timeNs: number;
}

export interface Usage {
  device: number;
  /** Less what recording cost, the pauses in which code was loaded or compiled, and all before `--deep` had measured. */
  spanNs: number;
  busyNs: number;
  kernelNs: number;
  copyNs: number;
  /** With a kernel and a copy running, two kernels, and copies in both directions. */
  overlapNs: number;
  concurrentNs: number;
  duplexNs: number;
  bubbles: Bubbles[];
  copies: CopyGroup[];
}

/** Managed memory that went back to the host at least three times. */
export interface Thrashing {
  bytes: number;
  migratedBytes: number;
  timeNs: number;
}

/** Builds of an OpenCL source that had been built before with the same options. */
export interface Rebuilds extends Site {
  count: number;
  timeNs: number;
  kernels?: string;
}

export const SMALL_COPY_BYTES = 65536;
