/** What work on different streams still has to share: the link in each direction, and the SMs. */

import type { DeviceInfo } from '../../gpu/device.ts';
import type { SimulationEvents } from './event-types.ts';
import { countUpTo, crossesLink, NONE, noNodes } from './graph.ts';

const [SMS, UPLOADS, DOWNLOADS, ENGINES] = [0, 1, 2, 3];
/** Nothing fits into a shorter pause. */
const SHORTEST_PAUSE_NS = 3000;
/** Keeps the search for a pause from growing with the queue. */
const MOST_PAUSES_TRIED = 64;

/** A kernel with fewer blocks than there are SMs leaves room for others. A CPU copies with its cores. */
export function enginesOf(events: SimulationEvents, devices: DeviceInfo[]): Int32Array {
  const engines = noNodes(events.count);
  const kinds = events.labels.map((label) =>
    label.of === 'kernel' ? SMS : crossesLink(label) ? (label.name.startsWith('H') ? UPLOADS : DOWNLOADS) : NONE,
  );
  for (let work = events.callCount; work < events.count; work++) {
    const [kind, device] = [kinds[events.label[work]], events.device[work] || 0];
    const { smCount = 0, copyEngines, isGpu } = devices[device] ?? {};
    if (kind === NONE || (kind === SMS && events.detail[work] < smCount)) continue;
    const shared = isGpu === false ? SMS : kind === DOWNLOADS && copyEngines === 1 ? UPLOADS : kind;
    engines[work] = device * ENGINES + shared;
  }
  return engines;
}

/** The stretches for which one engine is taken. */
export class Bookings {
  private readonly startsNs: number[] = [];
  private readonly endsNs: number[] = [];
  private readonly lastWork: number[] = [];
  /** The work that put off the latest booking, if any did. */
  obstacle = NONE;

  /** Books the first pause that is long enough, and returns its start. */
  book(work: number, readyNs: number, lengthNs: number, switchNs: number): number {
    const { startsNs, endsNs, lastWork } = this;
    let startNs = readyNs;
    let at = endsNs.length > 0 && endsNs[endsNs.length - 1] > readyNs ? countUpTo(endsNs, readyNs) : endsNs.length;
    this.obstacle = NONE;
    for (let tried = 0; at < endsNs.length && startNs + lengthNs >= startsNs[at]; at++) {
      if (++tried === MOST_PAUSES_TRIED) at = endsNs.length - 1;
      startNs = endsNs[at] + switchNs;
      this.obstacle = lastWork[at];
    }
    if (lengthNs === 0) return startNs;
    if (at > 0 && startNs - endsNs[at - 1] < SHORTEST_PAUSE_NS) {
      endsNs[at - 1] = startNs + lengthNs;
      lastWork[at - 1] = work;
    } else {
      startsNs.splice(at, 0, startNs);
      endsNs.splice(at, 0, startNs + lengthNs);
      lastWork.splice(at, 0, work);
    }
    return startNs;
  }
}
