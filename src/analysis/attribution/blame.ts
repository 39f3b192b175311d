/**
 * Moves each stall from the instruction where it is felt to its culprits, the instructions that cause it.
 *
 * A PC sample shows the instruction that a warp is about to issue. A load does not stall its warp: it sets one of six
 * scoreboards, and the first instruction that needs the result waits for that scoreboard. The compiler writes both
 * facts into the instructions' control bits, so the culprit is found without following registers:
 *
 *   LDG  R2, [R4]      sets scoreboard 2        ◄─ culprit
 *   IADD R6, R6, 1                               │ walk back along every path, as far as an earlier wait for 2
 *   FMUL R3, R2, R7    waits for scoreboard 2   ── sampled here, with the stall reason `long_scoreboard`
 *
 *   stall reason               suspects
 *   long_scoreboard            the setters of the awaited scoreboards that go through L1 (global, local, texture)
 *   short_scoreboard           the other setters (shared memory, special functions)
 *   drain, membar              all earlier global atomics and global or local stores
 *   gmma, warpgroup_arrive     all earlier warpgroup MMAs
 *   wait, branch_resolving     the instructions just before
 *   barrier                    the work before the barrier (barrier-blame.ts)
 *
 * Several suspects share a stall by how often each runs. A stall without suspects stays where it is felt.
 */

import { getOrCreate } from '../../base/collections.ts';
import { NO_REGISTER } from '../../gpu/sass/decode.ts';
import type { InstructionKind } from '../../gpu/sass/opcodes.ts';
import { BarrierBlame } from './barrier-blame.ts';
import { walkBack } from './control-flow.ts';
import type { InstructionIndex, Program } from './program.ts';
import type { FeltTime } from './time-weights.ts';

/** Time that is felt at `instruction`, and caused by `culprit`. */
export interface Blame extends FeltTime {
  culprit: InstructionIndex;
}

export type Suspects = [instruction: InstructionIndex, weight: number][];

const LONG_LATENCY: ReadonlySet<InstructionKind> = new Set<InstructionKind>([
  'global-load',
  'global-store',
  'global-atomic',
  'local-load',
  'local-store',
  'texture',
  'async-copy',
  'async-commit',
]);
/** An atomic holds its line in L2 while it works, so one keeps a warp far longer than a store does. */
const DRAIN_WEIGHTS: Partial<Record<InstructionKind, number>> = {
  'global-atomic': 16,
  'global-store': 1,
  'local-store': 1,
};

class StallBlame {
  constructor(
    private readonly program: Program,
    private readonly frequencies: number[],
  ) {}

  suspectsOf(instruction: InstructionIndex, stall: string): Suspects {
    switch (stall) {
      case 'long_scoreboard':
      case 'short_scoreboard': {
        const isLong = stall === 'long_scoreboard';
        return this.byFrequency(
          this.program.isTextOnly ? this.producersOf(instruction, isLong) : this.awaited(instruction, isLong),
        );
      }
      case 'drain':
      case 'membar':
        return this.earlier(instruction, (kind) => kind in DRAIN_WEIGHTS).map((write) => [
          write,
          this.frequencies[write] * (DRAIN_WEIGHTS[this.kindAt(write)] ?? 1),
        ]);
      case 'warpgroup_arrive':
      case 'gmma':
        return this.byFrequency(this.earlier(instruction, (kind) => kind === 'warpgroup-mma'));
      // A fixed delay and a branch's are charged to the instruction that runs next.
      case 'wait':
      case 'branch_resolving':
        return this.byFrequency(this.program.predecessors[instruction]);
      default:
        return [];
    }
  }

  private kindAt(instruction: InstructionIndex): InstructionKind {
    return this.program.instructions[instruction].kind;
  }

  private byFrequency(suspects: InstructionIndex[]): Suspects {
    return suspects.map((instruction) => [instruction, this.frequencies[instruction]]);
  }

  private earlier(from: InstructionIndex, isWanted: (kind: InstructionKind) => boolean): InstructionIndex[] {
    const matches: InstructionIndex[] = [];
    if (!this.program.instructions.some(({ kind }) => isWanted(kind))) return matches;
    walkBack(this.program, from, (instruction) => {
      if (isWanted(this.kindAt(instruction))) matches.push(instruction);
      return true;
    });
    return matches;
  }

  /** A scoreboard counts, so every instruction that set it since it was last seen empty may still be running. */
  private settersOf(waiter: InstructionIndex, scoreboard: number): InstructionIndex[] {
    const setters: InstructionIndex[] = [];
    walkBack(this.program, waiter, (instruction) => {
      const { sets, waits } = this.program.instructions[instruction];
      if (sets & scoreboard) setters.push(instruction);
      return !(waits & scoreboard);
    });
    return setters;
  }

  /** A commit sets the scoreboard on behalf of the asynchronous copies since the last one. */
  private copiesOf(commit: InstructionIndex): InstructionIndex[] {
    const copies: InstructionIndex[] = [];
    walkBack(this.program, commit, (instruction) => {
      if (this.kindAt(instruction) === 'async-copy') copies.push(instruction);
      return this.kindAt(instruction) !== 'async-commit';
    });
    return copies.length > 0 ? copies : [commit];
  }

  /**
   * For code that is known only as text, which shows no scoreboards: the slow instructions that wrote the waiter's
   * registers. Where those registers are not known, the nearest loads stand for them.
   */
  private producersOf(waiter: InstructionIndex, isLong: boolean): InstructionIndex[] {
    const { instructions } = this.program;
    const read = instructions[waiter].sources.filter((register) => register !== NO_REGISTER);
    const producers: InstructionIndex[] = [];
    walkBack(this.program, waiter, (instruction) => {
      const { kind, target, accessBytes = 4 } = instructions[instruction];
      const writes =
        read.length === 0
          ? /load$|^shared$/.test(kind)
          : read.some((register) => register >= target && register < target + Math.max(1, accessBytes / 4));
      const isFitting = writes && kind !== 'other' && LONG_LATENCY.has(kind) === isLong;
      if (isFitting) producers.push(instruction);
      return !isFitting;
    });
    return producers;
  }

  /** The setters of the scoreboards that an instruction waits for. Those whose latency fits the stall are preferred. */
  private awaited(instruction: InstructionIndex, isLong: boolean): InstructionIndex[] {
    const { instructions, predecessors } = this.program;
    const setters = new Set<InstructionIndex>();
    // A partial wait may show on the instruction after it.
    for (const waiter of [
      instruction,
      ...predecessors[instruction].filter((before) => instructions[before].waitsPartly),
    ]) {
      const scoreboards =
        instructions[waiter].waitsPartly | (waiter === instruction ? instructions[instruction].waits : 0);
      for (let scoreboard = 1; scoreboard <= scoreboards; scoreboard <<= 1)
        if (scoreboards & scoreboard) for (const setter of this.settersOf(waiter, scoreboard)) setters.add(setter);
    }
    const fitting = [...setters].filter((setter) => LONG_LATENCY.has(this.kindAt(setter)) === isLong);
    return (fitting.length > 0 ? fitting : [...setters]).flatMap((setter) =>
      this.kindAt(setter) === 'async-commit' ? this.copiesOf(setter) : [setter],
    );
  }
}

/** A barrier in a large kernel has thousands of suspects, nearly all of them for next to nothing. */
const NEGLIGIBLE_PART = 1e-3;

/**
 * Splits a stall among its suspects by weight. It appends objects of one shape to `blames`, for speed: a framework's
 * kernels have hundreds of thousands.
 */
function splitAmong(blames: Blame[], { instruction, stall, cycles }: FeltTime, suspects: Suspects): void {
  const heaviest = suspects.reduce((most, suspect) => Math.max(most, suspect[1]), 0);
  const kept: Suspects =
    heaviest === 0 ? [[instruction, 1]] : suspects.filter((suspect) => suspect[1] >= heaviest * NEGLIGIBLE_PART);
  const total = kept.reduce((sum, suspect) => sum + suspect[1], 0);
  for (const [culprit, weight] of kept) blames.push({ instruction, stall, cycles: (cycles * weight) / total, culprit });
}

export function blameStalls(program: Program, felt: FeltTime[], frequencies: number[], warpsPerBlock: number): Blame[] {
  const stalls = new StallBlame(program, frequencies);
  const blames: Blame[] = [];
  for (const time of felt)
    if (time.stall !== 'barrier') splitAmong(blames, time, stalls.suspectsOf(time.instruction, time.stall));

  // Barriers go last, since they follow the time that the work before them causes.
  const atBarriers = felt.filter(({ stall }) => stall === 'barrier');
  if (atBarriers.length === 0) return blames;
  const barriers = new BarrierBlame(program, blames, warpsPerBlock);
  const suspects = new Map<InstructionIndex, Suspects>();
  for (const time of atBarriers) {
    const waitedFor = getOrCreate(suspects, time.instruction, () => barriers.suspectsOf(time.instruction));
    splitAmong(blames, time, waitedFor);
  }
  return blames;
}
