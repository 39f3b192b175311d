/** The events that a simulation works on, as columns. NaN is a value that was not recorded. */

import type { Site } from '../host/sites.ts';
import type { OverheadInterval } from '../utilization/overhead.ts';
import type { SimulationWindow } from './types.ts';

/** A row of `SimulationEvents`, and the node of the dependency graph that stands for it. */
export type NodeIndex = number;
/** A node below `callCount`: an API call on the host. */
export type CallIndex = NodeIndex;
/** A node from `callCount` on: a kernel, memcpy or memset on the GPU. */
export type WorkIndex = NodeIndex;
/** An index into `SimulationEvents.labels`. */
export type LabelIndex = number;
/** An index into the profile's processes. */
export type ProcessIndex = number;

/** The numbers that the driver gave a stream, a CUDA event, and a call with its work. Each holds in one process. */
export type StreamId = number;
export type EventId = number;
export type CorrelationId = number;

export type NumberColumns<Name extends string> = Record<Name, Float64Array>;

/** The strings of an event. Many events share one label, so a test of names runs once for each label. */
export interface Label {
  of: 'call' | 'kernel' | 'copy' | 'fill';
  /** A call's or kernel's name, or a copy's direction. */
  name: string;
  callKind?: string;
  hostMemory?: string;
}

export const EVENT_COLUMNS = [
  /** A `LabelIndex`. */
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

/**
 * How a call orders work: cudaEventSynchronize, cudaStreamWaitEvent, cudaStreamSynchronize, cudaDeviceSynchronize,
 * cudaEventRecord, or an entry of an OpenCL wait list.
 */
export const Link = { waitForEvent: 1, streamWaits: 2, waitForStream: 3, waitForDevice: 4, record: 5, waitList: 6 };

/** For an entry of an OpenCL wait list, `event` is the correlation of the awaited command. */
export const LINK_COLUMNS = ['link', 'process', 'correlation', 'context', 'stream', 'event'] as const;

/** The calls come first and the GPU's work after them, each in the order of their starts. */
export interface SimulationEvents extends NumberColumns<(typeof EVENT_COLUMNS)[number]> {
  callCount: number;
  count: number;
  labels: Label[];
  links: NumberColumns<(typeof LINK_COLUMNS)[number]>;
  sites: (Site & { process: ProcessIndex; stack: number })[];
  overheadIntervals: OverheadInterval[];
  /** Whether the host's calls are only those around the work, since the profile was narrowed. */
  isExcerpt: boolean;
  window?: SimulationWindow;
}
