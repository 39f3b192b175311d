/** Moves each stall from the instruction where it is felt to the instructions that cause it. */

import { getOrCreate } from '../../base/collections.ts';
import { NO_REGISTER } from '../../gpu/sass/decode.ts';
import type { InstructionKind } from '../../gpu/sass/opcodes.ts';
import { BarrierBlame } from './barrier-blame.ts';
import { walkBack } from './control-flow.ts';
import type { Program } from './program.ts';
import type { FeltTime } from './time-weights.ts';

export interface Blame extends FeltTime {
  cause: number;
}

export type Suspects = [at: number, weight: number][];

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

  suspectsOf(at: number, stall: string): Suspects {
    switch (stall) {
      case 'long_scoreboard':
      case 'short_scoreboard':
        return this.byFrequency(
          this.program.isListed
            ? this.producersOf(at, stall === 'long_scoreboard')
            : this.awaited(at, stall === 'long_scoreboard'),
        );
      case 'drain':
      case 'membar':
        return this.earlier(at, (kind) => kind in DRAIN_WEIGHTS).map((write) => [
          write,
          this.frequencies[write] * (DRAIN_WEIGHTS[this.kindAt(write)] ?? 1),
        ]);
      case 'warpgroup_arrive':
      case 'gmma':
        return this.byFrequency(this.earlier(at, (kind) => kind === 'async-matrix'));
      // A fixed delay and a branch's are charged to the instruction that runs next.
      case 'wait':
      case 'branch_resolving':
        return this.byFrequency(this.program.predecessors[at]);
      default:
        return [];
    }
  }

  private kindAt(at: number): InstructionKind {
    return this.program.instructions[at].kind;
  }

  private byFrequency(suspects: number[]): Suspects {
    return suspects.map((at) => [at, this.frequencies[at]]);
  }

  private earlier(from: number, isWanted: (kind: InstructionKind) => boolean): number[] {
    const found: number[] = [];
    if (!this.program.instructions.some(({ kind }) => isWanted(kind))) return found;
    walkBack(this.program, from, (at) => {
      if (isWanted(this.kindAt(at))) found.push(at);
      return true;
    });
    return found;
  }

  /** A scoreboard counts, so every instruction that set it since it was last seen empty may still be running. */
  private settersOf(waiter: number, scoreboard: number): number[] {
    const setters: number[] = [];
    walkBack(this.program, waiter, (at) => {
      const { sets, waits } = this.program.instructions[at];
      if (sets & scoreboard) setters.push(at);
      return !(waits & scoreboard);
    });
    return setters;
  }

  /** A commit sets the scoreboard on behalf of the asynchronous copies since the last one. */
  private copiesOf(commit: number): number[] {
    const copies: number[] = [];
    walkBack(this.program, commit, (at) => {
      if (this.kindAt(at) === 'async-copy') copies.push(at);
      return this.kindAt(at) !== 'async-commit';
    });
    return copies.length > 0 ? copies : [commit];
  }

  /** Without scoreboards: the slow instructions that wrote its registers, or where those are not known, the nearest. */
  private producersOf(waiter: number, isLong: boolean): number[] {
    const { instructions } = this.program;
    const read = instructions[waiter].sources.filter((register) => register !== NO_REGISTER);
    const found: number[] = [];
    walkBack(this.program, waiter, (at) => {
      const { kind, target, accessBytes = 4 } = instructions[at];
      const writes =
        read.length === 0
          ? /load$|^shared$/.test(kind)
          : read.some((register) => register >= target && register < target + Math.max(1, accessBytes / 4));
      const isFitting = writes && kind !== 'other' && LONG_LATENCY.has(kind) === isLong;
      if (isFitting) found.push(at);
      return !isFitting;
    });
    return found;
  }

  private awaited(at: number, isLong: boolean): number[] {
    const { instructions, predecessors } = this.program;
    const setters = new Set<number>();
    // A partial wait may show on the instruction after it.
    for (const waiter of [at, ...predecessors[at].filter((before) => instructions[before].waitsPartly)]) {
      const scoreboards = instructions[waiter].waitsPartly | (waiter === at ? instructions[at].waits : 0);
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

/** Adds to `blames` in place, and all of one shape: a framework's kernels have hundreds of thousands. */
function shareOut(blames: Blame[], { at, stall, cycles }: FeltTime, suspects: Suspects): void {
  const heaviest = suspects.reduce((most, suspect) => Math.max(most, suspect[1]), 0);
  const kept: Suspects =
    heaviest === 0 ? [[at, 1]] : suspects.filter((suspect) => suspect[1] >= heaviest * NEGLIGIBLE_PART);
  const total = kept.reduce((sum, suspect) => sum + suspect[1], 0);
  for (const [cause, weight] of kept) blames.push({ at, stall, cycles: (cycles * weight) / total, cause });
}

export function blameStalls(program: Program, felt: FeltTime[], frequencies: number[], warpsPerBlock: number): Blame[] {
  const stalls = new StallBlame(program, frequencies);
  const blames: Blame[] = [];
  for (const time of felt) if (time.stall !== 'barrier') shareOut(blames, time, stalls.suspectsOf(time.at, time.stall));

  // Barriers go last, since they follow the time that the work before them causes.
  const atBarriers = felt.filter(({ stall }) => stall === 'barrier');
  if (atBarriers.length === 0) return blames;
  const barriers = new BarrierBlame(program, blames, warpsPerBlock);
  const suspects = new Map<number, Suspects>();
  for (const time of atBarriers) {
    const own = getOrCreate(suspects, time.at, () => barriers.suspectsOf(time.at));
    shareOut(blames, time, own);
  }
  return blames;
}
