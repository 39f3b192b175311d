import { formatShare } from '../../../base/format.ts';
import { NO_REGISTER } from '../../../gpu/sass/decode.ts';
import { beginsIntegerDivision } from '../../../gpu/sass/operations/division.ts';
import { Fields } from '../../../gpu/sass/operations/operands.ts';
import type { InstructionIndex } from '../../attribution/program.ts';
import type { ModelledCode } from '../../kernels/model/model-launch.ts';
import { executedIn, issueShareOf, type KernelRule, ptxOf, scaling, withCode } from './kernel-rule.ts';

const DIVISION_ROUTINE = /__cuda_sm\d+_(div|rem)_[su]\d+/;
/** A division of words takes about this many instructions, and one by a constant about three. */
const DIVISION_INSTRUCTIONS = 18;
const REMAINING_SHARE = 3 / DIVISION_INSTRUCTIONS;

function divisionsIn(code: ModelledCode): Set<InstructionIndex> {
  const { program } = code.sampled;
  const divisions = new Set<InstructionIndex>();
  for (const instruction of executedIn(code)) {
    const ptx = ptxOf(code, instruction);
    const { code: section } = program.sectionOf(instruction);
    const hasVariableDivisor = section.isPtx
      ? program.instructions[instruction].sources[1] !== NO_REGISTER
      : /%\w+;?$/.test(ptx ?? '');
    if (DIVISION_ROUTINE.test(program.routines[program.routineOf[instruction]].name)) divisions.add(instruction);
    else if (ptx !== undefined && hasVariableDivisor && /^(@\S+ )?(div|rem)\.[su]/.test(ptx))
      divisions.add(instruction);
    else if (
      ptx === undefined &&
      !program.isTextOnly &&
      beginsIntegerDivision(new Fields(section.machineCode, program.pcOf(instruction), program.module.architecture))
    )
      // Without PTX to tell which they are, as many of the following instructions stand for them.
      for (let next = instruction; next < instruction + DIVISION_INSTRUCTIONS; next++)
        if (/^(other|special)$/.test(program.instructions[next]?.kind)) divisions.add(next);
  }
  return divisions;
}

export const integerDivision: KernelRule = {
  id: 'integer-division',
  cause: 'integer-division',
  needs: 'samples',
  propose: withCode((code, { name, model }) => {
    const divisions = divisionsIn(code);
    const share = issueShareOf(divisions, code, model);
    if (divisions.size === 0) return undefined;
    return {
      change: scaling(divisions, REMAINING_SHARE),
      summary: `${formatShare(share)} of ${name}'s instructions compute / or % by a value that is known only at run time.`,
      advice:
        'Make the divisor a constant or a template argument, use shifts and masks for powers of two, or multiply by a reciprocal computed once.',
      evidence: { share },
    };
  }),
};
