/** What an instruction does to registers and memory, as far as addresses and branches depend on it. */

import type { MemorySpace } from '../../sass-metrics.ts';
import type { Operand } from './operands.ts';

export interface Condition {
  predicate: Operand;
  isNegated: boolean;
}

/** One thread's part: `x` has the values of `reads`, and `y` takes those of `writes`. Predicates are 0 or 1. */
export type Compute = (x: Int32Array, y: Int32Array) => void;

/** The same, for an instruction that sees the other threads' values. `active` has a bit for each lane. */
export type ComputeAcrossLanes = (
  read: (index: number, lane: number) => number,
  active: number,
  lane: number,
  y: Int32Array,
) => void;

/** The sum of a register times `scale`, a uniform register and `offset`. Each register is two words, the lower first. */
export interface Address {
  words: [Operand, Operand, Operand, Operand];
  scale: number;
  offset: number;
}

export interface MemoryAccess {
  /** A generic access is global if its address is. */
  space: MemorySpace | 'generic';
  action: 'load' | 'store' | 'atomic';
  bytes: number;
  /** Absent for a form that we do not decode. */
  address?: Address;
  /** Besides the instruction's guard. */
  condition?: Condition;
  /** A matrix load takes its addresses from this many lanes. */
  lanes?: number;
  /** It is volatile or atomic, so the program means it to go to memory every time. */
  isOrdered?: boolean;
  bypassesL1?: boolean;
  isFloat?: boolean;
}

export interface Operation {
  reads: Operand[];
  writes: Operand[];
  /** With none of these three, what it writes is unknown. */
  compute?: Compute;
  computeAcrossLanes?: ComputeAcrossLanes;
  /** It reads words of a constant bank, at an offset to which it adds `reads[0]`. */
  indexedConstant?: { bank: number; offset: number };
  /** The register by which each thread indexes constant memory. */
  constantIndex?: Operand;
  /** Adding the same to every lane's input adds the same to every lane's result. In a product, the factors come first. */
  linearity?: 'sum' | 'product';
  /** The first two reads are compared, as unsigned or signed, or the first write is compared with zero. */
  compares?: 'unsigned' | 'signed' | 'result';
  /** An asynchronous copy has two: its global load comes first. */
  accesses?: MemoryAccess[];
  /** What a branch or an exit tests besides its guard. */
  conditions?: Condition[];
  /** A branch on whether the warp is whole. */
  takenIf?: 'diverged' | 'converged';
  /** The number of the convergence barrier that it sets, waits at or leaves. */
  convergenceBarrier?: number;
}
