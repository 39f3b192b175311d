import { formatShare } from '../../../base/format.ts';
import type { InstructionIndex } from '../../attribution/program.ts';
import { SLOW_PATH } from '../../build/build-facts.ts';
import type { ModelledCode } from '../../kernels/model/model-launch.ts';
import { namesOf } from '../../kernels/names.ts';
import { aboutKernels } from '../rule.ts';
import { executedIn, issueShareOf, type KernelRule, ptxOf, withCode } from './kernel-rule.ts';

/**
 * An IEEE division or square root is about ten instructions. The approximate one keeps the reciprocal and two others.
 */
const PRECISE_INSTRUCTIONS = 10;
const REMAINING_SHARE = 2 / (PRECISE_INSTRUCTIONS - 1);
const ADVICE =
  'If an error of two ulp will do, use __fdividef and rsqrtf, or compile with -prec-div=false -prec-sqrt=false -ftz=true.';

function preciseIn(code: ModelledCode): Set<InstructionIndex> {
  const { program } = code.sampled;
  const isInSlowPath = (instruction: InstructionIndex): boolean =>
    SLOW_PATH.test(program.routines[program.routineOf[instruction]].name);
  const precise = new Set(
    executedIn(code).filter(
      (instruction) =>
        isInSlowPath(instruction) || /^(div|sqrt|rcp)\.rn(\.ftz)?\.f32/.test(ptxOf(code, instruction) ?? ''),
    ),
  );
  // Without PTX to tell which they are, as many instructions before each call of the slow path stand for them.
  for (const { instruction, callee } of program.calls)
    if (SLOW_PATH.test(program.routines[callee].name) && ptxOf(code, instruction) === undefined)
      for (let before = Math.max(0, instruction - PRECISE_INSTRUCTIONS - 1); before < instruction; before++)
        if (/^(other|special|branch)$/.test(program.instructions[before].kind)) precise.add(before);
  return precise;
}

export const preciseDivision: KernelRule = {
  id: 'precise-division',
  cause: 'precise-division',
  needs: 'samples',
  propose: withCode((code, { name, model }) => {
    const precise = preciseIn(code);
    const share = issueShareOf(precise, code, model);
    const factorOf = (instruction: InstructionIndex): number =>
      code.sampled.program.instructions[instruction].mnemonic === 'MUFU' ? 1 : REMAINING_SHARE;
    if (precise.size === 0) return undefined;
    return {
      change: { factors: new Map([...precise].map((instruction) => [instruction, factorOf(instruction)])) },
      summary: `${formatShare(share)} of ${name}'s instructions compute exactly rounded divisions or square roots.`,
      advice: ADVICE,
      evidence: { share, basis: 'inferred' },
    };
  }),
  inspect(kernels) {
    const suspects = kernels.filter(({ build, launches }) => build?.preciseDivision && launches === 0);
    if (suspects.length === 0) return undefined;
    return {
      summary: `Exactly rounded division or square roots, which are slow, are in ${namesOf(suspects)}.`,
      advice: ADVICE,
      ...aboutKernels(suspects),
      evidence: { kernels: suspects.length, basis: 'inferred' },
    };
  },
};
