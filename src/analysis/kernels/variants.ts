/**
 * Launches of one kernel that differ much are different things: an autotuner's compilations, or one matrix product at
 * several sizes. This splits them into variants, in three steps:
 *
 *   1. Cluster. Groups of launches are taken costliest first, and each joins the first cluster whose leader has the
 *      same code and a similar time and grid. A minor cluster, or a lone outlier, then joins the nearest that remains.
 *   2. Mark a cluster as superseded if other code, about as fast or faster, went on running long after it.
 *   3. Pick for each cluster the one launch whose arguments, SASS metrics and hardware counters describe it. Figures of
 *      different launches are never mixed, unless the two are shown to have done the same work.
 */

import { maxBy, medianOf, sumOf, unique } from '../../base/collections.ts';
import { type Dimensions, sizeOf } from '../../gpu/dimensions.ts';
import { pointersIn } from './addresses/pointers.ts';
import type { Configuration, LaunchGroup, ObservedLaunch } from './launch-queries.ts';
import type { KernelSummary } from './summaries.ts';

export interface Variant {
  summary: KernelSummary;
  isSuperseded: boolean;
  /** The launch that is modelled, and how long it takes undisturbed. */
  launch?: ObservedLaunch;
  durationNs?: number;
  /** A launch with hardware counters that did the same work as `launch`, which it may be itself. */
  countersOf?: ObservedLaunch;
}

/** Launches within these factors of each other are alike. */
const SIMILAR_TIME_RATIO = 2;
const SIMILAR_SIZE_RATIO = 4;
/** One launch stands for the others if its time is within this factor of theirs. */
const SAME_TIME_RATIO = 1.3;
const COLD_START_NS = 10_000;
/**
 * Launches did the same work if their instructions are within this factor. With the same arguments they may differ by
 * `SAME_TIME_RATIO`, as when atomics try again.
 */
const SAME_INSTRUCTIONS_RATIO = 1.05;
/** With less than this share of the kernel's time, launches of the same code get no row of their own. */
const NOTABLE_SHARE = 0.05;
const MOST_VARIANTS = 8;
/** A compilation is superseded if a faster one went on for this many of its own intervals after its last launch. */
const SUPERSEDED_AFTER = 10;

const ratioOf = (a: number, b: number): number => (a === b ? 1 : Math.max(a, b) / Math.min(a, b));
const blocksOf = ({ grid }: Configuration): number => (grid ? sizeOf(grid) : 0);
const meanOf = ({ totalNs, timed }: LaunchGroup): number | undefined =>
  totalNs === undefined ? undefined : totalNs / timed;

function isSameCode(a: Configuration, b: Configuration): boolean {
  return (
    a.registers === b.registers &&
    `${a.block}` === `${b.block}` &&
    ratioOf(a.sharedBytes ?? 0, b.sharedBytes ?? 0) < 1.25
  );
}

function isSimilar(a: LaunchGroup, b: LaunchGroup): boolean {
  const first = meanOf(a);
  const second = meanOf(b);
  const isAsLong = first === undefined || second === undefined || ratioOf(first, second) < SIMILAR_TIME_RATIO;
  return isSameCode(a, b) && isAsLong && ratioOf(blocksOf(a), blocksOf(b)) <= SIMILAR_SIZE_RATIO;
}

const timeOf = (groups: LaunchGroup[]): number => sumOf(groups, ({ totalNs = 0 }) => totalNs);
const launchesOf = (groups: LaunchGroup[]): number => sumOf(groups, ({ launches }) => launches);

/** The clusters, costliest first, and each with its costliest group first. */
function clustersOf(groups: LaunchGroup[]): LaunchGroup[][] {
  const clusters: LaunchGroup[][] = [];
  for (const group of groups.toSorted((a, b) => (b.totalNs ?? -1) - (a.totalNs ?? -1) || blocksOf(b) - blocksOf(a))) {
    const cluster = clusters.find(([first]) => isSimilar(first, group));
    if (cluster) cluster.push(group);
    else clusters.push([group]);
  }
  clusters.sort((a, b) => timeOf(b) - timeOf(a));
  const kept: LaunchGroup[][] = [];
  const rest: LaunchGroup[][] = [];
  for (const cluster of clusters) {
    const isNewCode = !kept.some(([first]) => first.registers === cluster[0].registers);
    // One slow launch among many like it has only met a cold cache, or another process.
    const isOutlier =
      launchesOf(cluster) === 1 &&
      clusters.some(
        (other) =>
          launchesOf(other) > 2 && isSameCode(other[0], cluster[0]) && blocksOf(other[0]) === blocksOf(cluster[0]),
      );
    const isNotable =
      !isOutlier && (kept.length === 0 || isNewCode || timeOf(cluster) > NOTABLE_SHARE * timeOf(groups));
    if (isNotable && kept.length < MOST_VARIANTS) kept.push(cluster);
    else rest.push(cluster);
  }
  if (kept.length === 0) return [clusters.flat()];
  const joined = kept.map((cluster) => [...cluster]);
  for (const cluster of rest) {
    const nearness = ([first]: LaunchGroup[]): number =>
      Number(isSameCode(first, cluster[0])) + 1 / ratioOf(meanOf(first) ?? 1, meanOf(cluster[0]) ?? 1);
    maxBy(joined, nearness)?.push(...cluster);
  }
  return joined;
}

/** What a cluster's disturbed launches would have taken, going by its others. */
function disturbedNsOf(cluster: LaunchGroup[]): number {
  const timed = sumOf(cluster, (group) => group.timed);
  return timed > 0 ? (timeOf(cluster) / timed) * sumOf(cluster, (group) => group.disturbed) : 0;
}

function summaryOf(kernel: KernelSummary, cluster: LaunchGroup[], clusters: LaunchGroup[][]): KernelSummary {
  const { grid, block, registers, sharedBytes } = cluster[0];
  if (clusters.length === 1) return { ...kernel, grid: grid ?? kernel.grid, block: block ?? kernel.block };
  const timed = sumOf(cluster, (group) => group.timed);
  const disturbed = sumOf(cluster, (group) => group.disturbed);
  const meanNs = timed > 0 ? timeOf(cluster) / timed : undefined;
  // The variants share out what the kernel's total allows for its disturbed launches, so that they add up to it.
  const allowedNs = Math.max(0, (kernel.totalNs ?? 0) - timeOf(clusters.flat()));
  const disturbedNs = (allowedNs * disturbedNsOf(cluster)) / sumOf(clusters, disturbedNsOf) || 0;
  const blocks = cluster.flatMap(({ fewestBlocks = [], mostBlocks = [] }) => [fewestBlocks, mostBlocks].flat());
  const { name, api, device, localBytes } = kernel;
  const globalSize =
    kernel.globalSize && (grid && block ? grid.map((size, axis) => size * block[axis]) : kernel.globalSize);
  return {
    name,
    launches: launchesOf(cluster),
    untimed: launchesOf(cluster) - timed - disturbed,
    disturbed: disturbed || undefined,
    totalNs: meanNs && Math.round(timeOf(cluster) + disturbedNs),
    meanNs,
    minNs: meanNs && Math.min(...cluster.map(({ minNs = Infinity }) => minNs)),
    maxNs: meanNs && Math.max(...cluster.map(({ maxNs = 0 }) => maxNs)),
    api,
    device,
    grid,
    block,
    blockRange: unique(blocks).length > 1 ? [Math.min(...blocks), Math.max(...blocks)] : undefined,
    globalSize: globalSize as Dimensions | undefined,
    registers: kernel.registers && registers,
    sharedBytes,
    localBytes,
  };
}

function isSuperseded(cluster: LaunchGroup[], all: LaunchGroup[][]): boolean {
  const lastOf = (groups: LaunchGroup[]): number => Math.max(...groups.map(({ lastNs = -Infinity }) => lastNs));
  const firstNs = Math.min(...cluster.map((group) => group.firstNs ?? Infinity));
  const interval = (lastOf(cluster) - firstNs) / launchesOf(cluster);
  return all.some(
    (other) =>
      other[0].registers !== cluster[0].registers &&
      (meanOf(other[0]) ?? Infinity) < (meanOf(cluster[0]) ?? 0) * SAME_TIME_RATIO &&
      launchesOf(other) > launchesOf(cluster) &&
      lastOf(other) - lastOf(cluster) > SUPERSEDED_AFTER * interval,
  );
}

/** A launch's arguments less its pointers, which differ between launches that do the same work. */
function sizesOf({ arguments: words = [] }: ObservedLaunch): string {
  const pointers = pointersIn(words);
  return words.flatMap(({ offset, value }) => (pointers.has(offset - (offset % 8)) ? [] : value)).join();
}

/** A replay that is slower than the typical launch by no more than cold caches explain did the same work. */
function warmed(replayedNs: number | undefined, typicalNs: number | undefined): number | undefined {
  if (replayedNs === undefined || typicalNs === undefined) return replayedNs;
  return replayedNs > typicalNs && replayedNs - typicalNs < Math.min(typicalNs, COLD_START_NS) ? typicalNs : replayedNs;
}

function representativeOf(
  cluster: LaunchGroup[],
  observed: ObservedLaunch[],
  isOnlyVariant: boolean,
): Pick<Variant, 'launch' | 'durationNs' | 'countersOf'> {
  const [main] = cluster;
  const sameSize = cluster.filter((group) => isSimilar(main, group) && blocksOf(group) === blocksOf(main));
  const typicalNs = timeOf(sameSize) / sumOf(sameSize, ({ timed }) => timed) || undefined;
  const fitting = observed.filter(
    (other) => isSameCode(other, main) && ratioOf(blocksOf(other), blocksOf(main)) <= SIMILAR_SIZE_RATIO,
  );
  const sizes = new Map(fitting.map((other) => [other, `${other.grid} ${sizesOf(other)}`]));
  const candidates = fitting.map((launch) => {
    const twins = fitting.filter((other) => sizes.get(other) === sizes.get(launch));
    const didSameWork = (other: ObservedLaunch): boolean => {
      if (!other.countedInstructions || !launch.instructions) return twins.includes(other);
      const tolerance = launch.arguments && twins.includes(other) ? SAME_TIME_RATIO : SAME_INSTRUCTIONS_RATIO;
      return (
        `${other.grid}` === `${launch.grid}` && ratioOf(other.countedInstructions, launch.instructions) <= tolerance
      );
    };
    const countersOf = launch.hasCounters ? launch : fitting.find((other) => other.hasCounters && didSameWork(other));
    // With other data, the same arguments may take any time.
    const fits = launch.durationNs && typicalNs && ratioOf(launch.durationNs, typicalNs) <= SAME_TIME_RATIO;
    const durations = (fits ? [launch] : twins).flatMap(({ durationNs }) => durationNs ?? []);
    const launchNs = durations.length > 0 ? medianOf(durations) : warmed(countersOf?.replayedNs, typicalNs);
    const misfit =
      launchNs && typicalNs
        ? ratioOf(launchNs, typicalNs)
        : ratioOf(blocksOf(launch), blocksOf(main)) * SAME_TIME_RATIO;
    const isTypical = `${launch.grid}` === `${main.grid}` && misfit <= SAME_TIME_RATIO;
    // Of launches near the typical time, SASS metrics count most, then hardware counters, and then nearness.
    const measurements = (launch.instructions === undefined ? 0 : 2) + (countersOf ? 1 : 0);
    const worth = (misfit < SIMILAR_TIME_RATIO ? measurements : 0) + 1 / misfit;
    return {
      launch,
      countersOf,
      durationNs: isTypical ? (typicalNs ?? launchNs) : (launchNs ?? typicalNs),
      worth,
      misfit,
    };
  });
  const eligible = isOnlyVariant ? candidates : candidates.filter(({ misfit }) => misfit < SIMILAR_TIME_RATIO);
  const best = maxBy(eligible, ({ worth }) => worth);
  return { launch: best?.launch, countersOf: best?.countersOf, durationNs: best?.durationNs ?? typicalNs };
}

/** A kernel's variants. The first is its main one: the costliest that is not superseded. */
export function variantsOf(kernel: KernelSummary, groups: LaunchGroup[], observed: ObservedLaunch[]): Variant[] {
  if (groups.length === 0) return [{ summary: kernel, isSuperseded: false, durationNs: kernel.meanNs }];
  const clusters = clustersOf(groups);
  const variants = clusters.map((cluster) => ({
    summary: summaryOf(kernel, cluster, clusters),
    isSuperseded: isSuperseded(cluster, clusters),
    ...representativeOf(cluster, observed, clusters.length === 1),
  }));
  return variants.sort((a, b) => Number(a.isSuperseded) - Number(b.isSuperseded));
}
