/**
 * The PTX of the probes. They have no branches, and their warp-wide instructions name only the threads that are
 * already there, so they wait for nobody. One thread adds the warp's result to the counters.
 */

import { SECTOR_BYTES, WARP_SIZE } from '../../gpu/hardware.ts';
import type { Access } from '../../gpu/ptx/operations.ts';
import { MEMORY_SPACES, type MemorySpace } from '../../gpu/sass-metrics.ts';
import { AccessCounter, BasicBlockCounter, COUNTER_BYTES, GuardCounter } from '../../import/spool/probe-plan.ts';

export const WORD_BYTES = 4;
/** Holds the address of the counters that this warp adds to. */
export const COUNTERS = '%hw_counters';

export const PROBE_REGISTERS = [
  `.reg .b64 ${COUNTERS}, %hw_leaders, %hw_start, %hw_wide;`,
  '.reg .b32 %hw_active, %hw_below, %hw_lane, %hw_on, %hw_peers, %hw_firsts, %hw_unit, %hw_phase, %hw_a, %hw_b;',
  '.reg .pred %hw_leads, %hw_first, %hw_p, %hw_q;',
];

export const START_CLOCK = 'mov.u64 %hw_start, %clock64;';

function add(counter: number, amount: string): string[] {
  return [`@%hw_leads red.global.add.u64 [%hw_leaders+${counter * COUNTER_BYTES}], ${amount};`];
}

function addWord(counter: number, amount: string): string[] {
  return [`cvt.u64.u32 %hw_wide, ${amount};`, ...add(counter, '%hw_wide')];
}

function addLanes(counter: number, mask: string): string[] {
  return [`popc.b32 %hw_a, ${mask};`, ...addWord(counter, '%hw_a')];
}

function addToHistogram(counter: number, mask: string): string[] {
  return [
    `popc.b32 %hw_a, ${mask};`,
    `mad.wide.u32 %hw_wide, %hw_a, ${COUNTER_BYTES}, %hw_leaders;`,
    `@%hw_leads red.global.add.u64 [%hw_wide+${counter * COUNTER_BYTES}], 1;`,
  ];
}

/**
 * The probe of a basic block. It stops the clock, so the probes that follow cost the basic block nothing. They rely on
 * the registers that it sets. A warp runs on past a barrier until it needs memory, so there the clock is read only
 * after the first add.
 */
export function basicBlockProbe(counter: number, hasBarrier: boolean): string[] {
  const stopClock = ['mov.u64 %hw_wide, %clock64;', 'sub.s64 %hw_wide, %hw_wide, %hw_start;'];
  const findLeader = [
    'activemask.b32 %hw_active;',
    'mov.u32 %hw_below, %lanemask_lt;',
    'and.b32 %hw_a, %hw_active, %hw_below;',
    'setp.eq.u32 %hw_leads, %hw_a, 0;',
    // For the leader this adds 0. Where ptxas sees one address for all threads, it wraps each add in a branch and
    // a vote.
    `mad.wide.u32 %hw_leaders, %hw_a, ${COUNTER_BYTES}, ${COUNTERS};`,
  ];
  const addCycles = add(counter + BasicBlockCounter.cycles, '%hw_wide');
  const addThreads = addToHistogram(counter + BasicBlockCounter.active, '%hw_active');
  return hasBarrier
    ? [...findLeader, ...addThreads, ...stopClock, ...addCycles]
    : [...stopClock, ...findLeader, ...addCycles, ...addThreads];
}

export function guardProbe(counter: number, guard: string): string[] {
  return [
    `vote.sync.ballot.b32 %hw_on, ${guard}, %hw_active;`,
    ...addToHistogram(counter + GuardCounter.on, '%hw_on'),
    'setp.ne.u32 %hw_p, %hw_on, %hw_active;',
    'setp.ne.and.u32 %hw_p, %hw_on, 0, %hw_p;',
    'and.pred %hw_p, %hw_p, %hw_leads;',
    `@%hw_p red.global.add.u64 [%hw_leaders+${(counter + GuardCounter.divergent) * COUNTER_BYTES}], 1;`,
  ];
}

/** Narrows `%hw_first` and its mask `%hw_firsts` to the first of their threads with each value of `key`. */
function keepDistinct(key: string, bits = 32): string[] {
  return [
    `match.any.sync.b${bits} %hw_peers, ${key}, %hw_active;`,
    'and.b32 %hw_peers, %hw_peers, %hw_firsts;',
    'and.b32 %hw_peers, %hw_peers, %hw_below;',
    'setp.eq.and.u32 %hw_first, %hw_peers, 0, %hw_first;',
    'vote.sync.ballot.b32 %hw_firsts, %hw_first, %hw_active;',
  ];
}

/** Each of `%hw_firsts` takes `each` sectors. At best they would be full of the threads' bytes. */
function addSectors(counter: number, each: number, bytes: number): string[] {
  return [
    'popc.b32 %hw_b, %hw_firsts;',
    `mul.lo.u32 %hw_b, %hw_b, ${each};`,
    ...addWord(counter + AccessCounter.transactions, '%hw_b'),
    'popc.b32 %hw_a, %hw_on;',
    `mad.lo.u32 %hw_a, %hw_a, ${bytes}, ${SECTOR_BYTES - 1};`,
    `shr.u32 %hw_a, %hw_a, ${Math.log2(SECTOR_BYTES)};`,
    'min.u32 %hw_a, %hw_a, %hw_b;',
    ...addWord(counter + AccessCounter.ideal, '%hw_a'),
  ];
}

function globalProbe(counter: number, address: string, { bytes }: Access): string[] {
  return [
    `shr.u64 %hw_wide, ${address}, ${Math.log2(SECTOR_BYTES)};`,
    ...keepDistinct('%hw_wide', 64),
    ...addSectors(counter, 1, bytes),
  ];
}

/** Local memory is interleaved: a sector holds the same word of eight neighbouring threads. */
function localProbe(counter: number, address: string, { bytes }: Access): string[] {
  const words = Math.ceil(bytes / WORD_BYTES);
  return [
    `cvt.u32.u32 %hw_a, ${address};`,
    `and.b32 %hw_a, %hw_a, ${-WORD_BYTES};`,
    'mov.u32 %hw_lane, %laneid;',
    `shr.u32 %hw_b, %hw_lane, ${Math.log2(SECTOR_BYTES / WORD_BYTES)};`,
    'or.b32 %hw_a, %hw_a, %hw_b;',
    ...keepDistinct('%hw_a'),
    ...addSectors(counter, words, words * WORD_BYTES),
  ];
}

/** Halves `%hw_phase` if every thread reads what the one beside it does, or every thread what the next but one does. */
function mergePairedPhases(): string[] {
  const isPaired = (result: string, distance: number): string[] => [
    `xor.b32 %hw_a, %hw_lane, ${distance};`,
    'shr.u32 %hw_a, %hw_peers, %hw_a;',
    'and.b32 %hw_a, %hw_a, 1;',
    `setp.ne.or.u32 ${result}, %hw_a, 0, !%hw_first;`,
    `vote.sync.all.pred ${result}, ${result}, %hw_active;`,
  ];
  return [
    'match.any.sync.b32 %hw_peers, %hw_unit, %hw_active;',
    'not.b32 %hw_a, %hw_on;',
    'or.b32 %hw_peers, %hw_peers, %hw_a;',
    ...isPaired('%hw_p', 1),
    ...isPaired('%hw_q', 2),
    'or.pred %hw_p, %hw_p, %hw_q;',
    '@%hw_p shr.u32 %hw_phase, %hw_phase, 1;',
  ];
}

/**
 * Wide accesses are served in phases, of half or a quarter of the warp. Within a phase, each different address in a
 * bank needs a wavefront of its own, and one wavefront serves all banks. Atomics conflict even at one address.
 */
function sharedProbe(counter: number, address: string, { kind, bytes }: Access): string[] {
  const words = Math.ceil(bytes / WORD_BYTES);
  const inPhase = (value: string): string => `mad.lo.u32 %hw_a, ${value}, ${words}, %hw_phase;`;
  return [
    `cvt.u32.u32 %hw_unit, ${address};`,
    `shr.u32 %hw_unit, %hw_unit, ${Math.log2(words * WORD_BYTES)};`,
    'mov.u32 %hw_lane, %laneid;',
    `shr.u32 %hw_phase, %hw_lane, ${Math.log2(WARP_SIZE / words)};`,
    ...(words > 1 && kind === 'load' ? mergePairedPhases() : []),
    ...(kind === 'atomic' ? [] : [inPhase('%hw_unit'), ...keepDistinct('%hw_a')]),
    `and.b32 %hw_b, %hw_unit, ${WARP_SIZE / words - 1};`,
    inPhase('%hw_b'),
    'match.any.sync.b32 %hw_peers, %hw_a, %hw_active;',
    'and.b32 %hw_peers, %hw_peers, %hw_firsts;',
    'and.b32 %hw_peers, %hw_peers, %hw_below;',
    'popc.b32 %hw_b, %hw_peers;',
    inPhase('%hw_b'),
    ...keepDistinct('%hw_a'),
    ...addLanes(counter + AccessCounter.transactions, '%hw_firsts'),
    'setp.eq.and.u32 %hw_first, %hw_b, 0, %hw_first;',
    'vote.sync.ballot.b32 %hw_firsts, %hw_first, %hw_active;',
    ...addLanes(counter + AccessCounter.ideal, '%hw_firsts'),
  ];
}

const SPACE_PROBES = { global: globalProbe, local: localProbe, shared: sharedProbe };

export function spacesOf({ space, bytes }: Access): readonly MemorySpace[] {
  if (space) return [space];
  // Only global memory has accesses wider than four words.
  return bytes > 4 * WORD_BYTES ? ['global'] : MEMORY_SPACES;
}

/** `address` is a register of 64 bits, and `guard` a predicate. A generic access gets one for each space. */
export function accessProbe(
  counter: number,
  access: Access,
  space: MemorySpace,
  address: string,
  guard?: string,
): string[] {
  return [
    access.space ? 'mov.pred %hw_first, 1;' : `isspacep.${space} %hw_first, ${address};`,
    ...(guard ? [`and.pred %hw_first, %hw_first, ${guard};`] : []),
    'vote.sync.ballot.b32 %hw_on, %hw_first, %hw_active;',
    'mov.b32 %hw_firsts, %hw_on;',
    ...addLanes(counter + AccessCounter.threads, '%hw_on'),
    ...SPACE_PROBES[space](counter, address, access),
  ];
}
