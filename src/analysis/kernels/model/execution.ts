/**
 * How often each instruction of a launch runs, from the best that the profile has: SASS metrics, the address analysis,
 * or PC samples.
 */

import { sumOf } from '../../../base/collections.ts';
import { WARP_SIZE } from '../../../gpu/hardware.ts';
import { type Gpu, SCHEDULERS_PER_SM } from '../../../gpu/performance.ts';
import type { SampledProgram } from '../../attribution/attribute.ts';
import { guardedByBranch, inLoops } from '../../attribution/control-flow.ts';
import type { InstructionIndex } from '../../attribution/program.ts';
import type { AddressAnalysis } from '../addresses/analyse-addresses.ts';
import type { RoutineFlow } from '../addresses/routine-flow.ts';
import { type LaunchShape, warpsPerBlock } from './workload.ts';

export interface Execution {
  basis: 'counts' | 'code' | 'samples';
  /** How often each instruction runs, over all warps. */
  executed: number[];
  /** Each instruction's active threads, on average. Absent where that is not known. */
  lanes: (number | undefined)[];
  /** How often each instruction runs on a block's critical path, which is the warp that takes longest. */
  criticalRuns: number[];
}

/** With this many samples, they tell how often code runs better than the odds of its branches do. */
const ENOUGH_TO_COUNT = 2000;

/** Code that only a part of the warps enter is run by each of those more often than the average says. */
function criticalRunsByEntries(executed: number[], flow: RoutineFlow, shape: LaunchShape): number[] {
  const warps = shape.blocks * warpsPerBlock(shape);
  const fewest: number[] = [];
  const entering = (instruction: InstructionIndex): number => {
    const chain: number[] = [];
    for (
      let dominator = instruction;
      dominator >= 0 && fewest[dominator] === undefined;
      dominator = flow.dominators[dominator]
    )
      chain.push(dominator);
    for (const dominator of chain.reverse())
      fewest[dominator] = Math.min(executed[dominator], fewest[flow.dominators[dominator]] ?? warps);
    return fewest[instruction];
  };
  return executed.map((count, instruction) => count && count / Math.max(shape.blocks, entering(instruction)));
}

/** Sampling sees some tracing code as the kernel's, so code outside loops is held to once a warp. */
function executedBySamples(
  { program, frequencies, blames = [] }: SampledProgram,
  shape: LaunchShape,
  gpu: Gpu,
  cycles: number,
): number[] {
  const warps = shape.blocks * warpsPerBlock(shape);
  const issuing =
    sumOf(blames, (blame) => (blame.stall === 'selected' ? blame.cycles : 0)) / sumOf(blames, (blame) => blame.cycles);
  const schedulers = Math.min(warps, Math.min(gpu.smCount, shape.blocks) * SCHEDULERS_PER_SM);
  const scale = (issuing * schedulers * cycles) / sumOf(frequencies, (frequency) => frequency) || 0;
  const isInLoop = inLoops(program);
  const isGuarded = guardedByBranch(program);
  return frequencies.map((frequency, instruction) => {
    if (isInLoop[instruction] || program.routineOf[instruction] > 0 || program.isTextOnly) return frequency * scale;
    return isGuarded[instruction] || program.predecessors[instruction].length === 0
      ? Math.min(warps, frequency * scale)
      : warps;
  });
}

export function executionOf(
  sampled: SampledProgram,
  analysis: AddressAnalysis | undefined,
  flow: RoutineFlow,
  launch: { shape: LaunchShape; gpu: Gpu; cycles?: number },
): Execution | undefined {
  const { sassMetrics, program, frequencies } = sampled;
  const { shape, gpu, cycles } = launch;
  const run = analysis?.stopped && analysis.stopped.reason !== 'too-long' ? undefined : analysis?.sums;
  const shareWhere = (isWanted: (instruction: InstructionIndex) => boolean): number =>
    sumOf(frequencies.entries(), ([instruction, frequency]) => (isWanted(instruction) ? frequency : 0)) /
    sumOf(frequencies, (frequency) => frequency);
  // A guess went the wrong way if most of what was measured lies in code that the analysis never reached.
  const isContradicted =
    (sassMetrics ?? sampled.blames) && shareWhere((instruction) => run?.executed[instruction] === 0) > 0.5;
  const derived = isContradicted ? undefined : run;
  const isPlain = (instruction: InstructionIndex): boolean =>
    !/^(branch|exit|call|return)$/.test(program.instructions[instruction].kind);
  const criticalRunsOf = (executed: number[]): number[] => {
    const byEntries = criticalRunsByEntries(executed, flow, shape);
    const longest = derived && analysis?.longestWarp;
    return executed.map((count, instruction) =>
      longest && derived.executed[instruction] > 0
        ? (longest[instruction] * count) / derived.executed[instruction]
        : byEntries[instruction],
    );
  };
  if (sassMetrics) {
    const executed = sassMetrics.map((metrics) => metrics?.executed ?? 0);
    const lanes = sassMetrics.map(
      (metrics, instruction) =>
        metrics && (isPlain(instruction) ? metrics.predicatedOn : metrics.threads) / metrics.executed,
    );
    return { basis: 'counts', executed, lanes, criticalRuns: criticalRunsOf(executed) };
  }
  if (derived) {
    // Odds multiply their errors through nested loops, so where data steers most of a kernel, samples count for
    // themselves. With no samples either, nothing says what it does.
    const isGuessed = (instruction: InstructionIndex): boolean => analysis?.isGuessed?.[instruction] === 1;
    const guessedRuns = sumOf(derived.executed.entries(), ([instruction, count]) =>
      isGuessed(instruction) ? count : 0,
    );
    if (sampled.samples === 0 && guessedRuns * 2 > sumOf(derived.executed, (count) => count)) return undefined;
    const isSteered = cycles && sampled.samples >= ENOUGH_TO_COUNT && shareWhere(isGuessed) > 0.5;
    const bySamples = isSteered ? executedBySamples(sampled, shape, gpu, cycles) : undefined;
    const executed = Array.from(derived.executed, (count, instruction) =>
      bySamples && count > 0 && isGuessed(instruction) ? bySamples[instruction] : count,
    );
    const lanes = Array.from(
      derived.executed,
      (count, instruction) => (isPlain(instruction) ? derived.predicatedOn : derived.threads)[instruction] / count || 0,
    );
    return { basis: 'code', executed, lanes, criticalRuns: criticalRunsOf(executed) };
  }
  if (!sampled.blames || cycles === undefined) return undefined;
  const executed = executedBySamples(sampled, shape, gpu, cycles);
  return {
    basis: 'samples',
    executed,
    lanes: [],
    criticalRuns: executed.map((count) => count / shape.blocks / warpsPerBlock(shape)),
  };
}

export const fullLanes = ({ blockThreads }: LaunchShape): number => blockThreads / Math.ceil(blockThreads / WARP_SIZE);
