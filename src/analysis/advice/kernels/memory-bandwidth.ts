import { sumOf } from '../../../base/collections.ts';
import { arrayWords } from '../../kernels/access-wording.ts';
import { BUSY_SHARE, limiterOf } from '../../kernels/limiter.ts';
import { heaviest, type KernelRule, replacingDemands, withCode } from './kernel-rule.ts';

/** A kernel that fills memory with bytes that it needs is healthy. This is about those that it fetches again. */
export const memoryBandwidth: KernelRule = {
  id: 'memory-bandwidth',
  cause: 'memory-bandwidth',
  isGeneral: true,
  needs: 'addresses',
  propose: withCode((code, subject) => {
    const refetched = code.traffic.filter(({ space, ifFetchedOnce }) => space === 'global' && ifFetchedOnce);
    const worst = heaviest(refetched, subject);
    const { l2 = 0, dram = 0 } = limiterOf(subject.model).needs;
    if (!worst || Math.max(l2, dram) < BUSY_SHARE) return undefined;
    const arrayLoads = code.traffic.filter(
      ({ action, space, derived }) =>
        action === 'load' && space === 'global' && derived?.array === worst.derived?.array,
    );
    const times =
      sumOf(arrayLoads, ({ derived }) => derived?.sums.transactions ?? 0) /
      sumOf(arrayLoads, ({ derived }) => derived?.sums.firstTouches ?? 0);
    return {
      change: replacingDemands(refetched, ({ ifFetchedOnce = {} }) => ifFetchedOnce, code),
      instruction: worst.instruction,
      summary: `Each block of ${subject.name} reads its part of ${arrayWords(subject.patternOf(worst))} ${Number(times.toFixed(1))} times, too far apart for the caches to keep it.`,
      advice: 'Do the work in one pass, or on pieces that fit in registers or shared memory.',
      evidence: { reads: times },
    };
  }),
};
