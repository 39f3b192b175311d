import { formatBytes, formatCount } from '../../../base/format.ts';
import { siteText } from '../../host/sites.ts';
import { placeOf, type Rule } from '../rule.ts';
import { hasGrowingSequence } from './host-bound.ts';

const FEWEST_STEPS = 8;
/** An allocator that is still settling takes less than this share more, and takes it early. */
const LEAST_GROWTH = 0.1;
const LEAST_PART_OF_EACH_QUARTER = 0.1;
/** Where what was held before is not known, growth is measured against the GPU's memory. */
const LEAST_OF_DEVICE = 0.01;

/** It has no saving, but ends a long run, so it comes before those that have. */
export const memoryLeak: Rule = {
  id: 'memory-leak',
  urgency: 0.5,
  check({ loop, devices, operators, lacksHistory }) {
    // The cache of a sequence that is being generated is meant to grow.
    if (!loop?.growth || loop.steps.steady.count < FEWEST_STEPS || hasGrowingSequence(operators)) return [];
    const { steps, growth, framework } = loop;
    const { bytes, site } = growth;
    const lastBytes = bytes[bytes.length - 1];
    const grownBytes = lastBytes - bytes[0];
    const isSteady = bytes
      .slice(1)
      .every((level, index) => level - bytes[index] >= grownBytes * LEAST_PART_OF_EACH_QUARTER);
    const memoryBytes = devices[steps.device ?? -1]?.memoryBytes;
    const leastBytes = lacksHistory ? (memoryBytes ?? Infinity) * LEAST_OF_DEVICE : bytes[0] * LEAST_GROWTH;
    if (!isSteady || grownBytes < leastBytes) return [];
    const perStepBytes = grownBytes / steps.steady.count;
    const stepsLeft = !lacksHistory && memoryBytes && Math.max(0, Math.floor((memoryBytes - lastBytes) / perStepBytes));
    const end = stepsLeft ? ` At that rate it is full after ${formatCount(stepsLeft)} more.` : '';
    return [
      {
        summary: `GPU memory grows by ${formatBytes(perStepBytes)} a step${site ? `, first needed at ${siteText(site)}` : ''}.${end}`,
        advice:
          framework === 'jax'
            ? 'Look for arrays that a list keeps, and move them to the host with jax.device_get.'
            : 'Look for tensors that a list or a running total keeps: store .detach().cpu() or .item().',
        ...placeOf(site),
        evidence: {
          perStepBytes: Math.round(perStepBytes),
          ...(lacksHistory ? {} : { firstBytes: bytes[0], lastBytes }),
        },
      },
    ];
  },
};
