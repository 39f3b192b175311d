/**
 * Runs of different lengths are compared over equally many steps of each, after warm-up. Both are narrowed to those steps,
 * so that every time and count of the comparison is of the same work.
 */

import { medianOf, sumOf } from '../../base/collections.ts';
import { counted, formatCount, formatDuration } from '../../base/format.ts';
import { IDLE_PARTS, type Step, type Steps } from '../steps/types.ts';
import { mapBoth, ofBoth } from './both.ts';
import { Allowance, allowedNs, timeChange } from './noise.ts';
import type { Both, ComparedSteps, ComparisonWarning, TimeChange } from './types.ts';

/** The steps of a run, and the ones of them that are compared. */
export interface RunSteps {
  summary: Steps;
  compared: Step[];
}

export interface StepPlan {
  sides: Both<RunSteps>;
  /** Absent where the runs are compared as wholes. */
  windows?: Both<{ fromNs: number; toNs: number }>;
}

const FEWEST_STEPS = 3;
/** A warm-up that takes this share of the steady steps' time would decide a comparison of the wholes. */
const LONG_WARM_UP = 0.5;
/** Runs whose launches agree this closely did the same work, whatever was found as their steps. */
const SAME_WORK = 0.05;
/** From this factor on, counts of steps differ by more than a few steps. */
const OTHER_COUNT = 1.5;
/** The 95% margin of a median, in median deviations over the root of the count, for a normal spread. */
const MEDIAN_MARGIN = 3.64;

function countOf(steps: Step[]): number {
  return sumOf(steps, ({ count }) => count);
}

/** Without the steps that the profiler slowed. */
function timeOf(steps: Step[]): number {
  return sumOf(steps, ({ count, durationNs, reason }) => (reason === 'overhead' ? 0 : count * durationNs));
}

function factorOf({ before, after }: Both<number>): number {
  return Math.max(before / after, after / before);
}

function areSameUnit(steps: Both<Steps>): boolean {
  const launches = mapBoth(steps, ({ count, typical }) => count * typical.launches);
  return factorOf(mapBoth(steps, ({ count }) => count)) < OTHER_COUNT || factorOf(launches) > 1 + SAME_WORK;
}

/** More launches of a lone kernel are as likely to be more work as a longer run. */
function isLoneKernel({ basis, typical }: Steps): boolean {
  return basis === 'pattern' && typical.launches <= 1;
}

/** Absent unless both runs have steps that compare. `isWhole` asks for no windows. */
export function planSteps(runs: Both<{ steps?: Steps; list: Step[] }>, isWhole: boolean): StepPlan | undefined {
  const summaries = ofBoth(runs, ({ steps }) => (steps && !isLoneKernel(steps) ? steps : undefined));
  if (!summaries || !areSameUnit(summaries)) return undefined;
  const steady = mapBoth(runs, ({ list }) => list.filter(({ kind }) => kind !== 'warm-up'));
  const sidesWith = (compared: Both<Step[]>): Both<RunSteps> => ({
    before: { summary: summaries.before, compared: compared.before },
    after: { summary: summaries.after, compared: compared.after },
  });
  const hasLongWarmUp = (side: keyof Both<unknown>): boolean =>
    timeOf(runs[side].list) - timeOf(steady[side]) > LONG_WARM_UP * timeOf(steady[side]);
  const needsWindows =
    summaries.before.count !== summaries.after.count || hasLongWarmUp('before') || hasLongWarmUp('after');
  // A row of a very long run holds a power of two of steps.
  const stride = Math.max(steady.before[0].count, steady.after[0].count);
  const count = Math.floor(Math.min(countOf(steady.before), countOf(steady.after)) / stride) * stride;
  if (isWhole || !needsWindows || count < FEWEST_STEPS) return { sides: sidesWith(steady) };
  const compared = mapBoth(steady, (steps) => steps.slice(0, count / steps[0].count));
  const windowOf = (side: keyof Both<unknown>): { fromNs: number; toNs: number } => ({
    fromNs: steady[side][0].startNs,
    toNs: steady[side][compared[side].length]?.startNs ?? summaries[side].steady.toNs,
  });
  return { sides: sidesWith(compared), windows: { before: windowOf('before'), after: windowOf('after') } };
}

export function comparedSteps({ sides, windows }: StepPlan): ComparedSteps {
  return {
    ...mapBoth(sides, ({ summary }) => summary.count),
    compared: windows && countOf(sides.before.compared),
  };
}

/** How the median step changed. Absent where a profile lacks work, so that its steps' times are not the program's. */
export function stepChange({ sides }: StepPlan, kernelAllowance: number): TimeChange | undefined {
  const parts = ofBoth(sides, ({ summary }) => summary.typical.partsNs);
  if (!parts) return undefined;
  const durationsNs = mapBoth(sides, ({ compared }) => compared.map(({ durationNs }) => durationNs));
  const mediansNs = mapBoth(durationsNs, medianOf);
  const ownMarginNs = (side: keyof Both<unknown>): number => {
    const deviationNs = medianOf(durationsNs[side].map((ns) => Math.abs(ns - mediansNs[side])));
    return (MEDIAN_MARGIN * deviationNs) / Math.sqrt(durationsNs[side].length);
  };
  const kernelNs = mapBoth(parts, ({ compute, communication }) => compute + communication);
  const copyNs = mapBoth(parts, ({ copies }) => copies);
  const idleNs = mapBoth(parts, (all) => sumOf(IDLE_PARTS, (part) => all[part]));
  return timeChange(
    mediansNs,
    ownMarginNs('before'),
    ownMarginNs('after'),
    allowedNs(kernelAllowance, kernelNs),
    allowedNs(Allowance.copies, copyNs),
    allowedNs(Allowance.host, idleNs),
  );
}

export function stepWarnings(plan: StepPlan | undefined): ComparisonWarning[] {
  if (!plan?.windows) return [];
  const { before, after, compared = 0 } = comparedSteps(plan);
  const warmUps = mapBoth(plan.sides, ({ summary: { slow } }) =>
    formatDuration(sumOf(slow, ({ kind, count, meanNs }) => (kind === 'warm-up' ? count * meanNs : 0))),
  );
  const reason =
    before === after
      ? `Warm-up takes ${warmUps.before} in A and ${warmUps.after} in B`
      : `A has ${counted(before, 'step')} and B ${formatCount(after)}`;
  const text = `${reason}, so only the first ${formatCount(compared)} steps after warm-up are compared. --whole compares all.`;
  return [{ code: 'steps-only', text, voidsTimes: false }];
}
