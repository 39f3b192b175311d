/** Judges a comparison against limits. A slowdown fails if it is over its limit and stands out from the noise. */

import { HotwarpError } from '../../base/errors.ts';
import { counted, formatShare } from '../../base/format.ts';
import { ofBoth } from './both.ts';
import { isBuildKnown, unoptimisedBy } from './build-suspects.ts';
import { judgedTime } from './compare.ts';
import type { CheckItem, CheckLimits, CheckResult, Comparison, KernelChange, Outcome, TimeChange } from './types.ts';
import { changeInWords, durationsText, intervalText, someNames } from './wording.ts';

const DEFAULT_LIMITS: Omit<CheckLimits, 'maxKernelSlowdown'> = {
  maxSlowdown: 0.05,
  minKernelShare: 0.01,
  allowSpills: false,
  allowDebug: false,
};

/** A slowdown within the noise is inconclusive only if it is at least this long, and this share of the whole. */
const LEAST_DOUBT_NS = 1e6;
const LEAST_DOUBT_SHARE = 0.02;

function limitText(limit: number): string {
  return `${Number((limit * 100).toPrecision(6))}%`;
}

function isOver({ relative = Infinity, deltaNs }: TimeChange, limit: number): boolean {
  return deltaNs > 0 && relative > limit;
}

/** `isCounted` says that more work, which is counted exactly, bears the change out. */
function timeItem(
  what: string,
  time: TimeChange,
  limit: number,
  leastDoubtNs: number,
  hasMoreWork: boolean,
): Omit<CheckItem, 'check'> {
  const figures = `${durationsText(time)}, ${intervalText(time)}; limit ${limitText(limit)}`;
  if (!isOver(time, limit)) return { outcome: 'pass', text: `${what} is within its limit (${figures}).` };
  if (time.trend === 'slower' || (hasMoreWork && time.deltaNs >= leastDoubtNs))
    return { outcome: 'regression', text: `${what} is ${changeInWords(time)} (${figures}).` };
  if (time.deltaNs < leastDoubtNs) return { outcome: 'pass', text: `${what} is within the noise (${figures}).` };
  return {
    outcome: 'inconclusive',
    text: `${what} is over its limit, but within the noise (${figures}). Record both again.`,
  };
}

function grew(amounts: Partial<Record<'before' | 'after', number>>, limit: number): boolean {
  return Number(amounts.after) > Number(amounts.before) * (1 + limit);
}

/** Whether only the speed of unchanged memcpys puts the run over its limit. That speed is the machine's, and noisy. */
function isOverByCopiesAlone({ times: { copies }, causes }: Comparison, whole: TimeChange, limit: number): boolean {
  const areUnchanged = copies?.trend === 'same' && causes.every(({ kind }) => kind !== 'copies' && kind !== 'overlap');
  return areUnchanged && whole.deltaNs - copies.deltaNs <= limit * whole.beforeNs;
}

function wholeItems(comparison: Comparison, whole: TimeChange, limits: CheckLimits): CheckItem[] {
  const { before, after, judgedBy, steps, times } = comparison;
  const { maxSlowdown, maxWallSlowdown } = limits;
  const hasMoreWork = (['kernelLaunches', 'copiedBytes'] as const).some((key) =>
    grew({ before: before[key], after: after[key] }, maxSlowdown),
  );
  const run = steps?.compared ? `The time of ${counted(steps.compared, 'step')}` : 'The run, start-up aside,';
  const what = judgedBy === 'work' ? run : 'The sum of the kernels';
  const leastDoubtNs = isOverByCopiesAlone(comparison, whole, maxSlowdown) ? Infinity : LEAST_DOUBT_NS;
  const items: CheckItem[] = [{ check: 'slowdown', ...timeItem(what, whole, maxSlowdown, leastDoubtNs, hasMoreWork) }];
  // A quicker set-up can hide slower steps, which is what a longer run would show.
  const step = times.step && timeItem('The median step', times.step, maxSlowdown, Infinity, false);
  if (step?.outcome === 'regression' && items[0].outcome !== 'regression') items.push({ check: 'slowdown', ...step });
  if (maxWallSlowdown === undefined) return items;
  const wall = times.wall && timeItem('The wall time', times.wall, maxWallSlowdown, LEAST_DOUBT_NS, false);
  const isOfOtherLengths = steps?.compared && steps.before !== steps.after;
  const text = isOfOtherLengths
    ? 'Wall times of runs of different lengths are compared only with --whole.'
    : 'The wall time of A or B was not recorded.';
  return [...items, { check: 'wall-slowdown', ...(wall ?? { outcome: 'inconclusive', text }) }];
}

function kernelItems({ kernels, times }: Comparison, { maxKernelSlowdown, minKernelShare }: CheckLimits): CheckItem[] {
  const allNs = times.kernels?.afterNs ?? 0;
  const leastDoubtNs = Math.max(LEAST_DOUBT_NS, LEAST_DOUBT_SHARE * allNs);
  const items = kernels.flatMap(({ name, time, before, after }): CheckItem[] => {
    if (!time || !before || !after || time.afterNs < minKernelShare * allNs) return [];
    const hasMoreWork = grew({ before: before.launches, after: after.launches }, maxKernelSlowdown);
    return [
      {
        check: 'kernel-slowdown',
        kernel: after.name,
        ...timeItem(name, time, maxKernelSlowdown, leastDoubtNs, hasMoreWork),
      },
    ];
  });
  const unsettled = items.filter(({ outcome }) => outcome !== 'pass');
  if (unsettled.length > 0) return unsettled;
  const smallCount = kernels.filter(({ matchedBy }) => matchedBy).length - items.length;
  const smallText = smallCount > 0 ? `; ${smallCount} more under ${formatShare(minKernelShare, 1)} of kernel time` : '';
  const check = 'kernel-slowdown';
  if (items.length === 0)
    return [{ check, outcome: 'skipped', text: 'No kernel that is large enough to judge is in both runs.' }];
  const text = `No kernel is clearly more than ${limitText(maxKernelSlowdown)} slower (${counted(items.length, 'kernel')} judged${smallText}).`;
  return [{ check, outcome: 'pass', text }];
}

function namesOf(kernels: KernelChange[]): string {
  return someNames(kernels.map(({ name }) => name));
}

function spillItem({ kernels }: Comparison): CheckItem {
  const withSpillCounts = kernels.filter(
    (kernel) =>
      ofBoth(kernel, ({ build }) => build?.spills) ?? (!kernel.before && kernel.after?.build?.spills !== undefined),
  );
  if (withSpillCounts.length === 0)
    return { check: 'spills', outcome: 'skipped', text: 'Spills are not known without the machine code.' };
  const worse = withSpillCounts.filter(
    ({ before, after }) => Number(after?.build?.spills) > (before?.build?.spills ?? 0),
  );
  if (worse.length === 0) return { check: 'spills', outcome: 'pass', text: 'No new register spills.' };
  const described = worse.map(
    ({ name, before, after }) => `${name} (${before?.build?.spills ?? 0} → ${after?.build?.spills})`,
  );
  return { check: 'spills', outcome: 'regression', text: `New register spills in ${someNames(described)}.` };
}

/** A debug build fails even if A is one too: its times say nothing about what ships. */
function debugItem({ kernels }: Comparison): CheckItem {
  const flagOf = ({ after }: KernelChange): string | undefined => after && unoptimisedBy(after);
  const unoptimised = kernels.filter(flagOf);
  if (unoptimised.length > 0)
    return {
      check: 'debug-build',
      outcome: 'regression',
      text: `B builds ${namesOf(unoptimised)} with ${flagOf(unoptimised[0])}.`,
    };
  return kernels.some(({ after }) => after && isBuildKnown(after))
    ? { check: 'debug-build', outcome: 'pass', text: 'B is an optimised build.' }
    : { check: 'debug-build', outcome: 'skipped', text: 'How B was built is not known without its code.' };
}

function timeItems(comparison: Comparison, limits: CheckLimits): CheckItem[] {
  if (comparison.of === 'binaries') return [{ check: 'slowdown', outcome: 'skipped', text: 'Binaries have no times.' }];
  const voidingWarnings = comparison.warnings.filter(({ voidsTimes }) => voidsTimes);
  const whole = judgedTime(comparison);
  if (whole && voidingWarnings.length === 0)
    return [...wholeItems(comparison, whole, limits), ...kernelItems(comparison, limits)];
  return [
    ...voidingWarnings.map(({ text }): CheckItem => ({ check: 'runs', outcome: 'inconclusive', text })),
    { check: 'slowdown', outcome: 'skipped', text: 'Times are not judged, since the runs are not alike.' },
  ];
}

export function checkComparison(comparison: Comparison, given: Partial<CheckLimits> = {}): CheckResult {
  const chosen = Object.entries(given).filter(([, value]) => value !== undefined);
  for (const [name, value] of chosen)
    if (!name.startsWith('allow') && !(typeof value === 'number' && value >= 0))
      throw new HotwarpError(`The limit ${name} is ${value}. It must be a share, such as 0.05 for 5%.`);
  const limits: CheckLimits = {
    ...DEFAULT_LIMITS,
    maxKernelSlowdown: given.maxSlowdown ?? DEFAULT_LIMITS.maxSlowdown,
    ...Object.fromEntries(chosen),
  };
  const items = timeItems(comparison, limits);
  if (!limits.allowSpills) items.push(spillItem(comparison));
  if (!limits.allowDebug) items.push(debugItem(comparison));
  const outcome = (['regression', 'inconclusive'] as Outcome[]).find((worst) =>
    items.some((item) => item.outcome === worst),
  );
  return { schema: 1, outcome: outcome ?? 'pass', limits, items, comparison };
}
