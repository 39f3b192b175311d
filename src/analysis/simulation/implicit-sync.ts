/** Implicit synchronization: calls that hold the host for the GPU, though they are not synchronization calls. */

import { getOrCreate } from '../../base/collections.ts';
import { CLOCK_SLACK_NS } from '../../gpu/clock-slack.ts';
import type { CallIndex, LabelIndex, NodeIndex, SimulationEvents, WorkIndex } from './event-types.ts';
import { isHostDeviceMemcpy, isUpload, labelOf, labelTest } from './graph.ts';

/** Shorter work may well end before a call that does not wait for it has returned. */
const SURELY_AWAITED_NS = 20_000;
/** The longest that a launch takes unless something holds it up, and what each further node of a graph adds. */
const LONGEST_LAUNCH_NS = 15_000;
const LONGEST_NODE_LAUNCH_NS = 1500;

export class ImplicitSync {
  /** Whether a call waits for all work on the device, as cudaDeviceSynchronize and cudaFree do. */
  readonly drainsDevice: (call: CallIndex) => boolean;
  private readonly isSynchronousMemcpy: (call: CallIndex) => boolean;
  private readonly mayBlockHost: (work: WorkIndex) => boolean;
  /** For each label of calls, the lower quartile of their time for one piece of work. */
  private readonly lowerQuartilesNs = new Map<LabelIndex, number>();

  constructor(
    private readonly events: SimulationEvents,
    private readonly workCount: Int32Array,
  ) {
    this.drainsDevice = labelTest(events, ({ name }) =>
      /(Device|Ctx|Thread)Synchronize$|^(cuda|hip|cuMem)(Free(?!Async)|HostUnregister|DeviceReset)/.test(name),
    );
    this.isSynchronousMemcpy = labelTest(
      events,
      ({ name, callKind }) => callKind === 'copy' && !name.includes('Async'),
    );
    this.mayBlockHost = labelTest(events, (label) => isHostDeviceMemcpy(label) || label.name === 'map');
  }

  /** Whether a call returned only when the work that it queued, from `first` to `last`, had run. */
  blocksOn(call: CallIndex, first: WorkIndex, last: WorkIndex): boolean {
    const { startNs, endNs } = this.events;
    // The end of a copy from pageable memory is still on its way when the call returns.
    if (this.isPageable(first)) return endNs[call] > (startNs[first] + endNs[last]) / 2;
    if (endNs[last] > endNs[call] + CLOCK_SLACK_NS) return false;
    return (
      (this.isSynchronousMemcpy(call) && this.mayBlockHost(first)) ||
      (first === last && this.durationOf(last) > SURELY_AWAITED_NS)
    );
  }

  /** A graph's launch returns only after its downloads into pageable memory, and leaves the nodes after them running. */
  blocksGraphLaunch(call: CallIndex, work: WorkIndex): boolean {
    const { endNs } = this.events;
    if (this.workCount[call] < 2 || !this.isPageable(work)) return false;
    return !isUpload(labelOf(this.events, work)) && endNs[work] <= endNs[call] + CLOCK_SLACK_NS;
  }

  isPageable(work: WorkIndex): boolean {
    return labelOf(this.events, work).hostMemory === 'pageable';
  }

  /** How long a call that queues work takes when there is room in the queue. */
  unhinderedNs(call: CallIndex): number {
    const { label, callCount } = this.events;
    const perWorkNs = getOrCreate(this.lowerQuartilesNs, label[call], () => {
      const durationsNs: number[] = [];
      for (let other = 0; other < callCount; other++)
        if (label[other] === label[call] && this.workCount[other] > 0)
          durationsNs.push(this.durationOf(other) / this.workCount[other]);
      return new Float64Array(durationsNs).sort()[durationsNs.length >> 2];
    });
    const workCount = this.workCount[call];
    return Math.min(perWorkNs * workCount, LONGEST_LAUNCH_NS + LONGEST_NODE_LAUNCH_NS * (workCount - 1));
  }

  private durationOf(node: NodeIndex): number {
    return this.events.endNs[node] - this.events.startNs[node];
  }
}
