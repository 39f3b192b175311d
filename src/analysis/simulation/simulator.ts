/** A stretch of a run, ready to be replayed under changes. */

import { sumOf } from '../../base/collections.ts';
import { HotwarpError } from '../../base/errors.ts';
import type { DeviceInfo } from '../../gpu/device.ts';
import { describeMiss, type KnownKernel, matchingKernels } from '../kernels/filter.ts';
import { bareGraph } from './bare-costs.ts';
import { buildGraph } from './build-graph.ts';
import { CallPlaces } from './call-places.ts';
import { applyChange } from './changes.ts';
import { copyOf, type Effect, type Setting } from './editing.ts';
import type { SimulationEvents } from './event-types.ts';
import { type Graph, NONE } from './graph.ts';
import { endOf, type Outcome, replay, spanOf } from './schedule.ts';
import type { Change, KernelChoice, ReplayCheck } from './types.ts';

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
