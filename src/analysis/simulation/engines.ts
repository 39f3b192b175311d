/** The engines that work on different streams still has to share: the SMs, and a copy engine for each direction. */

import type { DeviceInfo } from '../../gpu/device.ts';
import type { Label, SimulationEvents, WorkIndex } from './event-types.ts';
import { isHostDeviceMemcpy, isUpload, NONE, noNodes, upperBound } from './graph.ts';

const ENGINES_PER_DEVICE = 3;
/** No work fits into a shorter gap, so intervals closer than this are joined. */
const SHORTEST_GAP_NS = 3000;
/** This bound keeps the search for a gap from growing with the queue. */
const MOST_GAPS_TRIED = 64;

const EngineKind = { sms: 0, upload: 1, download: 2 } as const;

function engineKindOf(label: Label): number {
  if (label.of === 'kernel') return EngineKind.sms;
  if (!isHostDeviceMemcpy(label)) return NONE;
  return isUpload(label) ? EngineKind.upload : EngineKind.download;
}

/** For each node, the `EngineIndex` that it occupies, or `NONE`. */
export function enginesOf(events: SimulationEvents, devices: DeviceInfo[]): Int32Array {
  const engines = noNodes(events.count);
  const kindsByLabel = events.labels.map(engineKindOf);
  for (let work = events.callCount; work < events.count; work++) {
    const device = events.device[work] || 0;
    const { smCount = 0, copyEngines, isGpu } = devices[device] ?? {};
    let kind = kindsByLabel[events.label[work]];
    // A kernel with fewer blocks than there are SMs leaves room for others.
    if (kind === NONE || (kind === EngineKind.sms && events.detail[work] < smCount)) continue;
    // A CPU device copies with its cores.
    if (isGpu === false) kind = EngineKind.sms;
    else if (kind === EngineKind.download && copyEngines === 1) kind = EngineKind.upload;
    engines[work] = device * ENGINES_PER_DEVICE + kind;
  }
  return engines;
}

/** The intervals in which one engine is busy, in the order of time. */
export class EngineTimeline {
  private readonly startsNs: number[] = [];
  private readonly endsNs: number[] = [];
  private readonly lastWork: WorkIndex[] = [];
  /** The work that delayed the latest reservation, if any did. */
  blocker: WorkIndex = NONE;

  /** Reserves the first gap from `readyNs` on that is long enough, and returns its start. */
  reserve(work: WorkIndex, readyNs: number, durationNs: number, switchNs: number): number {
    const { startsNs, endsNs, lastWork } = this;
    let startNs = readyNs;
    let interval =
      endsNs.length > 0 && endsNs[endsNs.length - 1] > readyNs ? upperBound(endsNs, readyNs) : endsNs.length;
    this.blocker = NONE;
    for (let tried = 0; interval < endsNs.length && startNs + durationNs >= startsNs[interval]; interval++) {
      if (++tried === MOST_GAPS_TRIED) interval = endsNs.length - 1;
      startNs = endsNs[interval] + switchNs;
      this.blocker = lastWork[interval];
    }
    if (durationNs === 0) return startNs;
    if (interval > 0 && startNs - endsNs[interval - 1] < SHORTEST_GAP_NS) {
      endsNs[interval - 1] = startNs + durationNs;
      lastWork[interval - 1] = work;
    } else {
      startsNs.splice(interval, 0, startNs);
      endsNs.splice(interval, 0, startNs + durationNs);
      lastWork.splice(interval, 0, work);
    }
    return startNs;
  }
}
