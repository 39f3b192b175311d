import { eachWithCause, lacksCounts, type Rule } from './rule.ts';

export const divergence: Rule = {
  id: 'divergence',
  lacks: lacksCounts,
  check: (evidence) =>
    eachWithCause(evidence, 'divergence', ({ shortName, counts }, share) => {
      const activeThreads = counts ? counts.predicatedOn / counts.executed : 0;
      return {
        summary: `${shortName} runs with ${activeThreads.toFixed(1)} of a warp's 32 threads active on average.`,
        advice:
          'Let the threads of a warp take the same path: sort or compact the work, or branch on the warp and not the thread.',
        mendable: share,
        evidence: { activeThreads, divergentBranches: counts?.branches?.divergent },
      };
    }),
};
