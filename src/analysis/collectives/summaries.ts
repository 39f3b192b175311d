/** The collectives of all ranks, added up by operation and size, with their bandwidths. */

import { groupBy, maxBy, sumOf } from '../../base/collections.ts';
import type { ProfileStore } from '../../profile/store.ts';
import { gpuCollectives, type LaunchSums } from './sweep.ts';

export interface Bandwidths {
  /** Algorithm bandwidth: the size over the kernel's time. */
  bytesPerSecond?: number;
  /** The same, scaled to what crosses a rank's link, so that it compares with the link's speed. */
  busBytesPerSecond?: number;
}

/** Launches of one operation whose sizes are within a factor of two. Counts and times are sums over the ranks. */
export interface CollectiveSummary extends Bandwidths {
  /** Such as "all_reduce". Different ones in one kernel are joined by "+". */
  operation?: string;
  /** The kernel's name, given where the operation is unknown. */
  kernel?: string;
  launches: number;
  /** More than `launches` where a group of collectives, sends or receives shares a kernel. */
  calls: number;
  timeNs: number;
  /** The time in which no kernel computed on the same GPU. */
  exposedNs: number;
  /** The size of a launch. That of an all-gather or a reduce-scatter is the whole, of all ranks' parts. */
  meanBytes?: number;
  minBytes?: number;
  maxBytes?: number;
  /** The mean of one rank's part, given where the whole is unknown because `ranks` is. */
  partBytes?: number;
  ranks?: number;
  dataType?: string;
  algorithm?: string;
  protocol?: string;
  /** An estimate without the waiting: each collective as timed by the rank that spent least in it. */
  lastToArrive?: Bandwidths;
}

export interface CollectivesReport {
  /** How many GPUs ran collectives. The times are the mean of theirs, and count once what ran side by side. */
  gpus: number;
  timeNs: number;
  exposedNs: number;
  overlappedNs: number;
  /** The most exposed time first. */
  operations: CollectiveSummary[];
}

type Transfer = LaunchSums['samples'][number];

/** No rank can finish these before every rank has begun. In a broadcast or a send, one can. */
const WAIT_FOR_ALL = /^((all_reduce|all_gather|reduce_scatter|all_to_all)\+?)+$/;

function bandwidthsOf(transfers: Transfer[]): Bandwidths {
  const seconds = sumOf(transfers, ({ timeNs }) => timeNs) / 1e9;
  const rate = (bytes: number): number | undefined => (bytes > 0 && seconds > 0 ? bytes / seconds : undefined);
  return {
    bytesPerSecond: rate(sumOf(transfers, ({ bytes }) => bytes)),
    busBytesPerSecond: rate(sumOf(transfers, ({ busBytes }) => busBytes)),
  };
}

/**
 * The ranks of a communicator run its collectives in one order, and the last to arrive spends least time in each.
 * Pairing them by that order needs no common clock. If recordings began a collective apart, each is paired with another
 * of its size, which took no less than its transfer either.
 */
function quickestOfEach(ranks: LaunchSums[]): Transfer[] {
  if (ranks.length < 2) return [];
  const stride = ranks.reduce((most, sums) => Math.max(most, sums.stride), 1);
  const launches = ranks.reduce((fewest, sums) => Math.min(fewest, sums.launches), Infinity);
  const quickest: Transfer[] = [];
  for (let launch = 0; launch < launches; launch += stride) {
    const same = ranks.map((sums) => sums.samples[launch / sums.stride]);
    quickest.push(maxBy(same, ({ timeNs }) => -timeNs) as Transfer);
  }
  return quickest;
}

function sizesOf(parts: LaunchSums[], launches: number): Partial<CollectiveSummary> {
  const { operation = '', octave, isPart } = parts[0].kind;
  if (octave === undefined) return {};
  const meanBytes = sumOf(parts, ({ bytes }) => bytes) / launches;
  if (isPart) return { partBytes: meanBytes };
  const communicators = WAIT_FOR_ALL.test(operation) ? groupBy(parts, ({ kind }) => kind.communicator).values() : [];
  const quickest = [...communicators].flatMap(quickestOfEach);
  return {
    meanBytes,
    minBytes: parts.reduce((least, { minBytes }) => Math.min(least, minBytes), Infinity),
    maxBytes: parts.reduce((most, { maxBytes }) => Math.max(most, maxBytes), 0),
    ...bandwidthsOf(parts),
    lastToArrive: quickest.length > 0 ? bandwidthsOf(quickest) : undefined,
  };
}

function summaryOf(parts: LaunchSums[]): CollectiveSummary {
  const { operation, kernel, ranks, dataType, algorithm, protocol } = parts[0].kind;
  const launches = sumOf(parts, (sums) => sums.launches);
  return {
    operation,
    kernel,
    launches,
    calls: sumOf(parts, ({ collectives }) => collectives),
    timeNs: sumOf(parts, ({ timeNs }) => timeNs),
    exposedNs: sumOf(parts, ({ exposedNs }) => exposedNs),
    ranks,
    dataType,
    algorithm,
    protocol,
    ...sizesOf(parts, launches),
  };
}

export async function collectivesReport(store: ProfileStore): Promise<CollectivesReport | undefined> {
  const gpus = await gpuCollectives(store);
  if (gpus.length === 0) return undefined;
  const kinds = groupBy(
    gpus.flatMap(({ sums }) => sums),
    ({ kind }) => JSON.stringify({ ...kind, communicator: undefined }),
  );
  const timeNs = Math.round(sumOf(gpus, (gpu) => gpu.timeNs) / gpus.length);
  const exposedNs = Math.round(sumOf(gpus, (gpu) => gpu.exposedNs) / gpus.length);
  const operations = [...kinds.values()].map(summaryOf);
  operations.sort((a, b) => b.exposedNs - a.exposedNs || b.timeNs - a.timeNs);
  return { gpus: gpus.length, timeNs, exposedNs, overlappedNs: timeNs - exposedNs, operations };
}
