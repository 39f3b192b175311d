/** Runs the queries behind the parts of a report that do not depend on the choice of kernels. */

import { unique } from '../../base/collections.ts';
import { onlyKernels } from '../../profile/narrowing.ts';
import type { ProfileStore } from '../../profile/store.ts';
import { jitTimes, programBuilds, repeatedBuilds } from '../build/programs.ts';
import { graphRunTotals, type LaunchStatistics, launchStatistics } from '../calls/launches.ts';
import { blockedTimes, fileTimes, type HostReport, hostReport, threadTimes, weightedFrames } from '../host/samples.ts';
import { memoryReport } from '../memory/allocations.ts';
import { copySummaries } from '../memory/transfers.ts';
import { thrashingOf } from '../memory/unified.ts';
import { rangeSummaries } from '../ranges/ranges.ts';
import { isCommunication } from '../ranks/communication.ts';
import { type JobReport, jobReport } from '../ranks/job.ts';
import { processKernels, processWork } from '../ranks/queries.ts';
import { INCOMPLETE_TIMELINE_NOTICES } from '../simulation/predictions.ts';
import { busyTimes } from '../utilization/devices.ts';
import { firstKernelStart, longGaps } from '../utilization/gap-queries.ts';
import { explainGaps } from '../utilization/gaps.ts';
import type { Overhead } from '../utilization/overhead.ts';
import { findPhases, kernelSpans, measurePhases, type Phase } from '../utilization/phases.ts';
import { usageOf } from '../utilization/usage.ts';
import type { ReportInputs } from './assemble.ts';

/** Of the launches. */
const MUCH_MISSING = 0.1;

async function loadHost(store: ProfileStore): Promise<HostReport | undefined> {
  return hostReport(
    ...(await Promise.all([weightedFrames(store), threadTimes(store), blockedTimes(store), fileTimes(store)])),
  );
}

async function loadJob(store: ProfileStore): Promise<JobReport | undefined> {
  const users = store.facts.processes.filter(({ usesGpu, worldSize }) => usesGpu || worldSize);
  if (users.length < 2 && !users[0]?.worldSize) return undefined;
  const kernels = await processKernels(store);
  const collectives = unique(kernels.map(({ name }) => name)).filter(isCommunication);
  return jobReport(store.facts, await processWork(store, collectives), kernels);
}

async function loadPhases(store: ProfileStore): Promise<Phase[]> {
  return measurePhases(store, findPhases(await kernelSpans(store), store.facts.run?.wallNs));
}

/** `isPartOfRun` leaves out the phases, which are those of the whole. */
export async function loadSections(store: ProfileStore, isPartOfRun: boolean): Promise<ReportInputs['sections']> {
  const [copies, ranges, programs, host, gaps, firstKernelNs, memory, phases, job, graphRuns] = await Promise.all([
    copySummaries(store),
    rangeSummaries(store),
    programBuilds(store),
    loadHost(store),
    longGaps(store),
    firstKernelStart(store),
    memoryReport(store),
    isPartOfRun ? [] : loadPhases(store),
    loadJob(store),
    graphRunTotals(store),
  ]);
  const { notices, trigger } = store.facts;
  const hidesWork = trigger !== undefined || isPartOfRun || notices.some(({ code }) => code === 'conditional-graph');
  return {
    copies,
    ranges,
    programs,
    host,
    ...explainGaps(gaps, { hidesWork, isImported: store.facts.source.format !== 'hotwarp', firstKernelNs }),
    memory,
    phases,
    job,
    graphRuns,
  };
}

function lacksMuchWork({ isMissingInside, missing, direct, missingGraphs, graphs }: LaunchStatistics): boolean {
  return isMissingInside && (missing > direct * MUCH_MISSING || missingGraphs > graphs * MUCH_MISSING);
}

/** Where work is missing, or ran one piece at a time because of the profiler, gaps say nothing about the program. */
export async function loadApplication(
  store: ProfileStore,
  isScattered: boolean,
  overhead: Promise<Overhead | undefined>,
  launches: Promise<LaunchStatistics>,
): Promise<ReportInputs['application']> {
  const { notices, trigger, processes } = store.facts;
  const hidesWork =
    isScattered ||
    Boolean(trigger?.range ?? trigger?.awaitProfilerStart) ||
    processes.some(({ dropped }) => dropped > 0) ||
    notices.some(({ code }) => INCOMPLETE_TIMELINE_NOTICES.includes(code));
  const [usage, thrashing, jit, rebuilds] = await Promise.all([
    hidesWork ? undefined : usageOf(store, overhead),
    thrashingOf(store),
    jitTimes(store),
    repeatedBuilds(store),
  ]);
  return { usage: lacksMuchWork(await launches) ? undefined : usage, thrashing, jit, rebuilds };
}

/** Leaves the busy time, launches and ranges' GPU time of the report's kernels. The window stays the whole run's. */
export async function narrowedToKernels(
  store: ProfileStore,
  inputs: ReportInputs,
  kernelFilter: string,
): Promise<ReportInputs> {
  const own = await store.narrowed(onlyKernels(inputs.code.kernels.map(({ name }) => name)));
  try {
    const [{ busy }, launches, ranges] = await Promise.all([
      busyTimes(own),
      launchStatistics(own),
      rangeSummaries(own),
    ]);
    return {
      ...inputs,
      kernelFilter,
      run: { ...inputs.run, launches },
      timeline: { ...inputs.timeline, busy },
      sections: { ...inputs.sections, ranges },
    };
  } finally {
    own.close();
  }
}
