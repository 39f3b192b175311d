import { formatShare } from '../../model/units.ts';
import { eachWithCause, lacksSamples, type Rule, withVictims } from './rule.ts';

const MENDABLE = 0.95;

export const atomicContention: Rule = {
  id: 'atomic-contention',
  lacks: lacksSamples,
  check: (evidence) =>
    eachWithCause(evidence, 'atomic-contention', ({ shortName }, share) => ({
      summary: `${shortName} spends ${formatShare(share)} of its time queueing for atomics.`,
      advice:
        'Add up within the warp or block first (__shfl_down_sync, cub::BlockReduce), and make one atomic of that.',
      mendable: withVictims(share, 1) * MENDABLE,
    })),
};
