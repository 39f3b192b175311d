/** Tells calls of one name apart, by the kernel that they follow and by their line, and knows which are in loops. */
import { getOrCreate, Tally } from '../../base/collections.ts';
import { siteText } from '../host/sites.ts';
import { parseKernelFilter } from '../kernels/filter.ts';
import { shortName } from '../kernels/names.ts';
import { type Graph, labelOf, NONE, noNodes } from './graph.ts';

const FEWEST_ROUNDS = 3;

interface Place {
  /** "cudaFree after relax". */
  text: string;
  /** How many different launches it followed. */
  rounds: number;
  lastWork: number;
  sites: Tally<string>;
}

export class CallPlaces {
  /** The last call of each process that queues work. */
  private readonly lastLaunches: number[] = [];
  private readonly places: (Place | undefined)[] = [];
  private readonly sites: Map<string, string>;

  constructor(private readonly graph: Graph) {
    const { events, callOf } = graph;
    const { callCount, count, label, labels, process } = events;
    this.sites = new Map(events.sites.map((site) => [`${site.process}:${site.stack}`, siteText(site)]));
    const workOf = noNodes(callCount);
    for (let work = callCount; work < count; work++) if (callOf[work] !== NONE) workOf[callOf[work]] = work;

    const byLabels = new Map<number, Place>();
    const lastKernels: number[] = [];
    for (let call = 0; call < callCount; call++) {
      const work = lastKernels[process[call]] ?? NONE;
      if (workOf[call] !== NONE) this.lastLaunches[process[call]] = call;
      if (workOf[call] !== NONE && labelOf(events, workOf[call]).of === 'kernel')
        lastKernels[process[call]] = workOf[call];
      if (labelOf(events, call).callKind === 'launch') {
        this.places.push(undefined);
        continue;
      }
      const place = getOrCreate(byLabels, label[call] + labels.length * (work === NONE ? 0 : label[work] + 1), () => ({
        text: labelOf(events, call).name + (work === NONE ? '' : ` after ${shortName(labelOf(events, work).name)}`),
        rounds: 0,
        lastWork: NONE,
        sites: new Tally<string>(),
      }));
      if (work !== place.lastWork) place.rounds++;
      place.lastWork = work;
      const site = this.ownSite(call);
      if (site) place.sites.add(site, 1);
      this.places.push(place);
    }
  }

  isInLoop(call: number): boolean {
    return (this.places[call]?.rounds ?? 0) >= FEWEST_ROUNDS;
  }

  precedesWork(call: number): boolean {
    return call < this.lastLaunches[this.graph.events.process[call]];
  }

  /** "cudaFree after relax in main (app.cu:12)". Few calls have a stack, so the others get that of their like. */
  describe(call: number): string {
    const place = this.places[call];
    const site = this.ownSite(call) ?? place?.sites.largest();
    return (place?.text ?? labelOf(this.graph.events, call).name) + (site ? ` in ${site}` : '');
  }

  /** Tests a call, or a copy with its call. */
  matcher(matching: string | undefined): (node: number) => boolean {
    if (matching === undefined) return () => true;
    const { events, callOf } = this.graph;
    const test = parseKernelFilter(matching);
    return (node) => {
      if (node < events.callCount) return test(this.describe(node));
      return test(labelOf(events, node).name) || (callOf[node] !== NONE && test(this.describe(callOf[node])));
    };
  }

  private ownSite(call: number): string | undefined {
    const { process, detail } = this.graph.events;
    return Number.isNaN(detail[call]) ? undefined : this.sites.get(`${process[call]}:${detail[call]}`);
  }
}
