/**
 * Tells calls of one name apart, by the kernel that they follow and by their call site, and knows which are in loops.
 */

import { getOrCreate, Tally } from '../../base/collections.ts';
import { siteText } from '../host/sites.ts';
import { parseKernelFilter } from '../kernels/filter.ts';
import { shortName } from '../kernels/names.ts';
import type { CallIndex, NodeIndex, WorkIndex } from './event-types.ts';
import { type Graph, labelOf, NONE, noNodes } from './graph.ts';

/** A group of calls that follows this many different launches is taken to be in a loop. */
const FEWEST_ITERATIONS = 3;

/** The calls of one name that follow launches of one kernel. */
interface CallGroup {
  /** For example, "cudaFree after relax". */
  text: string;
  /** The number of different launches that these calls followed. */
  iterations: number;
  lastKernel: WorkIndex;
  sites: Tally<string>;
}

export class CallSites {
  /** The last call of each process that queues work. */
  private readonly lastLaunches: CallIndex[] = [];
  /** For each call, its group. Launches have none. */
  private readonly groupOf: (CallGroup | undefined)[] = [];
  private readonly sites: Map<string, string>;

  constructor(private readonly graph: Graph) {
    const { events, callOf } = graph;
    const { callCount, count, label, labels, process } = events;
    this.sites = new Map(events.sites.map((site) => [`${site.process}:${site.stack}`, siteText(site)]));
    const workOf = noNodes(callCount);
    for (let work = callCount; work < count; work++) if (callOf[work] !== NONE) workOf[callOf[work]] = work;

    const groupsByLabels = new Map<number, CallGroup>();
    const lastKernels: WorkIndex[] = [];
    for (let call = 0; call < callCount; call++) {
      const work = lastKernels[process[call]] ?? NONE;
      if (workOf[call] !== NONE) this.lastLaunches[process[call]] = call;
      if (workOf[call] !== NONE && labelOf(events, workOf[call]).of === 'kernel')
        lastKernels[process[call]] = workOf[call];
      if (labelOf(events, call).callKind === 'launch') {
        this.groupOf.push(undefined);
        continue;
      }
      const group = getOrCreate(
        groupsByLabels,
        label[call] + labels.length * (work === NONE ? 0 : label[work] + 1),
        () => ({
          text: labelOf(events, call).name + (work === NONE ? '' : ` after ${shortName(labelOf(events, work).name)}`),
          iterations: 0,
          lastKernel: NONE,
          sites: new Tally<string>(),
        }),
      );
      if (work !== group.lastKernel) group.iterations++;
      group.lastKernel = work;
      const site = this.recordedSite(call);
      if (site) group.sites.add(site, 1);
      this.groupOf.push(group);
    }
  }

  isInLoop(call: CallIndex): boolean {
    return (this.groupOf[call]?.iterations ?? 0) >= FEWEST_ITERATIONS;
  }

  precedesWork(call: CallIndex): boolean {
    return call < this.lastLaunches[this.graph.events.process[call]];
  }

  /** "cudaFree after relax in main (app.cu:12)". Few calls have a stack, so the others get their group's commonest. */
  describe(call: CallIndex): string {
    const group = this.groupOf[call];
    const site = this.recordedSite(call) ?? group?.sites.largest();
    return (group?.text ?? labelOf(this.graph.events, call).name) + (site ? ` in ${site}` : '');
  }

  /** Returns a test of whether a call, or a memcpy or its call, matches a substring or /regex/. */
  matcher(matching: string | undefined): (node: NodeIndex) => boolean {
    if (matching === undefined) return () => true;
    const { events, callOf } = this.graph;
    const test = parseKernelFilter(matching);
    return (node) => {
      if (node < events.callCount) return test(this.describe(node));
      return test(labelOf(events, node).name) || (callOf[node] !== NONE && test(this.describe(callOf[node])));
    };
  }

  private recordedSite(call: CallIndex): string | undefined {
    const { process, detail } = this.graph.events;
    return Number.isNaN(detail[call]) ? undefined : this.sites.get(`${process[call]}:${detail[call]}`);
  }
}
