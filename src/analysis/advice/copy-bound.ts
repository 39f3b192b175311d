import { sumOf } from '../../base/collections.ts';
import { formatDuration } from '../../base/format.ts';
import { placeOf, usageRule } from './rule.ts';

const FEWEST_COPIES = 4;
const LEAST_COPY_TO_KERNEL_RATIO = 3;

export const copyBound = usageRule('copy-bound', ({ copies, copyNs, kernelNs }) => {
  const large = copies.filter(({ isSmall }) => !isSmall);
  const largeNs = sumOf(large, ({ timeNs }) => timeNs);
  if (sumOf(large, ({ count }) => count) < FEWEST_COPIES) return undefined;
  if (Math.min(copyNs, largeNs) <= kernelNs * LEAST_COPY_TO_KERNEL_RATIO) return undefined;
  return {
    summary: `The GPU copies for ${formatDuration(copyNs)} and computes for only ${formatDuration(kernelNs)}.`,
    advice: 'Keep the data on the GPU between kernels, or copy a narrower type.',
    ...placeOf(large[0]),
    savingNs: copyNs / 2,
    change: { kind: 'speed-up-copies', factor: 2 },
    evidence: { copyNs, kernelNs, bytes: sumOf(large, ({ bytes }) => bytes) },
  };
});
