import { sumOf } from '../../../base/collections.ts';
import { formatLarge } from '../../../base/format.ts';
import { blockStarts } from '../../attribution/control-flow.ts';
import { roundTripsToFp64 } from '../../build/build-facts.ts';
import { namesOf } from '../../kernels/names.ts';
import { about } from '../rule.ts';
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
    const wide = executedIn(code).filter((at) => instructions[at].kind === 'fp64');
    const conversions = wide.filter((at) => instructions[at].converts);
    if (conversions.length === 0) return undefined;
    const starts = blockStarts(program);
    const isOnLine = roundTripsToFp64(instructions, (at) => `${placeOf(at)?.line}:${placeOf(at)?.file}`);
    const isNear = (at: number, other: number): boolean =>
      starts[at] === starts[other] &&
      Math.abs((placeOf(at)?.line ?? NaN) - (placeOf(other)?.line ?? NaN)) < STATEMENT_LINES;
    const isInStatement = (at: number): boolean =>
      ['widens', 'narrows'].every((way) =>
        conversions.some((other) => instructions[other].converts === way && isNear(at, other)),
      );
    const needless = wide.filter((at) => isOnLine(at) || isInStatement(at));
    const count =
      sumOf(needless, (at) => (instructions[at].converts ? code.execution.executed[at] : 0)) /
      code.execution.executed[0];
    const { fp32Cycles, fp64Cycles } = model.workload.gpu;
    return (
      needless.length > 0 && {
        change: {
          factors: new Map(
            needless.map((at) => [at, instructions[at].converts ? 0 : { fp64: fp32Cycles / fp64Cycles, latency: 0.5 }]),
          ),
        },
        summary: `${name} turns floats into doubles and back: ${formatLarge(Math.round(count))} conversions a thread.`,
        advice: ADVICE,
        evidence: { conversions: Math.round(count) },
      }
    );
  }),
  inspect(kernels) {
    const suspects = kernels.filter(({ build }) => build?.fp64InFp32);
    return (
      suspects.length > 0 && {
        summary: `Floats are turned into doubles and back in ${namesOf(suspects)}.`,
        advice: ADVICE,
        ...about(suspects),
        evidence: { kernels: suspects.length, basis: 'inferred' },
      }
    );
  },
};
