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

/** A doubt about less time than this, or about less than this share of the whole, holds nothing up. */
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
  isCounted: boolean,
): Omit<CheckItem, 'check'> {
  const figures = `${durationsText(time)}, ${intervalText(time)}; limit ${limitText(limit)}`;
  if (!isOver(time, limit)) return { outcome: 'pass', text: `${what} is within its limit (${figures}).` };
  if (time.trend === 'slower' || (isCounted && time.deltaNs >= leastDoubtNs))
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

/** The speed of the very same copies is the machine's doing, and varies far more than any usual limit. */
function isOverByCopiesAlone({ times: { copies }, causes }: Comparison, whole: TimeChange, limit: number): boolean {
  const areAlike = copies?.trend === 'same' && causes.every(({ kind }) => kind !== 'copies' && kind !== 'overlap');
  return areAlike && whole.deltaNs - copies.deltaNs <= limit * whole.beforeNs;
}

function wholeItems(comparison: Comparison, whole: TimeChange, limits: CheckLimits): CheckItem[] {
  const { before, after, judgedBy, times } = comparison;
  const { maxSlowdown, maxWallSlowdown } = limits;
  const isCounted = (['kernelLaunches', 'copiedBytes'] as const).some((key) =>
    grew({ before: before[key], after: after[key] }, maxSlowdown),
  );
  const what = judgedBy === 'work' ? 'The run, start-up aside,' : 'The sum of the kernels';
  const leastDoubtNs = isOverByCopiesAlone(comparison, whole, maxSlowdown) ? Infinity : LEAST_DOUBT_NS;
  const items: CheckItem[] = [{ check: 'slowdown', ...timeItem(what, whole, maxSlowdown, leastDoubtNs, isCounted) }];
  if (maxWallSlowdown === undefined) return items;
  const wall = times.wall && timeItem('The wall time', times.wall, maxWallSlowdown, LEAST_DOUBT_NS, false);
  const lacking = { outcome: 'inconclusive', text: 'The wall time of A or B was not recorded.' } as const;
  return [...items, { check: 'wall-slowdown', ...(wall ?? lacking) }];
}

function kernelItems({ kernels, times }: Comparison, { maxKernelSlowdown, minKernelShare }: CheckLimits): CheckItem[] {
  const allNs = times.kernels?.afterNs ?? 0;
  const leastDoubtNs = Math.max(LEAST_DOUBT_NS, LEAST_DOUBT_SHARE * allNs);
  const items = kernels.flatMap(({ name, time, before, after }): CheckItem[] => {
    if (!time || !before || !after || time.afterNs < minKernelShare * allNs) return [];
    const isCounted = grew({ before: before.launches, after: after.launches }, maxKernelSlowdown);
    return [
      {
        check: 'kernel-slowdown',
        kernel: after.name,
        ...timeItem(name, time, maxKernelSlowdown, leastDoubtNs, isCounted),
      },
    ];
  });
  const unsettled = items.filter(({ outcome }) => outcome !== 'pass');
  if (unsettled.length > 0) return unsettled;
  const small = kernels.filter(({ matchedBy }) => matchedBy).length - items.length;
  const aside = small > 0 ? `; ${small} more under ${formatShare(minKernelShare, 1)} of kernel time` : '';
  return [
    items.length > 0
      ? {
          check: 'kernel-slowdown',
          outcome: 'pass',
          text: `No kernel is clearly more than ${limitText(maxKernelSlowdown)} slower (${counted(items.length, 'kernel')} judged${aside}).`,
        }
      : {
          check: 'kernel-slowdown',
          outcome: 'skipped',
          text: 'No kernel that is large enough to judge is in both runs.',
        },
  ];
}

function namesOf(kernels: KernelChange[]): string {
  return someNames(kernels.map(({ name }) => name));
}

function spillItem({ kernels }: Comparison): CheckItem {
  const known = kernels.filter(
    (kernel) =>
      ofBoth(kernel, ({ build }) => build?.spills) ?? (!kernel.before && kernel.after?.build?.spills !== undefined),
  );
  if (known.length === 0)
    return { check: 'spills', outcome: 'skipped', text: 'Spills are not known without the machine code.' };
  const worse = known.filter(({ before, after }) => Number(after?.build?.spills) > (before?.build?.spills ?? 0));
  if (worse.length === 0) return { check: 'spills', outcome: 'pass', text: 'No new register spills.' };
  const described = worse.map(
    ({ name, before, after }) => `${name} (${before?.build?.spills ?? 0} → ${after?.build?.spills})`,
  );
  return { check: 'spills', outcome: 'regression', text: `New register spills in ${someNames(described)}.` };
}

/** A debug build fails even if A is one too: its times say nothing about what ships. */
function debugItem({ kernels }: Comparison): CheckItem {
  const flagOf = ({ after }: KernelChange): string | undefined => after && unoptimisedBy(after);
  const slow = kernels.filter(flagOf);
  if (slow.length > 0)
    return { check: 'debug-build', outcome: 'regression', text: `B builds ${namesOf(slow)} with ${flagOf(slow[0])}.` };
  return kernels.some(({ after }) => after && isBuildKnown(after))
    ? { check: 'debug-build', outcome: 'pass', text: 'B is an optimised build.' }
    : { check: 'debug-build', outcome: 'skipped', text: 'How B was built is not known without its code.' };
}

function timeItems(comparison: Comparison, limits: CheckLimits): CheckItem[] {
  if (comparison.of === 'binaries') return [{ check: 'slowdown', outcome: 'skipped', text: 'Binaries have no times.' }];
  const flaws = comparison.warnings.filter(({ voidsTimes }) => voidsTimes);
  const whole = judgedTime(comparison);
  if (whole && flaws.length === 0)
    return [...wholeItems(comparison, whole, limits), ...kernelItems(comparison, limits)];
  return [
    ...flaws.map(({ text }): CheckItem => ({ check: 'runs', outcome: 'inconclusive', text })),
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
  const items = [
    ...timeItems(comparison, limits),
    ...(limits.allowSpills ? [] : [spillItem(comparison)]),
    ...(limits.allowDebug ? [] : [debugItem(comparison)]),
  ];
  const outcome = (['regression', 'inconclusive'] as Outcome[]).find((worst) =>
    items.some((item) => item.outcome === worst),
  );
  return { schema: 1, outcome: outcome ?? 'pass', limits, items, comparison };
}
