/**
 * What a launch's accesses demand of L1, L2 and device memory.
 *
 * A sector comes from L2 when its block touches it first, or again after L1 has lost it. It comes from device memory once,
 * unless all that the launch touches fits in L2, or L2 too has lost it. What addresses do not tell has bounds, between
 * which the measured time decides.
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
import type { Program } from '../../attribution/program.ts';
import type { AddressAnalysis, DerivedAccess } from '../addresses/analyse-addresses.ts';
import type { Bounded } from './calibration.ts';
import type { Execution } from './execution.ts';
import { type Cycles, type Shape, warpsPerBlock } from './workload.ts';

/** An access to global, local or shared memory. */
export interface Traffic extends Bounded {
  space: MemorySpace;
  action: 'load' | 'store' | 'atomic';
  bytes: number;
  transactions: number;
  idealTransactions: number;
  /** Without one of these, the pattern is taken to be ideal. */
  basis?: 'counts' | 'code';
  derived?: DerivedAccess;
  /** What it would demand with an ideal pattern, and if nothing were fetched twice. */
  ifIdeal: Cycles;
  ifFetchedOnce?: Cycles;
  latency: number;
}

/** Caches are not perfectly associative, and each half of L2 keeps copies of the other's lines. */
const USABLE_SHARE = 0.5;
const MANY_BLOCKS = 4;
/** The tensor memory accelerator's copies, and instructions that a file gives no text for. */
const UNSEEN = /^(UTMA|UBLK|\?$)/;
/** A kernel with those is bound by memory if it waits for it this much of the time. */
const WAITING_FOR_COPIES = 0.6;
const SECTORS_PER_LINE = LINE_BYTES / SECTOR_BYTES;

export interface TrafficInputs {
  sampled: SampledProgram;
  execution: Execution;
  analysis?: AddressAnalysis;
  gpu: Gpu;
  shape: Shape;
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
  at: number,
  derived: DerivedAccess | undefined,
  { sampled, execution, analysis }: TrafficInputs,
): Requests | undefined {
  const instruction = sampled.program.instructions[at];
  const kind = derived ? { space: derived.space, action: derived.access.action } : kindOf(instruction);
  const executed = execution.executed[at];
  if (!kind || !executed || execution.lanes[at] === 0) return undefined;
  if (!derived && /^(STS|st\.)/.test(instruction.mnemonic)) kind.action = 'store';
  const bytes = derived?.access.bytes ?? instruction.accessBytes ?? 4;
  const lanes = executed * (execution.lanes[at] ?? WARP_SIZE);
  const measured: Accesses | undefined =
    instruction.kind === 'async-copy' ? undefined : sampled.counts?.[at]?.[kind.space];
  const sums = derived?.sums.requests && !derived.hasUnknown ? derived.sums : undefined;
  const scale = sums
    ? execution.basis === 'code'
      ? executed / (analysis?.sums?.executed[at] || executed)
      : lanes / sums.lanes
    : 0;
  const requests = sums ? Math.min(executed, sums.requests * scale) : Math.min(executed, lanes);
  const unit = kind.space === 'shared' ? WAVEFRONT_BYTES : SECTOR_BYTES;
  const idealTransactions =
    measured?.idealTransactions ?? (sums ? sums.idealTransactions * scale : Math.max(requests, (lanes * bytes) / unit));
  const transactions = measured?.transactions ?? (sums ? sums.transactions * scale : idealTransactions);
  const lines = sums
    ? (sums.lines / sums.transactions) * transactions
    : Math.max(requests, idealTransactions / SECTORS_PER_LINE, transactions - idealTransactions);
  const wavefronts = sums
    ? (sums.wavefronts / sums.transactions) * transactions
    : kind.space === 'shared'
      ? transactions
      : Math.max(requests, idealTransactions / SECTORS_PER_LINE, lines / SECTORS_PER_LINE);
  const basis = measured ? 'counts' : sums && 'code';
  return { at, ...kind, bytes, requests, lanes, transactions, idealTransactions, lines, wavefronts, basis, derived };
}

/** In PTX a float's atomic is one instruction, where the machine has a loop that loads, adds and tries to store. */
function sharedTraffic(own: Requests, isRetried: boolean): Traffic {
  const turns = own.wavefronts / own.requests;
  const passes = isRetried ? RETRY_WAVEFRONTS : 1;
  return {
    ...own,
    cycles: { l1: own.wavefronts * passes },
    ifIdeal: { l1: own.idealTransactions * passes },
    ifScattered: own.basis ? undefined : { l1: own.lanes },
    latency: own.action === 'store' ? 0 : isRetried ? 2 * turns * LATENCY.shared : LATENCY.shared + 2 * turns,
  };
}

class Caches {
  private readonly bytesPerRequest: number;
  /** By access: its part of what the launch touches. */
  private readonly footprints = new Map<Requests, number>();
  /** By access: of what its array's accesses fetch, the share that some thread asks for. */
  private readonly usedShares = new Map<Requests, number>();
  private readonly footprint: number;
  private readonly readFootprint: number;
  private readonly blockBytes: number;

  constructor(
    all: Requests[],
    private readonly inputs: TrafficInputs,
  ) {
    const { shape } = inputs;
    this.bytesPerRequest = (SECTOR_BYTES * sumOf(all, (own) => own.transactions)) / sumOf(all, (own) => own.requests);
    const placed = all.filter(({ derived }) => derived?.span && !derived.hasUnknown);
    this.blockBytes = (SECTOR_BYTES * sumOf(placed, (own) => this.firstTouches(own))) / shape.blocks;
    const arrays = groupBy(placed, ({ space, derived }) => `${space} ${derived?.array}`);
    let footprint = 0;
    for (const array of arrays.values()) {
      const parts = [...groupBy(array, ({ action }) => action).values()].map((accesses) => this.share(accesses));
      footprint += Math.max(...parts);
    }
    this.footprint = footprint;
    this.readFootprint = sumOf(this.footprints, ([{ action }, bytes]) => (action === 'load' ? bytes : 0));
  }

  trafficOf(own: Requests): Traffic {
    const { gpu } = this.inputs;
    const { transactions, idealTransactions, requests, action, derived } = own;
    const isPlaced = this.footprints.has(own);
    const first = isPlaced ? this.firstTouches(own) : 0;
    const [lostByL1, lostByL2] = isPlaced ? this.lostShares(own, transactions - first) : [0, 0];
    const isBroadcast = transactions <= requests * 1.01 && own.lanes > requests;
    const reachesL2 = action !== 'load' || derived?.access.bypassesL1 || (!isPlaced && !isBroadcast);
    const l2Sectors = reachesL2 ? transactions : first + (transactions - first) * lostByL1;
    const spills = Math.min(1, Math.max(0, this.footprint / (gpu.l2Bytes * USABLE_SHARE) - 1));
    const onceBytes = (this.footprints.get(own) ?? 0) * spills;
    const dramBytes = onceBytes + (transactions - first) * SECTOR_BYTES * lostByL2;

    const costs = L2_CYCLES[action === 'load' ? 'load' : 'store'];
    const l2Cycles = (sectors: number, lines: number): number =>
      Math.max(sectors * costs.sector, lines * costs.line) / gpu.smCount;
    const isMerged =
      action === 'load' &&
      first * SECTOR_BYTES > MANY_BLOCKS * (this.footprints.get(own) ?? Infinity) &&
      transactions <= 1.5 * idealTransactions;
    const l2 = l2Cycles(l2Sectors, (l2Sectors * own.lines) / transactions) * (isMerged ? MERGED_L2_SHARE : 1);
    const dramCycles = (bytes: number): number => bytes / gpu.dramBytesPerCycle;
    const cycles = { l1: own.wavefronts, l2, dram: dramCycles(dramBytes), atomics: this.atomicCycles(own) };
    const idealLines = Math.max(requests, idealTransactions / SECTORS_PER_LINE);
    const idealBytes = idealTransactions * SECTOR_BYTES;
    const isWasteful = transactions > 1.5 * idealTransactions;
    const fetched = isPlaced ? first : transactions;
    const scatteredBytes = own.lanes * DRAM_BURST_BYTES * (action === 'load' ? 1 : 2);
    const l2Share = Math.min(1, l2Sectors / idealTransactions);
    const dramShare = isPlaced ? Math.min(1, dramBytes / (l2Sectors * SECTOR_BYTES) || 0) : 0;
    const latency = LATENCY.l1 + l2Share * (LATENCY.l2 - LATENCY.l1 + dramShare * (LATENCY.dram - LATENCY.l2));
    return {
      ...own,
      cycles,
      ifIdeal: {
        ...cycles,
        l1: Math.min(own.wavefronts, idealLines),
        l2: Math.min(l2, l2Cycles(idealTransactions, idealLines)),
        dram: dramCycles(
          isPlaced
            ? Math.max(onceBytes * (this.usedShares.get(own) ?? 1), Math.min(dramBytes, idealBytes))
            : idealBytes,
        ),
      },
      ifFetchedOnce:
        lostByL1 > 0 && action === 'load'
          ? { ...cycles, l2: (l2 * first) / l2Sectors, dram: dramCycles(onceBytes) }
          : undefined,
      ifUncached:
        isWasteful || (!isPlaced && !isBroadcast)
          ? { ...cycles, dram: Math.max(cycles.dram, dramCycles(fetched * SECTOR_BYTES * this.sparseness(own))) }
          : undefined,
      ifScattered: own.basis
        ? // Counts do not tell whether different warps' atomics meet.
          action === 'atomic' && !derived?.worst
          ? { ...cycles, atomics: (own.lanes * ATOMIC_CYCLES.float * requests) / transactions }
          : undefined
        : {
            l1: own.lanes / SECTORS_PER_LINE,
            l2: l2Cycles(own.lanes, own.lanes),
            dram: action === 'atomic' ? 0 : dramCycles(scatteredBytes),
            atomics: action === 'atomic' ? own.lanes * ATOMIC_CYCLES.float : 0,
          },
      latency:
        action === 'store' ? 0 : action === 'atomic' ? LATENCY.atomic : latency + (2 * own.wavefronts) / requests,
    };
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

  /** Blocks may touch the same sectors, but all of them lie within the array's span. Returns the bytes touched. */
  private share(accesses: Requests[]): number {
    const { shape, gpu } = this.inputs;
    const bytesOf = (own: Requests): number => this.firstTouches(own) * SECTOR_BYTES * this.sparseness(own);
    const touched = sumOf(accesses, bytesOf);
    const spans = accesses.flatMap(({ derived }) => (derived?.span ? [derived.span] : [])).sort((a, b) => a[0] - b[0]);
    let [spanBytes, end] = [0, 0];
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
    const usedShare = Math.min(1, (SECTOR_BYTES * sumOf(accesses, (own) => own.idealTransactions)) / bytes) || 0;
    for (const own of accesses) {
      this.footprints.set(own, (bytes * bytesOf(own)) / touched || 0);
      this.usedShares.set(own, usedShare);
    }
    return bytes;
  }

  /** Of the sectors that a block touches again: the shares that L1, and L2 too, have lost by then. */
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

  /** Atomics on one line take turns, and lines work side by side. */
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
    const spanLines =
      derived?.span && sums ? Math.ceil((derived.span[1] - derived.span[0]) / LINE_BYTES) : sharing > 1 ? 1 : Infinity;
    return (each * requests) / Math.max(1, Math.min(spanLines, lines));
  }
}

export function hidesTraffic({ instructions }: Program): boolean {
  return instructions.some(({ mnemonic }) => UNSEEN.test(mnemonic));
}

/** The share of the time spent waiting for memory, in a kernel whose accesses do not show what they move. */
export function unseenTrafficOf({ program, blames = [] }: SampledProgram): number | undefined {
  const waits = sumOf(blames, ({ stall, cycles }) => (stall === 'long_scoreboard' ? cycles : 0));
  const share = waits / sumOf(blames, ({ cycles }) => cycles);
  return hidesTraffic(program) && share > WAITING_FOR_COPIES ? share : undefined;
}

export function trafficOf(inputs: TrafficInputs): Traffic[] {
  const { instructions } = inputs.sampled.program;
  const derived = groupBy(inputs.analysis?.accesses ?? [], ({ at }) => at);
  const all = [...instructions.keys()]
    .filter((at) => !UNSEEN.test(instructions[at].mnemonic))
    .flatMap((at) => (derived.get(at) ?? [undefined]).flatMap((own) => requestsOf(at, own, inputs) ?? []));
  const caches = new Caches(
    all.filter(({ space }) => space !== 'shared'),
    inputs,
  );
  return all.map((own) => {
    const { kind, mnemonic } = instructions[own.at];
    if (own.space === 'shared') return sharedTraffic(own, own.action === 'atomic' && /\.b?f\d+/.test(mnemonic));
    return kind === 'texture' ? { ...caches.trafficOf(own), ifScattered: undefined } : caches.trafficOf(own);
  });
}
