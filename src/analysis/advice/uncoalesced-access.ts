import { excessOf } from '../../model/counts.ts';
import { eachWithCause, lacksSamples, type Rule, withVictims } from './rule.ts';

/** Of what samples blame on scattered accesses, the part that a perfect pattern would not still need. */
const USUAL_WASTE = 0.8;

export const uncoalescedAccess: Rule = {
  id: 'uncoalesced-access',
  lacks: lacksSamples,
  check: (evidence) =>
    eachWithCause(evidence, 'uncoalesced-access', ({ shortName, counts }, share) => {
      const { transactions, idealTransactions } = counts?.global ?? {};
      const summary =
        transactions && idealTransactions
          ? `${shortName} moves ${(transactions / idealTransactions).toFixed(1)} times the sectors that it needs.`
          : `${shortName} waits for memory while asking little of it, as scattered accesses do.`;
      return {
        summary,
        advice:
          'Make neighbouring threads touch neighbouring addresses: swap the indices, store fields as arrays, or stage through shared memory.',
        mendable: counts ? withVictims(share, excessOf(counts.global)) : share * USUAL_WASTE,
        evidence: { transactions, idealTransactions },
      };
    }),
};
