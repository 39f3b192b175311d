import { accessSentence, arrayWords } from '../../kernels/access-wording.ts';
import { type KernelRule, mostWasteful, replacingDemands, transactionEvidence, withCode } from './kernel-rule.ts';
import { isSplitElement } from './narrow-access.ts';

/** An access that is merely not aligned takes a quarter more. */
const WASTEFUL = 1.3;
const NOTABLY_SCATTERED = 0.1;

export const uncoalescedAccess: KernelRule = {
  id: 'uncoalesced-access',
  cause: 'uncoalesced-access',
  needs: 'samples',
  propose: withCode((code, subject) => {
    const split = new Set(code.traffic.filter((access) => isSplitElement(access, code)));
    const wasteful = code.traffic.filter(
      (access) =>
        access.space === 'global' &&
        !split.has(access) &&
        (access.transactions > WASTEFUL * access.idealTransactions ||
          (access.action !== 'atomic' && (code.scattered.get(access) ?? 0) >= NOTABLY_SCATTERED)),
    );
    const worst = mostWasteful(wasteful, subject);
    if (!worst) return undefined;
    const pattern = subject.patternOf(worst);
    return {
      change: replacingDemands(wasteful, ({ ifIdeal }) => ifIdeal, code),
      instruction: worst.instruction,
      isGuess: !worst.basis,
      summary: worst.basis
        ? `In ${subject.name}, ${accessSentence(pattern)}.`
        : `${subject.name} waits for ${arrayWords(pattern)} far longer than coalesced accesses would. The addresses could not be derived, and may be scattered.`,
      advice: pattern.dependsOnData
        ? 'Sort or group the indices, so that neighbouring threads touch neighbouring addresses.'
        : 'Make neighbouring threads touch neighbouring addresses: swap the indices, store fields as arrays, or stage through shared memory.',
      evidence: transactionEvidence(worst, pattern),
    };
  }),
};
