/** The float instructions that integer division goes through. */

import { type Fields, upperOf, ZERO } from './operands.ts';
import { type Decoder, pairOf, unary, WORD } from './operation.ts';

const FLOAT = new Float32Array(1);
const FLOAT_BITS = new Int32Array(FLOAT.buffer);

function bitsOf(float: number): number {
  FLOAT[0] = float;
  return FLOAT_BITS[0];
}

function floatOf(bits: number): number {
  FLOAT_BITS[0] = bits;
  return FLOAT[0];
}

/** The codes of a conversion's sizes, at bit 75 for its result and 84 for its source. */
const Size = { word: 2, wide: 3 } as const;
const Rounding = { up: 2, towardZero: 3 } as const;

/** Whether this is the I2F, rounding upwards, with which an integer division begins. */
export function beginsIntegerDivision(fields: Fields): boolean {
  const isToFloat =
    fields.opcode === 0x106 || fields.opcode === 0x112 || (fields.opcode === 0x05a && fields.architecture >= 120);
  return isToFloat && fields.bits(78, 2) === Rounding.up && fields.bits(75, 2) === Size.word;
}

const toFloat: Decoder = (fields) => {
  const isWide = fields.bits(84, 2) === Size.wide;
  const isSigned = fields.has(74);
  if (!beginsIntegerDivision(fields) || fields.bits(84, 2) < Size.word) return undefined;
  return {
    reads: [fields.b, isWide ? upperOf(fields.b) : ZERO],
    writes: [fields.result],
    compute(input, output) {
      const signWord = isSigned ? input[0] >> 31 : 0;
      const upper = isWide ? input[1] : signWord;
      const exact = (isSigned ? upper : upper >>> 0) * WORD + (input[0] >>> 0);
      const nearest = bitsOf(exact);
      output[0] = floatOf(nearest) < exact ? nearest + Math.sign(exact) : nearest;
    },
  };
};

const toInteger: Decoder = (fields) => {
  const isWide = fields.bits(75, 2) === Size.wide;
  const isPlain = !fields.has(72) && fields.bits(62, 2) === 0 && fields.bits(78, 2) === Rounding.towardZero;
  if (!isPlain || fields.bits(84, 2) !== Size.word || fields.bits(75, 2) < Size.word) return undefined;
  return {
    reads: [fields.b],
    writes: isWide ? pairOf(fields.result) : [fields.result],
    compute(input, output) {
      const whole = Math.max(0, Math.trunc(floatOf(input[0])));
      const overflows = whole >= (isWide ? WORD * WORD : WORD);
      output[0] = overflows ? -1 : whole % WORD;
      output[1] = overflows ? -1 : Math.floor(whole / WORD);
    },
  };
};

const RECIPROCAL = 4;
const reciprocal: Decoder = (fields) =>
  fields.bits(72, 7) === RECIPROCAL << 2 && fields.bits(62, 2) === 0
    ? unary(fields, (bits) => bitsOf(1 / floatOf(bits)))
    : undefined;

export const DIVISION_DECODERS: Record<string, Decoder> = {
  I2F: toFloat,
  F2I: toInteger,
  MUFU: reciprocal,
};
