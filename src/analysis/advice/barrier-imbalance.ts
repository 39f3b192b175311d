import { formatShare } from '../../model/units.ts';
import { eachWithCause, lacksSamples, type Rule } from './rule.ts';

const MENDABLE = 0.8;

export const barrierImbalance: Rule = {
  id: 'barrier-imbalance',
  lacks: lacksSamples,
  check: (evidence) =>
    eachWithCause(evidence, 'barrier-imbalance', ({ shortName }, share) => ({
      summary: `For ${formatShare(share)} of ${shortName}'s time, a few warps work while the rest of the block waits at a barrier.`,
      advice: "Share that work among the block's threads, or compute it beforehand.",
      mendable: share * MENDABLE,
    })),
};
