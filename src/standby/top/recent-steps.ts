/** The step time of a program that is still running. */

import { steadyMedianNs } from '../../analysis/steps/slow-steps.ts';
import { stepList, stepsSummary } from '../../analysis/steps/steps.ts';
import type { ProfileStore } from '../../profile/store.ts';
import { WORK_TABLES } from '../../profile/tables.ts';

/** The step time is the median over this long, or over this many steps if those take longer. */
export const RECENT_STEPS = { ns: 3e9, steps: 5 };
/** Work that was launched before the first segment has no call, and would be put in the wrong order. */
const HAS_ITS_CALL = 'coalesce(correlation >= (SELECT min(correlation) FROM whole.calls), true)';

export async function recentStepNs(whole: ProfileStore, settledNs: number): Promise<number | undefined> {
  const store = whole.narrowed(Object.fromEntries(WORK_TABLES.map((table) => [table, HAS_ITS_CALL])));
  try {
    const steps = await stepsSummary(store);
    const all = await stepList(store);
    // Very many steps are listed only in groups.
    if (!steps || all.length < steps.count) return steps?.medianNs;
    const sinceNs = settledNs - Math.max(RECENT_STEPS.ns, RECENT_STEPS.steps * steps.medianNs);
    const recent = all.filter(({ startNs }) => startNs >= sinceNs);
    return steadyMedianNs(recent, steps.basis === 'range' && steps.steady.toNs < settledNs);
  } finally {
    store.close();
  }
}
