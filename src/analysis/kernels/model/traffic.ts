/**
 * What a launch's accesses demand of L1, L2 and device memory.
 *
 * A sector comes from L2 when its block touches it first, or again after L1 has lost it. It comes from device memory
 * once, unless all that the launch touches fits in L2, or L2 too has lost it. What addresses do not tell has bounds,
 * between which the measured time decides.
 */

import { groupBy, sumOf } from '../../../base/collections.ts';
import { SECTOR_BYTES, WARP_SIZE, WAVEFRONT_BYTES } from '../../../gpu/hardware.ts';
import {
  ATOMIC_CYCLES,
  DRAM_BURST_BYTES,
  type Gpu,
  L2_CYCLES,
  LATENCY,
  MERGED_L2_SHARE,
  RETRY_WAVEFRONTS,
} from '../../../gpu/performance.ts';
import { LINE_BYTES } from '../../../gpu/requests.ts';
import type { Instruction } from '../../../gpu/sass/decode.ts';
import type { Accesses, MemorySpace } from '../../../gpu/sass-metrics.ts';
import type { SampledProgram } from '../../attribution/attribute.ts';
import type { InstructionIndex, Program } from '../../attribution/program.ts';
import type { AddressAnalysis, DerivedAccess } from '../addresses/analyse-addresses.ts';
import type { BoundedAccess } from './calibration.ts';
import type { Execution } from './execution.ts';
import { type Cycles, type LaunchShape, warpsPerBlock } from './workload.ts';

/** An access to global, local or shared memory. */
export interface Traffic extends BoundedAccess {
  space: MemorySpace;
  action: 'load' | 'store' | 'atomic';
  bytes: number;
  transactions: number;
  idealTransactions: number;
  /**
   * Where the transactions come from: SASS metrics or the address analysis. Without either, the pattern is taken to be
   * ideal.
   */
  basis?: 'counts' | 'code';
  derived?: DerivedAccess;
  /** What it would demand with an ideal pattern, and if nothing were fetched twice. */
  ifIdeal: Cycles;
  ifFetchedOnce?: Cycles;
  latency: number;
}

/** Caches are not perfectly associative, and each half of L2 keeps copies of the other's lines. */
const USABLE_SHARE = 0.5;
/** L2 merges the requests for sectors that more blocks than this read. */
const MANY_BLOCKS = 4;
/**
 * Instructions whose traffic does not show: the copies of the tensor memory accelerator (TMA), and those that a file
 * gives no text for.
 */
const HIDES_TRAFFIC = /^(UTMA|UBLK|\?$)/;
/** A kernel with such instructions is bound by memory if it waits for it this much of the time. */
const WAITING_FOR_COPIES = 0.6;
const SECTORS_PER_LINE = LINE_BYTES / SECTOR_BYTES;

export interface TrafficInputs {
  sampled: SampledProgram;
  execution: Execution;
  analysis?: AddressAnalysis;
  gpu: Gpu;
  shape: LaunchShape;
  sharedBytes: number;
}

type Requests = Omit<Traffic, 'cycles' | 'ifIdeal' | 'latency'> & { lanes: number; lines: number; wavefronts: number };

function kindOf({ kind }: Instruction): Pick<Traffic, 'space' | 'action'> | undefined {
  if (kind === 'shared' || kind === 'shared-atomic')
    return { space: 'shared', action: kind === 'shared' ? 'load' : 'atomic' };
  if (kind === 'async-copy' || kind === 'texture') return { space: 'global', action: 'load' };
  const [, space, action] = /^(global|local)-(load|store|atomic)$/.exec(kind) ?? [];
  return space ? ({ space, action } as Pick<Traffic, 'space' | 'action'>) : undefined;
}

function requestsOf(
  instruction: InstructionIndex,
  derived: DerivedAccess | undefined,
  { sampled, execution, analysis }: TrafficInputs,
): Requests | undefined {
  const decoded = sampled.program.instructions[instruction];
  const kind = derived ? { space: derived.space, action: derived.access.action } : kindOf(decoded);
  const executed = execution.executed[instruction];
  if (!kind || !executed || execution.lanes[instruction] === 0) return undefined;
  if (!derived && /^(STS|st\.)/.test(decoded.mnemonic)) kind.action = 'store';
  const bytes = derived?.access.bytes ?? decoded.accessBytes ?? 4;
  const lanes = executed * (execution.lanes[instruction] ?? WARP_SIZE);
  const measured: Accesses | undefined =
    decoded.kind === 'async-copy' ? undefined : sampled.sassMetrics?.[instruction]?.[kind.space];
  const sums = derived?.sums.requests && !derived.hasUnknown ? derived.sums : undefined;
  // The emulator's sums are scaled to the executions that the model goes by.
  let scale = 0;
  if (sums && execution.basis === 'code') scale = executed / (analysis?.sums?.executed[instruction] || executed);
  else if (sums) scale = lanes / sums.lanes;
  const requests = sums ? Math.min(executed, sums.requests * scale) : Math.min(executed, lanes);
  const unit = kind.space === 'shared' ? WAVEFRONT_BYTES : SECTOR_BYTES;
  const idealTransactions =
    measured?.idealTransactions ?? (sums ? sums.idealTransactions * scale : Math.max(requests, (lanes * bytes) / unit));
  const transactions = measured?.transactions ?? (sums ? sums.transactions * scale : idealTransactions);
  const lines = sums
    ? (sums.lines / sums.transactions) * transactions
    : Math.max(requests, idealTransactions / SECTORS_PER_LINE, transactions - idealTransactions);
  let wavefronts = transactions;
  if (sums) wavefronts = (sums.wavefronts / sums.transactions) * transactions;
  else if (kind.space !== 'shared')
    wavefronts = Math.max(requests, idealTransactions / SECTORS_PER_LINE, lines / SECTORS_PER_LINE);
  let basis: Traffic['basis'];
  if (measured) basis = 'counts';
  else if (sums) basis = 'code';
  return {
    instruction,
    ...kind,
    bytes,
    requests,
    lanes,
    transactions,
    idealTransactions,
    lines,
    wavefronts,
    basis,
    derived,
  };
}

/** In PTX a float's atomic is one instruction, where the machine has a loop that loads, adds and tries to store. */
function sharedTraffic(access: Requests, isRetried: boolean): Traffic {
  const wavefrontsPerRequest = access.wavefronts / access.requests;
  const passes = isRetried ? RETRY_WAVEFRONTS : 1;
  const latency = isRetried ? 2 * wavefrontsPerRequest * LATENCY.shared : LATENCY.shared + 2 * wavefrontsPerRequest;
  return {
    ...access,
    cycles: { l1: access.wavefronts * passes },
    ifIdeal: { l1: access.idealTransactions * passes },
    ifScattered: access.basis ? undefined : { l1: access.lanes },
    latency: access.action === 'store' ? 0 : latency,
  };
}

/**
 * `l2Share` of a request's sectors go on to L2, and `dramShare` of those to device memory. Nothing waits for a store.
 */
function latencyOf({ action, wavefronts, requests }: Requests, l2Share: number, dramShare: number): number {
  if (action === 'store') return 0;
  if (action === 'atomic') return LATENCY.atomic;
  const latency = LATENCY.l1 + l2Share * (LATENCY.l2 - LATENCY.l1 + dramShare * (LATENCY.dram - LATENCY.l2));
  return latency + (2 * wavefronts) / requests;
}

/** A model of L1 and L2 by footprint and reuse distance. */
class Caches {
  private readonly bytesPerRequest: number;
  /** Each access's part of the bytes that the launch touches. */
  private readonly footprints = new Map<Requests, number>();
  /** For each access, the share of the bytes fetched from its array that some thread asks for. */
  private readonly usedShares = new Map<Requests, number>();
  private readonly footprint: number;
  private readonly readFootprint: number;
  private readonly blockBytes: number;

  constructor(
    all: Requests[],
    private readonly inputs: TrafficInputs,
  ) {
    const { shape } = inputs;
    this.bytesPerRequest =
      (SECTOR_BYTES * sumOf(all, (access) => access.transactions)) / sumOf(all, (access) => access.requests);
    const located = all.filter(({ derived }) => derived?.span && !derived.hasUnknown);
    this.blockBytes = (SECTOR_BYTES * sumOf(located, (access) => this.firstTouches(access))) / shape.blocks;
    const arrays = groupBy(located, ({ space, derived }) => `${space} ${derived?.array}`);
    let footprint = 0;
    for (const array of arrays.values()) {
      const parts = [...groupBy(array, ({ action }) => action).values()].map((accesses) =>
        this.shareFootprint(accesses),
      );
      footprint += Math.max(...parts);
    }
    this.footprint = footprint;
    this.readFootprint = sumOf(this.footprints, ([{ action }, bytes]) => (action === 'load' ? bytes : 0));
  }

  trafficOf(access: Requests): Traffic {
    const { gpu } = this.inputs;
    const { transactions, idealTransactions, requests, action, derived } = access;
    const hasFootprint = this.footprints.has(access);
    const first = hasFootprint ? this.firstTouches(access) : 0;
    const [lostByL1, lostByL2] = hasFootprint ? this.lostShares(access, transactions - first) : [0, 0];
    const isBroadcast = transactions <= requests * 1.01 && access.lanes > requests;
    const reachesL2 = action !== 'load' || derived?.access.bypassesL1 || (!hasFootprint && !isBroadcast);
    const l2Sectors = reachesL2 ? transactions : first + (transactions - first) * lostByL1;
    const overflow = Math.min(1, Math.max(0, this.footprint / (gpu.l2Bytes * USABLE_SHARE) - 1));
    const onceBytes = (this.footprints.get(access) ?? 0) * overflow;
    const dramBytes = onceBytes + (transactions - first) * SECTOR_BYTES * lostByL2;

    const isMerged =
      action === 'load' &&
      first * SECTOR_BYTES > MANY_BLOCKS * (this.footprints.get(access) ?? Infinity) &&
      transactions <= 1.5 * idealTransactions;
    const l2 =
      this.l2Cycles(action, l2Sectors, (l2Sectors * access.lines) / transactions) * (isMerged ? MERGED_L2_SHARE : 1);
    const dramCycles = (bytes: number): number => bytes / gpu.dramBytesPerCycle;
    const cycles = { l1: access.wavefronts, l2, dram: dramCycles(dramBytes), atomics: this.atomicCycles(access) };
    const idealLines = Math.max(requests, idealTransactions / SECTORS_PER_LINE);
    const idealBytes = idealTransactions * SECTOR_BYTES;
    const isWasteful = transactions > 1.5 * idealTransactions;
    const fetched = hasFootprint ? first : transactions;

    const l2Share = Math.min(1, l2Sectors / idealTransactions);
    const dramShare = hasFootprint ? Math.min(1, dramBytes / (l2Sectors * SECTOR_BYTES) || 0) : 0;
    return {
      ...access,
      cycles,
      ifIdeal: {
        ...cycles,
        l1: Math.min(access.wavefronts, idealLines),
        l2: Math.min(l2, this.l2Cycles(action, idealTransactions, idealLines)),
        dram: dramCycles(
          hasFootprint
            ? Math.max(onceBytes * (this.usedShares.get(access) ?? 1), Math.min(dramBytes, idealBytes))
            : idealBytes,
        ),
      },
      ifFetchedOnce:
        lostByL1 > 0 && action === 'load'
          ? { ...cycles, l2: (l2 * first) / l2Sectors, dram: dramCycles(onceBytes) }
          : undefined,
      ifUncached:
        isWasteful || (!hasFootprint && !isBroadcast)
          ? { ...cycles, dram: Math.max(cycles.dram, dramCycles(fetched * SECTOR_BYTES * this.sparseness(access))) }
          : undefined,
      ifScattered: this.ifScattered(access, cycles),
      latency: latencyOf(access, l2Share, dramShare),
    };
  }

  private l2Cycles(action: Traffic['action'], sectors: number, lines: number): number {
    const costs = L2_CYCLES[action === 'load' ? 'load' : 'store'];
    return Math.max(sectors * costs.sector, lines * costs.line) / this.inputs.gpu.smCount;
  }

  /** The most that an access could demand, given what is not known of its addresses. */
  private ifScattered(
    { action, basis, derived, lanes, requests, transactions }: Requests,
    cycles: Cycles,
  ): Cycles | undefined {
    const isAtomic = action === 'atomic';
    if (!basis) {
      const dramBytes = lanes * DRAM_BURST_BYTES * (action === 'load' ? 1 : 2);
      return {
        l1: lanes / SECTORS_PER_LINE,
        l2: this.l2Cycles(action, lanes, lanes),
        dram: isAtomic ? 0 : dramBytes / this.inputs.gpu.dramBytesPerCycle,
        atomics: isAtomic ? lanes * ATOMIC_CYCLES.float : 0,
      };
    }
    // SASS metrics do not tell whether different warps' atomics meet.
    if (isAtomic && !derived?.worst)
      return { ...cycles, atomics: (lanes * ATOMIC_CYCLES.float * requests) / transactions };
    return undefined;
  }

  private firstTouches({ derived, transactions }: Requests): number {
    return derived ? (derived.sums.firstTouches / derived.sums.transactions) * transactions : transactions;
  }

  /** The bytes that device memory moves for each byte of a sector that lies by itself. */
  private sparseness({ lines, transactions, idealTransactions, action }: Requests): number {
    const isApart = lines * 2 >= transactions && transactions > 1.5 * idealTransactions;
    const isPartial = action !== 'load' && transactions > 1.5 * idealTransactions;
    return (isApart ? DRAM_BURST_BYTES / SECTOR_BYTES : 1) + Number(isPartial);
  }

  /**
   * Shares an array's footprint among its accesses, and returns its bytes. Blocks may touch the same sectors, but all
   * of those lie within the array's span.
   */
  private shareFootprint(accesses: Requests[]): number {
    const { shape, gpu } = this.inputs;
    const bytesOf = (access: Requests): number => this.firstTouches(access) * SECTOR_BYTES * this.sparseness(access);
    const touched = sumOf(accesses, bytesOf);
    const spans = accesses.flatMap(({ derived }) => (derived?.span ? [derived.span] : [])).sort((a, b) => a[0] - b[0]);
    let spanBytes = 0;
    let end = 0;
    for (const [from, to] of spans) {
      spanBytes += Math.max(0, to - Math.max(from, end));
      end = Math.max(end, to);
    }
    // Each resident warp has local memory of its own, at the same addresses.
    const copies =
      accesses[0].space === 'local'
        ? Math.min(shape.blocks, shape.blocksPerSm * gpu.smCount) * warpsPerBlock(shape)
        : 1;
    const bytes = Math.min(touched, spanBytes * copies);
    const usedShare = Math.min(1, (SECTOR_BYTES * sumOf(accesses, (access) => access.idealTransactions)) / bytes) || 0;
    for (const access of accesses) {
      this.footprints.set(access, (bytes * bytesOf(access)) / touched || 0);
      this.usedShares.set(access, usedShare);
    }
    return bytes;
  }

  /** The shares of the sectors that a block touches again which L1, and L2 too, have evicted by then. */
  private lostShares({ derived, transactions, space }: Requests, repeated: number): [number, number] {
    const { gpu, shape, sharedBytes } = this.inputs;
    if (!derived || repeated <= 0) return [0, 0];
    const distance = (derived.sums.reuseDistance / derived.sums.transactions) * (transactions / repeated);
    const resident = Math.min(shape.blocksPerSm, Math.ceil(shape.blocks / gpu.smCount));
    const held = this.blockBytes * (space === 'local' ? warpsPerBlock(shape) : 1);
    const bytesBetween = Math.min(
      this.readFootprint,
      resident * Math.min(held, distance * this.bytesPerRequest * warpsPerBlock(shape)),
    );
    const lostOf = (bytes: number, capacity: number): number => Math.min(1, Math.max(0, bytes / capacity - 1));
    const l1Bytes = Math.max(LINE_BYTES, gpu.l1Bytes - resident * sharedBytes);
    const everywhere = Math.min(this.footprint, bytesBetween * Math.min(gpu.smCount, shape.blocks));
    return [lostOf(bytesBetween, l1Bytes), lostOf(everywhere, gpu.l2Bytes * USABLE_SHARE)];
  }

  /** Atomics on one line are serialised, and different lines work side by side. */
  private atomicCycles({ action, derived, requests, transactions, lines, lanes, basis, bytes }: Requests): number {
    if (action !== 'atomic' || !basis) return 0;
    const sums = derived?.sums.requests && !derived.hasUnknown ? derived.sums : undefined;
    const sharing = sums
      ? sums.sameAddress / sums.requests
      : Math.max(1, (lanes * bytes) / (transactions * SECTOR_BYTES));
    const each = Math.max(
      sharing * ATOMIC_CYCLES[derived?.access.isFloat === false ? 'integer' : 'float'],
      (ATOMIC_CYCLES.sector * transactions) / lines,
    );
    let spanLines = sharing > 1 ? 1 : Infinity;
    if (derived?.span && sums) spanLines = Math.ceil((derived.span[1] - derived.span[0]) / LINE_BYTES);
    return (each * requests) / Math.max(1, Math.min(spanLines, lines));
  }
}

export function hidesTraffic({ instructions }: Program): boolean {
  return instructions.some(({ mnemonic }) => HIDES_TRAFFIC.test(mnemonic));
}

/** The share of the time spent waiting for memory, in a kernel whose accesses do not show what they move. */
export function hiddenTrafficShareOf({ program, blames = [] }: SampledProgram): number | undefined {
  const waits = sumOf(blames, ({ stall, cycles }) => (stall === 'long_scoreboard' ? cycles : 0));
  const share = waits / sumOf(blames, ({ cycles }) => cycles);
  return hidesTraffic(program) && share > WAITING_FOR_COPIES ? share : undefined;
}

export function trafficOf(inputs: TrafficInputs): Traffic[] {
  const { instructions } = inputs.sampled.program;
  const derived = groupBy(inputs.analysis?.accesses ?? [], ({ instruction }) => instruction);
  const all = [...instructions.keys()]
    .filter((instruction) => !HIDES_TRAFFIC.test(instructions[instruction].mnemonic))
    .flatMap((instruction) =>
      (derived.get(instruction) ?? [undefined]).flatMap(
        (derivedAccess) => requestsOf(instruction, derivedAccess, inputs) ?? [],
      ),
    );
  const caches = new Caches(
    all.filter(({ space }) => space !== 'shared'),
    inputs,
  );
  return all.map((access) => {
    const { kind, mnemonic } = instructions[access.instruction];
    if (access.space === 'shared')
      return sharedTraffic(access, access.action === 'atomic' && /\.b?f\d+/.test(mnemonic));
    return kind === 'texture' ? { ...caches.trafficOf(access), ifScattered: undefined } : caches.trafficOf(access);
  });
}
