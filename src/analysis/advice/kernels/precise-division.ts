import { sumOf } from '../../../base/collections.ts';
import { formatShare } from '../../../base/format.ts';
import { SLOW_PATH } from '../../build/build-facts.ts';
import type { ModelledCode } from '../../kernels/model/model-launch.ts';
import { namesOf } from '../../kernels/names.ts';
import { about } from '../rule.ts';
import { executedIn, type KernelRule, ptxOf, withCode } from './kernel-rule.ts';

/** An IEEE division or square root is about ten instructions. The approximate one keeps the reciprocal and two others. */
const PRECISE_INSTRUCTIONS = 10;
const KEPT = 2 / (PRECISE_INSTRUCTIONS - 1);
const ADVICE =
  'If an error of two ulp will do, use __fdividef and rsqrtf, or compile with -prec-div=false -prec-sqrt=false -ftz=true.';

function preciseIn(code: ModelledCode): Set<number> {
  const { program } = code.sampled;
  const isInSlowPath = (at: number): boolean => SLOW_PATH.test(program.routines[program.routineOf[at]].name);
  const found = new Set(
    executedIn(code).filter((at) => isInSlowPath(at) || /^(div|sqrt|rcp)\.rn(\.ftz)?\.f32/.test(ptxOf(code, at) ?? '')),
  );
  // Without PTX to tell which they are, as many instructions before each call of the slow path stand for them.
  for (const { at, callee } of program.calls)
    if (SLOW_PATH.test(program.routines[callee].name) && ptxOf(code, at) === undefined)
      for (let before = Math.max(0, at - PRECISE_INSTRUCTIONS - 1); before < at; before++)
        if (/^(other|special|branch)$/.test(program.instructions[before].kind)) found.add(before);
  return found;
}

export const preciseDivision: KernelRule = {
  id: 'precise-division',
  cause: 'precise-division',
  needs: 'samples',
  propose: withCode((code, { name, model }) => {
    const precise = preciseIn(code);
    const issuesOf = (instructions: Iterable<number>): number =>
      sumOf(instructions, (at) => model.workload.demands.get(at)?.issue ?? 0);
    const share = issuesOf(precise) / issuesOf(executedIn(code));
    const factorOf = (at: number): number => (code.sampled.program.instructions[at].mnemonic === 'MUFU' ? 1 : KEPT);
    return (
      precise.size > 0 && {
        change: { factors: new Map([...precise].map((at) => [at, factorOf(at)])) },
        summary: `${formatShare(share)} of ${name}'s instructions compute exactly rounded divisions or square roots.`,
        advice: ADVICE,
        evidence: { share, basis: 'inferred' },
      }
    );
  }),
  inspect(kernels) {
    const suspects = kernels.filter(({ build, launches }) => build?.preciseDivision && launches === 0);
    return (
      suspects.length > 0 && {
        summary: `Exactly rounded division or square roots, which are slow, are in ${namesOf(suspects)}.`,
        advice: ADVICE,
        ...about(suspects),
        evidence: { kernels: suspects.length, basis: 'inferred' },
      }
    );
  },
};
