import { formatShare } from '../../model/units.ts';
import { eachWithCause, lacksCounters, type Rule } from './rule.ts';

/** A kernel that issues an instruction nearly every cycle is healthy. These units are much narrower than that. */
const REMEDIES: Record<string, string> = {
  'the special-function unit':
    'Take sines, exponentials, reciprocals and type conversions out of the loop, or replace them by multiplications.',
  'the fp64 unit': 'Use float wherever its precision will do.',
  'the integer and logic unit': 'Take index arithmetic out of the loop, and avoid / and % by what is not a constant.',
};
const MENDABLE = 0.4;

export const compute: Rule = {
  id: 'compute',
  lacks: lacksCounters,
  check: (evidence) =>
    eachWithCause(evidence, 'compute', ({ shortName, sharesOfPeak, bound, instructionMix = {} }, share) => {
      const { compute = 0, computeUnit = '' } = sharesOfPeak ?? {};
      return (
        bound === 'compute' &&
        Object.hasOwn(REMEDIES, computeUnit) && {
          summary: `${shortName} keeps ${computeUnit} ${formatShare(compute)} busy, and the other units wait for it.`,
          advice: REMEDIES[computeUnit],
          mendable: share * MENDABLE,
          evidence: { computeShare: compute, ...instructionMix },
        }
      );
    }),
};
