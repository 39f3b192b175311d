/**
 * Adds up what the emulated warps do with memory: each request's sectors or wavefronts, and what was touched before.
 */

import { type LaneMask, lowestLane, SECTOR_BYTES, WARP_SIZE } from '../../../gpu/hardware.ts';
import {
  globalCost,
  LINE_BYTES,
  type Request,
  type RequestCost,
  type Sharing,
  sharedCost,
  unitsOf,
} from '../../../gpu/requests.ts';
import { popCount } from '../../../gpu/sass/operations/bitwise.ts';
import type { MemoryAccess } from '../../../gpu/sass/operations/operation.ts';
import type { MemorySpace } from '../../../gpu/sass-metrics.ts';
import type { InstructionIndex } from '../../attribution/program.ts';
import { NO_ARRAY } from './registers.ts';

/** An address could have stayed in a register if the thread has used fewer others than this since. */
const REGISTER_REACH = 12;
/** The widest load or store of a thread. */
export const VECTOR_BYTES = 16;

/** Sums over the requests whose addresses are known, or known but for a shift. */
export const ACCESS_SUMS = [
  'requests',
  'lanes',
  'transactions',
  'idealTransactions',
  'wavefronts',
  'lines',
  'distinctBytes',
  'sameAddress',
  /** Sectors, or words of shared memory, that the block had not yet touched in the same way. */
  'firstTouches',
  /** Summed over the remaining touches: how many requests a warp has made since the last. */
  'reuseDistance',
  /** Requests for addresses that each thread has only just used. */
  'redundant',
  /** Requests in which each thread's bytes adjoin those of a recent one, so that one wider request would do. */
  'adjoining',
] as const;

export type AccessSums = Record<(typeof ACCESS_SUMS)[number], number>;

export const zeroSums = (): AccessSums => Object.fromEntries(ACCESS_SUMS.map((name) => [name, 0])) as AccessSums;

/** The shape of a request, which is costed once and reused while later requests have the same. */
export interface RequestPattern {
  /** Each lane's address less the lowest. Undefined for a lane that takes no part. */
  offsets: (number | undefined)[];
  /** The offset of the lowest address within its 128-byte line. */
  alignment: number;
  active: LaneMask;
  cost: RequestCost;
  /** The sectors, or words of shared memory, that it touches, counted from the start of that line. */
  units: number[];
  hash: number;
  /** The widest access that would be aligned alike in every lane. */
  vectorBytes: number;
}

/** One memory access of one instruction. */
export class AccessTally {
  /** The sums of the block that is being run. */
  sums = zeroSums();
  /** Whether every request's addresses were known, and on a path that is certain. */
  isExact = true;
  hasUnknown = false;
  isShifted = false;
  /** Whether its addresses change erratically from block to block. */
  isErratic = false;
  array = NO_ARRAY;
  lowest = Infinity;
  highest = -Infinity;
  worst?: RequestPattern;
  last?: RequestPattern;

  constructor(
    readonly instruction: InstructionIndex,
    readonly access: MemoryAccess,
    readonly space: MemorySpace,
  ) {}
}

function isLike({ offsets, alignment, active }: RequestPattern, request: Request, lowest: number): boolean {
  if (active !== request.active || alignment !== lowest % LINE_BYTES) return false;
  for (let lane = 0; lane < WARP_SIZE; lane++)
    if (active & (1 << lane) && offsets[lane] !== request.addresses[lane] - lowest) return false;
  return true;
}

const lowestBit = (bits: number): number => bits & -bits;

function sharingOf({ action, lanes }: MemoryAccess): Sharing {
  if (action === 'atomic') return 'none';
  return action === 'load' && !lanes ? 'pairs' : 'words';
}

function patternOf(
  { space, access }: AccessTally,
  { addresses, active, bytes }: Request,
  lowest: number,
): RequestPattern {
  const alignment = lowest % LINE_BYTES;
  const offsets = Array.from(addresses, (address, lane) => (active & (1 << lane) ? address - lowest : undefined));
  const request = { addresses: offsets.map((offset = 0) => offset + alignment), active, bytes };
  const sharing = sharingOf(access);
  return {
    offsets,
    alignment,
    active,
    cost: space === 'shared' ? sharedCost(request, sharing) : globalCost(request),
    units: unitsOf(request, space === 'shared' ? Math.max(4, bytes) : SECTOR_BYTES),
    vectorBytes: lowestBit(offsets.reduce<number>((bits, offset = 0) => bits | offset, VECTOR_BYTES)),
    hash: offsets.reduce<number>((hash, offset = -1) => (Math.imul(hash, 31) + offset) | 0, 0),
  };
}

interface Recent {
  tally: AccessTally;
  hash: number;
  lowest: number;
  weight: number;
}

/** What one block has touched. Its warps run one after another here, and each has a clock that counts its requests. */
export class BlockMemory {
  private readonly touched = new Map<string, Map<number, number>>();
  private readonly touchedByTally = new Map<AccessTally, Map<number, number>>();
  private recent: Recent[] = [];
  private clock = 0;
  private barriers = 0;
  /** Since this time, each request has stood for `weight` of them, and moved the clock as far. */
  private stretch = { from: 0, weight: 1 };

  startWarp(): void {
    this.recent = [];
    this.clock = 0;
    this.barriers = 0;
    this.stretch = { from: 0, weight: 1 };
  }

  /** After a barrier or a fence, others may have changed any address. */
  onSynchronization(): void {
    this.barriers += 1;
    this.recent = [];
  }

  add(tally: AccessTally, request: Request, weight: number, isShifted: boolean): void {
    const { addresses, active } = request;
    let lowest = addresses[lowestLane(active)];
    let highest = lowest;
    for (let lane = 0; lane < WARP_SIZE; lane++) {
      if (!(active & (1 << lane))) continue;
      lowest = Math.min(lowest, addresses[lane]);
      highest = Math.max(highest, addresses[lane]);
    }
    const pattern = tally.last && isLike(tally.last, request, lowest) ? tally.last : patternOf(tally, request, lowest);
    const { cost } = pattern;
    const wasteOf = (candidate: RequestCost): number =>
      candidate.transactions - candidate.idealTransactions + candidate.sameAddress / 64;
    if (!tally.worst || wasteOf(cost) > wasteOf(tally.worst.cost)) tally.worst = pattern;
    tally.last = pattern;
    const { sums } = tally;
    sums.requests += weight;
    sums.lanes += weight * popCount(active);
    sums.transactions += weight * cost.transactions;
    sums.idealTransactions += weight * cost.idealTransactions;
    sums.wavefronts += weight * cost.wavefronts;
    sums.lines += weight * cost.lines;
    sums.distinctBytes += weight * cost.distinctBytes;
    sums.sameAddress += weight * cost.sameAddress;
    if (weight !== this.stretch.weight) this.stretch = { from: this.clock, weight };
    if (tally.space !== 'shared') this.clock += weight;
    if (isShifted) return;
    tally.lowest = Math.min(tally.lowest, lowest);
    tally.highest = Math.max(tally.highest, highest + request.bytes);
    this.touch(tally, pattern, lowest, weight);
    if (tally.space !== 'local' && !tally.access.isOrdered)
      this.compareWithRecent({ tally, hash: pattern.hash, lowest, weight }, pattern);
  }

  private touch(tally: AccessTally, { units, alignment }: RequestPattern, lowest: number, weight: number): void {
    const { space, access, sums } = tally;
    let clocks = this.touchedByTally.get(tally);
    if (!clocks) {
      const kind = `${space} ${access.action}`;
      clocks = this.touched.get(kind) ?? new Map<number, number>();
      this.touched.set(kind, clocks);
      this.touchedByTally.set(tally, clocks);
    }
    // Small integers are much faster keys, and two arrays are seldom a multiple of 32 GB apart.
    // Shared memory holds new values after each barrier.
    const first =
      space === 'shared'
        ? (lowest - alignment) / Math.max(4, access.bytes) + this.barriers * 2 ** 16
        : (lowest - alignment) / SECTOR_BYTES;
    for (const unit of units) {
      const key = (first + unit) & 0x3fffffff;
      const lastTouch = clocks.get(key);
      if (lastTouch === undefined) sums.firstTouches += weight;
      else sums.reuseDistance += weight * Math.abs(this.unstretched(this.clock) - this.unstretched(lastTouch));
      clocks.set(key, this.clock);
    }
  }

  private unstretched(clock: number): number {
    const { from, weight } = this.stretch;
    return clock < from ? clock : from + (clock - from) / weight;
  }

  private compareWithRecent(now: Recent, { vectorBytes }: RequestPattern): void {
    const { access, space, sums } = now.tally;
    const vector = Math.floor(now.lowest / vectorBytes);
    let isRedundant = false;
    let isAdjoining = false;
    let replaced = -1;
    for (let index = 0; index < this.recent.length; index++) {
      const { tally, hash, lowest } = this.recent[index];
      if (hash !== now.hash || tally.space !== space || tally.access.bytes !== access.bytes) continue;
      const isSameAction = tally.access.action === access.action;
      if (lowest !== now.lowest) isAdjoining ||= isSameAction && Math.floor(lowest / vectorBytes) === vector;
      // A load after any access is needless, and a store makes the store before it needless.
      else isRedundant ||= access.action === 'load' || tally.access.action === 'store';
      if (lowest === now.lowest && isSameAction) replaced = index;
    }
    if (isRedundant) sums.redundant += now.weight;
    if (isAdjoining) sums.adjoining += now.weight;
    if (replaced >= 0) this.recent.splice(replaced, 1);
    this.recent.push(now);
    if (this.recent.length > REGISTER_REACH) this.recent.shift();
  }
}
