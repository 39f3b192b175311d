import { sumOf } from '../../../base/collections.ts';
import { formatShare } from '../../../base/format.ts';
import { executedIn, isOverhead, isRepeated, type KernelRule, withCode } from './kernel-rule.ts';

/** A kernel whose units are busy with its real work is healthy. This much indexing and loop control is not. */
const NOTABLE = 0.35;
/** Unrolling by four. */
const KEPT = 0.25;

export const compute: KernelRule = {
  id: 'compute',
  cause: 'compute',
  isGeneral: true,
  needs: 'addresses',
  propose: withCode((code, { name }) => {
    const { executed } = code.execution;
    const overhead = executedIn(code).filter((at) => isRepeated(code, at) && isOverhead(code, at));
    const share = sumOf(overhead, (at) => executed[at]) / sumOf(executed, (count) => count);
    return (
      share >= NOTABLE && {
        change: { factors: new Map(overhead.map((at) => [at, KEPT])) },
        summary: `${formatShare(share)} of ${name}'s instructions only compute indices and control its loops.`,
        advice:
          'Unroll the loop (#pragma unroll, or a bound that is a template argument), and take index arithmetic out of it.',
        evidence: { share },
      }
    );
  }),
};
