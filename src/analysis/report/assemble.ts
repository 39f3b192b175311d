import { sumOf } from '../../base/collections.ts';
import { overallEnding } from '../../profile/endings.ts';
import type { Notice, ProfileFacts } from '../../profile/manifest.ts';
import { advise } from '../advice/index.ts';
import type { Evidence } from '../advice/rule.ts';
import { type CodeEvidence, codeNotices } from '../attribution/notices.ts';
import { originsOf, type SiteTime, sitesByName } from '../host/origins.ts';
import { deepNotices } from '../kernels/deep-notices.ts';
import type { KernelReport } from '../kernels/types.ts';
import { jobNotices, withProcessNames } from '../ranks/job.ts';
import type { BusyTimes, DeviceReport, GpuState } from '../utilization/devices.ts';
import { type ExplainedGaps, unseenWorkNotices } from '../utilization/gaps.ts';
import { isLaunch, type RunEvidence, runNotices } from './run-notices.ts';
import { deviceNotices } from './setting-notices.ts';
import type { Completeness, Report } from './types.ts';

export interface ReportInputs {
  run: RunEvidence;
  code: CodeEvidence;
  timeline: BusyTimes;
  states: (GpuState & { device: number })[];
  kernelSites: SiteTime[];
  callSites: SiteTime[];
  /** Parts that need no further work. */
  sections: Pick<Report, 'copies' | 'ranges' | 'programs' | 'host' | 'memory' | 'phases' | 'job' | 'graphRuns'> &
    ExplainedGaps;
  application: Pick<Evidence, 'usage' | 'thrashing' | 'jit' | 'rebuilds'>;
  overhead?: Report['overhead'];
  fault?: Evidence['fault'];
  narrowedTo?: string;
  kernelFilter?: string;
  /** Indices of the devices that a selection leaves. Absent where it leaves all. */
  selectedDevices?: number[];
  isOfChosenRanks: boolean;
  /** Whether only a part of the run's time is covered. */
  isPartOfRun: boolean;
  furtherNotices: Notice[];
}

const NOT_COPIES: readonly string[] = ['fill', 'map', 'unmap'];

function completenessOf({ facts, failures, launches }: RunEvidence, kernels: KernelReport[]): Completeness {
  const ending = overallEnding(facts);
  return {
    ended: ending.how,
    exitStatus: ending.how === 'exited' ? ending.status : undefined,
    signal: ending.how === 'signal' ? ending.signal : undefined,
    dropped: sumOf(facts.processes, ({ dropped }) => dropped),
    untimed: sumOf(kernels, ({ untimed }) => untimed),
    missingLaunches: launches.missing,
    graphLaunches: launches.missingGraphs > 0 ? { made: launches.graphs, missing: launches.missingGraphs } : undefined,
    failedLaunches: sumOf(failures.filter(isLaunch), ({ count }) => count),
  };
}

/** Processes that outlive the command make the run longer. */
function wallNsOf({ run }: ProfileFacts, { lastNs = 0, spanNs = 0 }: BusyTimes): number | undefined {
  return run?.wallNs && Math.max(run.wallNs, lastNs, spanNs);
}

function deviceReports({ run, timeline, states, selectedDevices }: ReportInputs, windowNs?: number): DeviceReport[] {
  const stateOf = new Map(states.map(({ device, ...state }) => [device, state]));
  const isTimed = run.facts.source.format === 'hotwarp' || run.hasTimeline;
  return run.facts.devices.map((device, index) => {
    if (selectedDevices && !selectedDevices.includes(index)) return { ...device, busyNs: 0, isLeftOut: true };
    const busyNs = timeline.busy.find((busy) => busy.device === index)?.busyNs ?? (isTimed ? 0 : undefined);
    const parts = windowNs && busyNs !== undefined && { idleNs: windowNs - busyNs, busyShare: busyNs / windowNs };
    return { ...device, busyNs, ...parts, state: stateOf.get(index) };
  });
}

export function buildReport(inputs: ReportInputs): Report {
  const { run, code, timeline } = inputs;
  const { idleBetweenKernels, unseenNs, ...sections } = inputs.sections;
  const { facts } = run;
  const [launchSites, callSites] = [sitesByName(inputs.kernelSites), sitesByName(inputs.callSites)];
  const kernels = code.kernels.map((kernel) => ({ ...kernel, launchedFrom: launchSites.get(kernel.name) }));
  const isUntimed = kernels.length > 0 && kernels.every(({ totalNs }) => totalNs === undefined);
  const wallNs = inputs.isPartOfRun ? undefined : wallNsOf(facts, timeline);
  const windowNs = wallNs ?? timeline.spanNs;
  const devices = deviceReports(inputs, windowNs);
  const notices = [
    ...withProcessNames(facts),
    ...runNotices(run),
    ...inputs.furtherNotices,
    ...(inputs.application.usage ? unseenWorkNotices(unseenNs, devices, timeline.spanNs) : []),
    ...(inputs.isOfChosenRanks ? [] : jobNotices(sections.job, facts)),
    ...deviceNotices({ devices, programs: sections.programs, kernels }),
    ...deepNotices(facts.deep, kernels),
    ...codeNotices(code),
  ];
  return {
    schema: 1,
    source: facts.source,
    command: facts.run?.command,
    narrowedTo: inputs.narrowedTo,
    kernelFilter: inputs.kernelFilter,
    totals: {
      kernelLaunches: sumOf(kernels, ({ launches }) => launches),
      kernelTimeNs: isUntimed ? undefined : sumOf(kernels, ({ totalNs }) => totalNs ?? 0),
      distinctKernels: kernels.length,
      memcpyCount: sumOf(sections.copies, ({ kind, count }) => (NOT_COPIES.includes(kind) ? 0 : count)),
      spanNs: timeline.spanNs,
      wallNs,
      windowNs,
      meanLaunchLatencyNs: run.launches.meanLatencyNs,
    },
    completeness: completenessOf(run, kernels),
    overhead: inputs.overhead,
    sampling: code.sampling,
    devices,
    kernels,
    api: run.calls.map((call) => ({ ...call, calledFrom: callSites.get(call.name) })),
    origins: originsOf(kernels, inputs.kernelSites),
    ...sections,
    usage: inputs.application.usage,
    ...advise({
      ...inputs.application,
      kernels,
      devices,
      hostBuilds: facts.hostBuilds ?? [],
      idle: idleBetweenKernels,
      programs: sections.programs,
      failures: run.failures,
      fault: inputs.fault,
    }),
    warnings: notices.map(({ text }) => text),
    notices,
  };
}
