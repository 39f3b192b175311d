/** What `top` shows, and prints as JSON. What is not known is absent. */

import type { LineCost } from '../../analysis/attribution/types.ts';

export interface LiveKernel {
  name: string;
  shortName: string;
  launches: number;
  totalNs?: number;
  /** Of the process's kernel time. */
  share?: number;
  /** Its costliest line, whose share is of the kernel's time. */
  line?: Pick<LineCost, 'file' | 'line' | 'share' | 'text'>;
  /** False where its code has no source lines, as a library's has not. */
  lineInfo?: boolean;
}

export interface LiveFigures {
  /** The time that the busy share, the launches and the kernels cover. */
  windowNs?: number;
  busyShare?: number;
  launchesPerSecond?: number;
  stepNs?: number;
  /** The costliest, costliest first. */
  kernels?: LiveKernel[];
  distinctKernels?: number;
  /** For how long launched work has not been seen to end, where that is why there are no figures. */
  unfinishedNs?: number;
  warnings: string[];
}

export interface LiveProcess extends LiveFigures {
  pid: number;
  rank?: number;
  command: string[];
  /** "held" is by another `attach` or `top`. The warnings say why one has "failed". */
  state: 'waking' | 'watching' | 'silent' | 'held' | 'failed';
  holder?: number;
}
