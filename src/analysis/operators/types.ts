/** What the report says of framework operators and modules. */
import type { Arithmetic } from '../../gpu/peaks.ts';

/** `compiled` is code that torch.compile or XLA generated, and `transfer` a memcpy to or from the host or a peer. */
export type OperatorCategory =
  | 'matmul'
  | 'convolution'
  | 'attention'
  | 'normalisation'
  | 'reduction'
  | 'elementwise'
  | 'foreach'
  | 'copy'
  | 'indexing'
  | 'compiled'
  | 'communication'
  | 'transfer'
  | 'other';

/** `batch` products of an m × k by a k × n matrix. */
export interface ProductSize {
  m: number;
  n: number;
  k: number;
  batch: number;
}

/** The limit that is nearest: the peak of the units that the kernels used, or the bandwidth of device memory. */
export interface Roof {
  bound: 'compute' | 'memory';
  /** In FLOP/s or in bytes/s. */
  peak: number;
  /** The time that the work would take at the peak, over the time that it took. */
  share: number;
}

export interface OperatorTotal {
  name: string;
  category: OperatorCategory;
  /** The executions that gave the GPU work. Absent where the time is an estimate. */
  calls?: number;
  kernelTimeNs: number;
  /** Its memcpy and memset operations. With `kernelTimeNs`, this makes torch.profiler's self CUDA time. */
  memoryTimeNs?: number;
  /** Both rates are absent unless shapes tell most of the work. The bytes count each tensor once, so are an estimate. */
  flopsPerSecond?: number;
  bytesPerSecond?: number;
  /** It is a kernel's name: the kernel was generated or hand-written, and ran in no operator of its own. */
  isKernel?: boolean;
  /** The time is an estimate from sampled host stacks. */
  isEstimate?: boolean;
}

/** The calls of one operator with the same shapes and types. */
export interface OperatorSummary extends OperatorTotal {
  /** Its tensors, as in "bf16[512] [141,512] [512,512]". A size that varies is a range, such as "33…160". */
  shapes?: string;
  /** How many different shapes the row stands for, where that is more than one. */
  shapeCount?: number;
  /** For one call, or their mean. */
  flops?: number;
  bytes?: number;
  product?: ProductSize;
  arithmetic?: Arithmetic;
  /** Judged from the names of its kernels, and absent where they do not tell. */
  usesTensorCores?: boolean;
  roof?: Roof;
  /** It moved its bytes faster than device memory can, so caches served them, and it has no roof. */
  isCached?: boolean;
  /** The user's line behind a kernel that torch.compile generated. */
  file?: string;
  line?: number;
  /** The short names of its costliest kernels. */
  kernels?: string[];
}

export interface OperatorTotals {
  /** Of all kernels, and of those that are tied to no operator and no module. */
  kernelTimeNs: number;
  outsideNs: number;
  byName: OperatorTotal[];
  byCategory: Omit<OperatorTotal, 'name'>[];
  /** The rows that `operators` has no room for. Their time is in these totals. */
  omittedRows?: number;
  /** The limits that `roof` refers to, where all GPUs have the same. */
  peakFlopsPerSecond?: Partial<Record<Arithmetic, number>>;
  peakBytesPerSecond?: number;
}

/** A module, or the repeated layers that are folded into one. The times are of kernels, and include its submodules. */
export interface ModuleSummary {
  /** Its path, as in "GPT.layers.*.mlp". */
  name: string;
  /** The part of the path after its parent's. */
  label: string;
  depth: number;
  className?: string;
  /** The modules that it stands for, in all. */
  instances: number;
  forwardNs: number;
  backwardNs: number;
  /** Without its submodules. */
  selfForwardNs: number;
  selfBackwardNs: number;
}

export interface ModuleCoverage {
  /** The kernel time in modules, and of all kernels. */
  ownedNs: number;
  kernelTimeNs: number;
  /** What modules own of all kernel time but the collectives and the foreach and fused optimisers outside them. */
  passesShare: number;
  /** What they own of the backward pass. Absent where much work is tied to no operator, and so to neither pass. */
  backwardShare?: number;
  /** The costliest operators that ran in no module. */
  outside: { name: string; kernelTimeNs: number }[];
}

declare module '../report/types.ts' {
  interface Report {
    /** The costliest first, by kernel time. */
    operators: OperatorSummary[];
    operatorTotals?: OperatorTotals;
    /** A tree: each module comes before its submodules, and the costliest of those first. */
    modules: ModuleSummary[];
    moduleCoverage?: ModuleCoverage;
  }
}
