/**
 * The performance model of one launch. docs/model.md teaches it.
 *
 * Each instruction demands cycles of some resources. A resource's time is its demand over the units that share it.
 * Latency's time is the critical path of one block, times the waves of blocks that follow each other on an SM.
 *
 *   issue and the pipes    ██████████         the busiest of them
 *   L1 and shared memory   ████
 *   L2, DRAM and atomics   ████████████████   the busiest of them
 *   latency                ███████
 *   starting blocks        █
 *   the launch             █████████████████  the 4-norm of these five
 *
 * The launch takes a little longer than the longest, since resources that are about as busy get in each other's way.
 * A change scales some demands or alters the shape, and what it saves is found by running the model again.
 * model-launch.ts builds a workload, and calibration.ts holds it to what was measured.
 */

import { sumOf } from '../../../base/collections.ts';
import { WARP_SIZE } from '../../../gpu/hardware.ts';
import { DRAM_EFFICIENCY, EMPTY_KERNEL_NS, type Gpu, SM_CYCLES } from '../../../gpu/performance.ts';
import type { InstructionIndex } from '../../attribution/program.ts';
import type { Resource } from '../types.ts';

/** The resources of which each SM has its own. A demand on one is in an SM's cycles, summed over the launch. */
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
/** The resources that all SMs share. A demand on one is in the GPU's cycles. */
export const SHARED_RESOURCES = ['l2', 'dram', 'atomics'] as const;
/** Waiting, in cycles on one block's critical path. `unexplained` was measured, and nothing else accounts for it. */
const WAITING = ['latency', 'unexplained'] as const;
const SM_RESOURCES = [...EXECUTION_RESOURCES, 'l1'] as const;
const DEMANDED = [...SM_RESOURCES, ...SHARED_RESOURCES, ...WAITING] as const;

export type DemandKind = (typeof DEMANDED)[number];
export type Cycles = Partial<Record<DemandKind, number>>;

export interface LaunchShape {
  blocks: number;
  blockThreads: number;
  /** How many blocks fit on an SM at once. */
  blocksPerSm: number;
  /** The busiest SM's time over the average one's, where it was measured. */
  imbalance?: number;
}

export interface Workload {
  gpu: Gpu;
  shape: LaunchShape;
  /** What each instruction demands over the launch. */
  demands: ReadonlyMap<InstructionIndex, Cycles>;
}

export interface ModelChange {
  /** For each instruction that changes: a factor for all of its demands, or one for each demand. */
  factors?: Map<InstructionIndex, number | Cycles>;
  shape?: Partial<LaunchShape>;
  /** A factor for the critical path of a block. */
  latency?: number;
}

export interface Prediction {
  /** The cycles that each resource needs, on the busiest SM. */
  times: Record<Resource, number>;
  /** The launch's cycles, without the fixed cost of starting it. */
  cycles: number;
  /** The busiest SM's work over the average one's. */
  tail: number;
}

/** Two resources that are equally busy take a fifth longer than either. */
const OVERLAP_POWER = 4;

export const warpsPerBlock = ({ blockThreads }: LaunchShape): number => Math.ceil(blockThreads / WARP_SIZE);
export const launchCycles = ({ clockHz }: Gpu): number => (EMPTY_KERNEL_NS * clockHz) / 1e9;

/** A cache of totals, which is safe because a workload's demands are never changed in place. */
const knownTotals = new WeakMap<Workload['demands'], Cycles>();

export function totalsOf({ demands }: Workload): Cycles {
  let totals = knownTotals.get(demands);
  if (totals) return totals;
  totals = Object.fromEntries(DEMANDED.map((name) => [name, 0]));
  for (const cycles of demands.values())
    for (const name in cycles)
      totals[name as DemandKind] = (totals[name as DemandKind] ?? 0) + (cycles[name as DemandKind] ?? 0);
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
export function timeShares(workload: Workload): Map<InstructionIndex, Partial<Record<Resource, number>>> {
  const { times } = predict(workload);
  const limits = GROUPS.map((group) => busiestOf(group, times)).filter(
    (name) => name !== 'blockStart' && times[name] > 0,
  );
  const weightOf = (name: Resource): number => neededBy(times, name) ** OVERLAP_POWER;
  const allWeights = sumOf(limits, weightOf);
  const shares = new Map<InstructionIndex, Partial<Record<Resource, number>>>();
  for (const [instruction, cycles] of workload.demands) {
    const instructionTimes = timesOf(cycles, spreadingOf(workload));
    shares.set(
      instruction,
      Object.fromEntries(
        limits.map((name) => [name, (instructionTimes[name] / times[name]) * (weightOf(name) / allWeights)]),
      ),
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
  for (const name of Object.keys(cycles) as DemandKind[])
    result[name] = (cycles[name] ?? 0) * (typeof factors === 'number' ? factors : (factors[name] ?? 1));
  return result;
}

/** Unexplained waiting is taken to shrink with the instruction that it is blamed on. */
export function changed(workload: Workload, { factors, shape, latency }: ModelChange): Workload {
  const demands = new Map(workload.demands);
  for (const [instruction, factor] of factors ?? []) {
    const before = demands.get(instruction);
    if (!before) continue;
    const after = scaled(before, factor);
    if (before.unexplained)
      after.unexplained = before.unexplained * Math.min(1, loadOf(after, workload) / loadOf(before, workload) || 0);
    demands.set(instruction, after);
  }
  if (latency !== undefined)
    for (const [instruction, cycles] of demands)
      demands.set(instruction, scaled(cycles, { latency, unexplained: latency }));
  return { gpu: workload.gpu, shape: { ...workload.shape, ...shape }, demands };
}

/**
 * The share of the launch's time that a change saves. What the model overshoots the launch by is not there to be saved.
 */
export function savingOf(workload: Workload, change: ModelChange, measuredCycles: number): number {
  const scalable = Math.max(0, 1 - launchCycles(workload.gpu) / measuredCycles);
  const before = Math.min(predict(workload).cycles, scalable * measuredCycles);
  return scalable * (1 - predict(changed(workload, change)).cycles / before) || 0;
}
