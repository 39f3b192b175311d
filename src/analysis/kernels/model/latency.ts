/**
 * The cycles that one warp spends on each instruction when it has the SM to itself.
 *
 * The compiler writes into each instruction how long to pause after it, and which scoreboards to wait for. So one pass
 * over the code, going round each loop twice, tells how much of each slow instruction's latency later work covers. The
 * exposed rest is charged to that instruction:
 *
 *   LDG  R2   sets scoreboard 0    |──────────── 288 cycles ────────────|
 *   FFMA × 20                      |── covered ──|
 *   FADD R2   waits for it                       |─────── exposed ──────|   charged to the LDG
 */

import { Tally } from '../../../base/collections.ts';
import { LATENCY } from '../../../gpu/performance.ts';
import { NO_REGISTER } from '../../../gpu/sass/decode.ts';
import { type BasicBlock, blockStarts } from '../../attribution/control-flow.ts';
import type { InstructionIndex, Program } from '../../attribution/program.ts';
import type { RoutineFlow } from '../addresses/routine-flow.ts';

const SCOREBOARDS = 6;
/** Compilers overlap about this many loads at most. */
const MOST_OVERLAPPING_LOADS = 8;

/** The work that is outstanding on one scoreboard. */
interface Pending {
  setters: InstructionIndex[];
  remainingCycles: number;
  /** The executions that nothing has waited for yet. */
  times: number;
}

function usualLatency({ instructions }: Program, instruction: InstructionIndex): number {
  const { kind, mnemonic } = instructions[instruction];
  if (kind === 'texture') return LATENCY.l2;
  return kind === 'constant' || /^(SHFL|S2U?R|REDUX|MATCH)$/.test(mnemonic) ? LATENCY.shared : LATENCY.special;
}

function byScoreboards(
  program: Program,
  flow: RoutineFlow,
  criticalRuns: number[],
  latencyOf: (instruction: InstructionIndex) => number,
): number[] {
  const { instructions } = program;
  const cycles = criticalRuns.map(
    (times, instruction) =>
      times *
      (instructions[instruction].kind === 'barrier'
        ? LATENCY.barrier
        : Math.max(1, instructions[instruction].pauseCycles ?? 1)),
  );
  let pending: (Pending | undefined)[] = [];
  const pass = (elapsed: number): void => {
    for (const outstanding of pending) if (outstanding) outstanding.remainingCycles -= elapsed / outstanding.times;
  };
  const visit = (instruction: InstructionIndex, startsWork: boolean): void => {
    const { waits, waitsPartly, resultScoreboard, pauseCycles = 1, kind } = instructions[instruction];
    for (let scoreboard = 0; scoreboard < SCOREBOARDS && (waits | waitsPartly) >> scoreboard; scoreboard++) {
      const outstanding = pending[scoreboard];
      if (!outstanding || !(waits & (1 << scoreboard))) continue;
      const times = Math.min(outstanding.times, criticalRuns[instruction]);
      const exposed = Math.max(0, outstanding.remainingCycles) * times;
      for (const setter of outstanding.setters) cycles[setter] += exposed / outstanding.setters.length;
      pending[scoreboard] =
        times < outstanding.times * 0.99 ? { ...outstanding, times: outstanding.times - times } : undefined;
      pass(exposed);
    }
    if (startsWork && resultScoreboard !== undefined) {
      const { setters = [], remainingCycles = 0, times = 0 } = pending[resultScoreboard] ?? {};
      pending[resultScoreboard] = {
        setters: [...(remainingCycles > 0 ? setters.slice(-MOST_OVERLAPPING_LOADS * 4) : []), instruction],
        remainingCycles: Math.max(remainingCycles, latencyOf(instruction)),
        times: Math.max(remainingCycles > 0 ? times : 0, criticalRuns[instruction]),
      };
    }
    pass(criticalRuns[instruction] * (kind === 'barrier' ? LATENCY.barrier : pauseCycles));
  };
  const headOf = new Map([...flow.tailsByHead].flatMap(([head, tails]) => tails.map((tail) => [tail, head] as const)));
  for (let instruction = 0; instruction < instructions.length; instruction++) {
    if (program.routineOf[instruction] !== program.routineOf[instruction - 1]) pending = [];
    if (criticalRuns[instruction] > 0) visit(instruction, true);
    for (let again = headOf.get(instruction) ?? instruction; again < instruction && pending.some(Boolean); again++)
      if (criticalRuns[again] > 0) visit(again, false);
  }
  return cycles;
}

/**
 * Text has no scoreboards and is not in its final order. So the loads of a basic block are taken to overlap, unless one
 * leads to the next.
 */
function byRegisters(
  program: Program,
  criticalRuns: number[],
  latencyOf: (instruction: InstructionIndex) => number,
): number[] {
  const { instructions } = program;
  const starts = blockStarts(program);
  const isLoad = (instruction: InstructionIndex): boolean =>
    /load$|^shared/.test(instructions[instruction].kind) && latencyOf(instruction) > 0;
  const loads = new Tally<BasicBlock>();
  for (const [instruction, start] of starts.entries()) if (isLoad(instruction)) loads.add(start, 1);
  return criticalRuns.map((times, instruction) => {
    const { kind, sources, expandsTo = 1 } = instructions[instruction];
    if (times === 0) return 0;
    if (isLoad(instruction))
      return (
        (times * latencyOf(instruction)) /
        (chasesPointer(program, instruction)
          ? 1
          : Math.min(MOST_OVERLAPPING_LOADS, loads.get(starts[instruction]) ?? 1))
      );
    if (kind === 'barrier') return times * LATENCY.barrier;
    const isChained = sources.includes(instructions[instruction - 1]?.target);
    if (!isChained) return times * expandsTo;
    return times * expandsTo * (kind === 'special' || kind === 'fp64' ? LATENCY.special : LATENCY.arithmetic);
  });
}

/**
 * `criticalRuns` is how often the warp runs each instruction, and `memoryLatency` has the latency of those that touch
 * memory.
 */
export function latencyCycles(
  program: Program,
  flow: RoutineFlow,
  criticalRuns: number[],
  memoryLatency: Map<InstructionIndex, number>,
): number[] {
  const latencyOf = (instruction: InstructionIndex): number =>
    memoryLatency.get(instruction) ?? usualLatency(program, instruction);
  return program.isTextOnly
    ? byRegisters(program, criticalRuns, latencyOf)
    : byScoreboards(program, flow, criticalRuns, latencyOf);
}

const LOOKAHEAD_INSTRUCTIONS = 48;

/**
 * Whether a load's value becomes another load's address, as in chasing pointers. It follows loops, and skips no code.
 */
export function chasesPointer({ instructions, successors }: Program, load: InstructionIndex): boolean {
  const tainted = new Set([instructions[load].target]);
  let instruction = load;
  for (let step = 0; step < LOOKAHEAD_INSTRUCTIONS && tainted.size > 0; step++) {
    const next: InstructionIndex | undefined =
      successors[instruction].length > 0 ? Math.min(...successors[instruction]) : undefined;
    if (next === undefined) return false;
    instruction = next;
    const { kind, mnemonic, target, sources } = instructions[instruction];
    if (kind === 'global-load' && tainted.has(sources[0])) return true;
    const writes = kind === 'other' ? !/SETP$|^U|^NOP|^B/.test(mnemonic) : kind === 'global-load';
    if (!writes || target === NO_REGISTER) continue;
    if (kind === 'other' && sources.some((source) => tainted.has(source))) tainted.add(target);
    else tainted.delete(target);
  }
  return false;
}
