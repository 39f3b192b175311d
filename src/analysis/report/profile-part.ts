import { setImmediate } from 'node:timers/promises';
import { sumOf } from '../../base/collections.ts';
import { HotwarpError } from '../../base/errors.ts';
import { hasAmdGpu } from '../../gpu/device.ts';
import { measuringOption, type Notice } from '../../profile/manifest.ts';
import { conditionsFor } from '../../profile/narrowing.ts';
import { NoticeGroup } from '../../profile/notices.ts';
import type { ProfileStore } from '../../profile/store.ts';
import type { Finding } from '../advice/finding.ts';
import { rankFindings } from '../advice/index.ts';
import type { FaultEvidence } from '../advice/kernel-fault.ts';
import { sampleProgram } from '../attribution/attribute.ts';
import { type CodeEvidence, codeNotices } from '../attribution/notices.ts';
import { sampleTotals } from '../attribution/samples.ts';
import { kernelFault } from '../calls/faults.ts';
import { type KernelAnalyses, loadKernelAnalyses } from '../kernels/analyses.ts';
import { deepNotices } from '../kernels/deep-notices.ts';
import { describeIndirectMatches, describeMiss, type KnownKernel, matchingKernels } from '../kernels/filter.ts';
import type { AnalysedKernel } from '../kernels/kernel-report.ts';
import { launchTotals } from '../kernels/launch-queries.ts';
import { AnalysisPool } from '../kernels/pool.ts';
import { missingCodeNotices, sampledCodeNotices } from '../kernels/sampled-code.ts';
import type { KernelSummary } from '../kernels/summaries.ts';
import type { CodeView, KernelReport } from '../kernels/types.ts';
import { withProcessNames } from '../ranks/job.ts';
import { simulationEvents } from '../simulation/events.ts';
import { criticalPathOf, whatIf } from '../simulation/predictions.ts';
import { shortensWork, withSimulatedSavings } from '../simulation/savings.ts';
import { Simulator } from '../simulation/simulator.ts';
import type { Change, CriticalPath, WhatIf } from '../simulation/types.ts';
import { overheadOf } from '../utilization/overhead.ts';
import { ReportAssembly } from './assemble.ts';
import type { ReportKey } from './section.ts';
import { type ResolvedSelection, resolveSelection, type Selection } from './selection.ts';
import type { Report, SectionReport } from './types.ts';

export interface CodeSelection extends Selection {
  /** At most this many kernels, costliest first. */
  top?: number;
}

export interface ReplaySelection extends Selection {
  /** A run with more calls and pieces of GPU work than this is simulated only in its middle. */
  maxEvents?: number;
}

/** Another name for `ReplaySelection`. */
export type SimulationSelection = ReplaySelection;

export interface PathSelection extends ReplaySelection {
  /** Past this many segments, neighbouring short ones are merged. */
  maxSegments?: number;
}

const MAX_EVENTS = 1_000_000;
/** Few enough that a report does not wait for its simulation. */
const MAX_REPORT_EVENTS = 30_000;
/** So few events are loaded for simulation beside the kernels' analysis, before any finding is known to need them. */
const FEW_EVENTS = 2000;
const MAX_SEGMENTS = 50_000;
/** A report's queries run on other cores while kernels are analysed, but each of their steps needs the event loop. */
const PAUSE_EVERY_MS = 2;

interface ChosenKernels {
  kernels: AnalysedKernel[];
  omitted: number;
  notices: Notice[];
}

interface FilteredKernels {
  /** Empty where there is no filter. */
  names: string[];
  notices: Notice[];
}

/** A profile as one selection of time, range, devices and ranks leaves it, with the analyses of that. */
export class ProfilePart {
  private analyses?: Promise<KernelAnalyses>;
  private reportSimulator?: Promise<Simulator | undefined>;
  private asked?: { maxEvents: number; simulator: Promise<Simulator | undefined> };

  private constructor(
    readonly store: ProfileStore,
    readonly selection: ResolvedSelection,
  ) {}

  /** The part needs closing, which leaves `whole` open. */
  static async select(whole: ProfileStore, selection: Selection): Promise<ProfilePart> {
    const resolved = await resolveSelection(whole, selection);
    if (resolved.description === undefined) return new ProfilePart(whole, resolved);
    const label = resolved.isAsRecorded ? 'recorded-devices' : undefined;
    return new ProfilePart(whole.narrowed(conditionsFor(resolved.narrowing), label), resolved);
  }

  get description(): string | undefined {
    return this.selection.description;
  }

  private get eventCount(): number {
    return sumOf(['calls', 'kernels', 'copies', 'fills'] as const, (table) => this.store.rowCount(table));
  }

  report(filter: string | undefined): Promise<Report> {
    return ReportAssembly.report(this, filter) as Promise<Report>;
  }

  /** Computes only these keys. */
  partialReport(keys: ReportKey[], filter: string | undefined): Promise<SectionReport> {
    return ReportAssembly.report(this, filter, keys);
  }

  /** The kernels' reports are a derived table, unless a filter or the user's source folders have a part in them. */
  kernelReports(filter: string | undefined, willAdvise: boolean): Promise<KernelReport[]> {
    const compute = (): Promise<KernelReport[]> => this.analyseKernels(filter, willAdvise);
    if (filter !== undefined || !this.store.sourceRoots.isEmpty) return compute();
    return this.store.derived.value({ name: 'kernel-reports', compute });
  }

  /** A filter that the profile was recorded with may miss and still leave a report. One given now may not. */
  async filteredKernels(asked: string | undefined): Promise<FilteredKernels> {
    const filter = asked ?? this.store.facts.kernelFilter;
    if (filter === undefined) return { names: [], notices: [] };
    const known = await this.knownKernels();
    const names = [...matchingKernels(known, filter)];
    const notices: Notice[] = [];
    if (names.length === 0) {
      const text = describeMiss(known, filter);
      if (asked !== undefined) throw new HotwarpError(text);
      notices.push({ code: 'filter-missed', text });
    }
    const indirect = describeIndirectMatches(known, filter);
    if (indirect) notices.push({ code: 'filter-indirect', text: indirect });
    return { names, notices };
  }

  async withSimulatedSavings(findings: Finding[]): Promise<Finding[]> {
    const mayFit = this.eventCount <= MAX_REPORT_EVENTS || this.description !== undefined;
    if (!findings.some(({ change }) => change && (mayFit || shortensWork(change)))) return findings;
    return rankFindings(await withSimulatedSavings(findings, this.store, () => this.simulatorForReport()));
  }

  close(): void {
    if (this.description !== undefined) this.store.close();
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
          ...withProcessNames(this.store.facts).filter(({ code }) => !NoticeGroup.ofHost.has(code)),
          ...notices,
          ...deepNotices(this.store.facts.deep, reports),
          ...(await this.codeNotices(reports)),
        ]
      : [...(await this.report(selection.kernels)).notices, ...missingCodeNotices(this.store.facts, reports)];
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

  private async matching(asked: string | undefined): Promise<{ chosen: KernelSummary[]; notices: Notice[] }> {
    const [{ summaries }, { names, notices }] = await Promise.all([this.kernelAnalyses(), this.filteredKernels(asked)]);
    if ((asked ?? this.store.facts.kernelFilter) === undefined) return { chosen: summaries, notices };
    const wanted = new Set(names);
    return { chosen: summaries.filter(({ name }) => wanted.has(name)), notices };
  }

  private async analyseKernels(filter: string | undefined, willAdvise: boolean): Promise<KernelReport[]> {
    // Another tool's samples are few enough, or come without the code that makes their analysis slow.
    const isOurs = this.store.facts.source.format === 'hotwarp';
    const pool = filter === undefined && isOurs ? AnalysisPool.forSamples(this.store.rowCount('samples')) : undefined;
    // Whoever needs the simulator meets its failure.
    if (willAdvise && (pool || this.eventCount <= FEW_EVENTS)) this.simulatorForReport().catch(() => undefined);
    if (!pool) return (await this.choose({ kernels: filter })).kernels.map(({ report }) => report);
    try {
      const { chosen } = await this.matching(filter);
      return await (await this.kernelAnalyses()).reportsOn(pool, chosen);
    } finally {
      pool.close();
    }
  }

  private knownKernels(): Promise<KnownKernel[]> {
    return this.store.derived.value({
      name: 'known-kernels',
      compute: async () => (await this.kernelAnalyses()).known,
    });
  }

  private simulatorForReport(): Promise<Simulator | undefined> {
    this.reportSimulator ??= this.loadSimulator(MAX_REPORT_EVENTS);
    return this.reportSimulator;
  }

  private async loadSimulator(maxEvents: number): Promise<Simulator | undefined> {
    const [known, events, overhead] = await Promise.all([
      this.knownKernels(),
      simulationEvents(this.store, maxEvents, this.description !== undefined),
      overheadOf(this.store),
    ]);
    return events && new Simulator(events, this.store.facts.devices, known, overhead?.perLaunchNs);
  }

  private async neededSimulator({ maxEvents = MAX_EVENTS }: ReplaySelection): Promise<Simulator> {
    if (!Number.isInteger(maxEvents) || maxEvents < 1) throw new HotwarpError('The limit on events must be 1 or more.');
    if (this.asked?.maxEvents !== maxEvents) this.asked = { maxEvents, simulator: this.loadSimulator(maxEvents) };
    const simulator = await this.asked.simulator;
    if (simulator) return simulator;
    const option = measuringOption(this.store.facts);
    const cause =
      this.store.rowCount('disturbances') > 0
        ? `no GPU work follows the launches that ${option} slowed. Record without ${option}`
        : `${this.description ?? 'this profile'} has no GPU work with a start and an end`;
    throw new HotwarpError(`There is no timeline to simulate: ${cause}.`);
  }

  private kernelAnalyses(): Promise<KernelAnalyses> {
    this.analyses ??= loadKernelAnalyses(this.store);
    return this.analyses;
  }

  async faultEvidence(): Promise<FaultEvidence | undefined> {
    const [fault, { summaries, analyse }] = await Promise.all([kernelFault(this.store), this.kernelAnalyses()]);
    if (!fault) return undefined;
    const kernelOf = (name: string): AnalysedKernel | undefined => {
      const summary = summaries.find((kernel) => kernel.name === name);
      return summary && analyse(summary);
    };
    return {
      ...fault,
      shortNameOf: (name) => kernelOf(name)?.report.shortName ?? name,
      programOf: (name) => {
        const code = kernelOf(name)?.code ?? [];
        return code.length === 1 ? sampleProgram(code[0], 1, (path) => this.store.source(path).lines) : undefined;
      },
    };
  }

  async codeNotices(kernels: KernelReport[]): Promise<Notice[]> {
    const { sampled = false, notices } = this.store.facts;
    const sampling = await sampleTotals(this.store);
    const hasSamplerFailed = !sampling?.samples && notices.some(({ code }) => NoticeGroup.explainsNoSamples.has(code));
    const evidence: CodeEvidence = {
      kernels,
      sampled: sampled && !hasSamplerFailed,
      sampling,
      sleptDeeply: this.store.facts.processes.some(({ sleptDeeply }) => sleptDeeply),
      wholeLaunches: this.selection.narrowing.range === undefined ? undefined : await launchTotals(this.store),
      stateOf: (file) => this.store.source(file).state,
    };
    return [...sampledCodeNotices(kernels, hasAmdGpu(this.store.facts.devices)), ...codeNotices(evidence)];
  }
}
