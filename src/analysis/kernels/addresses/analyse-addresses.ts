/**
 * The address analysis: what each instruction of a launch executes and touches, from its code, shape and arguments.
 *
 *   slice.ts          finds the instructions that decide addresses and branches
 *   grid-sample.ts    chooses the blocks to run
 *   emulator.ts       runs their warps, with registers.ts, branch-odds.ts and loop-skipping.ts
 *   access-tallies.ts adds up the sectors, wavefronts and reuse of each access
 *   this file         extrapolates from those blocks to the grid
 *
 * The sample has the first and the last block along each axis, where bounds checks act, and others spread over the
 * interior. Each stands for its stratum of the grid. If they differ, more are run, and a figure is exact only where the
 * sample leaves it no room to be off.
 */

import { groupBy, sumOf, unique } from '../../../base/collections.ts';
import { type Dimensions, sizeOf } from '../../../gpu/dimensions.ts';
import { WARP_SIZE } from '../../../gpu/hardware.ts';
import type { MemoryAccess } from '../../../gpu/sass/operations/operation.ts';
import type { MemorySpace } from '../../../gpu/sass-metrics.ts';
import type { InstructionIndex, Program } from '../../attribution/program.ts';
import { ACCESS_SUMS, type AccessSums, BlockMemory, type RequestPattern, zeroSums } from './access-tallies.ts';
import { BranchOdds } from './branch-odds.ts';
import { type EmulatedCode, EmulationStopped, Emulator, InstructionSums, type StopReason } from './emulator.ts';
import { type SampledBlock, sampleOfGrid } from './grid-sample.ts';
import { LoopMispredicted } from './loop-skipping.ts';
import type { LaunchValues } from './registers.ts';
import { RoutineFlow } from './routine-flow.ts';
import { MOST_INSTRUCTIONS, readsGridSize, type Slice, sliceOf } from './slice.ts';

export interface DerivedAccess {
  instruction: InstructionIndex;
  access: MemoryAccess;
  space: MemorySpace;
  /** The access's totals over the launch. */
  sums: AccessSums;
  /** Whether `sums` are those that the hardware would count. */
  isExact: boolean;
  /** Whether a request's cost is sure, even if the number of requests is not. */
  isPatternExact: boolean;
  hasUnknown: boolean;
  isShifted: boolean;
  /**
   * Identifies the array: the offset of its pointer among the arguments, or another number for each `__device__`
   * variable. Negative if not known.
   */
  array: number;
  /** The addresses that it touches, from the lowest to past the highest. */
  span?: [number, number];
  worst?: RequestPattern;
}

export interface AddressAnalysis {
  slice?: Slice;
  flow?: RoutineFlow;
  /** Each instruction's totals over the launch. Absent if no warp could be run to its end. */
  sums?: InstructionSums;
  /** Whether each instruction's sums are those that the hardware would count. */
  isExact: boolean[];
  /** Whether data decides how often each instruction runs. */
  isGuessed?: Uint8Array;
  computesOnData?: Uint8Array;
  /** How often the warp that does most in a block runs each instruction, on average over the blocks. */
  longestWarp?: Float64Array;
  accesses: DerivedAccess[];
  /** Whether it shares its work among however many blocks it is given, as a grid-stride loop does. */
  stridesByGrid?(): boolean;
  stopped?: { reason: StopReason | 'too-large'; instruction: InstructionIndex };
}

export interface AnalysisOptions {
  /** How often each instruction runs, by samples or counts, in any unit. */
  frequencies?: number[];
  /** The most work to do, in the units of `WorkCost`, each of which takes about 20 ns. */
  budget: number;
}

interface BlockRun {
  block: SampledBlock;
  instructions: InstructionSums;
  accesses: AccessSums[];
  longestWarp: Float64Array;
  /** The number of the block's warps, over the number that were run. */
  scale: number;
  /** A hash of what each warp did, by which a block is recognised as the twin of an earlier one. */
  fingerprints: number[];
}

const MOST_RESTARTS = 4;
/** Blocks are alike if their counts differ by less than this share. Alike blocks are not run further than six. */
const SIMILAR_SHARE = 0.02;
const ENOUGH_SIMILAR = 6;
/** Where blocks may differ erratically, it takes this many to show that few of them do. */
const ENOUGH_ERRATIC = 48;
/** The share of the budget that may go to blocks past the landmarks. */
const REFINING_SHARE = { usual: 0.05, erratic: 0.25 };
/**
 * A figure is exact if three standard errors, and a miss in the strata that were not run, stay below this share of it.
 */
const TOLERANCE = 0.04;
const ROUNDING = 1e-11;

const isErratic = ({ hasErraticFlow, tallies }: Emulator): boolean =>
  hasErraticFlow || tallies.some((tally) => tally.isErratic);

/** What a block has done so far, as one number. */
function fingerprintOf({ predicatedOn, executed }: InstructionSums, emulator: Emulator): number {
  let fingerprint = 0;
  for (let instruction = 0; instruction < executed.length; instruction++)
    fingerprint += (predicatedOn[instruction] + executed[instruction]) * Math.sqrt(instruction + 2);
  for (const { sums, instruction } of emulator.tallies) fingerprint += sums.transactions * Math.cbrt(instruction + 2);
  return fingerprint;
}

/**
 * The warps to run first. If they do just what they did in an earlier block, the block is taken to be like that one
 * throughout. Where blocks may differ erratically, each tries another warp, and blocks are run whole once any two have
 * differed, or if they are few.
 */
function probeWarps(emulator: Emulator, block: SampledBlock, launch: LaunchValues, earlier: BlockRun[]): number[] {
  const warpCount = Math.ceil(sizeOf(launch.block) / WARP_SIZE);
  const ends = [0, warpCount - 1];
  if (!isErratic(emulator)) return ends;
  const haveDiffered = earlier.some(({ instructions }) => instructions !== earlier[0].instructions);
  if (haveDiffered || sizeOf(launch.grid) <= ENOUGH_ERRATIC) return [];
  return block.isLandmark ? ends : [earlier.length % warpCount];
}

function runBlock(emulator: Emulator, block: SampledBlock, launch: LaunchValues, earlier: BlockRun[]): BlockRun {
  const size = emulator.isGuessed.length;
  const instructions = new InstructionSums(size);
  const memory = new BlockMemory();
  const warpCount = Math.ceil(sizeOf(launch.block) / WARP_SIZE);
  const probes = unique(probeWarps(emulator, block, launch, earlier));
  const fingerprints: number[] = [];
  const isTwin = (run: BlockRun): boolean =>
    probes.every((warp) => Math.abs(run.fingerprints[warp] / fingerprints[warp] - 1) < ROUNDING);
  let longestWarp = new Float64Array(size);
  let longest = 0;
  let done = 0;
  let cost = 0;
  let fingerprint = 0;
  for (const tally of emulator.tallies) tally.sums = zeroSums();
  for (const warp of new Set([...probes, ...Array(warpCount).keys()])) {
    if (earlier.length === 0 && done > 0 && emulator.budget < 2 * cost) break;
    const warpExecuted = instructions.executed.slice();
    const budget = emulator.budget;
    emulator.runWarp(block.index, warp, instructions, memory);
    emulator.budget -= size >> 2;
    cost = Math.max(cost, budget - emulator.budget);
    let length = 0;
    for (let instruction = 0; instruction < size; instruction++) {
      warpExecuted[instruction] = instructions.executed[instruction] - warpExecuted[instruction];
      length += warpExecuted[instruction];
    }
    if (length > longest) {
      longest = length;
      longestWarp = warpExecuted;
    }
    fingerprints[warp] = fingerprintOf(instructions, emulator) - fingerprint;
    fingerprint += fingerprints[warp];
    done++;
    const twin = done === probes.length ? earlier.find(isTwin) : undefined;
    if (twin) return { ...twin, block };
  }
  const accesses = emulator.tallies.map(({ sums }) => sums);
  return { block, instructions, accesses, longestWarp, fingerprints, scale: warpCount / done };
}

function areSimilar({ instructions: a }: BlockRun, { instructions: b }: BlockRun): boolean {
  let all = 0;
  let differing = 0;
  for (let instruction = 0; a !== b && instruction < a.executed.length; instruction++) {
    all += a.executed[instruction];
    differing += Math.abs(a.executed[instruction] - b.executed[instruction]);
  }
  return differing <= all * SIMILAR_SHARE;
}

function runBlocks(emulator: Emulator, launch: LaunchValues, runs: BlockRun[]): void {
  const whole = emulator.budget;
  let refining = 0;
  let cost = 0;
  let areAllSimilar = true;
  for (const block of sampleOfGrid(launch.grid)) {
    const erratic = isErratic(emulator);
    const share = erratic ? REFINING_SHARE.erratic : REFINING_SHARE.usual;
    const enough = erratic ? ENOUGH_ERRATIC : ENOUGH_SIMILAR;
    const isEnough = refining > whole * share || (areAllSimilar && runs.length >= enough);
    if ((isEnough && !block.isLandmark) || emulator.budget < cost) return;
    const budget = emulator.budget;
    const run = runBlock(emulator, block, launch, runs);
    runs.push(run);
    if (run.scale > 1) return;
    cost = runs.length === 1 ? 0 : budget - emulator.budget;
    refining += block.isLandmark ? 0 : cost;
    areAllSimilar &&= areSimilar(runs[0], run);
  }
}

/** Stratified sampling. A part of the grid in which no block was run is taken to be like the rest. */
class Estimator {
  private readonly weights: number[];
  private readonly strata: number[][];
  /** Whether so little of the grid was seen that nothing can be exact. */
  private readonly isThin: boolean;
  /** Whether enough blocks were run to vouch for a figure that changes erratically. */
  private readonly isWide: boolean;
  private readonly unseenShare: number;

  constructor(
    private readonly runs: BlockRun[],
    grid: Dimensions,
  ) {
    const byStratum = groupBy(runs.keys(), (index) => runs[index].block.stratum);
    this.strata = [...byStratum.values()];
    const covered = sumOf(this.strata, ([index]) => runs[index].block.stratumSize);
    this.weights = runs.map(
      ({ block, scale }) =>
        (scale * block.stratumSize * sizeOf(grid)) / covered / (byStratum.get(block.stratum)?.length ?? 1),
    );
    this.isThin = runs[0].scale > 1 || runs.length < Math.min(sizeOf(grid), 3);
    this.unseenShare = 1 - covered / sizeOf(grid);
    this.isWide = runs.length >= Math.min(sizeOf(grid), ENOUGH_ERRATIC);
  }

  total(figureOf: (run: BlockRun) => number): number {
    let total = 0;
    for (let index = 0; index < this.runs.length; index++) total += this.weights[index] * figureOf(this.runs[index]);
    return total;
  }

  isExact(figureOf: (run: BlockRun) => number, isErratic: boolean): boolean {
    const values = this.runs.map(figureOf);
    if (this.isThin || (isErratic && !this.isWide)) return false;
    if (values.every((value) => value === values[0])) return true;
    const spread = Math.max(...values) - Math.min(...values);
    // What differs between any two blocks may also differ in those that were not run.
    const variance = sumOf(this.strata, (indices) => {
      const { stratumSize } = this.runs[indices[0]].block;
      const mean = sumOf(indices, (index) => values[index]) / indices.length;
      const squares = sumOf(indices, (index) => (values[index] - mean) ** 2) + spread ** 2 / (indices.length + 1);
      return (stratumSize * (stratumSize - indices.length) * squares) / indices.length ** 2;
    });
    const total = this.total(figureOf);
    const blocks = this.total(() => 1);
    return 3 * Math.sqrt(variance) + this.unseenShare * blocks * spread <= TOLERANCE * total;
  }
}

function summarise(
  emulator: Emulator,
  runs: BlockRun[],
  grid: Dimensions,
): Omit<AddressAnalysis, 'slice' | 'flow' | 'stopped'> {
  const size = emulator.isGuessed.length;
  const estimator = runs.length > 0 ? new Estimator(runs, grid) : undefined;
  const sums = new InstructionSums(size);
  const longestWarp = new Float64Array(size);
  const isExact = Array.from({ length: size }, (_, instruction) => {
    if (!estimator || runs.every(({ instructions }) => instructions.executed[instruction] === 0)) return false;
    for (const name of ['executed', 'threads', 'predicatedOn', 'divergent', 'constantAddresses'] as const)
      sums[name][instruction] = estimator.total(({ instructions }) => instructions[name][instruction]);
    longestWarp[instruction] = estimator.total((run) => run.longestWarp[instruction] / run.scale) / sizeOf(grid);
    return (
      !emulator.isGuessed[instruction] &&
      estimator.isExact(({ instructions }) => instructions.executed[instruction], emulator.hasErraticFlow)
    );
  });
  const accesses = emulator.tallies.map((tally, index): DerivedAccess => {
    const { instruction, access, space, hasUnknown, isShifted, array, lowest, highest, worst } = tally;
    const totals = estimator ? zeroSums() : tally.sums;
    if (estimator) for (const name of ACCESS_SUMS) totals[name] = estimator.total((run) => run.accesses[index][name]);
    // The hardware's own counts of asynchronous copies follow other rules.
    const isCopy =
      emulator.tallies[index - 1]?.instruction === instruction ||
      emulator.tallies[index + 1]?.instruction === instruction;
    const isPatternExact =
      tally.isExact &&
      !isCopy &&
      !emulator.isGuessed[instruction] &&
      !emulator.isDoubtful[instruction] &&
      totals.requests > 0;
    return {
      instruction,
      access,
      space,
      sums: totals,
      isExact:
        isPatternExact &&
        isExact[instruction] &&
        (['transactions', 'lanes'] as const).every((name) =>
          estimator?.isExact((run) => run.accesses[index][name], tally.isErratic),
        ),
      isPatternExact,
      hasUnknown,
      isShifted,
      array,
      span: lowest < highest ? [lowest, highest] : undefined,
      worst,
    };
  });
  return {
    isExact,
    isGuessed: emulator.isGuessed,
    computesOnData: emulator.computesOnData,
    accesses,
    ...(estimator ? { sums, longestWarp } : {}),
  };
}

/** Some kernels read the grid's size only to number their blocks. Their first warp does no less in a larger grid. */
function stridesByGrid(code: EmulatedCode, launch: LaunchValues, { budget, frequencies }: AnalysisOptions): boolean {
  if (!readsGridSize(code.program, code.slice)) return false;
  const lengthIn = (grid: Dimensions): number => {
    const odds = new BranchOdds(code.program, code.flow, frequencies);
    const emulator = new Emulator(code, { ...launch, grid }, odds, new Set(), budget * REFINING_SHARE.usual);
    const sums = new InstructionSums(code.program.instructions.length);
    emulator.runWarp([0, 0, 0], 0, sums, new BlockMemory());
    // Where samples set a loop's length, the grid's effect on it does not show.
    return [...code.flow.tailsByHead.keys()].some((head) => emulator.isGuessed[head] && sums.executed[head] > 1)
      ? Number.NaN
      : sumOf(sums.executed, (count) => count);
  };
  try {
    return lengthIn(launch.grid) !== lengthIn(launch.grid.map((size) => 2 * size) as Dimensions);
  } catch (event) {
    if (event instanceof EmulationStopped || event instanceof LoopMispredicted) return true;
    throw event;
  }
}

export function analyseAddresses(program: Program, launch: LaunchValues, options: AnalysisOptions): AddressAnalysis {
  if (program.instructions.length > MOST_INSTRUCTIONS)
    return { isExact: [], accesses: [], stopped: { reason: 'too-large', instruction: 0 } };
  const code: EmulatedCode = { program, slice: sliceOf(program), flow: new RoutineFlow(program) };
  // A loop that was extrapolated wrongly starts the analysis again, and is then run in full.
  const unskippable = new Set<InstructionIndex>();
  for (let budget = options.budget; ; ) {
    const odds = new BranchOdds(program, code.flow, options.frequencies);
    const emulator = new Emulator(code, launch, odds, unskippable, budget);
    const runs: BlockRun[] = [];
    let stopped: AddressAnalysis['stopped'];
    try {
      runBlocks(emulator, launch, runs);
    } catch (event) {
      if (event instanceof LoopMispredicted) {
        unskippable.add(event.head);
        if (unskippable.size > MOST_RESTARTS) for (const head of code.flow.tailsByHead.keys()) unskippable.add(head);
        budget = Math.max(emulator.budget, budget / 2);
        continue;
      }
      if (!(event instanceof EmulationStopped)) throw event;
      // The blocks that did end would not stand for one that could not.
      stopped = { reason: event.reason, instruction: event.instruction };
    }
    const summary = summarise(emulator, stopped?.reason === 'too-long' || !stopped ? runs : [], launch.grid);
    if (stopped && (stopped.reason !== 'too-long' || runs.length < ENOUGH_SIMILAR)) {
      summary.isExact.fill(false);
      for (const access of summary.accesses) Object.assign(access, { isExact: false, isPatternExact: false });
    }
    return {
      slice: code.slice,
      flow: code.flow,
      ...summary,
      stopped,
      stridesByGrid: () => stridesByGrid(code, launch, options),
    };
  }
}
