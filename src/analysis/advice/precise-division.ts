import { formatShare } from '../../model/units.ts';
import { namesOf } from '../names.ts';
import { about, eachKernel, lacksCode, type Rule, unmeasuredKernels } from './rule.ts';

/** An IEEE division or square root is eight or more instructions, and the approximate one two. */
const MENDABLE = 0.6;
const ADVICE =
  'If an error of two ulp will do, use __fdividef and rsqrtf, or compile with -prec-div=false -prec-sqrt=false -ftz=true.';

export const preciseDivision: Rule = {
  id: 'precise-division',
  lacks: lacksCode,
  check(evidence) {
    const measured = eachKernel(
      evidence,
      ({ shortName, preciseMaths, bound }) =>
        preciseMaths &&
        bound === 'compute' && {
          summary: `${shortName} spends ${formatShare(preciseMaths.share)} of its time on lines with exactly rounded division or square roots.`,
          advice: ADVICE,
          ...preciseMaths.place,
          mendable: preciseMaths.share * MENDABLE,
          evidence: { share: preciseMaths.share, basis: 'inferred' },
        },
    );
    const suspects = unmeasuredKernels(evidence).filter(
      ({ build, launches }) => build?.preciseDivision && launches === 0,
    );
    if (suspects.length === 0) return measured;
    const summary = `Exactly rounded division or square roots, which are slow, are in ${namesOf(suspects)}.`;
    return [
      ...measured,
      { summary, advice: ADVICE, ...about(suspects), evidence: { kernels: suspects.length, basis: 'inferred' } },
    ];
  },
};
