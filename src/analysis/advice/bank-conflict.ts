import { excessOf } from '../../model/counts.ts';
import { eachWithCause, lacksSamples, type Rule, withVictims } from './rule.ts';

export const bankConflict: Rule = {
  id: 'bank-conflict',
  lacks: lacksSamples,
  check: (evidence) =>
    eachWithCause(evidence, 'bank-conflict', ({ shortName, counts, bound }, share) => {
      const { transactions, idealTransactions } = counts?.shared ?? {};
      return {
        summary:
          transactions && idealTransactions
            ? `${shortName} takes ${(transactions / idealTransactions).toFixed(1)} times the turns in shared memory that it needs.`
            : `${shortName} queues for shared memory while asking little of it, as with bank conflicts.`,
        advice: 'Pad the rows by one element (tile[32][33]), or let neighbouring threads use neighbouring words.',
        mendable: bound === 'memory' ? withVictims(share, excessOf(counts?.shared)) : share,
        evidence: { transactions, idealTransactions },
      };
    }),
};
