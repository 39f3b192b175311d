/**
 * Turns PC samples into time.
 *
 * A sample shows one warp, so raw counts follow where warps pile up, and not time. A scheduler's cycle is one of two
 * kinds:
 *
 *   lost     no warp could issue. Its sample is marked "not issued", and the time goes to that instruction and stall.
 *   issued   some warp issued, so the sampled warp's stall cost nothing. All such cycles are pooled, and shared among
 *            the instructions that were caught issuing (the stall reason `selected`).
 *
 * Stalls on a busy pipe or queue are then moved to the instructions that keep it busy (`shareContention`).
 */

import { groupBy, sumOf, Tally } from '../../base/collections.ts';
import type { InstructionKind } from '../../gpu/sass/opcodes.ts';
import { type BasicBlock, blockStarts } from './control-flow.ts';
import type { InstructionIndex, Program } from './program.ts';
import type { SampleSum } from './samples.ts';

export type PlacedSample = Omit<SampleSum, 'module' | 'symbol' | 'pc'> & { instruction: InstructionIndex };

/** Time, in scheduler cycles, that is spent at one instruction for one reason. */
export interface FeltTime {
  instruction: InstructionIndex;
  stall: string;
  cycles: number;
}

const ISSUING_STALL = 'selected';
/** Fewer issued samples than this say too little about which instructions issue. */
const ENOUGH_ISSUED_SAMPLES = 20;

/**
 * GPUs before compute capability 6 do not say whether the scheduler issued, so there every stall counts as lost time.
 */
function withLostCycles(samples: PlacedSample[]): PlacedSample[] {
  if (samples.some(({ notIssuedCycles }) => notIssuedCycles > 0)) return samples;
  return samples.map((sample) =>
    sample.stall.endsWith(ISSUING_STALL) ? sample : { ...sample, notIssuedCycles: sample.cycles },
  );
}

export function weighByTime(rawSamples: PlacedSample[]): FeltTime[] {
  const samples = withLostCycles(rawSamples);
  const executing = samples.filter(({ stall }) => stall === ISSUING_STALL);
  const issuedCycles = sumOf(samples, ({ cycles, notIssuedCycles }) => Math.max(0, cycles - notIssuedCycles));
  const executingCycles = sumOf(executing, ({ cycles }) => cycles);
  const isEnough = sumOf(executing, (sample) => sample.samples) >= ENOUGH_ISSUED_SAMPLES;
  const scale = isEnough ? issuedCycles / executingCycles : 1;
  const felt = samples
    .map(({ instruction, stall, cycles, notIssuedCycles }) => ({
      instruction,
      stall,
      cycles: stall === ISSUING_STALL ? cycles * scale : notIssuedCycles,
    }))
    .filter(({ cycles }) => cycles > 0);
  return felt.length > 0 ? felt : samples.map(({ instruction, stall, cycles }) => ({ instruction, stall, cycles }));
}

/**
 * SASS metrics say exactly which instructions the issuing time belongs to, where samples favour some parts of a warp's
 * life.
 */
export function withExactExecution(felt: FeltTime[], executed: number[]): FeltTime[] {
  const executingCycles = sumOf(felt, ({ stall, cycles }) => (stall === ISSUING_STALL ? cycles : 0));
  const scale = executingCycles / sumOf(executed, (count) => count);
  return [
    ...felt.filter(({ stall }) => stall !== ISSUING_STALL),
    ...executed.flatMap((count, instruction) =>
      count * scale > 0 ? [{ instruction, stall: ISSUING_STALL, cycles: count * scale }] : [],
    ),
  ];
}

/** The time of some sections' samples, measured so that the sections can be compared. */
export function timeOfSections<Section>(samplesOf: Map<Section, SampleSum[]>): Map<Section, number> {
  const all = [...samplesOf.values()];
  // `weighByTime` only carries the instruction along, so a section's index can stand in for it.
  const placed = all.flatMap((samples, index) => samples.map((sample) => ({ ...sample, instruction: index })));
  const times = new Tally<number>();
  for (const { instruction, cycles } of weighByTime(placed)) times.add(instruction, cycles);
  return new Map([...samplesOf.keys()].map((section, index) => [section, times.get(index) ?? 0]));
}

/**
 * How often each instruction runs, in no particular unit. All of a basic block run equally often, so they pool
 * their samples. Code that was never sampled at all keeps a small chance.
 */
export function estimateFrequencies(program: Program, samples: PlacedSample[]): number[] {
  const starts = blockStarts(program);
  const lengths = new Tally<BasicBlock>();
  const executed = new Tally<BasicBlock>();
  const sampled = new Set(samples.map(({ instruction }) => starts[instruction]));
  for (const start of starts) lengths.add(start, 1);
  for (const { instruction, stall, samples: count } of samples)
    if (stall === ISSUING_STALL) executed.add(starts[instruction], count);
  return starts.map((start) => {
    // As if each block had eight more instructions with one sample among them, which steadies short blocks.
    const prior = sampled.has(start) ? 1 : 0.01;
    return ((executed.get(start) ?? 0) + prior) / ((lengths.get(start) ?? 0) + 8);
  });
}

/**
 * Stalls on a busy pipe fall on whichever warp wants it next. Schedulers favour old warps, so young ones starve at
 * their first instruction and collect most of them. The time belongs to the instructions that keep the pipe busy.
 */
const ARITHMETIC_STALLS: readonly string[] = ['math_pipe_throttle', 'dispatch_stall', 'not_selected'];
const QUEUE_STALLS: readonly string[] = ['mio_throttle', 'lg_throttle', 'tex_throttle'];
const DEDICATED_PIPES: readonly InstructionKind[] = ['fp64', 'special', 'mma', 'warpgroup-mma'];
/** Instructions of these kinds pass through the memory queues, but are too light to fill one. */
const BYSTANDERS: readonly InstructionKind[] = ['other', 'constant', 'barrier', 'branch', 'exit'];

/** Pools the stalls on each pipe, and shares them among its sampled instructions by how often they run. */
function shareArithmetic(
  program: Program,
  felt: FeltTime[],
  frequencies: number[],
  sampled: InstructionIndex[],
): FeltTime[] {
  const unitOf = (instruction: InstructionIndex): string =>
    DEDICATED_PIPES.find((unit) => unit === program.instructions[instruction].kind) ?? 'plain';
  const usersByUnit = groupBy(sampled, unitOf);
  return [...groupBy(felt, ({ instruction, stall }) => `${unitOf(instruction)} ${stall}`).values()].flatMap(
    (pooled) => {
      const [{ instruction: first, stall }] = pooled;
      const users = usersByUnit.get(unitOf(first));
      if (!users) return pooled;
      const cyclesPerUse =
        sumOf(pooled, ({ cycles }) => cycles) / sumOf(users, (instruction) => frequencies[instruction]);
      return users.map((instruction) => ({ instruction, stall, cycles: cyclesPerUse * frequencies[instruction] }));
    },
  );
}

/** Moves the stalls of bystanders to the instructions that fill the queue. */
function shareQueue(program: Program, felt: FeltTime[]): FeltTime[] {
  const heavy = felt.filter(({ instruction }) => !BYSTANDERS.includes(program.instructions[instruction].kind));
  const cyclesOf = (times: FeltTime[]): number => sumOf(times, ({ cycles }) => cycles);
  // Shuffles share these queues too, and where they wait most they are no bystanders.
  if (cyclesOf(heavy) < cyclesOf(felt) / 4) return felt;
  const scale = cyclesOf(felt) / cyclesOf(heavy);
  return heavy.map((time) => ({ ...time, cycles: time.cycles * scale }));
}

export function shareContention(program: Program, felt: FeltTime[], frequencies: number[]): FeltTime[] {
  const sampled = [...new Set(felt.map(({ instruction }) => instruction))];
  return [...groupBy(felt, ({ stall }) => stall)].flatMap(([stall, times]) => {
    if (ARITHMETIC_STALLS.includes(stall)) return shareArithmetic(program, times, frequencies, sampled);
    return QUEUE_STALLS.includes(stall) ? shareQueue(program, times) : times;
  });
}
