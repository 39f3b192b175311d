/** `report --section steps`. */

import { counted, formatDuration } from '../../base/format.ts';
import { type Table, table } from '../../base/table.ts';
import { countColumn, durationColumn, shareColumn, textColumn } from '../report/columns.ts';
import { defineSection } from '../report/section.ts';
import type { Report } from '../report/types.ts';
import { savedStepOf } from './saved-step.ts';
import { stepsSummary } from './steps.ts';
import type { RankSteps, SavedStep, SlowSteps, Steps } from './types.ts';
import {
  basisText,
  idleNsOf,
  largestParts,
  NO_STEPS,
  PART_TEXTS,
  type PartTime,
  reasonText,
  whichStepsText,
} from './wording.ts';

declare module '../report/types.ts' {
  interface Report {
    /** Absent where nothing repeats. */
    steps?: Steps;
    /** Present where the profile was saved for a slow step. */
    slowStep?: SavedStep;
  }
}

/** A smaller part of a step is not listed. */
const LEAST_SHARE = 0.001;

/** The mean is given if slow steps raise it by this share. */
const NOTABLY_SKEWED = 0.05;

function timesTable(steps: Steps): Table {
  return table<Steps>(
    [
      countColumn('Steps', 'count', ({ count }) => count),
      countColumn('Warm-up', 'warm_up_count', ({ warmUpCount }) => warmUpCount),
      durationColumn('Median', 'median_ns', ({ medianNs }) => medianNs),
      durationColumn('p99', 'p99_ns', ({ p99Ns }) => p99Ns),
      durationColumn('Slowest', 'max_ns', ({ maxNs }) => maxNs),
      textColumn('Found', undefined, basisText),
      { key: 'basis', value: ({ basis }) => basis },
    ],
    [steps],
  );
}

export function partsTable(steps: Steps): Table {
  return table<PartTime>(
    [
      durationColumn('Time', 'time_ns', ({ timeNs }) => timeNs),
      shareColumn('Share', 'share', ({ share }) => share),
      textColumn('Part of a typical step', 'part', ({ part }) => PART_TEXTS[part]),
    ],
    largestParts(steps, LEAST_SHARE),
  );
}

function slowTable(steps: Steps): Table {
  return table<SlowSteps>(
    [
      textColumn('Slow', 'steps', (slow) => whichStepsText(slow) + (slow.kind === 'warm-up' ? ' (warm-up)' : '')),
      durationColumn('Mean', 'mean_ns', ({ meanNs }) => meanNs),
      durationColumn('Excess', 'excess_ns', ({ excessNs }) => excessNs),
      textColumn('Spent', 'reason', (slow) => reasonText(slow, steps)),
      { key: 'file', value: ({ file }) => file },
      { key: 'line', value: ({ line }) => line },
    ],
    steps.slow,
  );
}

export function rankName({ rank, pid }: RankSteps): string {
  return rank === undefined ? `pid ${pid}` : `rank ${rank}`;
}

export function ranksTable({ ranks = [] }: Steps): Table {
  return table<RankSteps>(
    [
      textColumn('Process', 'process', rankName),
      countColumn('Steps', 'count', ({ count }) => count),
      durationColumn('Median', 'median_ns', ({ medianNs }) => medianNs),
      durationColumn('p99', 'p99_ns', ({ p99Ns }) => p99Ns),
      durationColumn('Slowest', 'max_ns', ({ maxNs }) => maxNs),
      durationColumn('Compute', 'compute_ns', ({ typical }) => typical.partsNs?.compute),
      durationColumn('Communication', 'communication_ns', ({ typical }) => typical.partsNs?.communication),
      durationColumn('Idle', 'idle_ns', ({ typical: { partsNs } }) => partsNs && idleNsOf(partsNs)),
    ],
    ranks,
  );
}

/** What a typical step is, and whose. */
export function typicalText({ count, warmUpCount, typical, steady, microBatches, ranks, process }: Steps): string {
  const own = ranks?.find((rank) => rank.process === process);
  const held = typical.launches > 0 ? ` and has ${counted(typical.launches, 'kernel')}` : '';
  const passes = microBatches ? `, in ${microBatches} micro-batches` : '';
  const isSkewed = steady.meanNs > typical.durationNs * (1 + NOTABLY_SKEWED);
  const mean = isSkewed
    ? ` With the slow ones, the mean${warmUpCount > 0 ? ' after warm-up' : ''} is ${formatDuration(steady.meanNs)}.`
    : '';
  const lack =
    !typical.partsNs && held
      ? " Some of the GPU's work is not in this profile or selection, so its time is not split into parts."
      : '';
  return `${count === 1 ? 'The' : 'A typical'} step${own ? ` of ${rankName(own)}` : ''} takes ${formatDuration(typical.durationNs)}${held}${passes}.${mean}${lack}`;
}

function stepTables({ steps }: Pick<Report, 'steps'>): Table[] {
  return steps ? [timesTable(steps), partsTable(steps), slowTable(steps), ranksTable(steps)] : [];
}

export const stepsSection = defineSection({
  heading: 'Steps',
  provides: { steps: ({ store }) => stepsSummary(store), slowStep: ({ store }) => savedStepOf(store) },
  reads: ['steps'],
  tables: stepTables,
  whenEmpty: NO_STEPS,
  footnote: ({ steps }) => steps && typicalText(steps),
});
