/**
 * The part of a kernel that decides its addresses and its flow of control. It is found by a liveness analysis that runs
 * backwards from the addresses, guards and branch conditions. Only this part is emulated, and only the arguments that
 * it reads are kept in a profile.
 */

import { constantBankOf } from '../../../gpu/launch-constants.ts';
import { decodeOperation, type GuardedOperation } from '../../../gpu/sass/operations/decode.ts';
import { fixedOperandOf, type Operand, REGISTER_COUNT, TRUE, ZERO } from '../../../gpu/sass/operations/operands.ts';
import type { Program } from '../../attribution/program.ts';

/** A larger kernel is not analysed. */
export const MOST_INSTRUCTIONS = 40_000;
const SET_WORDS = Math.ceil(REGISTER_COUNT / 32);

export interface Slice {
  /** Undefined for an instruction that we do not know. */
  operations: (GuardedOperation | undefined)[];
  /** Whether anything in the slice reads what the instruction writes. */
  isNeeded: Uint8Array;
  isLiveAt(at: number, register: Operand): boolean;
}

/** What the instruction reads even if its result is not needed. */
export function rootsOf({ guard, conditions = [], accesses = [], constantIndex }: GuardedOperation): Operand[] {
  const roots = constantIndex === undefined ? [guard.predicate] : [guard.predicate, constantIndex];
  for (const { predicate } of conditions) roots.push(predicate);
  for (const { address, condition } of accesses) roots.push(...(address?.words ?? []), condition?.predicate ?? TRUE);
  return roots;
}

export function sliceOf(program: Program): Slice {
  const operations = program.instructions.map((_, at) =>
    decodeOperation(program.sectionOf(at).code.machineCode, program.pcOf(at), program.module.architecture),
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

  const update = (at: number): boolean => {
    const operation = operations[at];
    live.fill(0);
    for (const next of operation ? successors[at] : [])
      for (let word = 0; word < SET_WORDS; word++) live[word] |= liveBefore[next * SET_WORDS + word];
    if (operation?.writes.some(isLive)) {
      isNeeded[at] = 1;
      const isAlways = operation.guard.predicate === TRUE && !operation.guard.isNegated;
      for (const register of isAlways ? operation.writes : []) live[register >> 5] &= ~(1 << register);
      operation.reads.forEach(add);
      add(operation.guard.predicate);
    }
    roots[at].forEach(add);
    let hasChanged = false;
    for (let word = 0; word < SET_WORDS; word++) {
      hasChanged ||= liveBefore[at * SET_WORDS + word] !== live[word];
      liveBefore[at * SET_WORDS + word] = live[word];
    }
    return hasChanged;
  };

  const isStale = new Uint8Array(instructions.length).fill(1);
  for (let at = instructions.length - 1; at >= 0; at = isStale.lastIndexOf(1)) {
    for (; at >= 0; at--) {
      if (!isStale[at]) continue;
      isStale[at] = 0;
      if (update(at)) for (const before of program.predecessors[at]) isStale[before] = 1;
    }
  }
  return {
    operations,
    isNeeded,
    isLiveAt: (at, register) => (liveBefore[at * SET_WORDS + (register >> 5)] & (1 << register)) !== 0,
  };
}

/** Byte offsets into the arguments: of single words, and of arrays that the kernel indexes. */
export interface ArgumentUse {
  words: number[];
  arrays: number[];
}

/** Byte offsets into constant bank 0. */
function constantsReadBy({ operations, isNeeded }: Slice): ArgumentUse {
  const use: ArgumentUse = { words: [], arrays: [] };
  for (const [at, operation] of operations.entries()) {
    if (!operation || !isNeeded[at]) continue;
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
