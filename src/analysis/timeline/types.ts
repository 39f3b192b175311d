/** The timeline as the viewer asks for it: lanes of slices, in tiles whose size does not depend on the profile's. */
import { getOrCreate } from '../../base/collections.ts';
import type { Dimensions } from '../../gpu/dimensions.ts';
import type { Site } from '../host/sites.ts';

export const TILE_BUCKETS = 512;
export const TILE_LANES = 32;

export const DEVICE_FAMILIES = ['stream', 'migration'] as const;
export const THREAD_FAMILIES = ['range', 'call', 'file', 'sample'] as const;
/** Lanes are shown in the order of their families here. */
export const LANE_FAMILIES = [...DEVICE_FAMILIES, 'build', ...THREAD_FAMILIES] as const;
export type LaneFamily = (typeof LANE_FAMILIES)[number];

export type SliceKind =
  | 'kernel'
  | 'copy'
  | 'fill'
  | 'graph'
  | 'migration'
  | 'fault'
  | 'build'
  | 'measuring'
  | 'range'
  | 'call'
  | 'wait'
  | 'failure'
  | 'file'
  | 'cpu'
  | 'blocked';

export interface Span {
  startNs: number;
  endNs: number;
}

export interface Lane extends Span {
  process: number;
  family: LaneFamily;
  /** The device or the thread, or -1. */
  owner: number;
  /** The stream or queue, or a range's depth. */
  slot: number;
  /** A range's domain, or the kind of a migration. */
  variant: string;
  events: number;
  threadName?: string;
}

export interface TimelineIndex extends Span {
  /** Elsewhere a lane is an index into this. */
  lanes: Lane[];
  /** Set where nothing finer can be had. */
  finestBucketNs?: number;
}

/** Tile `index` of `level` has buckets of 2^level ns, and `block` says which lanes. */
export interface TileKey {
  level: number;
  index: number;
  block: number;
}

export function tileSpan({ level, index }: TileKey, originNs: number): Span {
  const lengthNs = TILE_BUCKETS * 2 ** level;
  return { startNs: originNs + index * lengthNs, endNs: originNs + (index + 1) * lengthNs };
}

export interface Label {
  kind: SliceKind;
  /** A kernel's is its short name. */
  name: string;
}

/** One event, or the events shorter than a bucket that start in one, under the name of the longest. */
export interface Slice extends Span, Label {
  lane: number;
  count: number;
  busyNs: number;
  /** Only a single call or piece of GPU work has a correlation id. */
  correlation?: number;
}

/** Slices as columns, by lane and then by start. */
export interface Slices extends Record<'lane' | 'startNs' | 'endNs' | 'count' | 'busyNs', number[]> {
  /** -1 for none. */
  correlation: number[];
  label: number[];
  labels: Label[];
}

export function packSlices(rows: readonly Slice[]): Slices {
  const labels: Label[] = [];
  const known = new Map<string, number>();
  const labelOf = ({ kind, name }: Slice): number =>
    getOrCreate(known, `${kind}:${name}`, () => labels.push({ kind, name }) - 1);
  return {
    lane: rows.map((row) => row.lane),
    startNs: rows.map((row) => row.startNs),
    endNs: rows.map((row) => row.endNs),
    count: rows.map((row) => row.count),
    busyNs: rows.map((row) => row.busyNs),
    correlation: rows.map((row) => row.correlation ?? -1),
    label: rows.map(labelOf),
    labels,
  };
}

export function sliceAt(slices: Slices, index: number): Slice {
  return {
    ...slices.labels[slices.label[index]],
    lane: slices.lane[index],
    startNs: slices.startNs[index],
    endNs: slices.endNs[index],
    count: slices.count[index],
    busyNs: slices.busyNs[index],
    correlation: slices.correlation[index] < 0 ? undefined : slices.correlation[index],
  };
}

export interface EventKey {
  lane: number;
  startNs: number;
}

/** With `within`, it means the longest event of that name from the key's start to there, as a merged slice names it. */
export interface EventRequest extends EventKey {
  within?: { endNs: number; name: string };
}

export interface EventFacts extends Site {
  bytes?: number;
  grid?: Dimensions;
  block?: Dimensions;
  error?: string;
  disturbed?: boolean;
}

export interface EventDetail extends Slice {
  facts: EventFacts;
  /** The call that queued this work, or the work that this call queued. */
  linked: Slice[];
}

export const MOST_LINKED = 200;

export interface SearchRequest {
  text: string;
  /** The match to step from. Without one, the first is found. */
  from?: EventKey;
  backwards?: boolean;
}

export interface SearchResult {
  total: number;
  /** The match's position among all, counted from 1. */
  position?: number;
  match?: Slice;
  /** The short names of the kernels that match, perhaps by their full names alone. */
  kernels?: string[];
}

export interface RangeTotals {
  /** Longest first, counting only the part of each event within the range. */
  events: (Label & { count: number; timeNs: number })[];
  busy: { device: number; busyNs: number }[];
}

export const MOST_TOTALS = 200;

/** A figure that holds from each time to the next. */
export interface Series {
  device?: number;
  /** Absent where the figure is the whole device's. */
  process?: number;
  name: string;
  unit: 'bytes' | 'MHz' | '%' | 'W';
  timesNs: number[];
  values: number[];
}
