/** A recorded run, or a window of it, ready to be simulated under changes. */

import { groupBy, sumOf } from '../../base/collections.ts';
import { HotwarpError } from '../../base/errors.ts';
import type { DeviceInfo } from '../../gpu/device.ts';
import { describeMiss, type KnownKernel, matchingKernels } from '../kernels/filter.ts';
import { buildGraph } from './build-graph.ts';
import { CallSites } from './call-sites.ts';
import { applyChange } from './changes.ts';
import { type ChangeContext, cloneCosts, type Effect } from './cost-edits.ts';
import type { SimulationEvents } from './event-types.ts';
import { type Graph, labelTest, NONE } from './graph.ts';
import { endOf, type ScheduledRun, simulate, spanOf } from './schedule.ts';
import type { Change, KernelChoice, SimulationCheck } from './types.ts';

/** At most this share of a launch call is the profiler's. The rest of its overhead comes out of the time before it. */
const MOST_OF_A_CALL = 0.5;

/**
 * Takes the profiler's overhead out of a graph, so that changes are tried on the program as it runs unprofiled. The
 * collector's own intervals lie outside calls, so each is taken from the lead time of its thread's next call to end.
 */
function withoutOverhead(graph: Graph, perLaunchNs: number): Graph {
  const { events } = graph;
  const costs = cloneCosts(graph.costs);
  const isLaunch = labelTest(events, ({ callKind = '' }) => callKind.endsWith('launch'));
  const intervalsByThread = groupBy(
    events.overheadIntervals.toReversed(),
    ({ process, thread }) => `${process} ${thread}`,
  );
  const firstCall = graph.callOf[events.callCount];
  let originNs = graph.originNs;
  for (let call = 0; call < events.callCount; call++) {
    const intervals =
      intervalsByThread.size > 0 ? (intervalsByThread.get(`${events.process[call]} ${events.lane[call]}`) ?? []) : [];
    let beforeNs = 0;
    while ((intervals.at(-1)?.endNs ?? Infinity) <= events.endNs[call]) beforeNs += intervals.pop()?.durationNs ?? 0;
    const withinNs = isLaunch(call) ? Math.min(perLaunchNs, costs.selfNs[call] * MOST_OF_A_CALL) : 0;
    if (isLaunch(call)) beforeNs += perLaunchNs - withinNs;
    beforeNs = Math.min(beforeNs, costs.leadNs[call]);
    costs.selfNs[call] -= withinNs;
    costs.leadNs[call] -= beforeNs;
    if (firstCall !== NONE && call <= firstCall) originNs -= withinNs + beforeNs;
  }
  return { ...graph, costs, originNs };
}

export interface Trial {
  effects: Effect[];
  affected: number;
  run: ScheduledRun;
  savingNs: number;
  /** By how much the GPU's work was shortened, whether or not the run gains it. */
  shortenedNs: number;
}

export class Simulator implements ChangeContext {
  /** The graph without the profiler's overhead. */
  readonly graph: Graph;
  /** The simulation of `graph`, where there was overhead to take out. */
  readonly unprofiled?: ScheduledRun;
  readonly check: SimulationCheck;
  private readonly unchangedEndNs: number;
  private cachedCallSites?: CallSites;

  constructor(
    events: SimulationEvents,
    readonly devices: DeviceInfo[],
    private readonly knownKernels: KnownKernel[],
    perLaunchNs = 0,
  ) {
    const graph = buildGraph(events, devices);
    const unchanged = simulate(graph);
    const recordedSpanNs = spanOf(graph, graph.recorded);
    const simulatedSpanNs = spanOf(graph, unchanged.schedule);
    const hasOverhead = perLaunchNs > 0 || events.overheadIntervals.length > 0;
    this.graph = hasOverhead ? withoutOverhead(graph, perLaunchNs) : graph;
    this.unprofiled = hasOverhead ? simulate(this.graph) : undefined;
    this.unchangedEndNs = endOf(this.unprofiled ?? unchanged);
    this.check = {
      recordedSpanNs,
      replayedSpanNs: Math.round(simulatedSpanNs),
      error: (simulatedSpanNs - recordedSpanNs) / (recordedSpanNs || 1),
      calls: events.callCount,
      work: events.count - events.callCount,
      inferredDependencies: graph.inferredDependencies,
      polls: graph.polls,
      compilingNs: graph.compilingNs,
      overheadNs: this.unprofiled && Math.max(0, Math.round(endOf(unchanged) - this.unchangedEndNs)),
      workWithoutCall: graph.callOf.subarray(events.callCount).filter((call) => call === NONE).length,
      window: events.window,
    };
  }

  readonly callSites = (): CallSites => {
    this.cachedCallSites ??= new CallSites(this.graph);
    return this.cachedCallSites;
  };

  readonly kernelsOf = (choice: KernelChoice | undefined): Map<string, string> => {
    const names = typeof choice === 'string' ? matchingKernels(this.knownKernels, choice) : choice && new Set(choice);
    const chosen = this.knownKernels.filter(({ name }) => names?.has(name) ?? true);
    if (choice !== undefined && chosen.length === 0)
      throw new HotwarpError(describeMiss(this.knownKernels, String(choice)));
    return new Map(chosen.map(({ name, shortName }) => [name, shortName]));
  };

  /** The saving is one simulation's end less another's, so that what both get wrong cancels. */
  try(changes: Change[]): Trial {
    const { graph } = this;
    const costs = cloneCosts(graph.costs);
    const effects = changes.map((change) => applyChange(this, costs, change));
    const run = simulate(graph, costs);
    let shortenedNs = 0;
    for (let work = graph.events.callCount; work < graph.events.count; work++)
      shortenedNs += graph.costs.selfNs[work] - costs.selfNs[work];
    const savingNs = Math.round(this.unchangedEndNs - endOf(run)) || 0;
    return { effects, affected: sumOf(effects, ({ affected }) => affected), run, savingNs, shortenedNs };
  }
}
