/** The calls of an operator that are alike, added up. A profile stores a bounded number of such groups. */
import { groupBy, maxBy, summedBy, sumOf } from '../../base/collections.ts';
import { shapeFamilies } from './shape-families.ts';
import type { OperatorCategory, ProductSize } from './types.ts';

export interface Amounts {
  calls: number;
  kernelTimeNs: number;
  memoryTimeNs: number;
  /** The kernel time in no module. */
  unownedNs: number;
  /** Totals over the calls for which each is known, with the number and the time of those calls. */
  flops: number;
  flopsCalls: number;
  flopsNs: number;
  bytes: number;
  bytesCalls: number;
  bytesNs: number;
}

export interface StoredGroup extends Amounts {
  name: string;
  category: OperatorCategory;
  isKernel?: boolean;
  shapes?: string;
  shapeCount: number;
  type?: string;
  product?: ProductSize;
  outermost?: string;
  isBackward?: boolean;
  file?: string;
  line?: number;
  device?: number;
  /** The costliest first. `kernel` is a key of the kernels' names. */
  kernels: { kernel: number; launches: number; timeNs: number }[];
  /** It stands for this many groups that were too cheap to keep apart. */
  restOf?: number;
}

const AMOUNTS = [
  'calls',
  'kernelTimeNs',
  'memoryTimeNs',
  'unownedNs',
  'flops',
  'flopsCalls',
  'flopsNs',
  'bytes',
  'bytesCalls',
  'bytesNs',
] as const satisfies (keyof Amounts)[];

const KEPT_GROUPS = 2000;

export function amountsOf(groups: Amounts[]): Amounts {
  const sums = AMOUNTS.map((amount) => [amount, sumOf(groups, (group) => group[amount])]);
  return Object.fromEntries(sums);
}

export function gpuTimeOf({ kernelTimeNs, memoryTimeNs = 0 }: { kernelTimeNs: number; memoryTimeNs?: number }): number {
  return kernelTimeNs + memoryTimeNs;
}

/** What is not added up is that of the costliest. */
export function combined<Group extends StoredGroup>(groups: Group[]): Group {
  if (groups.length === 1) return groups[0];
  const kernels = summedBy(
    groups.flatMap((group) => group.kernels),
    ({ kernel }) => kernel,
    ['launches', 'timeNs'],
  );
  return {
    ...(maxBy(groups, gpuTimeOf) ?? groups[0]),
    ...amountsOf(groups),
    kernels: kernels.sort((a, b) => b.timeNs - a.timeNs || a.kernel - b.kernel),
  };
}

export function combinedBy<Group extends StoredGroup>(groups: Group[], keyOf: (group: Group) => unknown[]): Group[] {
  return [...groupBy(groups, (group) => JSON.stringify(keyOf(group))).values()].map(combined);
}

/** All that tells groups apart, but for their shapes. */
function kindOf({ name, category, outermost, isBackward, file, line, device, type }: StoredGroup): unknown[] {
  return [name, category, outermost, isBackward, file, line, device, type];
}

function byCost(a: StoredGroup, b: StoredGroup): number {
  return (
    gpuTimeOf(b) - gpuTimeOf(a) ||
    (JSON.stringify([kindOf(a), a.shapes]) < JSON.stringify([kindOf(b), b.shapes]) ? -1 : 1)
  );
}

function withFamiliesFolded(groups: StoredGroup[]): StoredGroup[] {
  return [...groupBy(groups, (group) => JSON.stringify(kindOf(group))).values()].flatMap((sameKind) =>
    shapeFamilies(sameKind, gpuTimeOf).map(({ shapes, members }) => ({
      ...combined(members),
      shapes,
      shapeCount: sumOf(members, ({ shapeCount }) => shapeCount),
    })),
  );
}

export function distinctGroups(groups: StoredGroup[]): StoredGroup[] {
  return combinedBy(groups, (group) => [kindOf(group), group.shapes]);
}

/** Adds up like groups, folds shapes that vary, and leaves one group for the cheap rest of each operator. */
export function boundedGroups(groups: StoredGroup[]): StoredGroup[] {
  const exact = groups.filter(({ restOf }) => restOf === undefined);
  const sorted = withFamiliesFolded(distinctGroups(exact).sort(byCost)).sort(byCost);
  const rest = [...sorted.slice(KEPT_GROUPS), ...groups.filter(({ restOf }) => restOf !== undefined)];
  const rests = [...groupBy(rest, ({ name, category, device }) => JSON.stringify([name, category, device])).values()];
  return [
    ...sorted.slice(0, KEPT_GROUPS),
    ...rests.map((members) => ({
      ...combined(members),
      shapes: undefined,
      product: undefined,
      restOf: sumOf(members, ({ restOf = 1 }) => restOf),
    })),
  ];
}
