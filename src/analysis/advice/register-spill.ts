import { maxBy } from '../../model/collections.ts';
import type { KernelReport } from '../../model/report.ts';
import { counted, formatBytes, formatShare } from '../../model/units.ts';
import { about, eachWithCause, isTunedByLibrary, lacksCode, type Rule, unmeasuredKernels } from './rule.ts';

/** The maths library keeps this much on the stack for huge arguments of sin and cos, and hardly ever uses it. */
const HARMLESS_STACK_BYTES = 48;

function adviceFor(kernel: KernelReport): string {
  const { build } = kernel;
  if (build?.spills && build.registerLimit)
    return `Raise or remove the limit of ${build.registerLimit} registers (-maxrregcount).`;
  if (isTunedByLibrary(kernel)) return 'Give the library smaller items, or a simpler operator.';
  if (build?.spills) return 'Loosen __launch_bounds__, or keep fewer values alive at once.';
  return 'Index its arrays by constants (#pragma unroll) so that they fit in registers, or move them to shared memory.';
}

export const registerSpill: Rule = {
  id: 'register-spill',
  lacks: lacksCode,
  check(evidence) {
    const measured = eachWithCause(evidence, 'register-spill', (kernel, share) => ({
      summary: `${kernel.shortName} spends ${formatShare(share)} of its time on ${kernel.build?.spills ? 'registers spilled to' : 'an array kept in'} local memory.`,
      advice: adviceFor(kernel),
      mendable: share,
      evidence: { spills: kernel.build?.spills, stackBytes: kernel.build?.stackBytes, registers: kernel.registers },
    }));
    const suspects = unmeasuredKernels(evidence).filter(
      ({ build }) => build?.spills || (build?.stackBytes ?? 0) > HARMLESS_STACK_BYTES,
    );
    const worst = maxBy(suspects, ({ build }) => build?.stackBytes ?? 0);
    if (!worst) return measured;
    const { spills, stackBytes = 0 } = worst.build ?? {};
    const others =
      suspects.length > 1 ? `, the most of ${counted(suspects.length, 'kernel')} that spill or use the stack` : '';
    return [
      ...measured,
      {
        summary: `${worst.shortName} ${spills ? 'spills registers to' : 'has'} a stack of ${formatBytes(stackBytes)} a thread${others}.`,
        advice: adviceFor(worst),
        ...about([worst]),
        evidence: {
          kernels: suspects.length,
          spills,
          stackBytes,
          basis: worst.build?.inferred.includes('spills') ? 'inferred' : 'read',
        },
      },
    ];
  },
};
