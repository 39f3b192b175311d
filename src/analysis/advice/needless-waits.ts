import { formatCount } from '../../base/format.ts';
import { bubblesAfter, inSite, placeOf, usageRule } from './rule.ts';

const FEWEST_WAITS = 5;

export const needlessWaits = usageRule('needless-waits', (usage) => {
  const bubbles = bubblesAfter(usage, 'wait');
  if (!bubbles || bubbles.count < FEWEST_WAITS) return undefined;
  return {
    summary: `The GPU runs dry ${formatCount(bubbles.count)} times after ${bubbles.call}${inSite(bubbles)}.`,
    advice: 'Wait only where the host needs a result, or queue the next work before waiting.',
    ...placeOf(bubbles),
    savingNs: Math.min(bubbles.timeNs, usage.busyNs),
    change: { kind: 'remove-waits' },
    evidence: { waits: bubbles.count, idleNs: bubbles.timeNs, call: bubbles.call },
  };
});
