import { sizeOf } from '../../model/summaries.ts';
import { formatShare } from '../../model/units.ts';
import { eachKernel, lacksCounters, type Rule } from './rule.ts';

export const smImbalance: Rule = {
  id: 'sm-imbalance',
  lacks: lacksCounters,
  check: (evidence) =>
    eachKernel(evidence, ({ shortName, smBalance, grid, occupancy }, device) => {
      if (smBalance === undefined || !grid || sizeOf(grid) < (device?.smCount ?? Infinity)) return undefined;
      return {
        summary: `In ${shortName} the average SM works for ${formatShare(smBalance)} of the time that the busiest does.`,
        advice: 'Use more and smaller blocks, or even out their work, so that no few are left running at the end.',
        mendable: 1 - smBalance,
        evidence: { smBalance, waves: occupancy?.waves },
      };
    }),
};
