/**
 * What the rewriter tells the reader of a spool: the kernel's code, and which counter holds what.
 * Spools hold it as JSON, so its keys are a part of their format.
 */

import type { CompiledFile } from '../../binary/dwarf-lines.ts';
import type { CodeSection } from '../../gpu/code/module.ts';
import { WARP_SIZE } from '../../gpu/hardware.ts';
import type { MemorySpace } from '../../gpu/sass-metrics.ts';

export const COUNTER_BYTES = 8;

/** A histogram has a counter for each number of threads, from none to all. */
export const BINS = WARP_SIZE + 1;

/** Each kind of probe's counters, as offsets from its first, and their count. */
export const BasicBlockCounter = { active: 0, cycles: BINS, count: BINS + 1 } as const;
export const GuardCounter = { on: 0, divergent: BINS, count: BINS + 1 } as const;
export const AccessCounter = { threads: 0, transactions: 1, ideal: 2, count: 3 } as const;

/** The first counter of each probe that speaks for an instruction. Several instructions may share a probe. */
export interface InstructionProbes extends Partial<Record<MemorySpace, number>> {
  /** The probe that counts and times the instruction's basic block. */
  stretch: number;
  guard?: number;
}

export interface PlannedFunction
  extends Pick<CodeSection, 'symbol' | 'isKernel' | 'calls' | 'jumpTables' | 'frames' | 'frameOf'> {
  assembly: string[];
  probes: InstructionProbes[];
}

export interface Plan {
  architecture: number;
  files: CompiledFile[];
  /** The kernel is first. */
  functions: PlannedFunction[];
}
