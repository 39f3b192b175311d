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
  /** By kernel: the mean time of a launch in each stretch of the run. */
  kernelStretches: Map<string, number[]>;
  /** Likewise for the time between kernels. */
  pauseStretches: number[];
  /** Whether a filter left kernels out. */
  isFiltered: boolean;
}

export function kernelsOfRun({ kernels, programs }: Report): SubjectKernel[] {
  const built = programs.filter(({ error }) => !error);
  const options = new Map(
    built.flatMap((own) => own.kernels?.split(';').map((name) => [name, own.options ?? ''] as const) ?? []),
  );
  return kernels.map((kernel) => ({ ...kernel, programOptions: options.get(kernel.name) }));
}

/** A profile that was recorded with a filter shows it by having more kernel time than its kernels do. */
export function hidesKernels({ usage, totals }: Report): boolean {
  return Number(usage?.kernelNs) > Number(totals.kernelTimeNs);
}
