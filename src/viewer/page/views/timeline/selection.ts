/** What is selected on the timeline: an event, a range or a gap, one at a time. */

import type { EventDetail, EventKey, Span } from '../../../../analysis/timeline/types.ts';
import type { Gap } from '../../../../analysis/utilization/gaps.ts';
import type { DeviceIndex, LanePath } from '../../../protocol/queries.ts';
import { type Answer, ask } from '../../state/profile.ts';
import { pairIn, pairText, type Route, route } from '../../state/route.ts';

export const NO_SELECTION: Route = { event: undefined, range: undefined, gap: undefined };

export interface Selection {
  key?: EventKey;
  event?: Answer<EventDetail | undefined>;
  gap?: Answer<Gap | undefined>;
  range?: Span;
  /** The critical path is shown beside any selection. */
  path?: Answer<LanePath>;
}

export const eventRoute = ({ lane, startNs }: EventKey): Route => ({ ...NO_SELECTION, event: pairText(lane, startNs) });
export const rangeRoute = ({ startNs, endNs }: Span): Route => ({ ...NO_SELECTION, range: pairText(startNs, endNs) });
export const gapRoute = (device: DeviceIndex, timeNs: number): Route => ({
  ...NO_SELECTION,
  gap: pairText(device, timeNs),
});
export const gapSpan = ({ startNs, durationNs }: Gap): Span => ({ startNs, endNs: startNs + durationNs });

export function currentSelection(): Selection {
  const [event, gap, range] = [route.value.event, route.value.gap, route.value.range].map(pairIn);
  const key = event ? { lane: event[0], startNs: event[1] } : undefined;
  return {
    key,
    path: route.value.path ? ask('criticalPath') : undefined,
    event: key && ask('event', key),
    gap: gap && ask('gapAt', { device: gap[0], timeNs: gap[1] }),
    range: range ? { startNs: range[0], endNs: range[1] } : undefined,
  };
}

export function spanOf({ event, gap, range }: Selection): Span | undefined {
  return event?.value ?? (gap?.value && gapSpan(gap.value)) ?? range;
}
