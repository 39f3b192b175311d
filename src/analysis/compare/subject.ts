import type { HostBuild } from '../../binary/host-build.ts';
import type { KernelReport } from '../kernels/types.ts';
import type { Report } from '../report/types.ts';
import type { KernelSide } from './types.ts';

export type SubjectKernel = KernelReport & Pick<KernelSide, 'architectures' | 'programOptions'>;

/** One side of a comparison: a run, or a binary. */
export interface Subject {
  label: string;
  kernels: SubjectKernel[];
  /** Absent for a binary. */
  run?: Run;
  host?: HostBuild;
  /** Absent unless the text is known to be what was compiled. */
  sourceOf(path: string): string[] | undefined;
}

export interface Run {
  report: Report;
  /** That of the whole run, where the report is of some of its steps. */
  wallNs?: number;
  /** For each kernel, the mean time of a launch in each batch of the run (see batch-means.ts). */
  kernelBatchMeans: Map<string, number[]>;
  /** The mean gap between kernels in each batch. */
  gapBatchMeans: number[];
  /** Whether a filter left kernels out. */
  isFiltered: boolean;
}

export function kernelsOfRun({ kernels, programs }: Report): SubjectKernel[] {
  const built = programs.filter(({ error }) => !error);
  const options = new Map(
    built.flatMap((program) => program.kernels?.split(';').map((name) => [name, program.options ?? ''] as const) ?? []),
  );
  return kernels.map((kernel) => ({ ...kernel, programOptions: options.get(kernel.name) }));
}

/** A profile that was recorded with a filter shows it by having more kernel time than its kernels do. */
export function hidesKernels({ usage, totals }: Report): boolean {
  return Number(usage?.kernelNs) > Number(totals.kernelTimeNs);
}
