/** Splitting steps into parts reads their events again, so a very long run has that done only for some of its periods. */

import { medianOf, unique } from '../../base/collections.ts';
import type { Period } from '../../profile/periods.ts';
import type { StepRows } from './step-rows.ts';

const MOST_PERIODS = 4;
/** With fewer rows to a period, too many would straddle its ends. */
const FEWEST_ROWS_IN_A_PERIOD = 20;

/** The first period, the middle one, and those whose steps lose the most time, in order. */
export function periodsToMeasure(periods: Period[], rows: StepRows): Period[] {
  const { startsNs } = rows;
  if (periods.length <= MOST_PERIODS || startsNs.length < FEWEST_ROWS_IN_A_PERIOD * periods.length) return periods;
  const durationsNs = startsNs.map((startNs, row) => rows.endOf(row) - startNs);
  const medianNs = medianOf(durationsNs);
  const lostNs = periods.map(() => 0);
  for (let row = 0, period = 0; row < startsNs.length; row++) {
    while (period + 1 < periods.length && startsNs[row] > periods[period].lastNs) period += 1;
    lostNs[period] += Math.max(0, durationsNs[row] - medianNs);
  }
  const worstFirst = [...periods.keys()].sort((a, b) => lostNs[b] - lostNs[a]);
  const chosen = unique([0, periods.length >> 1, ...worstFirst]).slice(0, MOST_PERIODS);
  return periods.filter((_, index) => chosen.includes(index));
}
