/** Runs the kernel rules on a model, and turns what they find into findings. */

import { maxBy, sumOf } from '../../../base/collections.ts';
import { formatDuration } from '../../../base/format.ts';
import type { Cause } from '../../attribution/causes.ts';
import { changed, loadOf, savingOf } from '../../kernels/model/workload.ts';
import type { KernelReport, KernelVariant, Opportunity } from '../../kernels/types.ts';
import { type Draft, type Evidence, mending, ownKernels, type Rule, unmeasuredKernels } from '../rule.ts';
import { accidentalFp64 } from './accidental-fp64.ts';
import { atomicContention } from './atomic-contention.ts';
import { bankConflict } from './bank-conflict.ts';
import { barrierImbalance } from './barrier-imbalance.ts';
import { compute } from './compute.ts';
import { divergence } from './divergence.ts';
import { divergentConstants } from './divergent-constants.ts';
import { excessBarriers } from './excess-barriers.ts';
import { integerDivision } from './integer-division.ts';
import type { KernelRule, Subject } from './kernel-rule.ts';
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

const KERNEL_RULES: readonly KernelRule[] = [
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

/** A change must save this much of a launch to be named, and this much of all kernels' time to be a finding. */
const WORTH_OF_LAUNCH = 0.1;
const WORTH_OF_ALL_KERNELS = 0.01;
/** A guess, or a general rule, must save twice as much, and a guess ranks as if it saved half. */
const DOUBT = 2;
/** A change is sure if the model gives this much of the time, or samples blame this much on what it changes. */
const BORNE_OUT = 0.5;
/** A general rule yields to one that saves this share of what it does. */
const AS_GOOD = 0.5;
/** With this share of the kernels' time in page faults, a kernel looks slow for any number of other reasons. */
const THRASHING_SHARE = 0.2;

export interface Weighed {
  opportunity: Opportunity;
  cause?: Cause;
  /** By instruction: the part of its cost that the change takes away. Empty for a change to the launch. */
  relief: Map<number, number>;
}

function weigh(rule: KernelRule, subject: Subject): Weighed | undefined {
  const proposal = rule.propose(subject);
  if (!proposal) return undefined;
  const { change, at, culprits, isGuess, ...words } = proposal;
  const { workload, cycles, explained } = subject.model;
  const savedShare = savingOf(workload, change, cycles);
  if (savedShare < WORTH_OF_LAUNCH * (isGuess || rule.isGeneral ? DOUBT : 1)) return undefined;
  const { demands } = changed(workload, { factors: change.factors });
  const loadAt = (own: number): number => loadOf(workload.demands.get(own) ?? {}, workload);
  const relief = new Map<number, number>();
  for (const own of change.factors?.keys() ?? [])
    if (loadAt(own) > 0) relief.set(own, Math.max(0, 1 - loadOf(demands.get(own) ?? {}, workload) / loadAt(own)));
  const worst = at ?? (change.shape ? undefined : maxBy(relief, ([own, part]) => part * loadAt(own))?.[0]);
  const place = worst === undefined ? undefined : subject.placeOf(worst);
  const blames = subject.model.code?.sampled.blames ?? [];
  const blamed =
    sumOf(blames, (blame) => (relief.has(blame.cause) ? blame.cycles : 0)) / sumOf(blames, (blame) => blame.cycles);
  const isBorneOut = !change.factors || explained >= BORNE_OUT || blamed >= BORNE_OUT;
  const confidence = isGuess || !isBorneOut ? 'low' : 'high';
  const opportunity: Opportunity = { rule: rule.id, ...words, place, savedShare, confidence };
  return { opportunity, cause: rule.cause, relief: new Map([...relief].filter(([own]) => culprits?.has(own) ?? true)) };
}

/** Best first. */
export function opportunitiesOf(subject: Subject): Weighed[] {
  const weighAll = (isGeneral: boolean): Weighed[] =>
    KERNEL_RULES.filter((rule) => (rule.isGeneral ?? false) === isGeneral).flatMap(
      (rule) => weigh(rule, subject) ?? [],
    );
  const specific = weighAll(false);
  const best = Math.max(0, ...specific.map(({ opportunity }) => opportunity.savedShare));
  const general = weighAll(true).filter(({ opportunity }) => opportunity.savedShare * AS_GOOD > best);
  const worthOf = ({ opportunity }: Weighed): number =>
    opportunity.savedShare / (opportunity.confidence === 'low' ? DOUBT : 1);
  return [...specific, ...general].sort((a, b) => worthOf(b) - worthOf(a));
}

/** The variants of one kernel that have the same opportunity get one finding, in the words of the one that gains most. */
function draftOf(id: string, kernel: KernelReport, allNs: number): Draft[] {
  const variants: KernelVariant[] = kernel.variants ?? [kernel];
  const gains = variants.flatMap((variant) => {
    const found = variant.isSuperseded ? undefined : variant.model?.opportunities.find(({ rule }) => rule === id);
    return found ? [{ found, variant, savedNs: found.savedShare * (variant.totalNs ?? 0) }] : [];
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
      ...mending([kernel], savedNs / (kernel.totalNs || 1)),
    },
  ];
}

const NEEDS: Record<KernelRule['needs'], [lack: string, isMet: (kernel: KernelReport, evidence: Evidence) => unknown]> =
  {
    launch: [
      "launch shapes and the GPU's number of SMs",
      ({ grid, device = -1 }, { devices }) => grid && devices[device]?.smCount,
    ],
    samples: ['samples of your own kernels', ({ model, causes, sharesOfPeak }) => model && (causes ?? sharesOfPeak)],
    addresses: ["your own kernels' machine code and arguments", ({ addressAnalysis }) => addressAnalysis],
  };

function asRule({ id, needs, inspect }: KernelRule): Rule {
  const [lack, isMet] = NEEDS[needs];
  return {
    id,
    lacks(evidence) {
      if (inspect)
        return evidence.kernels.some(({ build, library, causes }) => build ?? library ?? causes)
          ? undefined
          : "the kernels' machine code";
      const kernels = needs === 'launch' ? evidence.kernels : ownKernels(evidence);
      const isFound = kernels.some(({ model }) => model?.opportunities.some(({ rule }) => rule === id));
      return isFound || kernels.some((kernel) => isMet(kernel, evidence)) ? undefined : lack;
    },
    check(evidence) {
      const { usage, thrashing, kernels } = evidence;
      const allNs = sumOf(kernels, ({ totalNs }) => totalNs ?? 0);
      // Small kernels that run side by side fill the GPU together.
      const isFilledTogether = id === smallGrid.id && usage !== undefined && usage.concurrentNs > usage.kernelNs / 2;
      const isJudged = !isFilledTogether && (thrashing?.timeNs ?? 0) <= allNs * THRASHING_SHARE;
      const measured = isJudged ? ownKernels(evidence).flatMap((kernel) => draftOf(id, kernel, allNs)) : [];
      return [...measured, ...[inspect?.(unmeasuredKernels(evidence)) || []].flat()];
    },
  };
}

export const kernelRules: readonly Rule[] = KERNEL_RULES.map(asRule);
