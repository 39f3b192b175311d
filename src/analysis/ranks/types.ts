/** The ranks of a job, and the phases of a run. */

/** What one process did within the time in which all had started. */
export interface ProcessWork {
  process: number;
  kernelLaunches: number;
  windowNs: number;
  lastNs: number;
  computeNs: number;
  /** In collectives and peer copies, on the GPU or the host. */
  collectiveNs: number;
  samples: number;
}

export interface ProcessKernel {
  process: number;
  name: string;
  timeNs: number;
}

/** A kernel's time in one rank, beside the median of the others. */
export interface KernelExcess {
  name: string;
  timeNs: number;
  typicalNs: number;
}

export interface RankReport {
  rank?: number;
  host: string;
  pid: number;
  kernelLaunches: number;
  computeNs: number;
  /** Collectives hide waiting, so it is estimated: what a rank spends in them beyond the rank that spends least. */
  communicationNs: number;
  waitingNs: number;
  /** PC samples. */
  samples: number;
  isStraggler: boolean;
}

export interface JobReport {
  ranks: RankReport[];
  worldSize?: number;
  missingRanks: number[];
  /** The rank that the others wait for, and for how long the typical one does. */
  straggler?: {
    rank?: number;
    pid: number;
    delayNs: number;
    /** With no collectives in the profile, all that shows is which rank's work ends last. */
    basis: 'collectives' | 'ending';
  };
  /** Why the profile cannot show whether there is a straggler. */
  unjudged?: 'one-rank' | 'no-collectives';
  /** The rank that computes longest, if notably longer than the median of the others, and in which kernels. */
  busiest?: { rank?: number; pid: number; extraNs: number; kernels: KernelExcess[] };
}

/** A kernel as compiled and configured. Autotuning tries several under one name. */
export interface KernelVariant {
  name: string;
  firstNs: number;
  lastNs: number;
  /** Of all kernels, from this one's first launch to that of the next new one. */
  launchesUntilNext: number;
  kernelTimeUntilNextNs: number;
}

export interface PhaseBounds {
  name: 'start-up' | 'warm-up' | 'steady' | 'wind-down' | 'work';
  startNs: number;
  durationNs: number;
  /** Kernels that were tried in several forms here, of which some were dropped. */
  autotuned?: string[];
}

export interface Phase extends PhaseBounds {
  kernelLaunches: number;
  kernelTimeNs: number;
  /** Compiling and loading device code. */
  compilationNs: number;
  /** The stretches of it that recording took. `durationNs` leaves them out. */
  overheadNs?: number;
}
