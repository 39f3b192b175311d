import { formatBytes } from '../../base/format.ts';
import { aboutKernels, LEAST_SAVING_NS, type Rule } from './rule.ts';

export const unifiedMemoryThrashing: Rule = {
  id: 'unified-memory-thrashing',
  check({ thrashing, kernels }) {
    if (!thrashing || thrashing.timeNs < LEAST_SAVING_NS) return [];
    return [
      {
        summary: `${formatBytes(thrashing.bytes)} of managed memory go back and forth between the host and the GPU: ${formatBytes(thrashing.migratedBytes)} migrated.`,
        advice:
          "Keep the data on one side: do the host's part in a kernel, or move it in bulk with cudaMemPrefetchAsync.",
        ...(kernels.length > 0 ? aboutKernels(kernels) : {}),
        savingNs: thrashing.timeNs,
        evidence: { ...thrashing },
      },
    ];
  },
};
