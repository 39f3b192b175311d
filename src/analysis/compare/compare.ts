/**
 * Compares two runs or binaries, from the whole down to the cause:
 * 1. kernel-pairs.ts matches the kernels of the two sides.
 * 2. kernel-changes.ts and run-times.ts measure how each time changed, and noise.ts whether that is real.
 * 3. kernel-suspects.ts and build-suspects.ts list what differs in a kernel, and kernel-causes.ts picks the cause.
 * 4. run-causes.ts explains changes outside the kernels, and comparability.ts warns of runs that are not alike.
 */

import { counted } from '../../base/format.ts';
import { inVendorWords } from '../advice/hip-words.ts';
import { changed, mapBoth, ofBoth } from './both.ts';
import { comparabilityWarnings, deviceNames } from './comparability.ts';
import { kernelCauses } from './kernel-causes.ts';
import { compareKernel } from './kernel-changes.ts';
import { pairKernels } from './kernel-pairs.ts';
import { SUSPECT_ORDER } from './kernel-suspects.ts';
import { kernelAllowance, largestChangeFirst } from './noise.ts';
import { copiedBytes, runCauses } from './run-causes.ts';
import { comparableUsage, runTimes } from './run-times.ts';
import { SourcePairs } from './source-pairs.ts';
import { comparedSteps, type StepPlan, stepChange, stepWarnings } from './step-windows.ts';
import type { Subject } from './subject.ts';
import type { Both, ChangeCause, ComparedSide, Comparison, TimeChange } from './types.ts';
import { changeInWords, durationsText, intervalText } from './wording.ts';

/** A change under this share of the judged time is listed, but stays out of the headline of an unchanged run. */
const NOTABLE_SHARE = 0.01;

function sideOf({ label, run }: Subject): ComparedSide {
  if (!run) return { label, devices: [] };
  const { report } = run;
  const { command, totals } = report;
  return {
    label,
    command,
    devices: deviceNames(report),
    kernelLaunches: totals.kernelLaunches,
    copiedBytes: copiedBytes(report),
  };
}

function hostCauses(subjects: Both<Subject>): ChangeCause[] {
  const optimised = changed(subjects, ({ host }) => host?.optimised);
  if (!optimised) return [];
  const summary = `The host code of B is ${optimised.after ? 'optimised, and that of A is not' : 'not optimised, and that of A is'}.`;
  return [{ kind: 'host', summary, evidence: [], advice: optimised.after ? undefined : 'Add -O2.', kernels: [] }];
}

/** Ranks causes: those that moved as the whole did, those that moved against it, start-up, and those with no time. */
function ranked(causes: ChangeCause[], whole: TimeChange | undefined): ChangeCause[] {
  const tierOf = ({ kind, deltaNs }: ChangeCause): number => {
    if (!deltaNs) return 3;
    if (!whole || whole.trend === 'same') return 0;
    return kind === 'start-up' ? 2 : Number(deltaNs * whole.deltaNs < 0);
  };
  const orderOf = ({ kind }: ChangeCause): number =>
    SUSPECT_ORDER.includes(kind) ? SUSPECT_ORDER.indexOf(kind) : SUSPECT_ORDER.length;
  return causes.toSorted(
    (a, b) => tierOf(a) - tierOf(b) || Math.abs(b.deltaNs ?? 0) - Math.abs(a.deltaNs ?? 0) || orderOf(a) - orderOf(b),
  );
}

export function judgedTime({ judgedBy, times }: Pick<Comparison, 'judgedBy' | 'times'>): TimeChange | undefined {
  return judgedBy && times[judgedBy];
}

/** The median step is in the headline where only steps are compared, or where it did not move as the whole did. */
function stepSentence({ steps, times: { step } }: Omit<Comparison, 'headline'>, whole: TimeChange): string {
  if (!step || (!steps?.compared && (step.trend === 'same' || step.trend === whole.trend))) return '';
  return ` The median step takes ${durationsText(step)}.`;
}

function headlineOf(comparison: Omit<Comparison, 'headline'>): string {
  const { causes, warnings, of, judgedBy, steps } = comparison;
  const [first] = causes;
  if (of === 'binaries') return first?.summary ?? 'The kernels of A and B are built alike.';
  const whole = judgedTime(comparison);
  // Another GPU voids a check, but is a true cause.
  const voidingWarning = warnings.find(({ voidsTimes, code }) => voidsTimes && code !== 'gpu');
  if (voidingWarning || !whole)
    return `The runs are not alike, so their times prove nothing. ${voidingWarning?.text ?? ''}`.trim();
  const over = steps?.compared ? `Over ${counted(steps.compared, 'step')} of each, ` : '';
  const subject = over + (judgedBy === 'work' ? 'B is' : "B's kernels are");
  const step = stepSentence(comparison, whole);
  if (whole.trend !== 'same') {
    const isExplained = Number(first?.deltaNs) * whole.deltaNs > 0 && first.kind !== 'start-up';
    return `${subject} ${changeInWords(whole)}.${step} ${isExplained ? first.summary : 'No single cause stands out from the noise.'}`;
  }
  const isNotable = Math.abs(first?.deltaNs ?? 0) >= NOTABLE_SHARE * whole.beforeNs;
  return `${subject} within the noise of ${judgedBy === 'work' ? 'A' : "A's"} (${intervalText(whole)}).${step}${isNotable ? ` ${first.summary}` : ''}`;
}

/** Where `plan` has windows, the subjects are those of its steps. */
export function compareSubjects(subjects: Both<Subject>, plan?: StepPlan): Comparison {
  const runs = ofBoth(subjects, ({ run }) => run);
  const reports = runs && mapBoth(runs, ({ report }) => report);
  const allowance = reports ? kernelAllowance(mapBoth(reports, ({ devices }) => devices)) : 0;
  const context = { runs, allowance, sources: new SourcePairs(subjects) };
  const compared = pairKernels(mapBoth(subjects, ({ kernels }) => kernels))
    .map((pair) => compareKernel(pair, context))
    .sort((a, b) => largestChangeFirst(a.change, b.change));
  const times: Comparison['times'] = runs ? runTimes(runs, compared, allowance) : {};
  if (plan && times.work) times.step = stepChange(plan, allowance);
  const judgedBy = (['work', 'kernels'] as const).find((key) => times[key]);
  const causes = [
    ...kernelCauses(compared, reports),
    ...(runs && reports ? runCauses(reports, comparableUsage(runs), times) : hostCauses(subjects)),
  ]
    // A host that runs ahead makes its calls for other steps than those that the GPU runs meanwhile.
    .filter(({ kind }) => !(plan?.windows && kind === 'call-count'))
    .map((cause) =>
      cause.advice && reports ? { ...cause, advice: inVendorWords(cause.advice, reports.after.devices) } : cause,
    );
  const kernels = compared.map(({ change }) => change);
  const comparison: Omit<Comparison, 'headline'> = {
    schema: 1,
    of: runs ? 'runs' : 'binaries',
    ...mapBoth(subjects, sideOf),
    judgedBy,
    steps: plan && comparedSteps(plan),
    times,
    causes: ranked(causes, judgedTime({ judgedBy, times })),
    kernels: runs ? kernels : kernels.toSorted((a, b) => Number(!a.cause) - Number(!b.cause)),
    warnings: [...(reports ? comparabilityWarnings(reports, compared) : []), ...stepWarnings(plan)],
  };
  return { headline: headlineOf(comparison), ...comparison };
}
