import { formatCount, formatDuration } from '../../base/format.ts';
import { GRAPH_GAP_NS } from '../simulation/host-changes.ts';
import { bubblesAfter, inSite, isOpenClUsage, placeOf, usageRule } from './rule.ts';

const FEWEST_GAPS = 200;

export const launchBound = usageRule('launch-bound', (usage, evidence) => {
  const bubbles = bubblesAfter(
    { ...usage, bubbles: usage.bubbles.filter(({ call }) => !call?.includes('Graph')) },
    'launch',
  );
  const advice = isOpenClUsage(usage, evidence)
    ? 'Fuse the kernels, or give each more work.'
    : 'Capture the loop in a CUDA graph (PyTorch: torch.compile with mode="reduce-overhead"), or fuse its kernels.';
  if (!bubbles || bubbles.count < FEWEST_GAPS) return undefined;
  return {
    summary: `The GPU ends its kernels faster than they come: ${formatCount(bubbles.count)} gaps of ${formatDuration(bubbles.timeNs / bubbles.count)} between launches${inSite(bubbles)}.`,
    advice,
    ...placeOf(bubbles),
    savingNs: bubbles.timeNs - bubbles.count * GRAPH_GAP_NS,
    change: { kind: 'use-graph' },
    evidence: { gaps: bubbles.count, idleNs: bubbles.timeNs, kernelNs: usage.kernelNs },
  };
});
