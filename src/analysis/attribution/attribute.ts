/** From a kernel's samples to its costly lines, functions and instructions. */

import { groupBy, maxBy, sumOf, Tally } from '../../base/collections.ts';
import type { Place } from '../../base/format.ts';
import { addCounts, type Counts, scaleCounts } from '../../gpu/sass-metrics.ts';
import { SLOW_PATH } from '../build/build-facts.ts';
import { type Blame, blameStalls } from './blame.ts';
import { isReversed } from './branch-sense.ts';
import { type CallPath, callPaths } from './call-paths.ts';
import { buildCallTree } from './call-tree.ts';
import type { Cause } from './causes.ts';
import { type Loop, loopsOf } from './clocked-time.ts';
import { shareContention } from './contention.ts';
import { type SourceLookup, withInferredCallers } from './inferred-callers.ts';
import { instructionMix, type ProgramCounts, placeCounts, settleGenericAccesses } from './instruction-counts.ts';
import type { KernelCode } from './kernel-code.ts';
import { LineCosts, stallShares } from './line-costs.ts';
import { buildListings, HOT_INSTRUCTIONS, hotInstructions } from './listings.ts';
import { Program } from './program.ts';
import { type Stack, Stacks } from './stacks.ts';
import { estimateFrequencies, type PlacedSample, weighByTime, withExactExecution } from './time-weights.ts';
import type { AccessPattern, Attribution, InstructionCost, StallShare } from './types.ts';

/** One compilation of a kernel, with what was measured of each instruction. */
export interface SampledProgram {
  program: Program;
  stacks: Stacks;
  pathsTo: (at: number) => CallPath[];
  placeOf: (at: number) => Place | undefined;
  /** The time that each instruction causes, where there are enough samples to say. */
  blames?: Blame[];
  /** The same from too few samples, for want of anything better. */
  scarceBlames?: Blame[];
  /** How often each instruction runs, in no particular unit. */
  frequencies: number[];
  counts?: ProgramCounts;
  samples: number;
  /** Routines whose time is split among callers, or among kernels, by an estimate. */
  estimated: string[];
}

/** Why an instruction causes its time. */
export interface Diagnosis {
  at: number;
  cause: Cause;
  cycles: number;
  isSure: boolean;
}

/** What the performance model adds to a program. */
export interface Explanation {
  blames: Blame[];
  /** Whether `blames` come from the model, and not from samples. */
  isModelled: boolean;
  diagnoses: Diagnosis[];
  accesses: { at: number; weight: number; pattern: () => AccessPattern }[];
  derivedAt: (at: number) => InstructionCost['derived'];
}

type BlamedProgram = Omit<SampledProgram, 'blames'> & Explanation;

/** With fewer, a share can be off by ten points. */
export const ENOUGH_SAMPLES = 100;

function placeSamples(program: Program, sections: KernelCode['sections']): PlacedSample[] {
  return sections.flatMap(({ samples: sums, fraction }, index) =>
    sums.flatMap(({ pc, stall, samples: count, cycles, notIssuedCycles }): PlacedSample[] => {
      const next = program.indexAt(program.sections[index], pc);
      if (next === undefined) return [];
      // A warp that has exited and waits for its writes shows at whatever follows the exit.
      const hasExited = stall === 'drain' && program.instructions[next - 1]?.kind === 'exit';
      const at = hasExited ? next - 1 : next;
      return [
        {
          at,
          stall,
          samples: count * fraction,
          cycles: cycles * fraction,
          notIssuedCycles: notIssuedCycles * fraction,
        },
      ];
    }),
  );
}

export function sampleProgram(
  { module, sections }: KernelCode,
  warpsPerBlock: number,
  sourceOf: SourceLookup,
): SampledProgram {
  const program = new Program(
    module,
    sections.map(({ code }) => withInferredCallers(module, code, sourceOf)),
  );
  const placed = placeSamples(program, sections);
  const samples = sumOf(placed, (sample) => sample.samples);
  const counts = placeCounts(
    program,
    sections.map((section) => section.counts),
  );
  if (counts) settleGenericAccesses(program, counts);
  const executed = counts?.map((own) => own?.executed ?? 0);
  // The counted launch may have missed code that others ran.
  const frequencies = executed?.map((count) => count + 1e-3) ?? estimateFrequencies(program, placed);
  const felt = executed ? withExactExecution(weighByTime(placed), executed) : weighByTime(placed);
  const blames = blameStalls(program, shareContention(program, felt, frequencies), frequencies, warpsPerBlock);

  const [paths, stacks] = [callPaths(program, frequencies), new Stacks(program)];
  const pathsTo = (at: number): CallPath[] => paths(program.routineOf[at]);
  const placeOf = (at: number): Place | undefined => stacks.placeOf(at, pathsTo(at)[0].sites);
  for (const [at, own] of counts?.entries() ?? [])
    if (own?.branches) own.branches.reversed = isReversed(program, at, placeOf, sourceOf);
  const isEstimated = (routine: number): boolean =>
    paths(routine).length > 1 ||
    (!counts && sections[program.sections.indexOf(program.routines[routine].section)].fraction < 1);
  return {
    program,
    stacks,
    pathsTo,
    placeOf,
    ...(samples >= ENOUGH_SAMPLES ? { blames } : { scarceBlames: blames }),
    frequencies,
    counts,
    samples,
    estimated: program.routines.filter((_, routine) => isEstimated(routine)).map(({ name }) => name),
  };
}

function addToLines(
  { program, stacks, pathsTo, blames, diagnoses, counts, accesses }: BlamedProgram,
  lines: LineCosts,
): void {
  for (const { cause, at, stall, cycles } of blames) {
    for (const { sites, fraction } of pathsTo(cause)) {
      const feltSites = program.routineOf[at] === program.routineOf[cause] ? sites : pathsTo(at)[0].sites;
      lines.add(stacks.of(cause, sites), stacks.of(at, feltSites), stall, cycles * fraction);
    }
  }
  for (const diagnosis of diagnoses)
    for (const { sites, fraction } of pathsTo(diagnosis.at))
      lines.addCause(stacks.of(diagnosis.at, sites), diagnosis, fraction);
  for (const [at, own] of counts?.entries() ?? [])
    for (const { sites, fraction } of own ? pathsTo(at) : [])
      lines.addCounts(stacks.of(at, sites), scaleCounts(own as Counts, fraction));
  for (const { at, weight, pattern } of accesses) lines.addAccess(stacks.of(at, pathsTo(at)[0].sites), weight, pattern);
  for (const { at, callee } of program.calls)
    if (SLOW_PATH.test(program.routines[callee].name)) lines.markPreciseMaths(stacks.of(at, pathsTo(at)[0].sites));
}

/** The compiler makes several loops of one, and a line may hold nested ones, so those of a line are pooled. */
function addLoops({ program, stacks, pathsTo, counts }: BlamedProgram, lines: LineCosts): void {
  if (counts?.[0]?.cycles === undefined) return;
  const stackOf = ({ tail }: Loop): Stack => stacks.of(tail, pathsTo(tail)[0].sites);
  for (const [stack, loops] of groupBy(loopsOf(program), stackOf)) {
    const isInside = (at: number): boolean => loops.some(({ body }) => body.has(at));
    const partInside = (at: number): number =>
      isInside(at) ? 1 : sumOf(pathsTo(at), ({ sites, fraction }) => (sites.some(isInside) ? fraction : 0));
    const cycles = sumOf(counts.entries(), ([at, own]) => (own?.cycles ? own.cycles * partInside(at) : 0));
    if (cycles > 0) lines.addLoop(stack, cycles);
  }
}

function scarceStalls(programs: BlamedProgram[]): StallShare[] {
  const stalls = new Tally<string>();
  for (const { stall, cycles } of programs.flatMap(({ scarceBlames = [] }) => scarceBlames)) stalls.add(stall, cycles);
  return stallShares(stalls, stalls.total());
}

/** A kernel has several programs when it is compiled more than once under one name, and launches cannot tell which ran. */
export function attribute(kernelName: string, all: BlamedProgram[]): Attribution {
  // Modelled cycles and sampled ones do not add up.
  const programs =
    all.some(({ isModelled }) => isModelled) && all.length > 1
      ? [maxBy(all, ({ samples, isModelled }) => (isModelled ? ENOUGH_SAMPLES : samples)) ?? all[0]]
      : all;
  const lines = new LineCosts();
  for (const program of programs) {
    addToLines(program, lines);
    addLoops(program, lines);
  }

  const totalCycles = lines.stalls.total();
  const [{ isModelled }] = programs;
  const samples = Math.round(sumOf(programs, (program) => program.samples));
  const estimated = new Set(programs.flatMap((program) => program.estimated));
  const counted = programs.find(({ counts }) => counts);
  return {
    samples,
    basis: isModelled ? 'counts' : 'samples',
    modelledCycles: isModelled ? totalCycles : undefined,
    stalls: isModelled ? scarceStalls(programs) : stallShares(lines.stalls, totalCycles),
    ...lines.finish(samples),
    ...(counted?.counts && {
      counts: counted.counts.reduce(addCounts),
      ...instructionMix(counted.program, counted.counts),
    }),
    ...(totalCycles > 0
      ? buildCallTree(kernelName, lines.cyclesByStack, lines.countsByStack, (name) => estimated.has(name))
      : { functions: [] }),
    hotInstructions: programs
      .flatMap(({ program, blames, diagnoses }) => hotInstructions(program, blames, diagnoses, totalCycles))
      .sort((a, b) => b.share - a.share)
      .slice(0, HOT_INSTRUCTIONS),
    stacks: () =>
      [...lines.cyclesByStack].map(([{ frames }, cycles]) => ({
        frames: frames.map(({ function: name, place }) => ({ name, ...place })),
        share: cycles / totalCycles,
      })),
    listings: () =>
      programs
        .flatMap(({ program, placeOf, blames, counts, derivedAt }) =>
          buildListings(program, blames, counts, totalCycles, placeOf, derivedAt),
        )
        .sort((a, b) => b.share - a.share),
  };
}
