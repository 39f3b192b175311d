import { formatCount } from '../../base/format.ts';
import { bubblesAfter, inSite, isOpenClUsage, placeOf, type Rule, usageRule } from './rule.ts';

const FEWEST_COPIES = 5;

function blockingRule(id: string, isOpenCl: boolean, advice: string): Rule {
  return usageRule(id, (usage, evidence) => {
    const bubbles = bubblesAfter(usage, 'copy', 'fill');
    if (isOpenClUsage(usage, evidence) !== isOpenCl || !bubbles || bubbles.count < FEWEST_COPIES) return undefined;
    return {
      summary: `${bubbles.call}${inSite(bubbles)} holds the host until the GPU has run dry, ${formatCount(bubbles.count)} times.`,
      advice,
      ...placeOf(bubbles),
      savingNs: Math.min(bubbles.timeNs, usage.busyNs),
      change: { kind: 'unblock-copies' },
      evidence: { calls: bubbles.count, idleNs: bubbles.timeNs, call: bubbles.call },
    };
  });
}

export const blockingCopies = blockingRule(
  'blocking-copies',
  false,
  'Use cudaMemcpyAsync with pinned memory, or cudaMemsetAsync, and wait only where the result is needed (PyTorch: fewer .item() and .cpu()).',
);

export const blockingReads = blockingRule(
  'blocking-reads',
  true,
  'Pass CL_FALSE and wait for the event where the data is needed, after queueing the next kernel. Or read less often.',
);
