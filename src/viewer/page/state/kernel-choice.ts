import type { KernelReport } from '../../../analysis/kernels/types.ts';
import type { Report } from '../../../analysis/report/types.ts';
import { route } from './route.ts';

/** The kernel that the URL names, or else the fallback, or else the costliest. */
export function chosenKernel({ kernels }: Report, fallback?: KernelReport): KernelReport | undefined {
  return kernels.find(({ shortName }) => shortName === route.value.kernel) ?? fallback ?? kernels[0];
}
