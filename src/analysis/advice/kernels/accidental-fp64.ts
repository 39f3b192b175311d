import { sumOf } from '../../../base/collections.ts';
import { formatLarge } from '../../../base/format.ts';
import { blockStarts } from '../../attribution/control-flow.ts';
import type { InstructionIndex } from '../../attribution/program.ts';
import { roundTripsToFp64 } from '../../build/build-facts.ts';
import { namesOf } from '../../kernels/names.ts';
import { aboutKernels } from '../rule.ts';
import { executedIn, type KernelRule, withCode } from './kernel-rule.ts';

const ADVICE = 'Give literals an f (0.5f), and call the float forms of maths functions (sinf, powf).';
/** A statement may run over this many lines. */
const STATEMENT_LINES = 4;

export const accidentalFp64: KernelRule = {
  id: 'accidental-fp64',
  cause: 'accidental-fp64',
  needs: 'samples',
  propose: withCode((code, { name, placeOf, model }) => {
    const { program } = code.sampled;
    const { instructions } = program;
    const wide = executedIn(code).filter((instruction) => instructions[instruction].kind === 'fp64');
    const conversions = wide.filter((instruction) => instructions[instruction].converts);
    if (conversions.length === 0) return undefined;
    const starts = blockStarts(program);
    const isOnLine = roundTripsToFp64(
      instructions,
      (instruction) => `${placeOf(instruction)?.line}:${placeOf(instruction)?.file}`,
    );
    const isNear = (instruction: InstructionIndex, other: InstructionIndex): boolean =>
      starts[instruction] === starts[other] &&
      Math.abs((placeOf(instruction)?.line ?? NaN) - (placeOf(other)?.line ?? NaN)) < STATEMENT_LINES;
    const isInStatement = (instruction: InstructionIndex): boolean =>
      ['widens', 'narrows'].every((way) =>
        conversions.some((other) => instructions[other].converts === way && isNear(instruction, other)),
      );
    const needless = wide.filter((instruction) => isOnLine(instruction) || isInStatement(instruction));
    const count =
      sumOf(needless, (instruction) =>
        instructions[instruction].converts ? code.execution.executed[instruction] : 0,
      ) / code.execution.executed[0];
    const { fp32Cycles, fp64Cycles } = model.workload.gpu;
    if (needless.length === 0) return undefined;
    return {
      change: {
        factors: new Map(
          needless.map((instruction) => [
            instruction,
            instructions[instruction].converts ? 0 : { fp64: fp32Cycles / fp64Cycles, latency: 0.5 },
          ]),
        ),
      },
      summary: `${name} turns floats into doubles and back: ${formatLarge(Math.round(count))} conversions a thread.`,
      advice: ADVICE,
      evidence: { conversions: Math.round(count) },
    };
  }),
  inspect(kernels) {
    const suspects = kernels.filter(({ build }) => build?.fp64InFp32);
    if (suspects.length === 0) return undefined;
    return {
      summary: `Floats are turned into doubles and back in ${namesOf(suspects)}.`,
      advice: ADVICE,
      ...aboutKernels(suspects),
      evidence: { kernels: suspects.length, basis: 'inferred' },
    };
  },
};
