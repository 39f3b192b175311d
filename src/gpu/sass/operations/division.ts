/** The float instructions that integer division goes through. */

import { type Decoder, pairOf, unary, WORD } from './decoder.ts';
import { type Fields, upperOf, ZERO } from './operands.ts';

const REAL = new Float32Array(1);
const REAL_BITS = new Int32Array(REAL.buffer);

function bitsOf(real: number): number {
  REAL[0] = real;
  return REAL_BITS[0];
}

function realOf(bits: number): number {
  REAL_BITS[0] = bits;
  return REAL[0];
}

/** The codes of a conversion's sizes, at bit 75 for its result and 84 for its source. */
const Size = { word: 2, wide: 3 } as const;
const Rounding = { up: 2, towardZero: 3 } as const;

/** Only the upward rounding that begins a division. */
export function beginsDivision(fields: Fields): boolean {
  const isToFloat =
    fields.opcode === 0x106 || fields.opcode === 0x112 || (fields.opcode === 0x05a && fields.architecture >= 120);
  return isToFloat && fields.bits(78, 2) === Rounding.up && fields.bits(75, 2) === Size.word;
}

const toFloat: Decoder = (fields) => {
  const isWide = fields.bits(84, 2) === Size.wide;
  const isSigned = fields.has(74);
  if (!beginsDivision(fields) || fields.bits(84, 2) < Size.word) return undefined;
  return {
    reads: [fields.b, isWide ? upperOf(fields.b) : ZERO],
    writes: [fields.result],
    compute(x, y) {
      const upper = isWide ? x[1] : isSigned ? x[0] >> 31 : 0;
      const exact = (isSigned ? upper : upper >>> 0) * WORD + (x[0] >>> 0);
      const nearest = bitsOf(exact);
      y[0] = realOf(nearest) < exact ? nearest + Math.sign(exact) : nearest;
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
    compute(x, y) {
      const whole = Math.max(0, Math.trunc(realOf(x[0])));
      const overflows = whole >= (isWide ? WORD * WORD : WORD);
      y[0] = overflows ? -1 : whole % WORD;
      y[1] = overflows ? -1 : Math.floor(whole / WORD);
    },
  };
};

const RECIPROCAL = 4;
const reciprocal: Decoder = (fields) =>
  fields.bits(72, 7) === RECIPROCAL << 2 && fields.bits(62, 2) === 0
    ? unary(fields, (bits) => bitsOf(1 / realOf(bits)))
    : undefined;

export const DIVISION_DECODERS: Record<string, Decoder> = {
  I2F: toFloat,
  F2I: toInteger,
  MUFU: reciprocal,
};
