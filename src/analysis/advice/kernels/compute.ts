import { sumOf } from '../../../base/collections.ts';
import { formatShare } from '../../../base/format.ts';
import { executedIn, isOverhead, isRepeated, type KernelRule, scaling, withCode } from './kernel-rule.ts';

/** A kernel whose units are busy with its real work is healthy. This much indexing and loop control is not. */
const NOTABLE_SHARE = 0.35;
/** Unrolling by four leaves this share of the overhead. */
const REMAINING_SHARE = 0.25;

export const compute: KernelRule = {
  id: 'compute',
  cause: 'compute',
  isGeneral: true,
  needs: 'addresses',
  propose: withCode((code, { name }) => {
    const { executed } = code.execution;
    const overhead = executedIn(code).filter(
      (instruction) => isRepeated(code, instruction) && isOverhead(code, instruction),
    );
    const share = sumOf(overhead, (instruction) => executed[instruction]) / sumOf(executed, (count) => count);
    if (!(share >= NOTABLE_SHARE)) return undefined;
    return {
      change: scaling(overhead, REMAINING_SHARE),
      summary: `${formatShare(share)} of ${name}'s instructions only compute indices and control its loops.`,
      advice:
        'Unroll the loop (#pragma unroll, or a bound that is a template argument), and take index arithmetic out of it.',
      evidence: { share },
    };
  }),
};
