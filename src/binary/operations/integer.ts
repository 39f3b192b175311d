/** What the integer instructions compute. The float ones here are those that integer division goes through. */
import { type Fields, Form, immediate, type Operand, predicateNumbered, special, upperOf, ZERO } from './operands.ts';
import type { Operation } from './operation.ts';

/** Undefined for a variant that we do not compute. */
export type Decoder = (fields: Fields) => Operation | undefined;

const WORD = 2 ** 32;
const pairOf = (low: Operand): Operand[] => [low, upperOf(low)];

/** A negated term is its complement plus one. In the upper word of a sum, that one comes as the carry. */
function term(value: number, isNegated: boolean, isUpper: boolean): number {
  return isNegated ? (~value >>> 0) + Number(!isUpper) : value >>> 0;
}

function upperProduct(a: number, b: number, isSigned: boolean): number {
  const low = (a >>> 16) * (b & 0xffff) + (((a & 0xffff) * (b & 0xffff)) >>> 16);
  const middle = (a & 0xffff) * (b >>> 16) + (low & 0xffff);
  const upper = (a >>> 16) * (b >>> 16) + (low >>> 16) + (middle >>> 16);
  return isSigned ? upper - (a < 0 ? b : 0) - (b < 0 ? a : 0) : upper;
}

/** Each bit of the table is the result for one combination of the inputs' bits. */
function lookUp(table: number, a: number, b: number, c: number): number {
  let result = 0;
  for (let row = 0; row < 8; row++)
    if (table & (1 << row)) result |= (row & 4 ? a : ~a) & (row & 2 ? b : ~b) & (row & 1 ? c : ~c);
  return result;
}

export function popCount(value: number): number {
  const pairs = value - ((value >>> 1) & 0x55555555);
  const nibbles = (pairs & 0x33333333) + ((pairs >>> 2) & 0x33333333);
  return Math.imul((nibbles + (nibbles >>> 4)) & 0x0f0f0f0f, 0x01010101) >>> 24;
}

function unary(fields: Fields, compute: (value: number) => number): Operation {
  return {
    reads: [fields.b],
    writes: [fields.result],
    compute(x, y) {
      y[0] = compute(x[0]);
    },
  };
}

export function moving(reads: Operand[], writes: Operand[]): Operation {
  return { reads, writes, linearity: 'sum', compute: (x, y) => y.set(x.subarray(0, reads.length)) };
}

const move: Decoder = (fields) => {
  const { form, result, architecture } = fields;
  if (architecture >= 100 && form === Form.immediateC)
    return moving([immediate(fields.word(24)), immediate(fields.word(56))], pairOf(result));
  return architecture >= 100 && fields.has(80)
    ? moving(pairOf(fields.b), pairOf(result))
    : moving([fields.b], [result]);
};

const addThree: Decoder = (fields) => {
  const { negatesB, negatesC } = fields;
  const negatesA = fields.has(72);
  const isUpper = fields.has(74);
  const flips = [fields.bits(90, 1), fields.bits(80, 1)];
  return {
    reads: [fields.a, fields.b, fields.c, ...(isUpper ? [fields.predicate(87), fields.predicate(77)] : [])],
    writes: [fields.result, fields.predicate(81), fields.predicate(84)],
    linearity: 'sum',
    compute(x, y) {
      const carries = isUpper ? (x[3] ^ flips[0]) + (x[4] ^ flips[1]) : 0;
      const sum =
        term(x[0], negatesA, isUpper) + term(x[1], negatesB, isUpper) + term(x[2], negatesC, isUpper) + carries;
      y[0] = sum;
      y[1] = Number(sum >= WORD);
      y[2] = Number(sum >= 2 * WORD);
    },
  };
};

function addWide(fields: Fields, terms: Operand[], negates: boolean[]): Operation {
  return {
    reads: terms.flatMap(pairOf),
    writes: pairOf(fields.result),
    linearity: 'sum',
    compute(x, y) {
      let low = 0;
      let upper = 0;
      for (let index = 0; index < terms.length; index++) {
        low += term(x[2 * index], negates[index], false);
        upper += term(x[2 * index + 1], negates[index], true);
      }
      y[0] = low;
      y[1] = upper + Math.floor(low / WORD);
    },
  };
}

const addTwo: Decoder = (fields) => {
  const { negatesB } = fields;
  const negatesA = fields.has(72);
  if (fields.opcode === 0x035 && (fields.has(74) || fields.bits(81, 3) !== 7)) return undefined;
  if (fields.opcode === 0x035 && fields.has(73)) return addWide(fields, [fields.a, fields.b], [negatesA, negatesB]);
  // Other variants add halves or bytes.
  if (fields.bits(73, 2) !== 0) return undefined;
  return {
    reads: [fields.a, fields.b],
    writes: [fields.result],
    linearity: 'sum',
    compute(x, y) {
      y[0] = (negatesA ? -x[0] : x[0]) + (negatesB ? -x[1] : x[1]);
    },
  };
};

/** The opcode says whether it gives the lower word of the product and sum, both words, or the upper. */
const multiplyAdd: Decoder = (fields) => {
  const { negatesC, result } = fields;
  const isNarrow = (fields.opcode & 3) === 0;
  const isHigh = (fields.opcode & 2) !== 0;
  const isSigned = fields.has(73);
  const hasCarry = fields.has(74);
  const flip = fields.bits(90, 1);
  const upperC = isNarrow ? ZERO : upperOf(fields.c);
  return {
    reads: [fields.a, fields.b, fields.c, upperC, hasCarry ? fields.predicate(87) : ZERO],
    writes: isNarrow ? [result] : [...(isHigh ? [ZERO, result] : pairOf(result)), fields.predicate(81)],
    linearity: 'product',
    compute(x, y) {
      const low = (Math.imul(x[0], x[1]) >>> 0) + term(x[2], negatesC, hasCarry) + (hasCarry ? x[4] ^ flip : 0);
      y[0] = low;
      if (isNarrow) return;
      const upper = (upperProduct(x[0], x[1], isSigned) >>> 0) + term(x[3], negatesC, true) + Math.floor(low / WORD);
      y[1] = upper;
      y[2] = Number(upper >= WORD);
    },
  };
};

const shiftAdd: Decoder = (fields) => {
  const { negatesB } = fields;
  const shift = fields.bits(75, 5);
  const negatesA = fields.has(72);
  const extendsSign = fields.has(73);
  const hasCarry = fields.has(74);
  const isHigh = fields.has(80);
  const flip = fields.bits(90, 1);
  // With B in the place of C, the bits that would negate it hold the shift.
  const isBNegated = !fields.isSwapped && negatesB;
  return {
    reads: [fields.a, fields.b, isHigh && !extendsSign ? fields.c : ZERO, hasCarry ? fields.predicate(87) : ZERO],
    writes: [fields.result, fields.predicate(81)],
    linearity: 'sum',
    compute(x, y) {
      const upper = extendsSign ? x[0] >> 31 : x[2];
      const shifted = isHigh ? (upper << shift) | (shift && x[0] >>> (32 - shift)) : x[0] << shift;
      const sum = term(shifted, negatesA, hasCarry) + term(x[1], isBNegated, hasCarry) + (hasCarry ? x[3] ^ flip : 0);
      y[0] = sum;
      y[1] = Number(sum >= WORD);
    },
  };
};

const logic: Decoder = (fields) => {
  const table = fields.bits(72, 8);
  const isAnd = fields.has(80);
  const flip = fields.bits(90, 1);
  return {
    reads: [fields.a, fields.b, fields.c, fields.predicate(87)],
    writes: [fields.result, fields.predicate(81)],
    compares: fields.bits(81, 3) === 7 ? undefined : 'result',
    compute(x, y) {
      y[0] = lookUp(table, x[0], x[1], x[2]);
      y[1] = isAnd ? Number(y[0] !== 0) & (x[3] ^ flip) : Number(y[0] !== 0) | (x[3] ^ flip);
    },
  };
};

const predicateLogic: Decoder = (fields) => {
  const tables = [fields.bits(64, 3) | (fields.bits(72, 5) << 3), fields.bits(16, 8)];
  const flips = [fields.bits(90, 1), fields.bits(80, 1), fields.bits(71, 1)];
  return {
    reads: [fields.predicate(87), fields.predicate(77), fields.predicate(68, fields.isUniform || fields.has(67))],
    writes: [fields.predicate(81), fields.predicate(84)],
    compute(x, y) {
      const row = ((x[0] ^ flips[0]) << 2) | ((x[1] ^ flips[1]) << 1) | (x[2] ^ flips[2]);
      y[0] = (tables[0] >> row) & 1;
      y[1] = (tables[1] >> row) & 1;
    },
  };
};

/** Shifts the 64 bits of C and A, and keeps one word. */
const funnelShift: Decoder = (fields) => {
  const limit = fields.has(74) ? 32 : 64;
  const isSigned = !fields.has(73);
  const wraps = fields.has(75);
  const isRight = fields.has(76);
  const firstBit = fields.has(80) ? 32 : 0;
  return {
    reads: [fields.a, fields.b, fields.c],
    writes: [fields.result],
    linearity: fields.form === Form.immediateB ? 'sum' : undefined,
    compute(x, y) {
      const shift = wraps ? x[1] & (limit - 1) : Math.min(x[1] >>> 0, limit);
      const from = firstBit + (isRight ? shift : -shift);
      const wordAt = (index: number): number => (index < 0 ? 0 : index < 2 ? x[2 * index] : isSigned ? x[2] >> 31 : 0);
      const within = from & 31;
      y[0] = (wordAt(from >> 5) >>> within) | (within && wordAt((from >> 5) + 1) << (32 - within));
    },
  };
};

/** The comparison has a bit each for less, equal and greater. An extended one takes the lower words' result where equal. */
const compare: Decoder = (fields) => {
  const isExtended = fields.has(72);
  const isSigned = fields.has(73);
  const isWide = fields.architecture >= 100 && fields.has(80);
  const combination = [0xc0, 0xfc, 0x3c][fields.bits(74, 2)] ?? 0;
  const comparison = fields.bits(76, 3);
  const flips = [fields.bits(90, 1), fields.bits(71, 1)];
  const { a, b } = fields;
  const orderOf = (left: number, right: number, hasSign: boolean): number =>
    left === right ? 1 : (hasSign ? left < right : left >>> 0 < right >>> 0) ? 0 : 2;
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
    compute(x, y) {
      const order = isWide && x[4] !== x[5] ? orderOf(x[4], x[5], isSigned) : orderOf(x[0], x[1], isSigned && !isWide);
      const holds = isExtended && order === 1 ? x[3] ^ flips[1] : (comparison >> order) & 1;
      y[0] = lookUp(combination, holds, x[2] ^ flips[0], 1) & 1;
      y[1] = lookUp(combination, holds ^ 1, x[2] ^ flips[0], 1) & 1;
    },
  };
};

const select: Decoder = (fields) => {
  const { form, a, result } = fields;
  const flip = fields.bits(90, 1);
  // Blackwell uses the forms that would have a C for selecting 64 bits.
  const isWide = fields.isSwapped;
  if (form === Form.uniformC) return undefined;
  const b = !isWide ? fields.b : form === Form.immediateC ? fields.c : fields.register(32);
  return {
    reads: [fields.predicate(87), a, b, ...(isWide ? [upperOf(a), upperOf(b)] : [])],
    writes: isWide ? pairOf(result) : [result],
    compute(x, y) {
      y[0] = x[0] ^ flip ? x[1] : x[2];
      y[1] = x[0] ^ flip ? x[3] : x[4];
    },
  };
};

/** Takes the least of the values if its predicate holds, and else the greatest. */
function extremum(
  fields: Fields,
  isSigned: boolean,
  terms: Operand[],
  valuesOf: (x: Int32Array) => number[],
): Operation {
  const flip = fields.bits(90, 1);
  return {
    reads: [...terms, fields.predicate(87)],
    writes: [fields.result],
    compute(x, y) {
      const values = valuesOf(x).map((value) => (isSigned ? value | 0 : value >>> 0));
      y[0] = x[terms.length] ^ flip ? Math.min(...values) : Math.max(...values);
    },
  };
}

/** From Hopper on, further bits choose halves, or clamp at zero. */
const isPlainVideo = (fields: Fields): boolean => fields.bits(73, 2) === 0 && !fields.has(76);

const minMax: Decoder = (fields) =>
  fields.has(74) ? undefined : extremum(fields, fields.has(73), [fields.a, fields.b], (x) => [x[0], x[1]]);

const videoMinMax: Decoder = (fields) =>
  isPlainVideo(fields) && fields.bits(81, 6) === 0x3f
    ? extremum(fields, fields.has(72), [fields.a, fields.b], (x) => [x[0], x[1]])
    : undefined;

const minMaxOfThree: Decoder = (fields) =>
  isPlainVideo(fields)
    ? extremum(fields, fields.has(72), [fields.a, fields.b, fields.c], (x) => [x[0], x[1], x[2]])
    : undefined;

const addMinMax: Decoder = (fields) => {
  const sign = fields.negatesB ? -1 : 1;
  return isPlainVideo(fields) && !fields.negatesC
    ? extremum(fields, fields.has(72), [fields.a, fields.b, fields.c], (x) => [x[0] + sign * x[1], x[2]])
    : undefined;
};

const permuteBytes: Decoder = (fields) => {
  if (fields.bits(72, 3) !== 0) return undefined;
  return {
    reads: [fields.a, fields.b, fields.c],
    writes: [fields.result],
    compute(x, y) {
      y[0] = 0;
      for (let place = 0; place < 4; place++) {
        const selector = x[1] >> (4 * place);
        const byte = (selector & 4 ? x[2] : x[0]) >> (8 * (selector & 3));
        y[0] |= ((selector & 8 ? (byte << 24) >> 31 : byte) & 255) << (8 * place);
      }
    },
  };
};

function bitField(fields: Fields, compute: (value: number, width: number) => number): Operation | undefined {
  if (fields.has(75)) return undefined;
  return {
    reads: [fields.a, fields.b],
    writes: [fields.result],
    compute(x, y) {
      y[0] = compute(x[0], Math.min(x[1] >>> 0, 32));
    },
  };
}

const extendSign: Decoder = (fields) => {
  const isSigned = fields.has(73);
  return bitField(fields, (value, width) => {
    const top = value << (32 - width);
    return width && (isSigned ? top >> (32 - width) : top >>> (32 - width));
  });
};

const predicatesOf = (mask: number): number[] => [0, 1, 2, 3, 4, 5, 6].filter((number) => mask & (1 << number));

const savePredicates: Decoder = (fields) => {
  const mask = fields.bits(32, 7);
  const numbers = predicatesOf(mask);
  const shift = 8 * fields.bits(76, 2);
  if (fields.form !== Form.immediateB) return undefined;
  return {
    reads: [fields.a, ...numbers.map((number) => predicateNumbered(number, fields.isUniform))],
    writes: [fields.result],
    compute(x, y) {
      y[0] = numbers.reduce(
        (bits, number, index) => bits | (x[index + 1] << (number + shift)),
        x[0] & ~(mask << shift),
      );
    },
  };
};

const restorePredicates: Decoder = (fields) => {
  const numbers = predicatesOf(fields.bits(32, 7));
  const shift = 8 * fields.bits(76, 2);
  if (fields.form !== Form.immediateB) return undefined;
  return {
    reads: [fields.a],
    writes: numbers.map((number) => predicateNumbered(number, fields.isUniform)),
    compute: (x, y) => y.set(numbers.map((number) => (x[0] >> (number + shift)) & 1)),
  };
};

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

/** The compiler loads constants with a multiply-add of nothing. */
const halfMove: Decoder = (fields) =>
  fields.form === Form.immediateC &&
  fields.a === ZERO &&
  fields.b === ZERO &&
  fields.has(72) &&
  fields.bits(73, 13) === 0
    ? moving([fields.c], [fields.result])
    : undefined;

const NO_SPECIAL = 255;
const readSpecial: Decoder = (fields) => moving([special(fields.bits(72, 8))], [fields.result]);
const readSpecialPair: Decoder = (fields) =>
  fields.bits(72, 8) === NO_SPECIAL
    ? moving([ZERO, ZERO], [fields.result, fields.has(80) ? upperOf(fields.result) : ZERO])
    : undefined;

const findLeadingOne: Decoder = (fields) => {
  const isPlain = !fields.has(73) && !fields.negatesB && fields.bits(81, 3) === 7;
  const givesShift = fields.has(74);
  return isPlain
    ? unary(fields, (value) => (value === 0 ? -1 : givesShift ? Math.clz32(value) : 31 - Math.clz32(value)))
    : undefined;
};

function reverseBits(value: number): number {
  let reversed = 0;
  for (let bit = 0; bit < 32; bit++) reversed = (reversed << 1) | ((value >>> bit) & 1);
  return reversed;
}

const countOnes: Decoder = (fields) => {
  const flip = fields.negatesB ? -1 : 0;
  return unary(fields, (value) => popCount(value ^ flip));
};

/** By mnemonic, without the U of the uniform datapath. */
export const INTEGER_DECODERS: Record<string, Decoder> = {
  MOV: move,
  IADD3: (fields) =>
    fields.opcode === 0x097
      ? addWide(fields, [fields.a, fields.b, fields.c], [fields.has(72), fields.negatesB, fields.negatesC])
      : addThree(fields),
  IADD: addTwo,
  VIADD: addTwo,
  IMAD: multiplyAdd,
  LEA: shiftAdd,
  LOP3: logic,
  PLOP3: predicateLogic,
  SHF: funnelShift,
  ISETP: compare,
  SEL: select,
  IMNMX: minMax,
  VIMNMX: videoMinMax,
  VIMNMX3: minMaxOfThree,
  VIADDMNMX: addMinMax,
  IABS: (fields) => unary(fields, Math.abs),
  PRMT: permuteBytes,
  SGXT: extendSign,
  BMSK: (fields) => bitField(fields, (first, width) => (first >>> 0 < 32 ? (2 ** width - 1) << first : 0)),
  POPC: countOnes,
  FLO: findLeadingOne,
  BREV: (fields) => unary(fields, reverseBits),
  P2R: savePredicates,
  R2P: restorePredicates,
  S2R: readSpecial,
  S2UR: readSpecial,
  CS2R: readSpecialPair,
  CS2UR: readSpecialPair,
  HFMA2: halfMove,
  I2F: toFloat,
  F2I: toInteger,
  MUFU: reciprocal,
};
