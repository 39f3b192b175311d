import { formatShare } from '../../model/units.ts';
import { namesOf } from '../names.ts';
import { about, eachWithCause, lacksCode, type Rule, unmeasuredKernels } from './rule.ts';

const MENDABLE = 0.9;
const ADVICE = 'Give literals an f (0.5f), and call the float forms of maths functions (sinf, powf).';

export const accidentalFp64: Rule = {
  id: 'accidental-fp64',
  lacks: lacksCode,
  check(evidence) {
    const measured = eachWithCause(evidence, 'accidental-fp64', ({ shortName }, share) => ({
      summary: `${shortName} spends ${formatShare(share)} of its time turning floats into doubles and back.`,
      advice: ADVICE,
      mendable: share * MENDABLE,
    }));
    const suspects = unmeasuredKernels(evidence).filter(({ build }) => build?.fp64InFp32);
    if (suspects.length === 0) return measured;
    const summary = `Floats are turned into doubles and back in ${namesOf(suspects)}.`;
    return [
      ...measured,
      { summary, advice: ADVICE, ...about(suspects), evidence: { kernels: suspects.length, basis: 'inferred' } },
    ];
  },
};
