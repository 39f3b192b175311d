/** What pointing at the timeline shows, and what clicking selects. */

import type { Lane } from '../../../../analysis/timeline/types.ts';
import { activityText, type Gap } from '../../../../analysis/utilization/gaps.ts';
import { counted, formatDuration } from '../../../../base/format.ts';
import { momentText } from '../../parts/moment-text.ts';
import type { Route } from '../../state/route.ts';
import { seriesText } from './draw-marks.ts';
import type { Scene } from './scene.ts';
import { eventRoute, gapRoute, NO_SELECTION } from './selection.ts';

export type Target = ReturnType<Scene['targetAt']>;

export function tipLines({ row, slice, timeNs }: Target, gaps: Gap[]): (string | undefined)[] {
  if (slice && slice.count > 1)
    return [
      `${counted(slice.count, 'event')}, ${formatDuration(slice.busyNs)} in all`,
      `Longest: ${slice.name}`,
      'Zoom in to see each.',
    ];
  if (slice)
    return [
      slice.name || 'Unnamed',
      `${formatDuration(slice.busyNs)} at ${momentText(slice.startNs, slice.busyNs / 10)}`,
    ];
  if (row?.series) {
    const value = row.series.values[row.series.timesNs.findLastIndex((sampleNs) => sampleNs <= timeNs)];
    return value === undefined ? [] : [row.title, seriesText(row.series, value)];
  }
  const gap = gaps.find(
    ({ device, startNs, durationNs }) =>
      device === row?.gapsOfDevice && timeNs >= startNs && timeNs < startNs + durationNs,
  );
  return gap
    ? [
        `No work for ${formatDuration(gap.durationNs)}`,
        gap.cause ? `The host was ${activityText(gap.cause)}.` : undefined,
      ]
    : [];
}

/** An empty place on a GPU's rows selects the gap there. */
export function clickRoute({ row, slice, timeNs }: Target, lanes: Lane[]): Route {
  if (slice?.kind === 'kernel' && slice.count === 1) return { ...eventRoute(slice), kernel: slice.name };
  if (slice) return eventRoute(slice);
  const lane = lanes[row?.lane ?? -1];
  const device = row?.gapsOfDevice ?? (lane?.family === 'stream' ? lane.owner : -1);
  return device >= 0 ? gapRoute(device, timeNs) : NO_SELECTION;
}
