import type { Finding, SkippedRule } from '../../model/report.ts';
import { accidentalFp64 } from './accidental-fp64.ts';
import { allocationChurn } from './allocation-churn.ts';
import { atomicContention } from './atomic-contention.ts';
import { bankConflict } from './bank-conflict.ts';
import { barrierImbalance } from './barrier-imbalance.ts';
import { blockingCopies, blockingReads } from './blocking-copies.ts';
import { compute } from './compute.ts';
import { copyBound } from './copy-bound.ts';
import { copyOverlap } from './copy-overlap.ts';
import { debugBuild } from './debug-build.ts';
import { divergence } from './divergence.ts';
import { duplexCopies } from './duplex-copies.ts';
import { idleGpu } from './idle-gpu.ts';
import { kernelConcurrency } from './kernel-concurrency.ts';
import { latency } from './latency.ts';
import { launchBound } from './launch-bound.ts';
import { lowOccupancy } from './low-occupancy.ts';
import { memoryBandwidth } from './memory-bandwidth.ts';
import { missingLineinfo } from './missing-lineinfo.ts';
import { needlessWaits } from './needless-waits.ts';
import { noCodeForGpu } from './no-code-for-gpu.ts';
import { pageableCopies } from './pageable-copies.ts';
import { preciseDivision } from './precise-division.ts';
import { registerSpill } from './register-spill.ts';
import { repeatedBuilds } from './repeated-builds.ts';
import type { Evidence, Rule } from './rule.ts';
import { smImbalance } from './sm-imbalance.ts';
import { smallCopies } from './small-copies.ts';
import { smallGrid } from './small-grid.ts';
import { uncoalescedAccess } from './uncoalesced-access.ts';
import { unifiedMemoryThrashing } from './unified-memory-thrashing.ts';
import { unoptimisedHost } from './unoptimised-host.ts';
import { workGroupSize } from './work-group-size.ts';

export const RULES: readonly Rule[] = [
  debugBuild,
  missingLineinfo,
  noCodeForGpu,
  unoptimisedHost,
  preciseDivision,
  accidentalFp64,
  registerSpill,
  uncoalescedAccess,
  bankConflict,
  atomicContention,
  divergence,
  barrierImbalance,
  latency,
  memoryBandwidth,
  compute,
  smallGrid,
  lowOccupancy,
  smImbalance,
  workGroupSize,
  idleGpu,
  launchBound,
  needlessWaits,
  blockingCopies,
  blockingReads,
  allocationChurn,
  pageableCopies,
  smallCopies,
  copyOverlap,
  duplexCopies,
  copyBound,
  kernelConcurrency,
  unifiedMemoryThrashing,
  repeatedBuilds,
];

/** Until the build is optimised, no other figure means much. */
export function ranked(findings: Finding[]): Finding[] {
  const weightOf = ({ rule, savingNs }: Finding): number =>
    rule === debugBuild.id ? Number.MAX_VALUE : (savingNs ?? 0);
  return findings.toSorted((a, b) => weightOf(b) - weightOf(a) || (b.faultNs ?? 0) - (a.faultNs ?? 0));
}

export function advise(evidence: Evidence): { findings: Finding[]; skippedRules: SkippedRule[] } {
  const [findings, skippedRules]: [Finding[], SkippedRule[]] = [[], []];
  for (const { id: rule, lacks, check } of RULES) {
    const needs = lacks?.(evidence);
    if (needs) skippedRules.push({ rule, needs });
    else
      for (const draft of check(evidence))
        findings.push({
          rule,
          ...draft,
          savingNs: draft.savingNs && Math.round(draft.savingNs),
          savingBasis: draft.savingNs ? 'rule' : undefined,
        });
  }
  return { findings: ranked(findings), skippedRules };
}
