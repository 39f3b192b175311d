import { maxBy, sumOf } from '../../../base/collections.ts';
import { counted, formatBytes, formatLarge } from '../../../base/format.ts';
import type { KernelBuild } from '../../../gpu/code/build.ts';
import { about, isTunedByLibrary } from '../rule.ts';
import { isOverhead, type KernelRule, scaling, withCode } from './kernel-rule.ts';

/** The maths library keeps this much on the stack for huge arguments of sin and cos, and hardly ever uses it. */
const HARMLESS_STACK_BYTES = 48;

function adviceFor(build: KernelBuild | undefined, isLibrarys: boolean): string {
  if (build?.spills && build.registerLimit)
    return `Raise or remove the limit of ${build.registerLimit} registers (-maxrregcount).`;
  if (isLibrarys) return 'Give the library smaller items, or a simpler operator.';
  if (build?.spills) return 'Loosen __launch_bounds__, or keep fewer values alive at once.';
  return 'Index its arrays by constants (#pragma unroll) so that they fit in registers, or move them to shared memory.';
}

export const registerSpill: KernelRule = {
  id: 'register-spill',
  cause: 'register-spill',
  needs: 'samples',
  propose: withCode((code, { name, build, kernel, isTunedByLibrary: isLibrarys }) => {
    const local = code.traffic.filter(({ space }) => space === 'local');
    if (local.length === 0) return undefined;
    const removed = new Set(local.map(({ at }) => at));
    // A loop that touches no other memory computes its indices for the array alone.
    for (const head of build?.spills ? [] : code.flow.tailsByHead.keys()) {
      const body = code.flow.bodyOf(head);
      const inside = code.traffic.filter(({ at }) => body.has(at));
      if (inside.length > 0 && inside.every(({ space }) => space === 'local'))
        for (const at of body) if (isOverhead(code, at)) removed.add(at);
    }
    const accesses = Math.round(sumOf(local, ({ requests }) => requests) / code.execution.executed[0]);
    return {
      change: scaling(removed, 0),
      at: maxBy(local, ({ transactions }) => transactions)?.at,
      summary: `${name} keeps ${build?.spills ? 'spilled registers' : 'an array'} in local memory, which each thread loads or stores ${formatLarge(accesses)} times.`,
      advice: adviceFor(build, isLibrarys),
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
      ...about([worst]),
      evidence: {
        kernels: suspects.length,
        spills,
        stackBytes,
        basis: inferred.includes('spills') ? 'inferred' : 'read',
      },
    };
  },
};
