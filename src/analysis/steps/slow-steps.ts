/** Tells warm-up and slow steps from typical ones, and says what they do differently. */

import { groupBy, maxBy, medianOf, sumOf, Tally } from '../../base/collections.ts';
import type { ProcessInfo } from '../../profile/manifest.ts';
import { sqlNumber } from '../../profile/sql.ts';
import type { ProfileStore } from '../../profile/store.ts';
import { savedMarkOf } from '../../profile/window.ts';
import { siteKey } from '../host/origins.ts';
import { shortName } from '../kernels/names.ts';
import type { HostSite } from './host-stretches.ts';
import { isInLane, type Lane, type Omissions } from './lanes.ts';
import type { MakeUp } from './make-up.ts';
import type { StepRows } from './step-rows.ts';
import {
  IDLE_PARTS,
  type SlowReason,
  type SlowSteps,
  STEP_PARTS,
  type Step,
  type StepPart,
  type StepParts,
  type TypicalStep,
} from './types.ts';

/** A slow step exceeds the median by this share of it, by this many median deviations, and by more than a host jitters. */
const SLOW = { share: 0.2, deviations: 6, leastNs: 50_000 };
/** Fewer steps than this have no usual time to differ from. */
const FEWEST_STEPS = 3;
/** With this share of launches more, a step's launching takes longer because there is more of it. */
const MORE_LAUNCHES = 0.2;
/** The parts that grow with the number of launches. */
const OF_LAUNCHING: readonly StepPart[] = [
  'compute',
  'launch',
  'queued',
  'synchronization',
  'host',
  'overhead',
  'unexplained',
];
/** Kernels are compared between this many steps of each kind. */
const COMPARED_STEPS = 10;
/** A place is named if the host spent this share of the time there. */
const LEAST_SITE_SHARE = 0.3;

function partsWith(read: (part: StepPart, column: number) => number): StepParts {
  return Object.fromEntries(STEP_PARTS.map((part, column) => [part, Math.round(read(part, column))])) as StepParts;
}

/** All steps, as typical ones. */
export function stepsOf(rows: StepRows, makeUp: MakeUp, hasParts: boolean): Step[] {
  return rows.startsNs.map((startNs, row) => {
    const count = rows.countIn(row);
    const isMeasured = makeUp.isMeasured(row);
    return {
      number: row * rows.stepsInARow + 1,
      count,
      startNs,
      hostStartNs: Number.isNaN(rows.hostStartsNs[row]) ? undefined : rows.hostStartsNs[row],
      durationNs: Math.round((rows.endOf(row) - startNs) / count),
      launches: isMeasured ? makeUp.launches[row] / count : undefined,
      partsNs:
        hasParts && isMeasured
          ? partsWith((_, column) => makeUp.partsNs[row * STEP_PARTS.length + column] / count)
          : undefined,
      kind: 'typical',
    };
  });
}

function countOf(steps: Step[]): number {
  return sumOf(steps, ({ count }) => count);
}

function meanOf(steps: Step[], read: (step: Step) => number): number {
  return sumOf(steps, (step) => step.count * read(step)) / countOf(steps);
}

/** A step's time beyond the typical one's, by reason. */
function excessesOf(step: Step, typical: TypicalStep): Tally<SlowReason> {
  const moreShare = (step.launches ?? 0) / (typical.launches || 1) - 1;
  const hasMore = typical.launches > 0 && moreShare > MORE_LAUNCHES;
  const excesses = new Tally<SlowReason>();
  if (!step.partsNs || !typical.partsNs) {
    excesses.add('unknown', step.durationNs - typical.durationNs);
    return excesses;
  }
  for (const part of STEP_PARTS) {
    const excessNs = step.partsNs[part] - typical.partsNs[part];
    // More launches explain as much idle time as so many typical ones have. What exceeds that has another reason.
    const expectedNs = part === 'compute' ? excessNs : Math.min(excessNs, typical.partsNs[part] * moreShare);
    const ofMoreNs = hasMore && OF_LAUNCHING.includes(part) ? expectedNs : 0;
    excesses.add(part === 'compute' ? 'slower-kernels' : part, excessNs - ofMoreNs);
    if (hasMore) excesses.add('more-kernels', ofMoreNs);
  }
  return excesses;
}

/** Sets each step's kind and reason. The typical step leaves out those that are unusually quick, and a last one that is not whole. */
export function classify(steps: Step[], isLastWhole: boolean, { lacksStart, isWarm }: Omissions): TypicalStep {
  const durationsNs = steps.map(({ durationNs }) => durationNs);
  const medianNs = medianOf(durationsNs);
  const deviationNs = medianOf(durationsNs.map((ns) => Math.abs(ns - medianNs)));
  const leastMarginNs = Math.max(medianNs * SLOW.share, SLOW.leastNs);
  const marginNs = Math.max(leastMarginNs, deviationNs * SLOW.deviations);
  const usualLaunches = medianOf(steps.flatMap(({ launches }) => launches ?? []));
  // A step with more work in it, such as an evaluation, is slow however much the others vary.
  const marginOf = ({ launches = 0 }: Step): number =>
    launches > usualLaunches * (1 + MORE_LAUNCHES) ? leastMarginNs : marginNs;
  const isSlow = (step: Step): boolean => steps.length >= FEWEST_STEPS && step.durationNs > medianNs + marginOf(step);
  const usual = steps.filter((step) => !isSlow(step));
  const finished = isLastWhole || usual.length === 1 ? usual : usual.filter((step) => step !== steps.at(-1));
  const near = finished.filter(({ durationNs }) => durationNs >= medianNs - marginNs);
  const measured = near.filter(({ launches }) => launches !== undefined);
  const whole = measured.length > 0 ? measured : finished;
  const typical: TypicalStep = {
    count: countOf(usual),
    durationNs: Math.round(meanOf(whole, ({ durationNs }) => durationNs)),
    launches: Math.round(usualLaunches),
    partsNs: whole.every(({ partsNs }) => partsNs)
      ? partsWith((part) => meanOf(whole, ({ partsNs }) => partsNs?.[part] ?? 0))
      : undefined,
  };
  let isWarmingUp = !isWarm;
  for (const step of steps) {
    step.reason = isSlow(step) ? excessesOf(step, typical).largest() : undefined;
    const setsUp = step.reason === 'compilation' || step.reason === 'allocation';
    isWarmingUp &&= step.reason !== undefined && (setsUp || !lacksStart);
    if (step.reason) step.kind = isWarmingUp ? 'warm-up' : 'slow';
  }
  return typical;
}

/** The median as a script would measure it, without warm-up and without the steps that hold other work. */
export function steadyMedianNs(steps: Step[], isLastWhole: boolean): number | undefined {
  const own = steps
    .slice(0, isLastWhole ? undefined : -1)
    .filter(({ kind, reason }) => kind !== 'warm-up' && reason !== 'more-kernels');
  return own.length > 0 ? Math.round(medianOf(own.map(({ durationNs }) => durationNs))) : undefined;
}

/** The place that has most of the time, with its operator if one has most of that. */
function siteOf(times: [HostSite, number][], explainedNs: number): HostSite | undefined {
  const timeOf = (some: [HostSite, number][]): number => sumOf(some, ([, ns]) => ns);
  const place = maxBy(groupBy(times, ([site]) => siteKey(site)).values(), timeOf);
  if (!place || timeOf(place) < explainedNs * LEAST_SITE_SHARE) return undefined;
  const ofOperator = maxBy(groupBy(place, ([{ operator }]) => operator).values(), timeOf) ?? place;
  const [[site]] = ofOperator;
  return timeOf(ofOperator) > timeOf(place) / 2 ? site : { ...site, operator: undefined };
}

/** Each kernel's time in a step, from a few of some steps. */
async function kernelTimes(store: ProfileStore, lane: Lane, steps: Step[]): Promise<Map<string, number>> {
  const stride = Math.ceil(steps.length / COMPARED_STEPS);
  const few = steps.filter((_, index) => index % stride === 0);
  const during = few.map(
    ({ startNs, durationNs, count }) =>
      `(start_ns >= ${sqlNumber(startNs)} AND start_ns < ${sqlNumber(startNs + durationNs * count)})`,
  );
  const rows = await store.rowsIfAny<{ name: string; timeNs: number }>(
    'kernels',
    `SELECT name, sum(duration_ns) AS timeNs FROM kernels
    WHERE ${isInLane(lane)} AND name IS NOT NULL AND duration_ns IS NOT NULL AND (${during.join(' OR ')}) GROUP BY name ORDER BY name`,
  );
  return new Map(rows.map(({ name, timeNs }) => [name, timeNs / countOf(few)]));
}

/** Names the kernel that adds most. Steps whose added time is mostly in kernels that typical steps lack run other kernels. */
async function compareKernels(
  store: ProfileStore,
  lane: Lane,
  steps: Step[],
  groups: Step[][],
): Promise<(string | undefined)[]> {
  const isOfKernels = ([{ reason }]: Step[]): boolean => reason === 'more-kernels' || reason === 'slower-kernels';
  if (!groups.some(isOfKernels)) return [];
  const usual = await kernelTimes(
    store,
    lane,
    steps.filter(({ kind }) => kind === 'typical'),
  );
  return Promise.all(
    groups.map(async (group) => {
      if (!isOfKernels(group)) return undefined;
      const added = [...(await kernelTimes(store, lane, group))]
        .map(([name, ns]) => ({ name, ns: ns - (usual.get(name) ?? 0) }))
        .filter(({ ns }) => ns > 0);
      const others = added.filter(({ name }) => !usual.has(name));
      const isOther =
        group[0].reason === 'slower-kernels' && sumOf(others, ({ ns }) => ns) > sumOf(added, ({ ns }) => ns) / 2;
      if (isOther) for (const step of group) step.reason = 'other-kernels';
      const most = maxBy(isOther ? others : added, ({ ns }) => ns);
      return most && shortName(most.name);
    }),
  );
}

/** The slow step during the delay for which a process's ring was saved. A row of several steps has only their mean. */
export function savedStepAmong(steps: Step[], process?: ProcessInfo): Step | undefined {
  const mark = savedMarkOf(process);
  if (!mark) return undefined;
  const during = steps.filter(
    ({ startNs, durationNs }) => startNs < mark.startNs + mark.durationNs && startNs + durationNs > mark.startNs,
  );
  const slowest = maxBy(during, ({ durationNs }) => durationNs);
  return slowest?.kind !== 'typical' && slowest?.count === 1 ? slowest : undefined;
}

export async function slowGroups(
  store: ProfileStore,
  lane: Lane,
  steps: Step[],
  typical: TypicalStep,
  makeUp: MakeUp,
): Promise<SlowSteps[]> {
  const rowOf = new Map(steps.map((step, row) => [step, row]));
  const unusual = steps.filter(({ kind }) => kind !== 'typical');
  const saved = savedStepAmong(steps, store.facts.processes[lane.process]);
  const groups = [...groupBy(unusual, (step) => (step === saved ? 'saved' : `${step.kind} ${step.reason}`)).values()];
  const kernels = await compareKernels(store, lane, steps, groups);
  const described = groups.map((group, index): SlowSteps => {
    const { kind, reason = 'unknown', number: first } = group[0];
    const last = group[group.length - 1];
    const count = countOf(group);
    const excessKey = reason === 'other-kernels' ? 'slower-kernels' : reason;
    const part = IDLE_PARTS.find((idle) => idle === reason);
    const meanNs = meanOf(group, ({ durationNs }) => durationNs);
    const excessNs = Math.round((meanNs - typical.durationNs) * count);
    const addedNs = count * meanOf(group, (step) => excessesOf(step, typical).get(excessKey) ?? 0);
    const explainedNs = Math.round(Math.max(0, Math.min(excessNs, addedNs)));
    const siteTimes = part ? group.flatMap((step) => [...makeUp.sitesOf(rowOf.get(step) ?? 0, part)]) : [];
    return {
      kind: kind === 'warm-up' ? kind : 'slow',
      reason,
      count,
      first,
      last: last.number + last.count - 1,
      meanNs: Math.round(meanNs),
      excessNs,
      explainedNs,
      launches: reason === 'unknown' ? undefined : Math.round(meanOf(group, ({ launches = 0 }) => launches)),
      ...siteOf(siteTimes, explainedNs),
      kernel: kernels[index],
    };
  });
  return described.sort((a, b) => b.excessNs - a.excessNs);
}
