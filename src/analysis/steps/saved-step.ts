/** Finds, among a window's steps, the slow one for which the collector saved it. */

import { derivedTable } from '../../profile/derived/table.ts';
import type { ProfileStore } from '../../profile/store.ts';
import type { ProcessIndex } from '../../profile/tables.ts';
import { savedMarkOf } from '../../profile/window.ts';
import { shortName } from '../kernels/names.ts';
import { rangeAt } from './range-cuts.ts';
import { savedStepAmong } from './slow-steps.ts';
import { laneSummaryOf, stepList, stepsSummary } from './steps.ts';
import type { SavedStep } from './types.ts';

async function stepOf(store: ProfileStore, process: ProcessIndex): Promise<SavedStep['step']> {
  const [steps, list] = await Promise.all([laneSummaryOf(store, process), stepList(store, process)]);
  const step = savedStepAmong(list, store.facts.processes[process]);
  if (!steps || !step) return undefined;
  const { number, durationNs, hostStartNs } = step;
  const range = steps.range === undefined ? undefined : await rangeAt(store, process, hostStartNs, steps.range);
  return { number, durationNs, medianNs: steps.medianNs, range };
}

/** Of ranks that were slow together, it is that of the one whose steps the report shows. */
const savedStep = derivedTable<SavedStep | undefined>('saved-step', async (store) => {
  const { processes } = store.facts;
  const shown = (await stepsSummary(store))?.process ?? -1;
  const process = savedMarkOf(processes[shown]) ? shown : processes.findIndex(savedMarkOf);
  const mark = savedMarkOf(processes[process]);
  const { rank } = processes[process];
  return mark && { ...mark, kernel: shortName(mark.kernel), rank, step: await stepOf(store, process) };
});

export async function savedStepOf(store: ProfileStore): Promise<SavedStep | undefined> {
  return store.facts.processes.some(savedMarkOf) ? savedStep(store) : undefined;
}
