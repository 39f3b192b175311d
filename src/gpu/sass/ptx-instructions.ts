/** PTX in the terms in which attribution knows machine code. */

import { getOrCreate } from '../../base/collections.ts';
import { type CodeSection, INSTRUCTION_BYTES } from '../code/module.ts';
import { accessOf, isBarrier, namesIn, type Operation, parseOperation, targetsOf } from '../ptx/operations.ts';
import { type Instruction, NO_REGISTER } from './decode.ts';
import type { InstructionKind } from './opcodes.ts';

const KINDS: [RegExp, InstructionKind][] = [
  [/^cp\./, 'async-copy'],
  [/^brx\b/, 'jump-table'],
  [/^call\b/, 'call'],
  [/^ret\b/, 'return'],
  [/^(exit|trap)\b/, 'exit'],
  [/^(tex|tld4|suld)\b/, 'texture'],
  [/^(ld|st)matrix\b/, 'shared'],
  [/^ld\.const\b/, 'constant'],
  [/^(wgmma\.mma_async|tcgen05\.mma)\b/, 'warpgroup-mma'],
  [/^(mma|wmma\.mma)\b/, 'mma'],
  [/^(add|sub|mul|mad|fma|div|rcp|sqrt|setp|min|max|cvt)\b.*\.f64\b/, 'fp64'],
  [/\.approx\b|^div\.full\b|^(popc|clz|bfind|brev)\b|^cvt\.r[nzmp]i\b/, 'special'],
];

/**
 * About how many machine instructions one of PTX becomes. ptxas folds most moves away, and makes routines of divisions
 * and retry loops of float atomics in shared memory.
 */
const EXPANSIONS: [RegExp, number][] = [
  [/^(mov|cvta|(ld|st)\.param)\b/, 0.2],
  [/^(div|rem|sqrt|rcp)\.(?!approx|full)/, 12],
  [/^(atom|red)\b.*\.shared\b.*\.b?f\d+/, 8],
];

/** A conversion between fp32 and fp64, by the bits of its result. */
const CONVERSION_TO: Record<string, Instruction['converts']> = { 64: 'widens', 32: 'narrows' };

function kindOf(operation: Operation, isKernel: boolean): InstructionKind {
  const access = operation.name === 'cp' ? undefined : accessOf(operation);
  if (access?.space === 'shared') return access.kind === 'atomic' ? 'shared-atomic' : 'shared';
  if (access?.space === 'local') return access.kind === 'load' ? 'local-load' : 'local-store';
  if (access) return `global-${access.kind}`;
  if (operation.name === 'bra') return 'branch';
  if (operation.name === 'ret' && isKernel) return 'exit';
  return isBarrier(operation) ? 'barrier' : (KINDS.find(([pattern]) => pattern.test(operation.opcode))?.[1] ?? 'other');
}

export function ptxInstructions({ assembly = [], isKernel, jumpTables }: CodeSection): Instruction[] {
  const targetPcs = new Map(jumpTables.map(({ pc, targets }) => [pc, targets[0]]));
  const numbers = new Map<string, number>();
  const numberOf = (register: string | undefined): number =>
    register === undefined ? NO_REGISTER : getOrCreate(numbers, register, () => NO_REGISTER + 1 + numbers.size);
  return assembly.map((text, index) => {
    const operation = parseOperation(text);
    const { guard, opcode, operands } = operation;
    const [target] = targetsOf(operation);
    const [first, second, third] = namesIn(operands.slice(target ? 1 : 0).join());
    const conversion = /^cvt\b.*\.f(32|64)\.f(?!\1)(?:32|64)$/.exec(opcode)?.[1];
    return {
      mnemonic: opcode,
      kind: kindOf(operation, isKernel),
      conditional: guard !== undefined,
      targetPc: targetPcs.get(index * INSTRUCTION_BYTES),
      sets: 0,
      waits: 0,
      waitsPartly: 0,
      accessBytes: accessOf(operation)?.bytes,
      converts: conversion === undefined ? undefined : CONVERSION_TO[conversion],
      expandsTo: EXPANSIONS.find(([pattern]) => pattern.test(opcode))?.[1],
      target: numberOf(target),
      sources: [numberOf(first), numberOf(second), numberOf(third)],
    };
  });
}
