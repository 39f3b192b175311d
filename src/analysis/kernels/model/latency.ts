/**
 * The cycles that one warp spends on each instruction when it has the SM to itself.
 *
 * The compiler writes into each instruction how long to pause after it, and which scoreboards to wait for. So one pass
 * over the code, going round each loop twice, tells how much of each slow instruction's latency later work covers. The
 * rest is charged to that instruction.
 */

import { LATENCY } from '../../../gpu/performance.ts';
import { blockStarts } from '../../attribution/control-flow.ts';
import { feedsAnAddress } from '../../attribution/data-flow.ts';
import type { Program } from '../../attribution/program.ts';
import type { RoutineFlow } from '../addresses/routine-flow.ts';

const SCOREBOARDS = 6;
/** Compilers overlap about this many loads at most. */
const MOST_OVERLAPPING_LOADS = 8;

interface Pending {
  setters: number[];
  remainingCycles: number;
  /** The executions that nothing has waited for yet. */
  times: number;
}

function usualLatency({ instructions }: Program, at: number): number {
  const { kind, mnemonic } = instructions[at];
  if (kind === 'texture') return LATENCY.l2;
  return kind === 'constant' || /^(SHFL|S2U?R|REDUX|MATCH)$/.test(mnemonic) ? LATENCY.shared : LATENCY.special;
}

function byScoreboards(
  program: Program,
  flow: RoutineFlow,
  serial: number[],
  latencyOf: (at: number) => number,
): number[] {
  const { instructions } = program;
  const cycles = serial.map(
    (times, at) =>
      times * (instructions[at].kind === 'barrier' ? LATENCY.barrier : Math.max(1, instructions[at].pauseCycles ?? 1)),
  );
  let pending: (Pending | undefined)[] = [];
  const pass = (elapsed: number): void => {
    for (const own of pending) if (own) own.remainingCycles -= elapsed / own.times;
  };
  const visit = (at: number, startsWork: boolean): void => {
    const { waits, waitsPartly, resultScoreboard, pauseCycles = 1, kind } = instructions[at];
    for (let scoreboard = 0; scoreboard < SCOREBOARDS && (waits | waitsPartly) >> scoreboard; scoreboard++) {
      const own = pending[scoreboard];
      if (!own || !(waits & (1 << scoreboard))) continue;
      const times = Math.min(own.times, serial[at]);
      const exposed = Math.max(0, own.remainingCycles) * times;
      for (const setter of own.setters) cycles[setter] += exposed / own.setters.length;
      pending[scoreboard] = times < own.times * 0.99 ? { ...own, times: own.times - times } : undefined;
      pass(exposed);
    }
    if (startsWork && resultScoreboard !== undefined) {
      const { setters = [], remainingCycles = 0, times = 0 } = pending[resultScoreboard] ?? {};
      pending[resultScoreboard] = {
        setters: [...(remainingCycles > 0 ? setters.slice(-MOST_OVERLAPPING_LOADS * 4) : []), at],
        remainingCycles: Math.max(remainingCycles, latencyOf(at)),
        times: Math.max(remainingCycles > 0 ? times : 0, serial[at]),
      };
    }
    pass(serial[at] * (kind === 'barrier' ? LATENCY.barrier : pauseCycles));
  };
  const headOf = new Map([...flow.tailsByHead].flatMap(([head, tails]) => tails.map((tail) => [tail, head] as const)));
  for (let at = 0; at < instructions.length; at++) {
    if (program.routineOf[at] !== program.routineOf[at - 1]) pending = [];
    if (serial[at] > 0) visit(at, true);
    for (let again = headOf.get(at) ?? at; again < at && pending.some(Boolean); again++)
      if (serial[again] > 0) visit(again, false);
  }
  return cycles;
}

/** Text has no scoreboards and is not in its final order. So the loads of a basic block are taken to overlap, unless one leads to the next. */
function byRegisters(program: Program, serial: number[], latencyOf: (at: number) => number): number[] {
  const { instructions } = program;
  const starts = blockStarts(program);
  const isLoad = (at: number): boolean => /load$|^shared/.test(instructions[at].kind) && latencyOf(at) > 0;
  const loads = new Map<number, number>();
  for (const [at, start] of starts.entries()) if (isLoad(at)) loads.set(start, (loads.get(start) ?? 0) + 1);
  return serial.map((times, at) => {
    const { kind, sources, expandsTo = 1 } = instructions[at];
    if (times === 0) return 0;
    if (isLoad(at))
      return (
        (times * latencyOf(at)) /
        (feedsAnAddress(program, at) ? 1 : Math.min(MOST_OVERLAPPING_LOADS, loads.get(starts[at]) ?? 1))
      );
    if (kind === 'barrier') return times * LATENCY.barrier;
    const isChained = sources.includes(instructions[at - 1]?.target);
    return (
      times *
      expandsTo *
      (!isChained ? 1 : kind === 'special' || kind === 'fp64' ? LATENCY.special : LATENCY.arithmetic)
    );
  });
}

/** `serial` is how often the warp runs each instruction, and `memoryLatency` has those that touch memory. */
export function latencyCycles(
  program: Program,
  flow: RoutineFlow,
  serial: number[],
  memoryLatency: Map<number, number>,
): number[] {
  const latencyOf = (at: number): number => memoryLatency.get(at) ?? usualLatency(program, at);
  return program.isListed ? byRegisters(program, serial, latencyOf) : byScoreboards(program, flow, serial, latencyOf);
}
