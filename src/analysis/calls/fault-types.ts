/** A fault in a kernel: a bad address, a failed assert or a trap. */
import type { Site } from '../host/types.ts';
import type { Dimensions, LaunchArguments } from '../report/summary-types.ts';

/** Runtime and driver spell each error differently. */
export const FAULT_ERROR =
  /IllegalAddress|ILLEGAL_(ADD|INS)|Misaligned|MISALIGNED|LaunchFailure|LAUNCH_FAILED|IllegalInstruction|Assert|ASSERT/;

/** With the place of its launch call. */
export interface SuspectLaunch extends Site {
  name: string;
  grid: Dimensions;
  block: Dimensions;
  isClustered: boolean;
  arguments?: LaunchArguments;
}

export interface KernelFault {
  /** The first call that reported it. */
  call: string;
  error: string;
  /** The launches that were not known to have ended by then, earliest first. */
  suspects: SuspectLaunch[];
  /** Those that the process then held. */
  allocations: { address: number; bytes: number }[];
}
