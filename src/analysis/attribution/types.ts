/** Where a kernel's time goes in its code. Shares are of the kernel's time, from 0 to 1. */

import type { Place } from '../../base/format.ts';
import type { Counts, MemorySpace } from '../../gpu/sass-metrics.ts';
import type { Cause, Confidence } from './causes.ts';
import type { NamedFrame } from './flame.ts';

export interface StallShare {
  stall: string;
  meaning: string;
  share: number;
}

/** How a warp touches memory, as the address analysis derives it from the code. */
export interface AccessPattern {
  space: MemorySpace;
  action: 'load' | 'store' | 'atomic';
  /** The array's name in the source. */
  array?: string;
  /** The width of one thread's access. */
  bytes: number;
  /** Set where loaded values decide the addresses. */
  dependsOnData?: boolean;
  /**
   * Sectors, or wavefronts in shared memory. This and the fields below are absent where nothing measured or derived
   * them.
   */
  transactionsPerRequest?: number;
  idealPerRequest?: number;
  /** Unset where the alignment, or which threads take part, depends on data. */
  isExact?: boolean;
  /**
   * In the costliest request: each lane's address, from the start of the lowest one's 128-byte line. Null if it is off.
   */
  laneOffsets?: (number | null)[];
}

export interface LineCost extends Place {
  /** The time that this line causes. */
  share: number;
  /** `share`, as a number of the kernel's samples. */
  samples: number;
  /** The time that warps spend on this line, whatever the cause. */
  feltShare: number;
  stalls: StallShare[];
  /** Where most of the line's time is felt, if that is another line. */
  feltAt?: Place;
  cause?: Cause;
  confidence?: Confidence;
  counts?: Counts;
  /** The line's memory accesses, costliest first. */
  accesses?: AccessPattern[];
  /** With `--instrument`: the `cycles` of the loop that this line closes, with all that it holds and calls. */
  loopCycles?: number;
  /** The device function that holds the line, if that is not the kernel, and where it is called or inlined. */
  function?: string;
  calledAt?: Place & { inlined: boolean };
  /** The library function in which most of it is spent, when the line only calls that. */
  within?: string;
  text?: string;
}

export interface FunctionCost {
  name: string;
  fullName: string;
  selfShare: number;
  totalShare: number;
  /** The SASS metrics of the function's own instructions. */
  counts?: Counts;
}

export interface CallTreeNode extends FunctionCost {
  calledAt?: Place;
  inlined: boolean;
  /** Samples have no call stack, so a function with several callers is split among them by an estimate. */
  estimated: boolean;
  children: CallTreeNode[];
}

export interface InstructionCost {
  pc: number;
  mnemonic: string;
  /** The instruction with its operands, where nvdisasm was found. */
  text?: string;
  /** Set on the first instruction of each routine. */
  routine?: string;
  place?: Place;
  ptx?: { line: number; text?: string };
  share: number;
  feltShare: number;
  /** The main reason for the time that it causes. */
  stall?: string;
  /** Where most of that is felt, if that is another instruction of the same listing. */
  feltAtPc?: number;
  counts?: Counts;
  /** Those figures of one launch that the address analysis is sure of. */
  derived?: { executed: number } & Partial<Pick<Counts, MemorySpace>>;
}

export interface HotInstruction {
  pc: number;
  mnemonic: string;
  function: string;
  share: number;
  stall?: string;
  cause?: Cause;
}

/** One section of a kernel's code. */
export interface Listing {
  module: string;
  symbol: string;
  name: string;
  share: number;
  instructions: InstructionCost[];
  /** Probes count PTX, where samples are of SASS. */
  isPtx?: boolean;
}

export interface CauseShare {
  cause: Cause;
  share: number;
  confidence: Confidence;
  /** The line that loses most time to this cause. */
  place?: Place;
}

export interface Attribution {
  samples: number;
  /** Without enough samples, shares are the performance model's, from measured or derived counts. */
  basis: 'samples' | 'counts';
  /** What one launch should take, where the shares are the model's. */
  modelledCycles?: number;
  causes: CauseShare[];
  counts?: Counts;
  /** Each class's share of the executed instructions. */
  instructionMix?: Record<string, number>;
  operations?: Record<'fp16' | 'fp32' | 'fp64', number>;
  /** The time on lines with IEEE division or square roots. */
  preciseMaths?: { share: number; place?: Place };
  stalls: StallShare[];
  /** Costliest first. Lines where time is only felt come last. */
  lines: LineCost[];
  functions: FunctionCost[];
  callTree?: CallTreeNode;
  /** The instructions that cause most time, costliest first. */
  hotInstructions: HotInstruction[];
  /** Every instruction, which is slow for a library's large kernels. */
  listings(): Listing[];
  /** The share of each stack of device functions, with the line in each. */
  stacks(): { frames: NamedFrame[]; share: number }[];
}
