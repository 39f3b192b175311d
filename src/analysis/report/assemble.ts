/**
 * Puts a report together, key by key. Each key is computed when it is first asked for, by the provider that a section or
 * `RUN_PROVIDERS` has for it, so a report of one section costs only what that section reads.
 */

import { getOrCreate, once, sumOf } from '../../base/collections.ts';
import { overallEnding } from '../../profile/endings.ts';
import { onlyKernels } from '../../profile/narrowing.ts';
import { NoticeGroup } from '../../profile/notices.ts';
import type { ProfileStore } from '../../profile/store.ts';
import { isOfTrial } from '../../profile/trial-profiles.ts';
import { lacksHistory, windowOf } from '../../profile/window.ts';
import { withCaptureCommands } from '../advice/capture-commands.ts';
import { frameworkOf } from '../advice/framework.ts';
import { advise, withSavingsPerStep } from '../advice/index.ts';
import type { Evidence } from '../advice/rule.ts';
import { loopOf } from '../advice/steps/loop.ts';
import { sampleTotals } from '../attribution/samples.ts';
import { jitTimes, repeatedBuilds } from '../build/programs.ts';
import { FAULT_ERROR } from '../calls/faults.ts';
import { graphRunTotals, type LaunchStatistics, launchStatistics } from '../calls/launches.ts';
import { failedCalls } from '../calls/summaries.ts';
import { kernelSites, sitesByName } from '../host/origins.ts';
import type { KernelReport } from '../kernels/types.ts';
import { thrashingOf } from '../memory/unified.ts';
import { operatorGroups } from '../operators/summaries.ts';
import { busyTimes, type DeviceReport, gpuStates } from '../utilization/devices.ts';
import { explainGaps } from '../utilization/gaps.ts';
import { overheadOf } from '../utilization/overhead.ts';
import { type Usage, usageOf } from '../utilization/usage.ts';
import { reportNotices } from './notices.ts';
import type { ProfilePart } from './profile-part.ts';
import { isLaunch } from './run-notices.ts';
import type { Providers, ReportKey, ReportScope } from './section.ts';
import { SECTIONS } from './sections.ts';
import type { Completeness, Report, SectionReport } from './types.ts';

const NOT_MEMCPY: readonly string[] = ['fill', 'map', 'unmap'];
/** With more than this share of the launches missing, gaps say nothing about the program. */
const MUCH_MISSING = 0.1;

async function extentOf({
  store,
  isPartOfRun,
}: ReportScope): Promise<Pick<Report['totals'], 'spanNs' | 'wallNs' | 'windowNs'>> {
  const { spanNs, lastNs = 0 } = await busyTimes(store);
  const commandNs = isPartOfRun ? undefined : store.facts.run?.wallNs;
  // Processes that outlive the command make the run longer.
  const wallNs = commandNs ? Math.max(commandNs, lastNs, spanNs ?? 0) : commandNs;
  return { spanNs, wallNs, windowNs: wallNs ?? spanNs };
}

async function totalsOf(scope: ReportScope): Promise<Report['totals']> {
  const [kernels, copies, window, launches] = await Promise.all([
    scope.get('kernels'),
    scope.get('copies'),
    extentOf(scope),
    scope.chosenKernelsStore().then(launchStatistics),
  ]);
  const isUntimed = kernels.length > 0 && kernels.every(({ totalNs }) => totalNs === undefined);
  return {
    kernelLaunches: sumOf(kernels, (kernel) => kernel.launches),
    kernelTimeNs: isUntimed ? undefined : sumOf(kernels, ({ totalNs }) => totalNs ?? 0),
    distinctKernels: kernels.length,
    memcpyCount: sumOf(copies, ({ kind, count }) => (NOT_MEMCPY.includes(kind) ? 0 : count)),
    ...window,
    meanLaunchLatencyNs: launches.meanLatencyNs,
  };
}

async function completenessOf(scope: ReportScope): Promise<Completeness> {
  const { facts } = scope.store;
  const [kernels, failures, launches] = await Promise.all([
    scope.get('kernels'),
    failedCalls(scope.store),
    scope.chosenKernelsStore().then(launchStatistics),
  ]);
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
    lacksHistory: lacksHistory(facts) || undefined,
  };
}

async function devicesOf(assembly: ReportAssembly): Promise<DeviceReport[]> {
  const { store, part } = assembly;
  const [all, chosen, states, { windowNs, spanNs }] = await Promise.all([
    busyTimes(store),
    assembly.chosenKernelsStore().then(busyTimes),
    gpuStates(store),
    extentOf(assembly),
  ]);
  const { devices, processes } = part.selection.narrowing;
  const selected = devices ?? (processes && all.busy.map(({ device }) => device));
  const stateOf = new Map(states.map(({ device, ...state }) => [device, state]));
  const isTimed = store.facts.source.format === 'hotwarp' || spanNs !== undefined;
  return store.facts.devices.map((device, index) => {
    if (selected && !selected.includes(index)) return { ...device, busyNs: 0, isLeftOut: true };
    const busyNs = chosen.busy.find((busy) => busy.device === index)?.busyNs ?? (isTimed ? 0 : undefined);
    const state = stateOf.get(index);
    if (!windowNs || busyNs === undefined) return { ...device, busyNs, state };
    return { ...device, busyNs, idleNs: windowNs - busyNs, busyShare: busyNs / windowNs, state };
  });
}

async function kernelsOf({ store, part, askedFilter, isAdvising }: ReportAssembly): Promise<KernelReport[]> {
  const [sites, kernels] = await Promise.all([
    kernelSites(store).then(sitesByName),
    part.kernelReports(askedFilter, isAdvising),
  ]);
  return kernels.map((kernel) => ({ ...kernel, launchedFrom: sites.get(kernel.name) }));
}

function lacksMuchWork({ isMissingInside, missing, direct, missingGraphs, graphs }: LaunchStatistics): boolean {
  return isMissingInside && (missing > direct * MUCH_MISSING || missingGraphs > graphs * MUCH_MISSING);
}

/** There is no usage where work is missing or was serialised by the profiler: the gaps are then not the program's. */
async function trustedUsage({ store, part }: ReportAssembly): Promise<Usage | undefined> {
  const { notices, trigger, processes } = store.facts;
  const hidesWork =
    isOfTrial(store.facts) ||
    part.selection.narrowing.range !== undefined ||
    Boolean(trigger?.range ?? trigger?.awaitProfilerStart) ||
    processes.some(({ dropped }) => dropped > 0) ||
    notices.some(({ code }) => NoticeGroup.incompleteTimeline.has(code));
  if (hidesWork) return undefined;
  const [usage, launches] = await Promise.all([usageOf(store), launchStatistics(store)]);
  return lacksMuchWork(launches) ? undefined : usage;
}

type Advice = Pick<Report, 'findings' | 'skippedRules'> & { evidence: Evidence };

async function adviceOf(assembly: ReportAssembly): Promise<Advice> {
  const { store, part, get } = assembly;
  const [kernels, devices, usage, programs, gaps, thrashing, jit, rebuilds, failures] = await Promise.all([
    get('kernels'),
    get('devices'),
    get('usage'),
    get('programs'),
    explainGaps(assembly),
    thrashingOf(store),
    jitTimes(store),
    repeatedBuilds(store),
    failedCalls(store),
  ]);
  const fault = failures.some(({ error }) => FAULT_ERROR.test(error)) ? await part.faultEvidence() : undefined;
  const hostBuilds = store.facts.hostBuilds ?? [];
  const idle = gaps.idleBetweenKernels;
  const framework = frameworkOf({ source: store.facts.source, kernels });
  const [loop, operators] = await Promise.all([
    framework && usage && assembly.kernelFilter === undefined
      ? loopOf(store, framework, kernels, gaps.idleBetween)
      : undefined,
    framework && assembly.kernelFilter === undefined ? operatorGroups(store) : undefined,
  ]);
  const ofRun = { kernels, devices, usage, programs, thrashing, jit, rebuilds, failures, fault, hostBuilds, idle };
  const steplessRunNs = framework && usage && !(await get('steps')) ? (await get('totals')).windowNs : undefined;
  const evidence = { ...ofRun, framework, loop, steplessRunNs, operators, lacksHistory: lacksHistory(store.facts) };
  return { ...advise(evidence), evidence };
}

/** The keys that belong to no one section. */
const RUN_PROVIDERS: Providers<ReportAssembly> = {
  source: ({ store }) => store.facts.source,
  command: ({ store }) => store.facts.run?.command,
  window: ({ store }) => windowOf(store.facts),
  narrowedTo: ({ part }) => part.description,
  kernelFilter: async (assembly) =>
    (await assembly.chosenKernelsStore()) === assembly.store ? undefined : assembly.kernelFilter,
  totals: totalsOf,
  completeness: completenessOf,
  overhead: ({ store }) => overheadOf(store),
  sampling: ({ store }) => sampleTotals(store),
  devices: devicesOf,
  kernels: kernelsOf,
  graphRuns: ({ store }) => graphRunTotals(store),
};

const ADVICE_PROVIDERS: Providers<ReportAssembly> = {
  usage: trustedUsage,
  async findings(assembly) {
    const { findings, evidence } = await assembly.advice();
    // A trial's timeline is the runner's, and says nothing of what the user's run would gain.
    const simulated = isOfTrial(assembly.store.facts) ? findings : await assembly.part.withSimulatedSavings(findings);
    const ranked = withSavingsPerStep(simulated, evidence);
    return withCaptureCommands(ranked, evidence, assembly.store);
  },
  skippedRules: async (assembly) => (await assembly.advice()).skippedRules,
};

/** The provider of every key, in the order of the JSON. */
const PROVIDERS: Providers<ReportAssembly> = Object.assign(
  {},
  RUN_PROVIDERS,
  ...Object.values(SECTIONS).map(({ provides }) => provides),
  ADVICE_PROVIDERS,
);

export class ReportAssembly implements ReportScope {
  readonly store: ProfileStore;
  readonly isPartOfRun: boolean;
  /** The one asked for now, or else the one that the profile was recorded with. */
  readonly kernelFilter?: string;
  private readonly values = new Map<ReportKey, Promise<unknown>>();
  private narrowedStore?: ProfileStore;

  private constructor(
    readonly part: ProfilePart,
    readonly askedFilter: string | undefined,
    readonly isAdvising: boolean,
  ) {
    const { fromNs, toNs, range } = part.selection.narrowing;
    this.store = part.store;
    const { facts } = this.store;
    // A window is whole in itself. A plain recording that slept had a trigger, though no launcher may have noted which.
    const hasSlept = lacksHistory(facts) && !windowOf(facts);
    this.isPartOfRun = hasSlept || (fromNs ?? toNs ?? range ?? facts.trigger) !== undefined;
    this.kernelFilter = askedFilter ?? this.store.facts.kernelFilter;
  }

  /** The given keys, or all, with the notices that bear on them. */
  static async report(
    part: ProfilePart,
    askedFilter: string | undefined,
    keys = Object.keys(PROVIDERS) as ReportKey[],
  ): Promise<SectionReport> {
    const assembly = new ReportAssembly(part, askedFilter, keys.includes('findings'));
    try {
      const entries = await Promise.all(keys.map(async (key) => [key, await assembly.get(key)]));
      const notices = await reportNotices(assembly);
      return { schema: 1, ...Object.fromEntries(entries), warnings: notices.map(({ text }) => text), notices };
    } finally {
      assembly.narrowedStore?.close();
      part.store.derived.save();
    }
  }

  readonly get = <Key extends ReportKey>(key: Key): Promise<Report[Key]> =>
    getOrCreate(this.values, key, async () => PROVIDERS[key]?.(this)) as Promise<Report[Key]>;

  /** Whether something that is being reported has needed this key. */
  has(key: ReportKey): boolean {
    return this.values.has(key);
  }

  readonly advice = once((): Promise<Advice> => adviceOf(this));

  readonly chosenKernelsStore = once(async (): Promise<ProfileStore> => {
    if (this.kernelFilter === undefined) return this.store;
    const { names } = await this.part.filteredKernels(this.askedFilter);
    if (names.length === 0) return this.store;
    const label = this.askedFilter === undefined ? 'recorded-kernels' : undefined;
    this.narrowedStore = this.store.narrowed(onlyKernels(names), label);
    return this.narrowedStore;
  });
}
