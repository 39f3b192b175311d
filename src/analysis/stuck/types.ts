/** The shape of the `stuck` key of a report. docs/standby.md explains it. */

import type { Ending } from '../../profile/manifest.ts';
import type { Site } from '../host/sites.ts';

export interface CollectiveCall {
  operation: string;
  communicator: string;
  /** NCCL counts the collectives of one operation in one communicator, outside graphs. */
  sequence?: number;
  bytes?: number;
}

/** A process's first launch that has not finished. The site is that of its call. */
export interface UnfinishedWork extends Site {
  /** The kernel's short name, "memcpy" or "memset". Absent where the process died before the GPU had reported on it. */
  name?: string;
  collective?: CollectiveCall;
  isCommunication: boolean;
  /** The later launches that have not finished either. */
  behind: number;
}

/** Threads of one process that were in the same place. The site is the user's own frame, or else the nearest library's. */
export interface ThreadPlace extends Site {
  threads: number;
  /** "main" for the process's first thread. */
  name?: string;
  /** The function of CUDA, OpenCL or a communication library that it is in, or "CUDA" or "OpenCL" where that has no name. */
  call?: string;
  /** Absent for a thread that runs or spins. */
  systemCall?: string;
  waitsFor?: 'gpu' | 'peers';
}

export interface ProcessProgress {
  pid: number;
  host: string;
  rank?: number;
  /**
   * `waiting` has unfinished work, or a thread in a call that waits for the GPU or for peers. `idle` has neither, and
   * launches nothing. `ended` has exited, or died long before the others. `unknown` has finished no work, in too short a
   * time to judge by.
   */
  state: 'working' | 'waiting' | 'idle' | 'ended' | 'unknown';
  ending: Ending;
  /** How long its GPU work had stood still when its window ended. */
  stillNs: number;
  /** It waits for work that it launched while the collector slept, which has no record. */
  waitsForUnseen?: boolean;
  unfinished?: UnfinishedWork;
  threads: ThreadPlace[];
  /** Threads that run none of the user's code, such as idle pools. */
  otherThreads: number;
}

/** The processes that the others wait for, or that have stopped while the others go on. */
export interface Holdouts {
  /** Indices into `Stuck.processes`. */
  processes: number[];
  /** They have not launched `collective`; or they have stopped launching; or a kernel of their own does not end. */
  basis: 'sequence' | 'launches' | 'kernel';
  collective?: CollectiveCall;
}

export interface Stuck {
  /**
   * - `stuck`: work is unfinished, and none has finished for much longer than is usual.
   * - `partly-stuck`: that is so of some processes, or a rank has stopped launching, while others go on.
   * - `waiting`: it waits for the GPU, but the window cannot tell whether that is for longer than usual.
   * - `idle`: it launches nothing, which may be as it should.
   */
  verdict: 'stuck' | 'partly-stuck' | 'waiting' | 'idle';
  /** The least time for which the processes that do not go on have stood still. */
  stillNs: number;
  /** The longest time before that in which a process finished no work. Absent where none finished any. */
  usualNs?: number;
  holdouts?: Holdouts;
  processes: ProcessProgress[];
}
