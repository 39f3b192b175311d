/** Which calls hold the host for the GPU, though they are not called waits. */

import { getOrCreate } from '../../base/collections.ts';
import type { SimulationEvents } from './event-types.ts';
import { CLOCK_SLACK_NS, crossesLink, labelOf, labelTest } from './graph.ts';

/** Shorter work may well end before a call that does not wait for it has returned. */
const SURELY_AWAITED_NS = 20_000;
/** No launch needs longer, but for the further nodes of a graph. */
const LONGEST_LAUNCH_NS = 15_000;
const LONGEST_NODE_LAUNCH_NS = 1500;

export class CallHabits {
  readonly drainsDevice: (call: number) => boolean;
  private readonly isSynchronous: (call: number) => boolean;
  private readonly mayBlock: (work: number) => boolean;
  private readonly quickNs = new Map<number, number>();

  constructor(
    private readonly events: SimulationEvents,
    private readonly workCount: Int32Array,
  ) {
    this.drainsDevice = labelTest(events, ({ name }) =>
      /(Device|Ctx|Thread)Synchronize$|^(cuda|hip|cuMem)(Free(?!Async)|HostUnregister|DeviceReset)/.test(name),
    );
    this.isSynchronous = labelTest(events, ({ name, callKind }) => callKind === 'copy' && !name.includes('Async'));
    this.mayBlock = labelTest(events, (label) => crossesLink(label) || label.name === 'map');
  }

  /** Whether a call returned only when the work that it queued, from `first` to `last`, had run. */
  blocksOn(call: number, first: number, last: number): boolean {
    const { startNs, endNs } = this.events;
    // The end of a copy from pageable memory is still on its way when the call returns.
    if (this.isPageable(first)) return endNs[call] > (startNs[first] + endNs[last]) / 2;
    if (endNs[last] > endNs[call] + CLOCK_SLACK_NS) return false;
    return (
      (this.isSynchronous(call) && this.mayBlock(first)) || (first === last && this.lengthOf(last) > SURELY_AWAITED_NS)
    );
  }

  isPageable(work: number): boolean {
    return labelOf(this.events, work).hostMemory === 'pageable';
  }

  /** How long a call that queues work takes when there is room in the queue. */
  unhinderedNs(call: number): number {
    const { label, callCount } = this.events;
    const quickNs = getOrCreate(this.quickNs, label[call], () => {
      const lengthsNs: number[] = [];
      for (let other = 0; other < callCount; other++)
        if (label[other] === label[call] && this.workCount[other] > 0)
          lengthsNs.push(this.lengthOf(other) / this.workCount[other]);
      return new Float64Array(lengthsNs).sort()[lengthsNs.length >> 2];
    });
    const pieces = this.workCount[call];
    return Math.min(quickNs * pieces, LONGEST_LAUNCH_NS + LONGEST_NODE_LAUNCH_NS * (pieces - 1));
  }

  private lengthOf(node: number): number {
    return this.events.endNs[node] - this.events.startNs[node];
  }
}
