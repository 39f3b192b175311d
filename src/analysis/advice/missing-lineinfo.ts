import { namesOf } from '../kernels/names.ts';
import { aboutKernels, lacksCode, type Rule, userKernels } from './rule.ts';

export const missingLineinfo: Rule = {
  id: 'missing-lineinfo',
  lacks: lacksCode,
  check(evidence) {
    const kernels = userKernels(evidence).filter(({ build }) => build?.lineInfo === false);
    if (kernels.length === 0) return [];
    return [
      {
        summary: `${namesOf(kernels)} ${kernels.length > 1 ? 'have' : 'has'} no line information.`,
        advice: 'Compile with -lineinfo to see which lines cost. It does not slow the code.',
        ...aboutKernels(kernels),
        evidence: { kernels: kernels.length, basis: 'read' },
      },
    ];
  },
};
