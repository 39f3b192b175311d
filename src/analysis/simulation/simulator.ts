/** Takes what recording cost out of a graph, so that changes are tried on the program as it runs bare. */

import { groupBy, sumOf } from '../../base/collections.ts';
import { HotwarpError } from '../../base/errors.ts';
import type { DeviceInfo } from '../../gpu/device.ts';
import { describeMiss, type KnownKernel, matchingKernels } from '../kernels/filter.ts';
import { buildGraph } from './build-graph.ts';
import { CallPlaces } from './call-sites.ts';
import { applyChange } from './changes.ts';
import { copyOf, type Effect, type Setting } from './cost-edits.ts';
import type { SimulationEvents } from './event-types.ts';
import { type Graph, labelTest, NONE } from './graph.ts';
import { endOf, type Outcome, replay, spanOf } from './schedule.ts';
import type { Change, KernelChoice, ReplayCheck } from './types.ts';

/** The rest of what a launch is charged comes from the calls around it. */
const MOST_OF_A_CALL = 0.5;

/** The collector leaves its stretches out of the calls, so each lies in the host's time before the next call to end. */
export function bareGraph(graph: Graph, perLaunchNs: number): Graph {
  const { events } = graph;
  const costs = copyOf(graph.costs);
  const isLaunch = labelTest(events, ({ callKind = '' }) => callKind.endsWith('launch'));
  const stretches = groupBy(events.overheadIntervals.toReversed(), ({ process, thread }) => `${process} ${thread}`);
  const firstCall = graph.callOf[events.callCount];
  let originNs = graph.originNs;
  for (let call = 0; call < events.callCount; call++) {
    const waiting = stretches.size > 0 ? (stretches.get(`${events.process[call]} ${events.lane[call]}`) ?? []) : [];
    let beforeNs = 0;
    while ((waiting.at(-1)?.endNs ?? Infinity) <= events.endNs[call]) beforeNs += waiting.pop()?.durationNs ?? 0;
    const withinNs = isLaunch(call) ? Math.min(perLaunchNs, costs.ownNs[call] * MOST_OF_A_CALL) : 0;
    if (isLaunch(call)) beforeNs += perLaunchNs - withinNs;
    beforeNs = Math.min(beforeNs, costs.leadNs[call]);
    costs.ownNs[call] -= withinNs;
    costs.leadNs[call] -= beforeNs;
    if (firstCall !== NONE && call <= firstCall) originNs -= withinNs + beforeNs;
  }
  return { ...graph, costs, originNs };
}

export interface Trial {
  effects: Effect[];
  affected: number;
  outcome: Outcome;
  savingNs: number;
  /** By how much the GPU's work was shortened, whether or not the run gains it. */
  shortenedNs: number;
}

export class Simulator implements Setting {
  /** Of the program as it runs bare. */
  readonly graph: Graph;
  /** Its replay, if that differs from the recording's. */
  readonly bare?: Outcome;
  readonly check: ReplayCheck;
  private readonly unchangedEndNs: number;
  private callPlaces?: CallPlaces;

  constructor(
    events: SimulationEvents,
    readonly devices: DeviceInfo[],
    private readonly known: KnownKernel[],
    perLaunchNs = 0,
  ) {
    const graph = buildGraph(events, devices);
    const unchanged = replay(graph);
    const [recordedSpanNs, replayedSpanNs] = [spanOf(graph, graph.recorded), spanOf(graph, unchanged.schedule)];
    const hasOverhead = perLaunchNs > 0 || events.overheadIntervals.length > 0;
    this.graph = hasOverhead ? bareGraph(graph, perLaunchNs) : graph;
    this.bare = hasOverhead ? replay(this.graph) : undefined;
    this.unchangedEndNs = endOf(this.bare ?? unchanged);
    this.check = {
      recordedSpanNs,
      replayedSpanNs: Math.round(replayedSpanNs),
      error: (replayedSpanNs - recordedSpanNs) / (recordedSpanNs || 1),
      calls: events.callCount,
      work: events.count - events.callCount,
      inferredDependencies: graph.inferredDependencies,
      polls: graph.polls,
      compilingNs: graph.compilingNs,
      overheadNs: this.bare && Math.max(0, Math.round(endOf(unchanged) - this.unchangedEndNs)),
      workWithoutCall: graph.callOf.subarray(events.callCount).filter((call) => call === NONE).length,
      window: events.window,
    };
  }

  readonly places = (): CallPlaces => {
    this.callPlaces ??= new CallPlaces(this.graph);
    return this.callPlaces;
  };

  readonly kernelsOf = (choice: KernelChoice | undefined): Map<string, string> => {
    const names = typeof choice === 'string' ? matchingKernels(this.known, choice) : choice && new Set(choice);
    const chosen = this.known.filter(({ name }) => names?.has(name) ?? true);
    if (choice !== undefined && chosen.length === 0) throw new HotwarpError(describeMiss(this.known, String(choice)));
    return new Map(chosen.map(({ name, shortName }) => [name, shortName]));
  };

  /** The saving is one replay's end less another's, so that what both get wrong cancels. */
  try(changes: Change[]): Trial {
    const { graph } = this;
    const costs = copyOf(graph.costs);
    const effects = changes.map((change) => applyChange(this, costs, change));
    const outcome = replay(graph, costs);
    let shortenedNs = 0;
    for (let work = graph.events.callCount; work < graph.events.count; work++)
      shortenedNs += graph.costs.ownNs[work] - costs.ownNs[work];
    const savingNs = Math.round(this.unchangedEndNs - endOf(outcome)) || 0;
    return { effects, affected: sumOf(effects, ({ affected }) => affected), outcome, savingNs, shortenedNs };
  }
}
