import { sumOf } from '../../../base/collections.ts';
import { formatShare } from '../../../base/format.ts';
import { NO_REGISTER } from '../../../gpu/sass/decode.ts';
import { beginsDivision } from '../../../gpu/sass/operations/division.ts';
import { Fields } from '../../../gpu/sass/operations/operands.ts';
import type { ModelledCode } from '../../kernels/model/model-launch.ts';
import { executedIn, type KernelRule, ptxOf, scaling, withCode } from './kernel-rule.ts';

const DIVISION_ROUTINE = /__cuda_sm\d+_(div|rem)_[su]\d+/;
/** A division of words takes about this many instructions, and one by a constant about three. */
const DIVISION_INSTRUCTIONS = 18;
const KEPT = 3 / DIVISION_INSTRUCTIONS;

function divisionsIn(code: ModelledCode): Set<number> {
  const { program } = code.sampled;
  const found = new Set<number>();
  for (const at of executedIn(code)) {
    const ptx = ptxOf(code, at);
    const { code: section } = program.sectionOf(at);
    const hasVariableDivisor = section.isPtx
      ? program.instructions[at].sources[1] !== NO_REGISTER
      : /%\w+;?$/.test(ptx ?? '');
    if (DIVISION_ROUTINE.test(program.routines[program.routineOf[at]].name)) found.add(at);
    else if (ptx !== undefined && hasVariableDivisor && /^(@\S+ )?(div|rem)\.[su]/.test(ptx)) found.add(at);
    else if (
      ptx === undefined &&
      !program.isListed &&
      beginsDivision(new Fields(section.machineCode, program.pcOf(at), program.module.architecture))
    )
      // Without PTX to tell which they are, as many of the following instructions stand for them.
      for (let next = at; next < at + DIVISION_INSTRUCTIONS; next++)
        if (/^(other|special)$/.test(program.instructions[next]?.kind)) found.add(next);
  }
  return found;
}

export const integerDivision: KernelRule = {
  id: 'integer-division',
  cause: 'integer-division',
  needs: 'samples',
  propose: withCode((code, { name, model }) => {
    const divisions = divisionsIn(code);
    const issuesOf = (instructions: Iterable<number>): number =>
      sumOf(instructions, (at) => model.workload.demands.get(at)?.issue ?? 0);
    const share = issuesOf(divisions) / issuesOf(executedIn(code));
    return (
      divisions.size > 0 && {
        change: scaling(divisions, KEPT),
        summary: `${formatShare(share)} of ${name}'s instructions compute / or % by a value that is known only at run time.`,
        advice:
          'Make the divisor a constant or a template argument, use shifts and masks for powers of two, or multiply by a reciprocal computed once.',
        evidence: { share },
      }
    );
  }),
};
