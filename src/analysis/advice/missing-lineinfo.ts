import { namesOf } from '../kernels/names.ts';
import { about, lacksCode, ownKernels, type Rule } from './rule.ts';

export const missingLineinfo: Rule = {
  id: 'missing-lineinfo',
  lacks: lacksCode,
  check(evidence) {
    const kernels = ownKernels(evidence).filter(({ build }) => build?.lineInfo === false);
    if (kernels.length === 0) return [];
    return [
      {
        summary: `${namesOf(kernels)} ${kernels.length > 1 ? 'have' : 'has'} no line information.`,
        advice: 'Compile with -lineinfo to see which lines cost. It does not slow the code.',
        ...about(kernels),
        evidence: { kernels: kernels.length, basis: 'read' },
      },
    ];
  },
};
