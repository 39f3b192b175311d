/**
 * The list of the rules on kernels. A new one is a file in this folder and a line here.
 *
 * Each rule proposes a change to the model of a launch (kernel-rule.ts). The model says what the change saves
 * (opportunities.ts), and what saves enough of all kernels' time becomes a finding (findings.ts).
 */

import { maxBy, sumOf } from '../../../base/collections.ts';
import { formatDuration } from '../../../base/format.ts';
import type { Cause } from '../../attribution/causes.ts';
import type { InstructionIndex } from '../../attribution/program.ts';
import { changed, loadOf, savingOf } from '../../kernels/model/workload.ts';
import type { KernelReport, KernelVariant, Opportunity } from '../../kernels/types.ts';
import { type Evidence, type FindingDraft, type Rule, recovering, unmeasuredKernels, userKernels } from '../rule.ts';
import { accidentalFp64 } from './accidental-fp64.ts';
import { atomicContention } from './atomic-contention.ts';
import { bankConflict } from './bank-conflict.ts';
import { barrierImbalance } from './barrier-imbalance.ts';
import { compute } from './compute.ts';
import { divergence } from './divergence.ts';
import { divergentConstants } from './divergent-constants.ts';
import { excessBarriers } from './excess-barriers.ts';
import { integerDivision } from './integer-division.ts';
import type { KernelRule, KernelSubject } from './kernel-rule.ts';
import { latency } from './latency.ts';
import { lowOccupancy } from './low-occupancy.ts';
import { lowReuse } from './low-reuse.ts';
import { memoryBandwidth } from './memory-bandwidth.ts';
import { narrowAccess } from './narrow-access.ts';
import { preciseDivision } from './precise-division.ts';
import { redundantAccess } from './redundant-access.ts';
import { registerSpill } from './register-spill.ts';
import { smImbalance } from './sm-imbalance.ts';
import { smallGrid } from './small-grid.ts';
import { uncoalescedAccess } from './uncoalesced-access.ts';
import { workGroupSize } from './work-group-size.ts';

export const KERNEL_RULES: readonly KernelRule[] = [
  preciseDivision,
  accidentalFp64,
  registerSpill,
  uncoalescedAccess,
  bankConflict,
  divergentConstants,
  atomicContention,
  integerDivision,
  redundantAccess,
  lowReuse,
  narrowAccess,
  divergence,
  barrierImbalance,
  excessBarriers,
  workGroupSize,
  smallGrid,
  lowOccupancy,
  smImbalance,
  memoryBandwidth,
  compute,
  latency,
];

/** A change must save this share of a launch to be named. */
const WORTH_OF_LAUNCH = 0.1;
/** A change must save this share of all kernels' time to be a finding. */
const WORTH_OF_ALL_KERNELS = 0.01;
/** A guess, or a general rule, must save twice as much, and a guess ranks as if it saved half. */
const DOUBT_FACTOR = 2;
/** A change is sure if the model gives this much of the time, or samples blame this much on what it changes. */
const CONFIRMING_SHARE = 0.5;
/** A general rule yields to one that saves this share of what it does. */
const YIELDING_SHARE = 0.5;
/** With this share of the kernels' time in page faults, a kernel looks slow for any number of other reasons. */
const THRASHING_SHARE = 0.2;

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
  const opportunity: Opportunity = { rule: rule.id, ...words, place, savedShare, confidence };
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

/**
 * The variants of one kernel that have the same opportunity get one finding, in the words of the one that gains most.
 */
function draftOf(id: string, kernel: KernelReport, allNs: number): FindingDraft[] {
  const variants: KernelVariant[] = kernel.variants ?? [kernel];
  const gains = variants.flatMap((variant) => {
    const opportunity = variant.isSuperseded ? undefined : variant.model?.opportunities.find(({ rule }) => rule === id);
    return opportunity
      ? [{ found: opportunity, variant, savedNs: opportunity.savedShare * (variant.totalNs ?? 0) }]
      : [];
  });
  const best = maxBy(gains, ({ savedNs }) => savedNs);
  const savedNs = sumOf(gains, (gain) => gain.savedNs);
  if (!best || savedNs < allNs * WORTH_OF_ALL_KERNELS) return [];
  const { rule: _, place, savedShare, advice, evidence, ...words } = best.found;
  const launchNs = best.variant.model?.launchNs;
  const outcome = launchNs
    ? ` A launch would take about ${formatDuration(launchNs * (1 - savedShare))}, not ${formatDuration(launchNs)}.`
    : '';
  return [
    {
      kernel: kernel.name,
      ...kernel.definedAt,
      ...place,
      ...words,
      advice: advice + outcome,
      evidence: { ...evidence, savedShare },
      ...recovering([kernel], savedNs / (kernel.totalNs || 1)),
    },
  ];
}

interface Requirement {
  /** What a profile lacks, in words, if no kernel meets the requirement. */
  lack: string;
  isMet(kernel: KernelReport, evidence: Evidence): unknown;
}

const REQUIREMENTS: Record<KernelRule['needs'], Requirement> = {
  launch: {
    lack: "launch shapes and the GPU's number of SMs",
    isMet: ({ grid, device = -1 }, { devices }) => grid && devices[device]?.smCount,
  },
  samples: {
    lack: 'samples of your own kernels',
    isMet: ({ model, causes, sharesOfPeak }) => model && (causes ?? sharesOfPeak),
  },
  addresses: { lack: "your own kernels' machine code and arguments", isMet: ({ addressAnalysis }) => addressAnalysis },
};

function asRule({ id, needs, inspect, isMoot }: KernelRule): Rule {
  const { lack, isMet } = REQUIREMENTS[needs];
  return {
    id,
    lacks(evidence) {
      if (inspect)
        return evidence.kernels.some(({ build, library, causes }) => build ?? library ?? causes)
          ? undefined
          : "the kernels' machine code";
      const kernels = needs === 'launch' ? evidence.kernels : userKernels(evidence);
      const isFound = kernels.some(({ model }) => model?.opportunities.some(({ rule }) => rule === id));
      return isFound || kernels.some((kernel) => isMet(kernel, evidence)) ? undefined : lack;
    },
    check(evidence) {
      const { thrashing, kernels } = evidence;
      const allNs = sumOf(kernels, ({ totalNs }) => totalNs ?? 0);
      const isJudged = !isMoot?.(evidence) && (thrashing?.timeNs ?? 0) <= allNs * THRASHING_SHARE;
      const measured = isJudged ? userKernels(evidence).flatMap((kernel) => draftOf(id, kernel, allNs)) : [];
      const inspected = inspect?.(unmeasuredKernels(evidence));
      return inspected ? [...measured, inspected] : measured;
    },
  };
}

export const kernelRules: readonly Rule[] = KERNEL_RULES.map(asRule);
