import { maxBy, sumOf } from '../../../base/collections.ts';
import { counted, formatBytes, formatLarge } from '../../../base/format.ts';
import type { KernelBuild } from '../../../gpu/code/build.ts';
import { aboutKernels, isTunedByLibrary } from '../rule.ts';
import { isOverhead, type KernelRule, scaling, withCode } from './kernel-rule.ts';

/** The maths library keeps this much on the stack for huge arguments of sin and cos, and hardly ever uses it. */
const HARMLESS_STACK_BYTES = 48;

function adviceFor(build: KernelBuild | undefined, isTunedByLibrary: boolean): string {
  if (build?.spills && build.registerLimit)
    return `Raise or remove the limit of ${build.registerLimit} registers (-maxrregcount).`;
  if (isTunedByLibrary) return 'Give the library smaller items, or a simpler operator.';
  if (build?.spills) return 'Loosen __launch_bounds__, or keep fewer values alive at once.';
  return 'Index its arrays by constants (#pragma unroll) so that they fit in registers, or move them to shared memory.';
}

export const registerSpill: KernelRule = {
  id: 'register-spill',
  cause: 'register-spill',
  needs: 'samples',
  propose: withCode((code, { name, build, kernel, isTunedByLibrary }) => {
    const local = code.traffic.filter(({ space }) => space === 'local');
    if (local.length === 0) return undefined;
    const removed = new Set(local.map(({ instruction }) => instruction));
    // A loop that touches no other memory computes its indices for the array alone.
    const loopHeads = build?.spills ? [] : code.flow.tailsByHead.keys();
    for (const head of loopHeads) {
      const body = code.flow.bodyOf(head);
      const inside = code.traffic.filter(({ instruction }) => body.has(instruction));
      if (inside.length > 0 && inside.every(({ space }) => space === 'local'))
        for (const instruction of body) if (isOverhead(code, instruction)) removed.add(instruction);
    }
    const accesses = Math.round(sumOf(local, ({ requests }) => requests) / code.execution.executed[0]);
    return {
      change: scaling(removed, 0),
      instruction: maxBy(local, ({ transactions }) => transactions)?.instruction,
      summary: `${name} keeps ${build?.spills ? 'spilled registers' : 'an array'} in local memory, which each thread loads or stores ${formatLarge(accesses)} times.`,
      advice: adviceFor(build, isTunedByLibrary),
      evidence: { spills: build?.spills, stackBytes: build?.stackBytes, registers: kernel.registers },
    };
  }),
  inspect(kernels) {
    const suspects = kernels.filter(({ build }) => build?.spills || (build?.stackBytes ?? 0) > HARMLESS_STACK_BYTES);
    const worst = maxBy(suspects, ({ build }) => build?.stackBytes ?? 0);
    if (!worst) return undefined;
    const { spills, stackBytes = 0, inferred = [] } = worst.build ?? {};
    const others =
      suspects.length > 1 ? `, the most of ${counted(suspects.length, 'kernel')} that spill or use the stack` : '';
    return {
      summary: `${worst.shortName} ${spills ? 'spills registers to' : 'has'} a stack of ${formatBytes(stackBytes)} a thread${others}.`,
      advice: adviceFor(worst.build, isTunedByLibrary(worst)),
      ...aboutKernels([worst]),
      evidence: {
        kernels: suspects.length,
        spills,
        stackBytes,
        basis: inferred.includes('spills') ? 'inferred' : 'read',
      },
    };
  },
};
