/** How often each instruction of a launch runs, from the best that the profile has: counts, the address analysis, or samples. */

import { sumOf } from '../../../base/collections.ts';
import { WARP_SIZE } from '../../../gpu/hardware.ts';
import { type Gpu, SCHEDULERS_PER_SM } from '../../../gpu/performance.ts';
import type { SampledProgram } from '../../attribution/attribute.ts';
import { guardedByBranch, inLoops } from '../../attribution/control-flow.ts';
import type { AddressAnalysis } from '../addresses/analyse-addresses.ts';
import type { RoutineFlow } from '../addresses/routine-flow.ts';
import { type Shape, warpsPerBlock } from './workload.ts';

export interface Execution {
  basis: 'counts' | 'code' | 'samples';
  /** By instruction: over all warps. */
  executed: number[];
  /** The threads that do its work, on average. Absent where that is not known. */
  lanes: (number | undefined)[];
  /** How often the warp that takes longest in a block runs it. */
  serial: number[];
}

const ENOUGH_TO_COUNT = 2000;

/** Code that only a part of the warps enter is run by each of those more often than the average says. */
function serialByEntries(executed: number[], flow: RoutineFlow, shape: Shape): number[] {
  const warps = shape.blocks * warpsPerBlock(shape);
  const fewest: number[] = [];
  const entering = (at: number): number => {
    const chain: number[] = [];
    for (let own = at; own >= 0 && fewest[own] === undefined; own = flow.dominators[own]) chain.push(own);
    for (const own of chain.reverse()) fewest[own] = Math.min(executed[own], fewest[flow.dominators[own]] ?? warps);
    return fewest[at];
  };
  return executed.map((count, at) => count && count / Math.max(shape.blocks, entering(at)));
}

/** Sampling sees some tracing code as the kernel's, so code outside loops is held to once a warp. */
function executedBySamples(
  { program, frequencies, blames = [] }: SampledProgram,
  shape: Shape,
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
  return frequencies.map((frequency, at) => {
    if (isInLoop[at] || program.routineOf[at] > 0 || program.isListed) return frequency * scale;
    return isGuarded[at] || program.predecessors[at].length === 0 ? Math.min(warps, frequency * scale) : warps;
  });
}

export function executionOf(
  sampled: SampledProgram,
  analysis: AddressAnalysis | undefined,
  flow: RoutineFlow,
  launch: { shape: Shape; gpu: Gpu; cycles?: number },
): Execution | undefined {
  const { counts, program, frequencies } = sampled;
  const { shape, gpu, cycles } = launch;
  const run = analysis?.stopped && analysis.stopped.reason !== 'too-long' ? undefined : analysis?.sums;
  const shareWhere = (isWanted: (at: number) => boolean): number =>
    sumOf(frequencies.entries(), ([at, frequency]) => (isWanted(at) ? frequency : 0)) /
    sumOf(frequencies, (frequency) => frequency);
  // A guess went the wrong way if most of what was measured lies in code that the analysis never reached.
  const isBelied = (counts ?? sampled.blames) && shareWhere((at) => run?.executed[at] === 0) > 0.5;
  const derived = isBelied ? undefined : run;
  const isPlain = (at: number): boolean => !/^(branch|exit|call|return)$/.test(program.instructions[at].kind);
  const serialOf = (executed: number[]): number[] => {
    const byEntries = serialByEntries(executed, flow, shape);
    const longest = derived && analysis?.longestWarp;
    return executed.map((count, at) =>
      longest && derived.executed[at] > 0 ? (longest[at] * count) / derived.executed[at] : byEntries[at],
    );
  };
  if (counts) {
    const executed = counts.map((own) => own?.executed ?? 0);
    const lanes = counts.map((own, at) => own && (isPlain(at) ? own.predicatedOn : own.threads) / own.executed);
    return { basis: 'counts', executed, lanes, serial: serialOf(executed) };
  }
  if (derived) {
    // Odds multiply their errors through nested loops, so where data steers most of a kernel, samples count for themselves.
    // With no samples either, nothing says what it does.
    const isGuessed = (at: number): boolean => analysis?.isGuessed?.[at] === 1;
    const guessedRuns = sumOf(derived.executed.entries(), ([at, count]) => (isGuessed(at) ? count : 0));
    if (sampled.samples === 0 && guessedRuns * 2 > sumOf(derived.executed, (count) => count)) return undefined;
    const isSteered = cycles && sampled.samples >= ENOUGH_TO_COUNT && shareWhere(isGuessed) > 0.5;
    const bySamples = isSteered ? executedBySamples(sampled, shape, gpu, cycles) : undefined;
    const executed = Array.from(derived.executed, (count, at) =>
      bySamples && count > 0 && isGuessed(at) ? bySamples[at] : count,
    );
    const lanes = Array.from(
      derived.executed,
      (count, at) => (isPlain(at) ? derived.predicatedOn : derived.threads)[at] / count || 0,
    );
    return { basis: 'code', executed, lanes, serial: serialOf(executed) };
  }
  if (!sampled.blames || cycles === undefined) return undefined;
  const executed = executedBySamples(sampled, shape, gpu, cycles);
  return {
    basis: 'samples',
    executed,
    lanes: [],
    serial: executed.map((count) => count / shape.blocks / warpsPerBlock(shape)),
  };
}

export const fullLanes = ({ blockThreads }: Shape): number => blockThreads / Math.ceil(blockThreads / WARP_SIZE);
