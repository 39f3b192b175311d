/**
 * Gives each instruction's time a cause.
 *
 * If a rule's change would take much of an instruction's cost away, that rule names the cause, so a line's cause and
 * the kernel's findings cannot disagree. Any other instruction gets a plain cause from its kind and from the launch's
 * limiter.
 */

import { groupBy, maxBy, Tally } from '../../base/collections.ts';
import type { WeighedOpportunity } from '../advice/kernels/opportunities.ts';
import type { Diagnosis, SampledProgram } from '../attribution/attribute.ts';
import type { Blame } from '../attribution/blame.ts';
import type { InstructionIndex } from '../attribution/program.ts';
import { BUSY_SHARE, limiterOf } from './limiter.ts';
import { chasesPointer } from './model/latency.ts';
import type { LaunchModel } from './model/model-launch.ts';

/** A change that takes less of an instruction's cost away is not why it is slow. */
const NOTABLE_RELIEF = 0.25;

export function diagnose(
  { program, placeOf }: SampledProgram,
  blames: Blame[],
  model: LaunchModel | undefined,
  weighed: WeighedOpportunity[],
): Diagnosis[] {
  const limits = model && limiterOf(model);
  const isBusy = (names: readonly ('l1' | 'l2' | 'dram' | 'atomics')[]): boolean =>
    names.some((name) => (limits?.needs[name] ?? 0) >= BUSY_SHARE);
  // A change to the launch's shape relieves no instruction in particular: it explains why latency is not hidden.
  const starvation = weighed.find(({ cause, relief }) => cause && relief.size === 0)?.cause;
  const unknown = new Set(model?.code?.traffic.flatMap(({ instruction, basis }) => (basis ? [] : instruction)));
  const scattered = new Set(
    model?.code?.traffic.flatMap((access) =>
      access.transactions > 2 * access.idealTransactions ? access.instruction : [],
    ),
  );
  const waitsForMemory = new Set(blames.flatMap(({ culprit, stall }) => (stall === 'long_scoreboard' ? culprit : [])));
  const hasLanes = model?.code !== undefined && model.code.execution.basis !== 'samples';

  const plainCause = (instruction: InstructionIndex): Pick<Diagnosis, 'cause' | 'isSure'> => {
    const { kind } = program.instructions[instruction];
    if (kind.startsWith('local')) return { cause: 'register-spill', isSure: true };
    if (model?.hiddenTrafficShare && waitsForMemory.has(instruction))
      return { cause: 'memory-bandwidth', isSure: false };
    if (kind === 'barrier') return { cause: 'barrier', isSure: true };
    const isGlobal = /^(global|texture|async-co)/.test(kind);
    if (isGlobal || kind.startsWith('shared')) {
      if (isBusy(isGlobal ? ['l1', 'l2', 'dram', 'atomics'] : ['l1']))
        return { cause: 'memory-bandwidth', isSure: !unknown.has(instruction) || model?.basis === 'counters' };
      // More warps would not shorten a chain of loads.
      const chases = kind === 'global-load' && chasesPointer(program, instruction);
      if (isGlobal && (chases || scattered.has(instruction))) return { cause: 'latency', isSure: true };
      if (isGlobal || limits?.isFarFromLimits)
        return { cause: starvation ?? 'latency', isSure: !unknown.has(instruction) };
    }
    return { cause: limits?.isFarFromLimits ? (starvation ?? 'latency') : 'compute', isSure: hasLanes };
  };

  const claimOf = (instruction: InstructionIndex): WeighedOpportunity | undefined =>
    weighed.find(({ cause, relief }) => cause && (relief.get(instruction) ?? 0) >= NOTABLE_RELIEF);
  // Where several changes relieve arithmetic, the one that takes most of it away names its cause.
  const closestClaimOf = (instruction: InstructionIndex): WeighedOpportunity | undefined =>
    claimOf(instruction) && maxBy(weighed, ({ cause, relief }) => (cause ? (relief.get(instruction) ?? 0) : 0));
  // The other accesses of a line only queue behind the one that clogs memory, so the best change to any speaks for all.
  const accesses = new Set(model?.code?.traffic.map(({ instruction }) => instruction));
  const lineOf = (instruction: InstructionIndex): string => JSON.stringify(placeOf(instruction) ?? instruction);
  const claimsByLine = new Map(
    [...groupBy(accesses, lineOf)].map(([line, onLine]) => {
      const claims = new Set(onLine.map(claimOf));
      return [line, weighed.find((candidate) => claims.has(candidate))];
    }),
  );

  const stalled = new Tally<InstructionIndex>();
  const issuing = new Tally<InstructionIndex>();
  for (const { culprit, stall, cycles } of blames) {
    if (stall === 'selected') issuing.add(culprit, cycles);
    else stalled.add(culprit, cycles);
  }
  return [issuing, stalled].flatMap((tally) =>
    [...tally].map(([instruction, cycles]): Diagnosis => {
      const claim = accesses.has(instruction) ? claimsByLine.get(lineOf(instruction)) : closestClaimOf(instruction);
      if (claim?.cause)
        return { instruction, cycles, cause: claim.cause, isSure: claim.opportunity.confidence === 'high' };
      const plain = plainCause(instruction);
      // Issuing an access to shared memory is the SM's work like any other, and only waiting for it is memory's.
      const isWork =
        tally === issuing && program.instructions[instruction].kind === 'shared' && stalled.has(instruction);
      return { instruction, cycles, ...plain, cause: isWork ? 'compute' : plain.cause };
    }),
  );
}
