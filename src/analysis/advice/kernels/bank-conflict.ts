import type { AccessPattern } from '../../attribution/types.ts';
import { accessSentence, arrayWords, strideOf } from '../../kernels/access-wording.ts';
import {
  isInCollective,
  type KernelRule,
  mostWasteful,
  replacingDemands,
  transactionEvidence,
  withCode,
} from './kernel-rule.ts';

/** An access has bank conflicts if it takes this many times its ideal wavefronts. */
const CONFLICTED = 1.2;
const NOTABLY_SCATTERED = 0.05;

/** Threads this far apart are taken to be in different rows of a tile. Padding does nothing for those in one row. */
const SHORTEST_ROW_BYTES = 64;

function adviceFor(pattern: AccessPattern): string {
  const stride = strideOf(pattern);
  const regroup = 'Let neighbouring threads use neighbouring words';
  if (stride === undefined || stride <= pattern.bytes)
    return `${regroup}, or pad or swizzle the array so that they fall in different banks.`;
  return stride >= SHORTEST_ROW_BYTES
    ? `${regroup}, or if each has a row of a tile, pad the rows by one element (tile[32][33]).`
    : `${regroup}: interleave the threads' elements, or store a struct's fields as arrays.`;
}

export const bankConflict: KernelRule = {
  id: 'bank-conflict',
  cause: 'bank-conflict',
  needs: 'samples',
  propose: withCode((code, subject) => {
    const conflicted = code.traffic.filter(
      (access) =>
        access.space === 'shared' &&
        access.action !== 'atomic' &&
        !isInCollective(code, access.instruction) &&
        (access.transactions > CONFLICTED * access.idealTransactions ||
          (code.scattered.get(access) ?? 0) >= NOTABLY_SCATTERED),
    );
    const worst = mostWasteful(conflicted, subject);
    if (!worst) return undefined;
    const pattern = subject.patternOf(worst);
    return {
      change: replacingDemands(conflicted, ({ ifIdeal }) => ifIdeal, code),
      instruction: worst.instruction,
      isGuess: !worst.basis,
      summary: worst.basis
        ? `${subject.name} has bank conflicts: ${accessSentence(pattern)}.`
        : `${subject.name} waits for ${arrayWords(pattern)} far longer than it would without bank conflicts. The addresses could not be derived.`,
      advice: adviceFor(pattern),
      evidence: transactionEvidence(worst, pattern),
    };
  }),
};
