import { formatCount } from '../../base/format.ts';
import { bubblesAfter, inSite, isOpenClUsage, placeOf, usageRule } from './rule.ts';

const FEWEST_ALLOCATIONS = 5;

export const allocationChurn = usageRule('allocation-churn', (usage, evidence) => {
  const bubbles = bubblesAfter(usage, 'allocation');
  if (!bubbles || bubbles.count < FEWEST_ALLOCATIONS) return undefined;
  return {
    summary: `The GPU stands still ${formatCount(bubbles.count)} times for ${bubbles.call}${inSite(bubbles)}.`,
    advice: `Allocate once, outside the loop${isOpenClUsage(usage, evidence) ? '' : ', or from a pool (cudaMallocAsync)'}.`,
    ...placeOf(bubbles),
    savingNs: bubbles.timeNs,
    change: { kind: 'remove-allocations' },
    evidence: { stalls: bubbles.count, idleNs: bubbles.timeNs, call: bubbles.call },
  };
});
