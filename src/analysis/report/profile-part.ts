import { setImmediate } from 'node:timers/promises';
import { sumOf } from '../../base/collections.ts';
import { HotwarpError } from '../../base/errors.ts';
import { findCudaTool } from '../../base/search-paths.ts';
import { hasDisassembly } from '../../profile/kept-disassembly.ts';
import type { Notice } from '../../profile/manifest.ts';
import type { ProfileStore } from '../../profile/store.ts';
import type { Finding } from '../advice/finding.ts';
import { rankFindings } from '../advice/index.ts';
import type { FaultEvidence } from '../advice/kernel-fault.ts';
import { sampleProgram } from '../attribution/attribute.ts';
import { NO_NVDISASM } from '../attribution/disassembly.ts';
import { type CodeEvidence, codeNotices } from '../attribution/notices.ts';
import { sampleTotals } from '../attribution/samples.ts';
import { FAULT_ERROR, kernelFault } from '../calls/faults.ts';
import { launchStatistics } from '../calls/launches.ts';
import { callSummaries, failedCalls } from '../calls/summaries.ts';
import { callSites, kernelSites } from '../host/origins.ts';
import { type KernelAnalyses, loadKernelAnalyses } from '../kernels/analyses.ts';
import { deepNotices } from '../kernels/deep-notices.ts';
import { describeIndirectMatches, describeMiss, matchingKernels } from '../kernels/filter.ts';
import type { AnalysedKernel } from '../kernels/kernel-report.ts';
import { launchTotals } from '../kernels/launch-queries.ts';
import { AnalysisPool } from '../kernels/pool.ts';
import type { KernelSummary } from '../kernels/summaries.ts';
import type { CodeView, KernelReport } from '../kernels/types.ts';
import { rangeNames } from '../ranges/ranges.ts';
import { withProcessNames } from '../ranks/job.ts';
import { simulationEvents } from '../simulation/events.ts';
import { criticalPathOf, whatIf } from '../simulation/predictions.ts';
import { shortensWork, withSimulatedSavings } from '../simulation/savings.ts';
import { Simulator } from '../simulation/simulator.ts';
import type { Change, CriticalPath, WhatIf } from '../simulation/types.ts';
import { busyTimes, gpuStates } from '../utilization/devices.ts';
import { type Overhead, overheadOf } from '../utilization/overhead.ts';
import { buildReport, type ReportInputs } from './assemble.ts';
import { loadApplication, loadSections, narrowedToKernels } from './loading.ts';
import type { ResolvedSelection, Selection } from './selection.ts';
import { triggerNotice } from './setting-notices.ts';
import type { Report } from './types.ts';

export interface CodeSelection extends Selection {
  /** At most this many kernels, costliest first. */
  top?: number;
}

export interface ReplaySelection extends Selection {
  /** A run with more calls and pieces of GPU work than this is replayed only in its middle. */
  maxEvents?: number;
}

export interface PathSelection extends ReplaySelection {
  /** Past this many segments, neighbouring short ones are merged. */
  maxSegments?: number;
}

const MAX_EVENTS = 1_000_000;
/** Few enough that a report does not wait for its replay. */
const MAX_REPORT_EVENTS = 30_000;
/** So few are made ready for a replay beside the analysis, before it is known whether a finding needs one. With a pool any number are. */
const FEW_EVENTS = 2000;
const MAX_SEGMENTS = 50_000;
/** A report's queries run on other cores while kernels are analysed, but each of their steps needs the event loop. */
const PAUSE_EVERY_MS = 2;

interface ChosenKernels {
  kernels: AnalysedKernel[];
  omitted: number;
  notices: Notice[];
}

/** A profile as one selection of time, range and devices leaves it, with the analyses of that. */
export class ProfilePart {
  private analyses?: Promise<KernelAnalyses>;
  private measuredOverhead?: Promise<Overhead | undefined>;
  private reportSimulator?: Promise<Simulator | undefined>;
  private asked?: { maxEvents: number; simulator: Promise<Simulator | undefined> };

  constructor(
    readonly store: ProfileStore,
    private readonly resolved: ResolvedSelection,
  ) {}

  get description(): string | undefined {
    return this.resolved.description;
  }

  private get eventCount(): number {
    return sumOf(['calls', 'kernels', 'copies', 'fills'] as const, (table) => this.store.rowCount(table));
  }

  async report(filter: string | undefined): Promise<Report> {
    const { store } = this;
    const { fromNs, toNs, range, devices, processes } = this.resolved.narrowing;
    const isPartOfRun = (fromNs ?? toNs ?? range ?? store.facts.trigger) !== undefined;
    const pool = filter === undefined ? AnalysisPool.forSamples(store.rowCount('samples')) : undefined;
    if (pool || this.eventCount <= FEW_EVENTS) this.reportSimulator ??= this.loadSimulator(MAX_REPORT_EVENTS);
    const health = launchStatistics(store);
    const [
      { kernels, notices },
      calls,
      failures,
      launches,
      timeline,
      states,
      launchedFrom,
      calledFrom,
      sections,
      application,
      overhead,
    ] = await Promise.all([
      this.kernelReports(filter, pool),
      callSummaries(store),
      failedCalls(store),
      health,
      busyTimes(store),
      gpuStates(store),
      kernelSites(store),
      callSites(store),
      loadSections(store, isPartOfRun),
      loadApplication(store, range !== undefined, this.overhead(), health),
      this.overhead(),
      this.reportSimulator,
    ]);
    const showsInstructions = kernels.some(({ instructions, build }) => instructions && build);
    if (showsInstructions && !findCudaTool('nvdisasm', process.env) && !hasDisassembly(store))
      notices.push(NO_NVDISASM);
    const missedTrigger = store.rowCount('calls') === 0 && triggerNotice(store.facts, await rangeNames(store));
    const inputs: ReportInputs = {
      run: {
        facts: store.facts,
        kernels: (await this.kernelAnalyses()).summaries,
        calls,
        failures,
        launches,
        hasTimeline: timeline.spanNs !== undefined,
        setAsideKernels: store.setAsideKernels,
      },
      code: await this.codeEvidence(kernels),
      timeline,
      states,
      kernelSites: launchedFrom,
      callSites: calledFrom,
      sections,
      application,
      overhead,
      fault: failures.some(({ error }) => FAULT_ERROR.test(error)) ? await this.faultEvidence() : undefined,
      narrowedTo: this.resolved.description,
      selectedDevices: devices ?? (processes && timeline.busy.map(({ device }) => device)),
      isOfChosenRanks: processes !== undefined,
      isPartOfRun,
      furtherNotices: [...this.resolved.notices, ...(missedTrigger ? [missedTrigger] : []), ...notices],
    };
    const kernelFilter = filter ?? store.facts.kernelFilter;
    const isFiltered = kernelFilter !== undefined && kernels.length > 0;
    const report = buildReport(isFiltered ? await narrowedToKernels(store, inputs, kernelFilter) : inputs);
    return { ...report, findings: await this.replayed(report.findings) };
  }

  async choose({ kernels: asked, top }: CodeSelection): Promise<ChosenKernels> {
    const { analyse } = await this.kernelAnalyses();
    const { chosen, notices } = await this.matching(asked);
    const kernels: AnalysedKernel[] = [];
    let pausedAt = performance.now();
    for (const summary of chosen.slice(0, top)) {
      kernels.push(analyse(summary));
      if (performance.now() - pausedAt < PAUSE_EVERY_MS) continue;
      await setImmediate();
      pausedAt = performance.now();
    }
    return { kernels, omitted: chosen.length - kernels.length, notices };
  }

  async codeView<Detail>(
    selection: CodeSelection,
    detailOf: (kernel: AnalysedKernel) => Detail,
  ): Promise<CodeView<Detail>> {
    const { kernels, omitted, notices } = await this.choose(selection);
    const reports = kernels.map(({ report }) => report);
    const all = kernels.some(({ code }) => code.length > 0)
      ? [
          ...withProcessNames(this.store.facts).filter(({ code }) => !code.startsWith('host-')),
          ...notices,
          ...deepNotices(this.store.facts.deep, reports),
          ...codeNotices(await this.codeEvidence(reports)),
        ]
      : (await this.report(selection.kernels)).notices;
    return {
      kernels: kernels.map((kernel) => ({ ...kernel.report, ...detailOf(kernel) })),
      omitted,
      warnings: all.map(({ text }) => text),
    };
  }

  async whatif(changes: Change[], selection: ReplaySelection): Promise<WhatIf> {
    const found = whatIf(await this.neededSimulator(selection), this.store.facts, changes, selection.kernels);
    return { ...found, narrowedTo: this.description };
  }

  async criticalPath({ maxSegments = MAX_SEGMENTS, ...selection }: PathSelection): Promise<CriticalPath> {
    return criticalPathOf(await this.neededSimulator(selection), this.store.facts, maxSegments);
  }

  /** A filter that the profile was recorded with may miss and still leave a report. One given now may not. */
  private async matching(asked: string | undefined): Promise<{ chosen: KernelSummary[]; notices: Notice[] }> {
    const { summaries, known } = await this.kernelAnalyses();
    const filter = asked ?? this.store.facts.kernelFilter;
    const names = filter === undefined ? undefined : matchingKernels(known, filter);
    const miss = filter !== undefined && names?.size === 0 ? describeMiss(known, filter) : undefined;
    if (miss && asked !== undefined) throw new HotwarpError(miss);
    const indirect = filter !== undefined && describeIndirectMatches(known, filter);
    return {
      chosen: summaries.filter(({ name }) => names?.has(name) ?? true),
      notices: [
        ...(miss ? [{ code: 'filter-missed', text: miss }] : []),
        ...(indirect ? [{ code: 'filter-indirect', text: indirect }] : []),
      ],
    };
  }

  private async kernelReports(
    filter: string | undefined,
    pool: AnalysisPool | undefined,
  ): Promise<{ kernels: KernelReport[]; notices: Notice[] }> {
    if (!pool) {
      const { kernels, notices } = await this.choose({ kernels: filter });
      return { kernels: kernels.map(({ report }) => report), notices };
    }
    try {
      const { chosen, notices } = await this.matching(filter);
      return { kernels: await (await this.kernelAnalyses()).reportsOn(pool, chosen), notices };
    } finally {
      pool.close();
    }
  }

  private async loadSimulator(maxEvents: number): Promise<Simulator | undefined> {
    const { known } = await this.kernelAnalyses();
    const events = await simulationEvents(this.store, maxEvents, this.description !== undefined);
    return events && new Simulator(events, this.store.facts.devices, known, (await this.overhead())?.perLaunchNs);
  }

  private async replayed(findings: Finding[]): Promise<Finding[]> {
    const mayFit = this.eventCount <= MAX_REPORT_EVENTS || this.description !== undefined;
    if (!findings.some(({ change }) => change && (mayFit || shortensWork(change)))) return findings;
    this.reportSimulator ??= this.loadSimulator(MAX_REPORT_EVENTS);
    const simulator = await this.reportSimulator;
    return simulator ? rankFindings(withSimulatedSavings(findings, simulator)) : findings;
  }

  private async neededSimulator({ maxEvents = MAX_EVENTS }: ReplaySelection): Promise<Simulator> {
    if (!Number.isInteger(maxEvents) || maxEvents < 1) throw new HotwarpError('The limit on events must be 1 or more.');
    if (this.asked?.maxEvents !== maxEvents) this.asked = { maxEvents, simulator: this.loadSimulator(maxEvents) };
    const simulator = await this.asked.simulator;
    if (simulator) return simulator;
    const cause =
      this.store.rowCount('disturbances') > 0
        ? 'no GPU work follows the launches that --deep slowed. Record without --deep'
        : `${this.description ?? 'this profile'} has no GPU work with a start and an end`;
    throw new HotwarpError(`There is no timeline to replay: ${cause}.`);
  }

  private overhead(): Promise<Overhead | undefined> {
    this.measuredOverhead ??= overheadOf(this.store);
    return this.measuredOverhead;
  }

  private kernelAnalyses(): Promise<KernelAnalyses> {
    this.analyses ??= loadKernelAnalyses(this.store);
    return this.analyses;
  }

  private async faultEvidence(): Promise<FaultEvidence | undefined> {
    const [fault, { summaries, analyse }] = await Promise.all([kernelFault(this.store), this.kernelAnalyses()]);
    const kernelOf = (name: string): AnalysedKernel | undefined => {
      const summary = summaries.find((own) => own.name === name);
      return summary && analyse(summary);
    };
    return (
      fault && {
        ...fault,
        shortNameOf: (name) => kernelOf(name)?.report.shortName ?? name,
        programOf: (name) => {
          const code = kernelOf(name)?.code ?? [];
          return code.length === 1 ? sampleProgram(code[0], 1, (path) => this.store.source(path).lines) : undefined;
        },
      }
    );
  }

  private async codeEvidence(kernels: KernelReport[]): Promise<CodeEvidence> {
    return {
      kernels,
      sampled: this.store.facts.sampled ?? false,
      sampling: await sampleTotals(this.store),
      wholeLaunches: this.resolved.narrowing.range === undefined ? undefined : await launchTotals(this.store),
      stateOf: (file) => this.store.source(file).state,
    };
  }
}
