/**
 * The backward slice of a kernel: the instructions that decide its addresses and its flow of control. Only these are
 * emulated, and only the arguments that they read are kept in a profile.
 *
 * It is a liveness analysis whose roots are addresses, guards and branch conditions. An instruction is needed if it
 * writes a live register, and only then do its own inputs become live. Passes run backwards until nothing changes.
 *
 *   S2R  R0, SR_TID.X        needed: R0 is live
 *   IMAD R2, R0, 4, c[0][…]  needed: R2 is live, and so this argument is kept
 *   LDG  R4, [R2]            its address is a root
 *   FMUL R5, R4, R4          not needed: R5 is only stored
 *   STG  [R2], R5            its address is a root
 */

import { constantBankOf } from '../../../gpu/constant-bank.ts';
import { decodeOperation, type GuardedOperation } from '../../../gpu/sass/operations/decode.ts';
import { fixedOperandOf, type Operand, REGISTER_COUNT, TRUE, ZERO } from '../../../gpu/sass/operations/operands.ts';
import type { InstructionIndex, Program } from '../../attribution/program.ts';

/** A larger kernel is not analysed. */
export const MOST_INSTRUCTIONS = 40_000;
const SET_WORDS = Math.ceil(REGISTER_COUNT / 32);

export interface Slice {
  /** Each instruction's operation, or undefined for one that we do not know. */
  operations: (GuardedOperation | undefined)[];
  /** Whether anything in the slice reads what the instruction writes. */
  isNeeded: Uint8Array;
  isLiveAt(instruction: InstructionIndex, register: Operand): boolean;
}

/** What the instruction reads even if its result is not needed. */
export function rootsOf({ guard, conditions = [], accesses = [], constantIndex }: GuardedOperation): Operand[] {
  const roots = constantIndex === undefined ? [guard.predicate] : [guard.predicate, constantIndex];
  for (const { predicate } of conditions) roots.push(predicate);
  for (const { address, condition } of accesses) roots.push(...(address?.words ?? []), condition?.predicate ?? TRUE);
  return roots;
}

export function sliceOf(program: Program): Slice {
  const operations = program.instructions.map((_, instruction) =>
    decodeOperation(
      program.sectionOf(instruction).code.machineCode,
      program.pcOf(instruction),
      program.module.architecture,
    ),
  );
  return sliceFrom(
    program,
    operations,
    operations.map((operation) => (operation ? rootsOf(operation) : [])),
  );
}

/** The narrower slice that leaves out the guards of arithmetic: indexing, bounds checks and loop control alone. */
export function indexingOf(program: Program, { operations }: Slice): Uint8Array {
  const roots = operations.map((operation) =>
    (operation?.accesses ?? operation?.conditions) ? rootsOf(operation) : [],
  );
  return sliceFrom(program, operations, roots).isNeeded;
}

function sliceFrom(program: Program, operations: Slice['operations'], roots: Operand[][]): Slice {
  const { instructions, successors } = program;
  const isNeeded = new Uint8Array(instructions.length);
  const liveBefore = new Int32Array(instructions.length * SET_WORDS);
  const live = new Int32Array(SET_WORDS);
  const isLive = (register: Operand): boolean => (live[register >> 5] & (1 << register)) !== 0;
  const add = (operand: Operand): void => {
    if (operand < REGISTER_COUNT && operand !== ZERO && operand !== TRUE) live[operand >> 5] |= 1 << operand;
  };

  // Recomputes the registers that are live before an instruction, and says whether they changed.
  const update = (instruction: InstructionIndex): boolean => {
    const operation = operations[instruction];
    live.fill(0);
    if (operation)
      for (const next of successors[instruction])
        for (let word = 0; word < SET_WORDS; word++) live[word] |= liveBefore[next * SET_WORDS + word];
    if (operation?.writes.some(isLive)) {
      isNeeded[instruction] = 1;
      const isAlways = operation.guard.predicate === TRUE && !operation.guard.isNegated;
      // A predicated write may leave the old value in place, so the register stays live.
      if (isAlways) for (const register of operation.writes) live[register >> 5] &= ~(1 << register);
      operation.reads.forEach(add);
      add(operation.guard.predicate);
    }
    roots[instruction].forEach(add);
    let hasChanged = false;
    for (let word = 0; word < SET_WORDS; word++) {
      hasChanged ||= liveBefore[instruction * SET_WORDS + word] !== live[word];
      liveBefore[instruction * SET_WORDS + word] = live[word];
    }
    return hasChanged;
  };

  const isStale = new Uint8Array(instructions.length).fill(1);
  for (let instruction = instructions.length - 1; instruction >= 0; instruction = isStale.lastIndexOf(1)) {
    for (; instruction >= 0; instruction--) {
      if (!isStale[instruction]) continue;
      isStale[instruction] = 0;
      if (update(instruction)) for (const before of program.predecessors[instruction]) isStale[before] = 1;
    }
  }
  return {
    operations,
    isNeeded,
    isLiveAt: (instruction, register) =>
      (liveBefore[instruction * SET_WORDS + (register >> 5)] & (1 << register)) !== 0,
  };
}

/** Byte offsets into the arguments: of single words, and of arrays that the kernel indexes. */
export interface ArgumentUse {
  words: number[];
  arrays: number[];
}

/** What the slice reads of constant bank 0, as byte offsets into it. */
function constantsReadBy({ operations, isNeeded }: Slice): ArgumentUse {
  const use: ArgumentUse = { words: [], arrays: [] };
  for (const [instruction, operation] of operations.entries()) {
    if (!operation || !isNeeded[instruction]) continue;
    for (const fixed of operation.reads.map(fixedOperandOf))
      if (fixed && 'bank' in fixed && fixed.bank === 0) use.words.push(fixed.offset);
    if (operation.indexedConstant?.bank === 0) use.arrays.push(operation.indexedConstant.offset);
  }
  return use;
}

export function argumentUseOf(program: Program): ArgumentUse {
  if (program.instructions.length > MOST_INSTRUCTIONS) return { words: [], arrays: [] };
  const first = constantBankOf(program.module.architecture).arguments;
  const { words, arrays } = constantsReadBy(sliceOf(program));
  return {
    words: words.flatMap((offset) => (offset >= first ? offset - first : [])),
    arrays: arrays.map((offset) => Math.max(0, offset - first)),
  };
}

export function readsGridSize({ module }: Program, slice: Slice): boolean {
  const { grid } = constantBankOf(module.architecture);
  return constantsReadBy(slice).words.some((offset) => offset >= grid && offset < grid + 12);
}
