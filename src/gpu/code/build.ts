/** How code was built. */

export interface KernelBuild {
  /** Whether it was compiled with -G. */
  debug: boolean;
  lineInfo: boolean;
  /** ptxas's -O, where it was lowered from 3. */
  optimisation?: number;
  registers?: number;
  /** The limit that -maxrregcount or __launch_bounds__ sets. */
  registerLimit?: number;
  stackBytes?: number;
  /** The instructions that save a register to the stack or fetch it back. */
  spills?: number;
  staticSharedBytes?: number;
  /** 90 for sm_90. Absent for PTX. */
  architecture?: number;
  /** 75 for compute_75. It decides `__CUDA_ARCH__`, and which instructions the compiler may use. */
  ptxArchitecture?: number;
  compilerOptions?: string;
  /** The version of ptxas, or of the driver's own compiler. */
  compilerVersion?: string;
  /** A hash of the machine code. */
  codeDigest?: string;
  fp64InFp32?: boolean;
  preciseDivision?: boolean;
  flushToZero?: boolean;
  fastMath?: boolean;
  /** The keys above that no compiler notes, and that were inferred from the instructions. The rest were read. */
  inferred: string[];
}

export interface InspectedKernel extends KernelBuild {
  name: string;
  shortName: string;
  symbol: string;
  /** "sm_90" is machine code, and "compute_90" PTX. The other facts are those of the first. */
  architectures: string[];
  files: string[];
}
