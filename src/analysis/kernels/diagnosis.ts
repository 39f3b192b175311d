/** Says why each instruction takes the time that it causes: by the change that would relieve it, or else by the limiter. */

import { groupBy, maxBy, Tally } from '../../base/collections.ts';
import type { Weighed } from '../advice/kernels/index.ts';
import type { Diagnosis, SampledProgram } from '../attribution/attribute.ts';
import type { Blame } from '../attribution/blame.ts';
import { feedsAnAddress } from '../attribution/data-flow.ts';
import type { LaunchModel } from './model/model-launch.ts';
import { BUSY, limiterOf } from './verdict.ts';

/** A change that takes less of an instruction's cost away is not why it is slow. */
const NOTABLE_RELIEF = 0.25;

export function diagnose(
  { program, placeOf }: SampledProgram,
  blames: Blame[],
  model: LaunchModel | undefined,
  weighed: Weighed[],
): Diagnosis[] {
  const limits = model && limiterOf(model);
  const isBusy = (names: readonly ('l1' | 'l2' | 'dram' | 'atomics')[]): boolean =>
    names.some((name) => (limits?.needs[name] ?? 0) >= BUSY);
  const starvation = weighed.find(({ cause, relief }) => cause && relief.size === 0)?.cause;
  const unknown = new Set(model?.code?.traffic.flatMap(({ at, basis }) => (basis ? [] : at)));
  const scattered = new Set(
    model?.code?.traffic.flatMap((own) => (own.transactions > 2 * own.idealTransactions ? own.at : [])),
  );
  const waitsForMemory = new Set(blames.flatMap(({ cause, stall }) => (stall === 'long_scoreboard' ? cause : [])));
  const hasLanes = model?.code !== undefined && model.code.execution.basis !== 'samples';

  const plainCause = (at: number): Pick<Diagnosis, 'cause' | 'isSure'> => {
    const { kind } = program.instructions[at];
    if (kind.startsWith('local')) return { cause: 'register-spill', isSure: true };
    if (model?.unseenTraffic && waitsForMemory.has(at)) return { cause: 'memory-bandwidth', isSure: false };
    if (kind === 'barrier') return { cause: 'barrier', isSure: true };
    const isGlobal = /^(global|texture|async-co)/.test(kind);
    if (isGlobal || kind.startsWith('shared')) {
      if (isBusy(isGlobal ? ['l1', 'l2', 'dram', 'atomics'] : ['l1']))
        return { cause: 'memory-bandwidth', isSure: !unknown.has(at) || model?.basis === 'counters' };
      // More warps would not shorten a chain of loads.
      const chases = kind === 'global-load' && feedsAnAddress(program, at);
      if (isGlobal && (chases || scattered.has(at))) return { cause: 'latency', isSure: true };
      if (isGlobal || limits?.isFarFromLimits) return { cause: starvation ?? 'latency', isSure: !unknown.has(at) };
    }
    return { cause: limits?.isFarFromLimits ? (starvation ?? 'latency') : 'compute', isSure: hasLanes };
  };

  const claimOf = (at: number): Weighed | undefined =>
    weighed.find(({ cause, relief }) => cause && (relief.get(at) ?? 0) >= NOTABLE_RELIEF);
  // Where several changes relieve arithmetic, the one that takes most of it away names its cause.
  const closestClaimOf = (at: number): Weighed | undefined =>
    claimOf(at) && maxBy(weighed, ({ cause, relief }) => (cause ? (relief.get(at) ?? 0) : 0));
  // The other accesses of a line only queue behind the one that clogs memory, so the best change to any speaks for all.
  const accesses = new Set(model?.code?.traffic.map(({ at }) => at));
  const lineOf = (at: number): string => JSON.stringify(placeOf(at) ?? at);
  const claimsByLine = new Map(
    [...groupBy(accesses, lineOf)].map(([line, onLine]) => {
      const claims = new Set(onLine.map(claimOf));
      return [line, weighed.find((own) => claims.has(own))];
    }),
  );

  const [stalled, issuing] = [new Tally<number>(), new Tally<number>()];
  for (const { cause, stall, cycles } of blames) (stall === 'selected' ? issuing : stalled).add(cause, cycles);
  return [issuing, stalled].flatMap((tally) =>
    [...tally].map(([at, cycles]): Diagnosis => {
      const claim = accesses.has(at) ? claimsByLine.get(lineOf(at)) : closestClaimOf(at);
      if (claim?.cause) return { at, cycles, cause: claim.cause, isSure: claim.opportunity.confidence === 'high' };
      const plain = plainCause(at);
      // Issuing an access to shared memory is the SM's work like any other, and only waiting for it is memory's.
      const isWork = tally === issuing && program.instructions[at].kind === 'shared' && stalled.has(at);
      return { at, cycles, ...plain, cause: isWork ? 'compute' : plain.cause };
    }),
  );
}
