/** Finds, among a window's steps, the slow one for which the collector saved it. */

import { maxBy } from '../../base/collections.ts';
import { derivedTable } from '../../profile/derived/table.ts';
import type { ProfileStore } from '../../profile/store.ts';
import type { ProcessIndex } from '../../profile/tables.ts';
import { shortName } from '../kernels/names.ts';
import { rangeAt } from './range-cuts.ts';
import { laneSummaryOf, stepList, stepsSummary } from './steps.ts';
import type { SavedStep } from './types.ts';

async function stepDuring(
  store: ProfileStore,
  process: ProcessIndex,
  fromNs: number,
  toNs: number,
): Promise<SavedStep['step']> {
  const [steps, list] = await Promise.all([laneSummaryOf(store, process), stepList(store, process)]);
  const during = list.filter(({ startNs, durationNs }) => startNs < toNs && startNs + durationNs > fromNs);
  const slowest = maxBy(during, ({ durationNs }) => durationNs);
  // A row that stands for several steps has only their mean.
  if (!steps || !slowest || slowest.kind === 'typical' || slowest.count > 1) return undefined;
  const { number, durationNs, hostStartNs } = slowest;
  const range = steps.range === undefined ? undefined : await rangeAt(store, process, hostStartNs, steps.range);
  return { number, durationNs, medianNs: steps.medianNs, range };
}

/** Of ranks that were slow together, it is that of the one whose steps the report shows. */
const savedStep = derivedTable<SavedStep | undefined>('saved-step', async (store) => {
  const marked = store.facts.processes.flatMap(({ window, rank }, process) => {
    const mark = window?.cause === 'slow-step' ? window.slowSteps.at(-1) : undefined;
    return mark ? [{ process, rank, mark }] : [];
  });
  const shown = (await stepsSummary(store))?.process;
  const { process, rank, mark } = marked.find((each) => each.process === shown) ?? marked[0];
  const step = await stepDuring(store, process, mark.startNs, mark.startNs + mark.durationNs);
  return { ...mark, kernel: shortName(mark.kernel), rank, step };
});

export async function savedStepOf(store: ProfileStore): Promise<SavedStep | undefined> {
  const isMarked = store.facts.processes.some(
    ({ window }) => window?.cause === 'slow-step' && window.slowSteps.length > 0,
  );
  return isMarked ? savedStep(store) : undefined;
}
