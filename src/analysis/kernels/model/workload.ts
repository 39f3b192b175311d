/**
 * The performance model of one launch. docs/model.md teaches it.
 *
 * Each instruction demands cycles of some resources. A resource's time is its demand over the units that share it.
 * Latency's time is the critical path of one block, times the waves of blocks that follow each other on an SM. The launch
 * takes a little longer than the longest of these, since resources that are about as busy get in each other's way.
 * A change scales some demands or alters the shape, and what it saves is found by running the model again.
 */

import { sumOf } from '../../../base/collections.ts';
import { WARP_SIZE } from '../../../gpu/hardware.ts';
import { DRAM_EFFICIENCY, EMPTY_KERNEL_NS, type Gpu, SM_CYCLES } from '../../../gpu/performance.ts';
import type { Resource } from '../types.ts';

/** Each SM has its own of these. A demand is in an SM's cycles, summed over the launch. */
export const EXECUTION_RESOURCES = [
  'issue',
  'fp32',
  'integer',
  'multiply',
  'fp64',
  'special',
  'tensor',
  'loadStore',
  'address',
] as const;
/** All SMs share these. A demand is in the GPU's cycles. */
export const SHARED_RESOURCES = ['l2', 'dram', 'atomics'] as const;
/** In cycles on one block's critical path. `unexplained` is waiting that was measured, and that nothing else accounts for. */
const WAITING = ['latency', 'unexplained'] as const;
const SM_RESOURCES = [...EXECUTION_RESOURCES, 'l1'] as const;
const DEMANDED = [...SM_RESOURCES, ...SHARED_RESOURCES, ...WAITING] as const;

export type Demanded = (typeof DEMANDED)[number];
export type Cycles = Partial<Record<Demanded, number>>;

export interface Shape {
  blocks: number;
  blockThreads: number;
  /** How many fit on an SM at once. */
  blocksPerSm: number;
  /** The busiest SM's time over the average one's, where it was measured. */
  imbalance?: number;
}

export interface Workload {
  gpu: Gpu;
  shape: Shape;
  /** By instruction. */
  demands: ReadonlyMap<number, Cycles>;
}

export interface Change {
  /** By instruction: a factor for all of its demands, or one for each that changes. */
  factors?: Map<number, number | Cycles>;
  shape?: Partial<Shape>;
  /** A factor for the critical path of a block. */
  latency?: number;
}

export interface Prediction {
  /** The cycles that each resource needs, on the busiest SM. */
  times: Record<Resource, number>;
  /** Without the fixed cost of a launch. */
  cycles: number;
  /** The busiest SM's work over the average one's. */
  tail: number;
}

/** Two resources that are equally busy take a fifth longer than either. */
const OVERLAP_POWER = 4;

export const warpsPerBlock = ({ blockThreads }: Shape): number => Math.ceil(blockThreads / WARP_SIZE);
export const launchCycles = ({ clockHz }: Gpu): number => (EMPTY_KERNEL_NS * clockHz) / 1e9;

/** A workload's demands are never changed in place. */
const knownTotals = new WeakMap<Workload['demands'], Cycles>();

export function totalsOf({ demands }: Workload): Cycles {
  let totals = knownTotals.get(demands);
  if (totals) return totals;
  totals = Object.fromEntries(DEMANDED.map((name) => [name, 0]));
  for (const cycles of demands.values())
    for (const name in cycles)
      totals[name as Demanded] = (totals[name as Demanded] ?? 0) + (cycles[name as Demanded] ?? 0);
  knownTotals.set(demands, totals);
  return totals;
}

interface Spreading {
  tail: number;
  /** What a cycle of each demand adds to its resource's time. */
  perSm: number;
  waves: number;
}

function spreadingOf({ gpu, shape }: Workload): Spreading {
  const meanBlocks = shape.blocks / gpu.smCount;
  const tail = Math.max(Math.ceil(meanBlocks) / meanBlocks, shape.imbalance ?? 1);
  return { tail, perSm: tail / gpu.smCount, waves: Math.max(1, (meanBlocks * tail) / shape.blocksPerSm) };
}

function timesOf(totals: Cycles, { perSm, waves }: Spreading): Prediction['times'] {
  const latency = waves * ((totals.latency ?? 0) + (totals.unexplained ?? 0));
  const times = { blockStart: 0, latency } as Prediction['times'];
  for (const name of SM_RESOURCES) times[name] = (totals[name] ?? 0) * perSm;
  for (const name of SHARED_RESOURCES) times[name] = totals[name] ?? 0;
  return times;
}

/** The resources of each group work in step, so only its busiest counts. */
const GROUPS: readonly (readonly Resource[])[] = [
  EXECUTION_RESOURCES,
  ['l1'],
  SHARED_RESOURCES,
  ['latency'],
  ['blockStart'],
];

const neededBy = (times: Prediction['times'], name: Resource): number =>
  times[name] / (name === 'dram' ? DRAM_EFFICIENCY : 1);

function busiestOf(group: readonly Resource[], times: Prediction['times']): Resource {
  return group.reduce((best, name) => (neededBy(times, name) > neededBy(times, best) ? name : best));
}

export function predict(workload: Workload): Prediction {
  const spreading = spreadingOf(workload);
  const times = timesOf(totalsOf(workload), spreading);
  times.blockStart = (SM_CYCLES.blockStart * workload.shape.blocks) / workload.gpu.smCount;
  const powers = sumOf(GROUPS, (group) => neededBy(times, busiestOf(group, times)) ** OVERLAP_POWER);
  return { times, tail: spreading.tail, cycles: powers ** (1 / OVERLAP_POWER) };
}

/** Each instruction's part of the launch's time, by resource. The parts add up to 1. */
export function timeShares(workload: Workload): Map<number, Partial<Record<Resource, number>>> {
  const { times } = predict(workload);
  const limits = GROUPS.map((group) => busiestOf(group, times)).filter(
    (name) => name !== 'blockStart' && times[name] > 0,
  );
  const weightOf = (name: Resource): number => neededBy(times, name) ** OVERLAP_POWER;
  const allWeights = sumOf(limits, weightOf);
  const shares = new Map<number, Partial<Record<Resource, number>>>();
  for (const [at, cycles] of workload.demands) {
    const own = timesOf(cycles, spreadingOf(workload));
    shares.set(
      at,
      Object.fromEntries(limits.map((name) => [name, (own[name] / times[name]) * (weightOf(name) / allWeights)])),
    );
  }
  return shares;
}

/** How much an instruction weighs in the launch, on whichever resource it weighs most. */
export function loadOf(cycles: Cycles, workload: Workload): number {
  const { perSm, waves } = spreadingOf(workload);
  let load = waves * (cycles.latency ?? 0);
  for (const name of SM_RESOURCES) load = Math.max(load, (cycles[name] ?? 0) * perSm);
  return Math.max(load, cycles.l2 ?? 0, cycles.dram ?? 0, cycles.atomics ?? 0);
}

export function scaled(cycles: Cycles, factors: number | Cycles): Cycles {
  const result: Cycles = {};
  for (const name of Object.keys(cycles) as Demanded[])
    result[name] = (cycles[name] ?? 0) * (typeof factors === 'number' ? factors : (factors[name] ?? 1));
  return result;
}

/** Unexplained waiting is taken to shrink with the instruction that it is blamed on. */
export function changed(workload: Workload, { factors, shape, latency }: Change): Workload {
  const demands = new Map(workload.demands);
  for (const [at, factor] of factors ?? []) {
    const before = demands.get(at);
    if (!before) continue;
    const after = scaled(before, factor);
    if (before.unexplained)
      after.unexplained = before.unexplained * Math.min(1, loadOf(after, workload) / loadOf(before, workload) || 0);
    demands.set(at, after);
  }
  if (latency !== undefined)
    for (const [at, cycles] of demands) demands.set(at, scaled(cycles, { latency, unexplained: latency }));
  return { gpu: workload.gpu, shape: { ...workload.shape, ...shape }, demands };
}

/** The share of the launch's time that a change saves. What the model overshoots the launch by is not there to be saved. */
export function savingOf(workload: Workload, change: Change, measuredCycles: number): number {
  const scalable = Math.max(0, 1 - launchCycles(workload.gpu) / measuredCycles);
  const before = Math.min(predict(workload).cycles, scalable * measuredCycles);
  return scalable * (1 - predict(changed(workload, change)).cycles / before) || 0;
}
