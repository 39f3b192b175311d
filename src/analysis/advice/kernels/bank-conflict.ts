import { accessSentence, arrayWords } from '../../../model/access-wording.ts';
import { heaviest, isInCollective, type KernelRule, replacing, withCode } from './kernel-rule.ts';

const CONFLICTED = 1.2;
const NOTABLY_SCATTERED = 0.05;

export const bankConflict: KernelRule = {
  id: 'bank-conflict',
  cause: 'bank-conflict',
  needs: 'samples',
  propose: withCode((code, subject) => {
    const conflicted = code.traffic.filter(
      (own) =>
        own.space === 'shared' &&
        own.action !== 'atomic' &&
        !isInCollective(code, own.at) &&
        (own.transactions > CONFLICTED * own.idealTransactions || (code.scattered.get(own) ?? 0) >= NOTABLY_SCATTERED),
    );
    const worst = heaviest(conflicted, subject);
    if (!worst) return undefined;
    const pattern = subject.patternOf(worst);
    const { transactionsPerRequest, idealPerRequest } = pattern;
    return {
      change: replacing(conflicted, ({ ifIdeal }) => ifIdeal, code),
      at: worst.at,
      isGuess: !worst.basis,
      summary: worst.basis
        ? `${subject.name} has bank conflicts: ${accessSentence(pattern)}.`
        : `${subject.name} waits for ${arrayWords(pattern)} far longer than it would without bank conflicts. The addresses could not be derived.`,
      advice: 'Pad the rows by one element (tile[32][33]), or let neighbouring threads use neighbouring words.',
      evidence: {
        transactionsPerRequest,
        idealPerRequest,
        ...(worst.basis && {
          transactions: Math.round(worst.transactions),
          idealTransactions: Math.round(worst.idealTransactions),
        }),
      },
    };
  }),
};
