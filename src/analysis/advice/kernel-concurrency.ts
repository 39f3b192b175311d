import { sumOf } from '../../base/collections.ts';
import { sizeOf } from '../../gpu/dimensions.ts';
import { namesOf } from '../kernels/names.ts';
import { isCommunication } from '../ranks/communication.ts';
import { aboutKernels, recovering, usageRule } from './rule.ts';

const FEWEST_LAUNCHES = 8;
/** Shorter kernels end before the next has been launched. */
const SHORTEST_NS = 20_000;
const ENOUGH_CONCURRENT_SHARE = 0.1;

export const kernelConcurrency = usageRule(
  'kernel-concurrency',
  ({ concurrentNs, kernelNs, device }, { kernels, devices }) => {
    const { smCount = 0, api } = devices[device] ?? {};
    const small = kernels.filter(
      ({ grid, shapes, meanNs = 0, name }) =>
        grid && shapes === 1 && sizeOf(grid) <= smCount / 2 && meanNs >= SHORTEST_NS && !isCommunication(name),
    );
    const launches = sumOf(small, (kernel) => kernel.launches);
    const smallNs = sumOf(small, ({ totalNs }) => totalNs ?? 0);
    if (api !== 'cuda' || small.length < 2 || launches < FEWEST_LAUNCHES) return undefined;
    if (concurrentNs >= kernelNs * ENOUGH_CONCURRENT_SHARE) return undefined;
    return {
      summary: `${namesOf(small)} each use under half of the GPU, and run one at a time.`,
      advice: 'If they do not depend on each other, launch them on different streams.',
      ...aboutKernels(small),
      ...recovering(small, 1 - (small[0].totalNs ?? 0) / smallNs),
      confidence: 'low',
      evidence: { launches, smallNs, concurrentNs },
    };
  },
);
