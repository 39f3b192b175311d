import { groupBy, maxBy, sumOf } from '../../../base/collections.ts';
import { formatCount } from '../../../base/format.ts';
import { arrayWords } from '../../kernels/access-wording.ts';
import type { Traffic } from '../../kernels/model/traffic.ts';
import { heaviest, type KernelRule, withCode } from './kernel-rule.ts';

/** An access is redundant if this share of its requests repeat a recent one. */
const NOTABLE_SHARE = 0.25;

const repeatedShare = ({ derived }: Traffic): number =>
  derived?.sums.requests ? derived.sums.redundant / derived.sums.requests : 0;

export const redundantAccess: KernelRule = {
  id: 'redundant-access',
  cause: 'redundant-access',
  needs: 'addresses',
  propose: withCode((code, subject) => {
    const repeated = code.traffic.filter((access) => access.basis && repeatedShare(access) >= NOTABLE_SHARE);
    const most = Math.max(0, ...repeated.map(({ requests }) => requests));
    const stores = repeated.filter(({ action, requests }) => action === 'store' && requests * 2 > most);
    // An unrolled loop has several instructions for one access in the source.
    const sites = groupBy(stores.length > 0 ? stores : repeated, ({ instruction, space, action, derived }) =>
      JSON.stringify([subject.placeOf(instruction), space, action, derived?.array]),
    );
    const repeatsOf = (site: Traffic[]): number => sumOf(site, (access) => access.transactions * repeatedShare(access));
    const worstSite = maxBy(sites.values(), repeatsOf) ?? [];
    const worst = heaviest(worstSite, subject);
    if (!worst) return undefined;
    const times = Math.round(
      sumOf(worstSite, (access) => code.execution.criticalRuns[access.instruction] * repeatedShare(access)),
    );
    const factors = new Map(repeated.map((access) => [access.instruction, 1 - repeatedShare(access)]));
    // A store that may alias keeps later loads from being issued early.
    const isAliased = worst.action === 'store';
    return {
      change: { factors, latency: isAliased ? 0.5 : undefined },
      instruction: worst.instruction,
      summary: `A thread of ${subject.name} ${worst.action}s ${formatCount(Math.max(1, times))} times ${worst.action === 'load' ? 'from' : 'to'} an address of ${arrayWords(subject.patternOf(worst))} that it has just used.`,
      advice: `Keep the value in a local variable${isAliased ? ', and store it once' : ''}.${worst.space === 'global' ? ' Or mark the pointers __restrict__, so that the compiler may.' : ''}`,
      evidence: { repeats: times },
    };
  }),
};
