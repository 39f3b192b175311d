/** The events of a stretch of time, as the columns that a replay works on. NaN is a value that was not recorded. */
import type { Site } from '../host/sites.ts';
import type { OverheadInterval } from '../utilization/overhead.ts';
import type { ReplayWindow } from './types.ts';

export type NumberColumns<Name extends string> = Record<Name, Float64Array>;

/** What many events have in common. */
export interface Label {
  of: 'call' | 'kernel' | 'copy' | 'fill';
  /** A call's or kernel's name, or a copy's direction. */
  name: string;
  callKind?: string;
  hostMemory?: string;
}

export const EVENT_COLUMNS = [
  'label',
  'process',
  'correlation',
  'startNs',
  'endNs',
  /** A call's thread, or the stream of work. */
  'lane',
  'device',
  'context',
  /** A call's stack, a copy's bytes, or a kernel's blocks. */
  'detail',
] as const;

/** What a call does to the order of work. */
export const Link = { waitForEvent: 1, streamWaits: 2, waitForStream: 3, waitForDevice: 4, record: 5, waitList: 6 };

/** For an entry of an OpenCL wait list, `event` is the correlation of the awaited command. */
export const LINK_COLUMNS = ['link', 'process', 'correlation', 'context', 'stream', 'event'] as const;

/** The calls come first and the GPU's work after them, each in the order of their starts. */
export interface SimulationEvents extends NumberColumns<(typeof EVENT_COLUMNS)[number]> {
  callCount: number;
  count: number;
  labels: Label[];
  links: NumberColumns<(typeof LINK_COLUMNS)[number]>;
  sites: (Site & { process: number; stack: number })[];
  overheadIntervals: OverheadInterval[];
  /** Whether the host's calls are only those around the work, since the profile was narrowed. */
  isExcerpt: boolean;
  window?: ReplayWindow;
}
