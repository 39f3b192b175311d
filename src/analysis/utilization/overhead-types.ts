/** What recording cost the program. */

/** Loading CUPTI and starting the sampler; keeping code and arguments; `--deep` or `--instrument`; the last flush. */
export type OverheadKind = 'set-up' | 'code' | 'measuring' | 'saving';

/** Times are the host's, of all processes together. Where the GPU is the limit, the run is slowed by less. */
export interface Overhead {
  /** Timed: setting up, keeping code as it loads, and saving at the end. */
  setUpNs: number;
  /** Timed: the launches that `--deep` or `--instrument` measured, and the changes of mode around them. */
  measuringNs?: number;
  /** What tracing adds to each launch and to the calls around it. It is an estimate, and is known only for CUDA. */
  perLaunchNs?: number;
  /** From the host samples that fell inside CUPTI or the collector, or else from the usual share of a launch's time. */
  perLaunchBasis?: 'samples' | 'launch-time';
  /** All of the above, with `perLaunchNs` for every launch call. */
  totalNs: number;
}

/** One stretch in which a thread of the program's worked for us. */
export interface OwnStretch {
  process: number;
  thread: number;
  endNs: number;
  durationNs: number;
}
