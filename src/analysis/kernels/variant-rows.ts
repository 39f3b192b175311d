/** Kernels as rows: one for each variant, where a kernel's launches differ much. */

import { unique } from '../../base/collections.ts';
import { counted, formatBytes, formatCount, formatDuration } from '../../base/format.ts';
import { dimensionsText, sizeOf } from '../../gpu/dimensions.ts';
import type { KernelReport, KernelVariant } from './types.ts';

export interface KernelRow extends KernelVariant {
  /** What tells it from the kernel's other variants. */
  label?: string;
  /** Whether the kernel's lines, and its other figures but the times, are this variant's. */
  isMain: boolean;
}

function gridText({ grid, blockRange }: KernelVariant): string | undefined {
  if (blockRange) return `${blockRange.map((blocks) => formatCount(blocks)).join(' to ')} blocks`;
  return grid && (sizeOf(grid) === 1 ? '1 block' : `${dimensionsText(grid)} blocks`);
}

const DIFFERENCES: ((variant: KernelVariant) => string | undefined)[] = [
  gridText,
  ({ block }) => block && counted(sizeOf(block), 'thread'),
  ({ registers }) => (registers ? counted(registers, 'register') : undefined),
  ({ sharedBytes }) => (sharedBytes === undefined ? undefined : `${formatBytes(sharedBytes)} shared`),
];

export function mainVariantOf(kernel: KernelReport): KernelVariant {
  return kernel.variants?.find(({ isSuperseded }) => !isSuperseded) ?? kernel;
}

export function rowsOfKernel(kernel: KernelReport): KernelRow[] {
  const { variants } = kernel;
  if (!variants) return [{ ...kernel, isMain: true }];
  const differing = DIFFERENCES.filter((textOf) => unique(variants.map(textOf)).length > 1).slice(0, 3);
  return variants.map((variant) => ({
    ...variant,
    launchedFrom: kernel.launchedFrom,
    label:
      differing.flatMap((textOf) => textOf(variant) ?? []).join(', ') ||
      `launches near ${formatDuration(variant.meanNs ?? 0)}`,
    isMain: variant === mainVariantOf(kernel),
  }));
}

/** Costliest first. */
export function kernelRowsOf(kernels: KernelReport[]): KernelRow[] {
  return kernels.flatMap(rowsOfKernel).sort((a, b) => (b.totalNs ?? -1) - (a.totalNs ?? -1));
}

export function rowName({ shortName, label }: Pick<KernelRow, 'shortName' | 'label'>): string {
  return label ? `${shortName} [${label}]` : shortName;
}
