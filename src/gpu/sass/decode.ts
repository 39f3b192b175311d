/** The parts of a 128-bit instruction (Volta and later) that attribution needs. It takes no disassembler. */

import { INSTRUCTION_BYTES } from '../code/module.ts';
import { type Opcode, opcodeOf } from './opcodes.ts';

export interface Instruction extends Opcode {
  /** Whether execution may pass over it. */
  conditional: boolean;
  /** Of a direct branch, or a call within the section. */
  targetPc?: number;
  /** A bit for each scoreboard that it holds until its result is ready or its operands are read. */
  sets: number;
  /** A bit for each scoreboard that it waits to see empty. */
  waits: number;
  /** A bit for the scoreboard that it waits to see partly drained. */
  waitsPartly: number;
  /** The number of the scoreboard that it holds until its result is ready. */
  resultScoreboard?: number;
  /** The cycles before its warp may issue again. */
  pauseCycles?: number;
  /** What one thread loads or stores, where the instruction says. */
  accessBytes?: number;
  /** Set for conversions from fp32 to fp64, and back. */
  converts?: 'widens' | 'narrows';
  /** Set for an atomic that stores only if memory still holds what the thread expects. */
  comparesAndSwaps?: boolean;
  /** Set for fp32 arithmetic. */
  flushesToZero?: boolean;
  /** For PTX: about how many machine instructions it becomes, if not one. */
  expandsTo?: number;
  /** Registers, as most instructions place them. The first source of a load is its address. */
  target: number;
  sources: [number, number, number];
}

const ALWAYS = 7;
const NO_SCOREBOARD = 7;
const DIRECT_CALL = 0x944;
export const NO_REGISTER = 255;
const REGISTER_FORM = 1;
const WIDE_CONVERSION = 0x110;
const COMPARE_AND_SWAP = [0x18b, 0x18d, 0x1a9];
const FP64_SIZE = 3;
const SIZED = /^(LD|ST)[GLS]?$|^LDGSTS$/;
const ACCESS_BYTES = [1, 1, 2, 2, 4, 8, 16, 32];
const FP32_ARITHMETIC: readonly string[] = ['FADD', 'FMUL', 'FFMA'];

export function decodeInstruction(code: Uint8Array, pc: number, architecture: number): Instruction {
  const bits = (first: number, count: number): number => {
    const at = pc + (first >> 3);
    const word = code[at] | (code[at + 1] << 8) | (code[at + 2] << 16) | (code[at + 3] << 24);
    return (word >>> (first & 7)) & ((1 << count) - 1);
  };
  const scoreboardAt = (first: number): number => (bits(first, 3) === NO_SCOREBOARD ? 0 : 1 << bits(first, 3));
  const { mnemonic, kind } = opcodeOf(bits(0, 9), architecture);
  const instruction: Instruction = {
    mnemonic,
    kind,
    conditional: bits(12, 4) !== ALWAYS,
    sets: scoreboardAt(110) | scoreboardAt(113),
    waits: bits(116, 6),
    waitsPartly: kind === 'scoreboard-wait' && bits(47, 1) ? scoreboardAt(44) : 0,
    resultScoreboard: bits(110, 3) === NO_SCOREBOARD ? undefined : bits(110, 3),
    pauseCycles: bits(105, 4),
    target: bits(16, 8),
    sources: [bits(24, 8), bits(9, 3) === REGISTER_FORM ? bits(32, 8) : NO_REGISTER, bits(64, 8)],
  };
  if (FP32_ARITHMETIC.includes(mnemonic)) instruction.flushesToZero = bits(80, 1) === 1;
  else if (bits(0, 9) === WIDE_CONVERSION && (bits(75, 2) === FP64_SIZE) !== (bits(84, 2) === FP64_SIZE))
    instruction.converts = bits(75, 2) === FP64_SIZE ? 'widens' : 'narrows';
  else if (kind !== 'other' && SIZED.test(mnemonic)) instruction.accessBytes = ACCESS_BYTES[bits(73, 3)];
  else if (COMPARE_AND_SWAP.includes(bits(0, 9))) instruction.comparesAndSwaps = true;

  if (kind === 'branch' || kind === 'exit') {
    // Besides the guard there is a second predicate, and forms that test convergence or a uniform predicate.
    instruction.conditional ||= bits(87, 4) !== ALWAYS || (kind === 'branch' && (bits(32, 2) > 1 || bits(91, 1) === 1));
  }
  if (kind === 'branch' || bits(0, 12) === DIRECT_CALL) {
    const upper = (bits(34, 22) << 10) >> 10;
    const words = architecture >= 90 ? upper * 256 + bits(16, 8) : upper;
    instruction.targetPc = pc + INSTRUCTION_BYTES + words * 4;
  }
  return instruction;
}

export function decodeSection(code: Uint8Array, architecture: number): Instruction[] {
  return Array.from({ length: code.length / INSTRUCTION_BYTES }, (_, index) =>
    decodeInstruction(code, index * INSTRUCTION_BYTES, architecture),
  );
}
