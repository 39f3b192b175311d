/**
 * Finds the steps of each process, and stores them. docs/steps.md describes the result.
 *
 * 1. step-loop.ts chooses a loop in a sample of the launches, and range-cuts.ts looks for ranges that are steps.
 * 2. One of range-cuts.ts and pattern-cuts.ts cuts the whole run into steps.
 * 3. make-up.ts splits each step's time into parts, and slow-steps.ts compares the steps.
 *
 * Each stage holds one period of the run at a time, and at most a fixed number of rows of steps.
 */

import { maxBy, sumOf } from '../../base/collections.ts';
import { derivedTable, type MemberValue } from '../../profile/derived/table.ts';
import { isCleanExit, overallEnding } from '../../profile/endings.ts';
import type { Member } from '../../profile/merge.ts';
import type { Period } from '../../profile/periods.ts';
import type { ProfileStore } from '../../profile/store.ts';
import { overheadOf } from '../utilization/overhead.ts';
import { hostStretches, launchingThreads, sitesOfStacks } from './host-stretches.ts';
import { type Lane, lanesOf, omissionsOf } from './lanes.ts';
import { LaneReader } from './launches.ts';
import { MakeUp } from './make-up.ts';
import { periodsToMeasure } from './measured-periods.ts';
import { PatternCutter } from './pattern-cuts.ts';
import { findStepRanges, RangeCutter } from './range-cuts.ts';
import { classify, slowGroups, steadyMedianNs, stepsOf } from './slow-steps.ts';
import { findStepLoop } from './step-loop.ts';
import { StepRows } from './step-rows.ts';
import type { ProcessSteps, Step, Steps } from './types.ts';

interface LaneSummary {
  steps: ProcessSteps;
  kernelTimeNs: number;
}

type LaneSteps = LaneSummary & { list: Step[] };

async function measure(store: ProfileStore, reader: LaneReader, periods: Period[], rows: StepRows): Promise<MakeUp> {
  const { lane, roles } = reader;
  const [threads, sites, overhead] = await Promise.all([
    launchingThreads(store, lane),
    sitesOfStacks(store, lane),
    overheadOf(store),
  ]);
  const makeUp = new MakeUp(rows, roles, sites, overhead?.perLaunchNs ?? 0);
  const measured = periodsToMeasure(periods, rows);
  for (const period of periods) {
    const isLast = period === periods.at(-1);
    const toNs = isLast ? rows.endNs : period.lastNs;
    if (!measured.includes(period)) {
      makeUp.skipTo(toNs);
      continue;
    }
    const [work, host] = await Promise.all([
      reader.work(period),
      hostStretches(store, lane, threads, period, makeUp.sweptNs, toNs),
    ]);
    makeUp.add(work, host);
    if (isLast) makeUp.finish(host);
  }
  return makeUp;
}

/** Two passes of very different lengths, such as a warm-up and a measurement, have no usual time. */
function isUnequalPair(list: Step[]): boolean {
  const durationsNs = list.map(({ durationNs }) => durationNs);
  return list.length === 2 && Math.max(...durationsNs) > 2 * Math.min(...durationsNs);
}

async function stepsOfLane(store: ProfileStore, lane: Lane, allPeriods: Period[]): Promise<LaneSteps | undefined> {
  const periods = allPeriods.filter(({ afterNs, lastNs }) => lastNs >= lane.firstNs && afterNs < lane.lastNs);
  const reader = new LaneReader(store, lane);
  const sample = await reader.launches(periods[(periods.length - 1) >> 1]);
  const ending = overallEnding(store.facts);
  const window = store.facts.processes[lane.process]?.window;
  const isWindow = window !== undefined;
  const isCutShort = (isWindow || ending.how !== 'unknown') && !isCleanExit(ending);
  const loop = findStepLoop(sample, reader.roles, lane.forms, isCutShort);
  const range = await findStepRanges(store, lane, sample, reader.roles, loop);
  const isOfRanges = range !== undefined;
  const cutter = isOfRanges
    ? new RangeCutter(store, lane, reader.roles, range)
    : loop && new PatternCutter(sample, reader.roles, loop, periods.length === 1, isWindow);
  if (!cutter) return undefined;
  const rows = new StepRows();
  for (const period of periods) await cutter.cut(await reader.launches(period), period === periods.at(-1), rows);
  // A ring may be saved before its slow step has quite ended.
  const isSavedStepLast = window?.cause === 'slow-step' && rows.isLastSlowest;
  if (isWindow && isCutShort && !isSavedStepLast) rows.dropLast();
  if (rows.count === 0) return undefined;

  const times = rows.finish(isOfRanges);
  // Launches whose order is not known can give cuts that all fall on one moment.
  if (times.maxNs === 0) return undefined;
  const [makeUp, omissions] = await Promise.all([measure(store, reader, periods, rows), omissionsOf(store, lane)]);
  const list = stepsOf(rows, makeUp, !omissions.hasHoles);
  if (!isOfRanges && isUnequalPair(list)) return undefined;
  const typical = classify(list, isOfRanges, omissions);
  const steady = list.filter(({ kind }) => kind !== 'warm-up');
  const steadyCount = sumOf(steady, ({ count }) => count);
  const isLoopOfSteps = !isOfRanges || (loop && Math.abs(loop.iterations - rows.count) <= 1);
  const steps: ProcessSteps = {
    ...times,
    // Rows that stand for several steps have only their means, and so many steps outweigh any warm-up.
    medianNs: (rows.stepsInARow === 1 ? steadyMedianNs(list, isOfRanges) : undefined) ?? times.medianNs,
    basis: isOfRanges ? 'range' : 'pattern',
    range,
    process: lane.process,
    device: lane.device,
    warmUpCount: rows.count - steadyCount,
    microBatches: isLoopOfSteps ? loop?.microBatches : undefined,
    steady: {
      count: steadyCount,
      fromNs: steady[0].startNs,
      toNs: rows.endNs,
      meanNs: Math.round((rows.endNs - steady[0].startNs) / steadyCount),
    },
    typical,
    slow: await slowGroups(store, lane, list, typical, makeUp),
  };
  return { steps, kernelTimeNs: lane.timeNs, list };
}

/** The steps of each process, from the events. */
export async function findSteps(store: ProfileStore, periods: Period[]): Promise<LaneSteps[]> {
  const found: LaneSteps[] = [];
  for (const lane of await lanesOf(store)) {
    const steps = await stepsOfLane(store, lane, periods);
    if (steps) found.push(steps);
  }
  return found;
}

/** One profile's steps, as they lie among the others'. */
function renumbered({ steps, kernelTimeNs }: LaneSummary, member: Member): LaneSummary {
  const { process, device, steady } = steps;
  return {
    kernelTimeNs,
    steps: {
      ...steps,
      process: process + member.firstProcess,
      device: member.deviceIndices[device ?? -1],
      steady: { ...steady, fromNs: steady.fromNs + member.shiftNs, toNs: steady.toNs + member.shiftNs },
    },
  };
}

function mergeLanes(parts: MemberValue<LaneSteps[]>[]): LaneSteps[] {
  return parts.flatMap(({ member, value }) =>
    value.map((lane) => ({
      ...renumbered(lane, member),
      list: lane.list.map(({ startNs, hostStartNs, ...step }) => ({
        ...step,
        startNs: startNs + member.shiftNs,
        hostStartNs: hostStartNs === undefined ? undefined : hostStartNs + member.shiftNs,
      })),
    })),
  );
}

const laneSteps = derivedTable<LaneSteps[]>(
  'step-lists',
  async (store) => findSteps(store, await store.cutIntoPeriods()),
  mergeLanes,
);

/** Kept apart from the lists, so that a report does not read those. */
const laneSummaries = derivedTable<LaneSummary[]>(
  'steps',
  async (store) => (await laneSteps(store)).map(({ steps, kernelTimeNs }) => ({ steps, kernelTimeNs })),
  (parts) => parts.flatMap(({ member, value }) => value.map((lane) => renumbered(lane, member))),
);

/** The steps of the process with the most kernel time, and the figures of the others. Absent where nothing repeats. */
export async function stepsSummary(store: ProfileStore): Promise<Steps | undefined> {
  const lanes = await laneSummaries(store);
  const busiest = maxBy(lanes, ({ kernelTimeNs }) => kernelTimeNs);
  if (!busiest || lanes.length === 1) return busiest?.steps;
  const ranks = lanes.map(({ steps: { process, count, medianNs, p99Ns, maxNs, typical } }) => {
    const { pid, rank } = store.facts.processes[process] ?? {};
    return { process, pid, rank, count, medianNs, p99Ns, maxNs, typical };
  });
  return { ...busiest.steps, ranks: ranks.sort((a, b) => (a.rank ?? 0) - (b.rank ?? 0) || a.process - b.process) };
}

export async function laneSummaryOf(store: ProfileStore, process: number): Promise<ProcessSteps | undefined> {
  return (await laneSummaries(store)).find(({ steps }) => steps.process === process)?.steps;
}

/** Each step of a process, which by default is that of `stepsSummary`. A very long run's steps are joined in groups. */
export async function stepList(store: ProfileStore, process?: number): Promise<Step[]> {
  const chosen = process ?? (await stepsSummary(store))?.process;
  return (await laneSteps(store)).find(({ steps }) => steps.process === chosen)?.list ?? [];
}
