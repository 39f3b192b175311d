/** What the decoders of all instructions share. */
import { type Fields, type Operand, upperOf } from './operands.ts';
import type { Operation } from './operation.ts';

/** Undefined for a variant that we do not compute. */
export type Decoder = (fields: Fields) => Operation | undefined;

export const WORD = 2 ** 32;
export const pairOf = (low: Operand): Operand[] => [low, upperOf(low)];

export function unary(fields: Fields, compute: (value: number) => number): Operation {
  return {
    reads: [fields.b],
    writes: [fields.result],
    compute(input, output) {
      output[0] = compute(input[0]);
    },
  };
}

export function moveOperation(reads: Operand[], writes: Operand[]): Operation {
  return { reads, writes, linearity: 'sum', compute: (input, output) => output.set(input.subarray(0, reads.length)) };
}
