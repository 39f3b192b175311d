/**
 * Holds the model to what was measured, in four steps:
 *
 *   1. Hardware counters say how busy each resource was, and each demand is scaled to match (`toCounters`).
 *   2. Without them, the launch's time settles what the addresses left open. While the model falls short, accesses
 *      move towards their bounds: as if the caches kept nothing, then as if unknown addresses were scattered (`raise`).
 *   3. If the model overshoots, no resource may be busy for longer than the launch took (`capAt`).
 *   4. If it still falls short, the rest is unexplained waiting, which samples place on instructions (`addWaiting`).
 *
 * How far to raise and how much waiting to add are found by bisection, with the model run at each step.
 */

import { sumOf } from '../../../base/collections.ts';
import { COMPUTE_ROLL_UP, Counter, MEMORY_ROLL_UP, OF_PEAK } from '../../../gpu/counters.ts';
import type { InstructionIndex } from '../../attribution/program.ts';
import type { HardwareCounters } from '../hardware-counters.ts';
import {
  type Cycles,
  type DemandKind,
  predict,
  SHARED_RESOURCES,
  scaled,
  totalsOf,
  type Workload,
} from './workload.ts';

/** A model that comes within this factor of the measured time explains it. */
export const CLOSE_ENOUGH = 1.25;
/** Stands for all instructions of a kernel whose code we do not have. */
export const WHOLE_KERNEL = -1;
/** Accesses must be blamed for this share of the waiting before they are taken to be scattered. */
const SUSPECT_SHARE = 0.3;

/** One access of one instruction, over the launch. */
export interface BoundedAccess {
  instruction: InstructionIndex;
  requests: number;
  cycles: Cycles;
  /** Upper bounds on its demands: if the caches keep nothing, and if its unknown pattern is the worst. */
  ifUncached?: Cycles;
  ifScattered?: Cycles;
}

/** The hardware counters of each resource, which is as busy as the busiest of them. */
const COUNTERS: Partial<Record<DemandKind, string[]>> = {
  issue: ['sm__issue_active'],
  special: ['sm__inst_executed_pipe_xu'],
  fp64: ['sm__pipe_fp64_cycles_active'],
  tensor: ['sm__pipe_tensor_cycles_active'],
  integer: ['sm__pipe_alu_cycles_active'],
  loadStore: ['sm__inst_executed_pipe_lsu'],
  address: ['sm__inst_executed_pipe_adu'],
  l1: ['l1tex__data_pipe_lsu_wavefronts'],
  l2: [
    'lts__t_sectors',
    'lts__t_tag_requests',
    'lts__d_sectors',
    'lts__xbar2lts_cycles_active',
    'lts__lts2xbar_cycles_active',
    'lts__throughput',
    'l1tex__m_xbar2l1tex_read_sectors',
    'l1tex__m_l1tex2xbar_req_cycles_active',
  ],
  dram: ['gpu__dram_throughput'],
};

/** The cycles for which the counters saw each resource busy, in the units of a demand. */
export function measuredDemands(counters: HardwareCounters, { gpu }: Workload, durationNs = Infinity): Cycles {
  // A replay starts with other data in the caches, and may take longer than the launch did.
  const cycles = (Math.min(durationNs, counters.get(Counter.durationNs) ?? 0) * gpu.clockHz) / 1e9;
  const measured: Cycles = {};
  const note = (name: DemandKind, percents: (number | undefined)[]): void => {
    const known = percents.filter((percent) => percent !== undefined);
    if (known.length === 0 || !(cycles > 0)) return;
    const units = SHARED_RESOURCES.some((shared) => shared === name) ? 1 : gpu.smCount;
    measured[name] = (Math.max(...known) / 100) * cycles * units;
  };
  for (const [name, units] of Object.entries(COUNTERS))
    note(
      name as DemandKind,
      units.map((unit) => counters.get(unit + OF_PEAK)),
    );
  if (measured.issue === undefined) note('issue', [counters.get(COMPUTE_ROLL_UP)]);
  if (measured.l1 === undefined) note('l1', [counters.get(MEMORY_ROLL_UP)]);
  return measured;
}

/** The least amount from 0 to 1 at which a rising function reaches a target. */
function solve(valueAt: (amount: number) => number, target: number): number {
  let low = 0;
  let high = 1;
  for (let round = 0; round < 14; round++) {
    const middle = (low + high) / 2;
    if (valueAt(middle) < target) low = middle;
    else high = middle;
  }
  return high;
}

function added(a: Cycles, b: Cycles): Cycles {
  const sum = { ...a };
  for (const name of Object.keys(b) as DemandKind[]) sum[name] = (sum[name] ?? 0) + (b[name] ?? 0);
  return sum;
}

export class Calibration {
  /** The accesses that were taken to cost more than is known, and by how much of their bound. */
  readonly scattered = new Map<BoundedAccess, number>();

  /** `waiting` has each instruction's share of the time in which no warp could issue, where samples say. */
  constructor(
    public workload: Workload,
    private readonly accesses: BoundedAccess[],
    private readonly waiting: Map<InstructionIndex, number> | undefined,
  ) {}

  toCounters(measured: Cycles): void {
    const { dram } = measured;
    if (dram !== undefined) this.raise('ifUncached', (workload) => predict(workload).times.dram, dram);
    const demands = new Map(this.workload.demands);
    for (const [name, cycles] of Object.entries(measured) as [DemandKind, number][]) {
      const modelled = sumOf(demands.values(), (demand) => demand[name] ?? 0);
      // What the model did not foresee at all belongs to no instruction.
      if (modelled * 20 < cycles)
        demands.set(WHOLE_KERNEL, { ...demands.get(WHOLE_KERNEL), [name]: cycles - modelled });
      else if (modelled > 0)
        for (const [instruction, demand] of demands)
          if (demand[name]) demands.set(instruction, scaled(demand, { [name]: cycles / modelled }));
    }
    this.workload = { ...this.workload, demands };
  }

  /** Fits the model to the launch's time, and returns the share of that time which the model explains. */
  toTime(cycles: number, hasCounters: boolean): number {
    const timeOf = (workload: Workload): number => predict(workload).cycles;
    if (!hasCounters)
      for (const bound of ['ifUncached', 'ifScattered'] as const)
        if (timeOf(this.workload) * CLOSE_ENOUGH < cycles) this.raise(bound, timeOf, cycles);
    const explained = timeOf(this.workload) / cycles;
    if (explained > 1) this.capAt(cycles);
    if (explained * CLOSE_ENOUGH < 1) this.addWaiting(cycles / CLOSE_ENOUGH);
    return Math.min(1, explained);
  }

  /** The same demands as those of one instruction, which are quicker to search over. */
  private lumped(): Workload['demands'] {
    return new Map([[WHOLE_KERNEL, totalsOf(this.workload)]]);
  }

  /** No resource was busy for longer than the launch took. */
  private capAt(cycles: number): void {
    const { times } = predict(this.workload);
    const factors = Object.fromEntries(
      Object.entries(times).flatMap(([name, busyCycles]) => (busyCycles > cycles ? [[name, cycles / busyCycles]] : [])),
    );
    const demands = new Map(
      [...this.workload.demands].map(([instruction, demand]) => [instruction, scaled(demand, factors)]),
    );
    this.workload = { ...this.workload, demands };
  }

  /** Moves accesses towards a bound, the most blamed furthest, unless even the bound would explain nothing. */
  private raise(bound: 'ifUncached' | 'ifScattered', figureOf: (workload: Workload) => number, target: number): void {
    const uncertain = this.accesses.filter((access) => access[bound]);
    const blameOf = ({ instruction, requests }: BoundedAccess): number =>
      this.waiting ? (this.waiting.get(instruction) ?? 0) / requests : 1;
    const isSuspect =
      !this.waiting ||
      bound === 'ifUncached' ||
      sumOf(uncertain, ({ instruction }) => this.waiting?.get(instruction) ?? 0) >= SUSPECT_SHARE;
    const most = Math.max(0, ...uncertain.map(blameOf));
    const before = figureOf(this.workload);
    if (uncertain.length === 0 || !isSuspect || before >= target) return;
    // Any access may miss the caches, while only those that are waited for can be scattered.
    const partOf = (access: BoundedAccess, amount: number): number =>
      bound === 'ifUncached' ? amount : Math.min(1, (amount * 2 * blameOf(access)) / most);
    const cyclesOf = (access: BoundedAccess, amount: number): Cycles => {
      const cycles = { ...access.cycles };
      for (const [name, upper] of Object.entries(access[bound] ?? {}) as [DemandKind, number][])
        cycles[name] = (cycles[name] ?? 0) + partOf(access, amount) * Math.max(0, upper - (cycles[name] ?? 0));
      return cycles;
    };
    const raised = (amount: number, from = this.lumped()): Workload => {
      const demands = new Map(from);
      for (const access of uncertain)
        demands.set(
          access.instruction,
          added(added(demands.get(access.instruction) ?? {}, scaled(access.cycles, -1)), cyclesOf(access, amount)),
        );
      return { ...this.workload, demands };
    };
    if (figureOf(raised(1)) < before * CLOSE_ENOUGH) return;
    const amount = solve((trial) => figureOf(raised(trial)), target);
    this.workload = raised(amount, this.workload.demands);
    for (const access of uncertain) {
      access.cycles = cyclesOf(access, amount);
      if (bound === 'ifScattered') this.scattered.set(access, partOf(access, amount));
    }
  }

  private addWaiting(target: number): void {
    const { demands } = this.workload;
    const latencies = new Map([...demands].map(([instruction, { latency = 0 }]) => [instruction, latency]));
    const weights =
      this.waiting ?? (sumOf(latencies.values(), (cycles) => cycles) > 0 ? latencies : new Map([[WHOLE_KERNEL, 1]]));
    const total = sumOf(weights.values(), (weight) => weight);
    const withWaiting = (amount: number, parts: Map<InstructionIndex, number>, from: Workload['demands']): Workload => {
      const more = new Map(from);
      for (const [instruction, weight] of parts)
        more.set(instruction, { ...from.get(instruction), unexplained: (target * amount ** 4 * weight) / total });
      return { ...this.workload, demands: more };
    };
    const whole = new Map([[WHOLE_KERNEL, total]]);
    const amount = solve((trial) => predict(withWaiting(trial, whole, this.lumped())).cycles, target);
    this.workload = withWaiting(amount, weights, demands);
  }
}
