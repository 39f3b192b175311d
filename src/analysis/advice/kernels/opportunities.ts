/** Tries the kernel rules on a launch's model, and weighs what each change would save. */

import { maxBy, sumOf } from '../../../base/collections.ts';
import type { Cause } from '../../attribution/causes.ts';
import type { InstructionIndex } from '../../attribution/program.ts';
import { changed, loadOf, savingOf } from '../../kernels/model/workload.ts';
import type { Opportunity } from '../../kernels/types.ts';
import { KERNEL_RULES } from './index.ts';
import type { KernelRule, KernelSubject } from './kernel-rule.ts';
import { tritonAdvice } from './triton-words.ts';

/** A change must save this share of a launch to be named. */
const WORTH_OF_LAUNCH = 0.1;

/** A guess, or a general rule, must save twice as much, and a guess ranks as if it saved half. */
const DOUBT_FACTOR = 2;
/** A change is sure if the model gives this much of the time, or samples blame this much on what it changes. */
const CONFIRMING_SHARE = 0.5;
/** A general rule yields to one that saves this share of what it does. */
const YIELDING_SHARE = 0.5;

export interface WeighedOpportunity {
  opportunity: Opportunity;
  cause?: Cause;
  /** The part of each instruction's cost that the change takes away. Empty for a change to the launch. */
  relief: Map<InstructionIndex, number>;
}

function weigh(rule: KernelRule, subject: KernelSubject): WeighedOpportunity | undefined {
  const proposal = rule.propose(subject);
  if (!proposal) return undefined;
  const { change, instruction: shown, culprits, isGuess, ...words } = proposal;
  const advice = subject.isTriton ? tritonAdvice(rule.id, words.advice, subject) : words.advice;
  if (advice === undefined) return undefined;
  const { workload, cycles, explained } = subject.model;
  const savedShare = savingOf(workload, change, cycles);
  if (savedShare < WORTH_OF_LAUNCH * (isGuess || rule.isGeneral ? DOUBT_FACTOR : 1)) return undefined;
  const { demands } = changed(workload, { factors: change.factors });
  const loadAt = (instruction: InstructionIndex): number => loadOf(workload.demands.get(instruction) ?? {}, workload);
  const relief = new Map<InstructionIndex, number>();
  for (const instruction of change.factors?.keys() ?? [])
    if (loadAt(instruction) > 0)
      relief.set(instruction, Math.max(0, 1 - loadOf(demands.get(instruction) ?? {}, workload) / loadAt(instruction)));
  const worst =
    shown ?? (change.shape ? undefined : maxBy(relief, ([instruction, part]) => part * loadAt(instruction))?.[0]);
  const place = worst === undefined ? undefined : subject.placeOf(worst);
  const blames = subject.model.code?.sampled.blames ?? [];
  const blamed =
    sumOf(blames, (blame) => (relief.has(blame.culprit) ? blame.cycles : 0)) / sumOf(blames, (blame) => blame.cycles);
  const isConfirmed = !change.factors || explained >= CONFIRMING_SHARE || blamed >= CONFIRMING_SHARE;
  const confidence = isGuess || !isConfirmed ? 'low' : 'high';
  const opportunity: Opportunity = { rule: rule.id, ...words, advice, place, savedShare, confidence };
  return {
    opportunity,
    cause: rule.cause,
    relief: new Map([...relief].filter(([instruction]) => culprits?.has(instruction) ?? true)),
  };
}

/** Tries every rule on a launch, and returns the changes that are worth making, best first. */
export function opportunitiesOf(subject: KernelSubject): WeighedOpportunity[] {
  const weighAll = (isGeneral: boolean): WeighedOpportunity[] =>
    KERNEL_RULES.filter((rule) => (rule.isGeneral ?? false) === isGeneral).flatMap(
      (rule) => weigh(rule, subject) ?? [],
    );
  const specific = weighAll(false);
  const best = Math.max(0, ...specific.map(({ opportunity }) => opportunity.savedShare));
  const general = weighAll(true).filter(({ opportunity }) => opportunity.savedShare * YIELDING_SHARE > best);
  const worthOf = ({ opportunity }: WeighedOpportunity): number =>
    opportunity.savedShare / (opportunity.confidence === 'low' ? DOUBT_FACTOR : 1);
  return [...specific, ...general].sort((a, b) => worthOf(b) - worthOf(a));
}
