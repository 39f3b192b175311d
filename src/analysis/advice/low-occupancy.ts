import type { OccupancyLimiter } from '../../model/kernel-figures.ts';
import type { KernelReport } from '../../model/report.ts';
import { formatShare } from '../../model/units.ts';
import { causeIn, eachKernel, isTunedByLibrary, type Rule } from './rule.ts';

const ENOUGH = 0.6;
const REMEDIES: Record<OccupancyLimiter, string> = {
  registers: 'Use fewer registers: add __launch_bounds__, or split the kernel.',
  'shared memory': 'Give each block less shared memory, or more threads to share it.',
  'block size': 'Use blocks of 128 to 512 threads.',
  warps: 'Its warps end at very different times. Even out their work, or use smaller blocks.',
};

/** Counts and launch shapes do not show that a kernel really waits. */
const isObserved = ({ verdict }: KernelReport): boolean =>
  verdict?.basis === 'samples' || verdict?.basis === 'counters';

export const lowOccupancy: Rule = {
  id: 'low-occupancy',
  lacks: (evidence) =>
    evidence.kernels.some((kernel) => kernel.occupancy && isObserved(kernel)) ? undefined : 'samples or counters',
  check: (evidence) =>
    eachKernel(evidence, (kernel) => {
      if (isTunedByLibrary(kernel)) return undefined;
      const { shortName, occupancy, bound } = kernel;
      if (!occupancy || bound !== 'latency' || !isObserved(kernel) || (occupancy.waves ?? 0) < 1) return undefined;
      const { theoretical, achieved = theoretical } = occupancy;
      const isCapped = theoretical < ENOUGH;
      const limiter = isCapped ? occupancy.limiter : 'warps';
      return {
        summary: isCapped
          ? `${shortName} is waiting most of the time, and its ${limiter} ${limiter === 'registers' ? 'allow' : 'allows'} only ${formatShare(theoretical)} of an SM's warps.`
          : `${shortName} could have ${formatShare(theoretical)} of an SM's warps, but keeps ${formatShare(achieved)} on average.`,
        advice: REMEDIES[limiter],
        ...causeIn(kernel, 'low-occupancy')?.place,
        mendable: 0.8 * (1 - (isCapped ? theoretical : achieved) / ENOUGH),
        evidence: { theoretical, achieved: occupancy.achieved, limiter: occupancy.limiter },
      };
    }),
};
