/** Instructions that compare integers, or choose among them. */

import { lookUp } from './bitwise.ts';
import { type Fields, Form, type Operand, upperOf, ZERO } from './operands.ts';
import { type Decoder, type Operation, pairOf } from './operation.ts';

/**
 * The comparison has a bit each for less, equal and greater. An extended one takes the lower words' result where equal.
 */
const compare: Decoder = (fields) => {
  const isExtended = fields.has(72);
  const isSigned = fields.has(73);
  const isWide = fields.architecture >= 100 && fields.has(80);
  // LOP3 tables for AND, OR and XOR with the third predicate.
  const combination = [0xc0, 0xfc, 0x3c][fields.bits(74, 2)] ?? 0;
  const comparison = fields.bits(76, 3);
  const flips = [fields.bits(90, 1), fields.bits(71, 1)];
  const { a, b } = fields;
  // The number of the bit in `comparison` that applies: 0 for less, 1 for equal and 2 for greater.
  const orderOf = (left: number, right: number, hasSign: boolean): number => {
    if (left === right) return 1;
    const isLess = hasSign ? left < right : left >>> 0 < right >>> 0;
    return isLess ? 0 : 2;
  };
  return {
    reads: [
      a,
      b,
      fields.predicate(87),
      isExtended ? fields.predicate(68) : ZERO,
      ...(isWide ? [upperOf(a), upperOf(b)] : []),
    ],
    writes: [fields.predicate(81), fields.predicate(84)],
    compares: isSigned && !isWide ? 'signed' : 'unsigned',
    compute(input, output) {
      const order =
        isWide && input[4] !== input[5]
          ? orderOf(input[4], input[5], isSigned)
          : orderOf(input[0], input[1], isSigned && !isWide);
      const holds = isExtended && order === 1 ? input[3] ^ flips[1] : (comparison >> order) & 1;
      output[0] = lookUp(combination, holds, input[2] ^ flips[0], 1) & 1;
      output[1] = lookUp(combination, holds ^ 1, input[2] ^ flips[0], 1) & 1;
    },
  };
};

const select: Decoder = (fields) => {
  const { form, a, result } = fields;
  const flip = fields.bits(90, 1);
  // Blackwell uses the forms that would have a C for selecting 64 bits.
  const isWide = fields.isSwapped;
  if (form === Form.uniformC) return undefined;
  let { b } = fields;
  if (isWide) b = form === Form.immediateC ? fields.c : fields.register(32);
  return {
    reads: [fields.predicate(87), a, b, ...(isWide ? [upperOf(a), upperOf(b)] : [])],
    writes: isWide ? pairOf(result) : [result],
    compute(input, output) {
      output[0] = input[0] ^ flip ? input[1] : input[2];
      output[1] = input[0] ^ flip ? input[3] : input[4];
    },
  };
};

/** Takes the least of the values if its predicate holds, and else the greatest. */
function extremum(
  fields: Fields,
  isSigned: boolean,
  terms: Operand[],
  valuesOf: (input: Int32Array) => number[],
): Operation {
  const flip = fields.bits(90, 1);
  return {
    reads: [...terms, fields.predicate(87)],
    writes: [fields.result],
    compute(input, output) {
      const values = valuesOf(input).map((value) => (isSigned ? value | 0 : value >>> 0));
      output[0] = input[terms.length] ^ flip ? Math.min(...values) : Math.max(...values);
    },
  };
}

/** From Hopper on, further bits choose halves, or clamp at zero. */
const isPlainVideo = (fields: Fields): boolean => fields.bits(73, 2) === 0 && !fields.has(76);

const minMax: Decoder = (fields) =>
  fields.has(74) ? undefined : extremum(fields, fields.has(73), [fields.a, fields.b], (input) => [input[0], input[1]]);

const videoMinMax: Decoder = (fields) =>
  isPlainVideo(fields) && fields.bits(81, 6) === 0x3f
    ? extremum(fields, fields.has(72), [fields.a, fields.b], (input) => [input[0], input[1]])
    : undefined;

const minMaxOfThree: Decoder = (fields) =>
  isPlainVideo(fields)
    ? extremum(fields, fields.has(72), [fields.a, fields.b, fields.c], (input) => [input[0], input[1], input[2]])
    : undefined;

const addMinMax: Decoder = (fields) => {
  const sign = fields.negatesB ? -1 : 1;
  return isPlainVideo(fields) && !fields.negatesC
    ? extremum(fields, fields.has(72), [fields.a, fields.b, fields.c], (input) => [
        input[0] + sign * input[1],
        input[2],
      ])
    : undefined;
};

export const COMPARISON_DECODERS: Record<string, Decoder> = {
  ISETP: compare,
  SEL: select,
  IMNMX: minMax,
  VIMNMX: videoMinMax,
  VIMNMX3: minMaxOfThree,
  VIADDMNMX: addMinMax,
};
