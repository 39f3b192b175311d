import { formatShare } from '../../model/units.ts';
import { eachWithCause, lacksCounters, type Rule } from './rule.ts';

/** What a plain copy reaches. A kernel near it is healthy, and gets no advice. */
const REACHABLE = 0.9;

export const memoryBandwidth: Rule = {
  id: 'memory-bandwidth',
  lacks: lacksCounters,
  check: (evidence) =>
    eachWithCause(evidence, 'memory-bandwidth', ({ shortName, sharesOfPeak, memoryLevels = [] }, share) => {
      const deviceShare = memoryLevels.find(({ level }) => level === 'device')?.shareOfPeak;
      if (!sharesOfPeak || deviceShare === undefined) return undefined;
      const { memory, memoryUnit = 'memory' } = sharesOfPeak;
      const isCacheBound = deviceShare < memory * REACHABLE;
      return {
        summary: `${shortName} is held back by ${memoryUnit}, at ${formatShare(memory)} of its peak.`,
        advice: isCacheBound
          ? 'It reads the same data many times: keep it in registers or shared memory, and load it wider (float4).'
          : 'Load and store wider (float4), or move less: a narrower type, or one kernel in place of two.',
        mendable: share * (isCacheBound ? Math.min(0.5, 1 - deviceShare / REACHABLE) : 1 - memory / REACHABLE),
        evidence: { memoryShare: memory, deviceShare },
      };
    }),
};
