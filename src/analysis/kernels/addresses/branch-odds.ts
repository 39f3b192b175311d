/** Decides the branches that depend on data, by how often samples or counts say that each side runs. */

import { maxBy } from '../../../base/collections.ts';
import type { Program } from '../../attribution/program.ts';
import type { RoutineFlow } from './routine-flow.ts';

/** Odds nearer than this to never or always are taken as that. */
const NEGLIGIBLE = 0.002;
const LOOKED_AHEAD = 6;

export class BranchOdds {
  private readonly odds = new Map<number, number>();
  private readonly owed = new Map<number, number>();

  /** `frequencies` are in any unit. Without them a loop ends, and an `if` is entered unless it leads to a call. */
  constructor(
    private readonly program: Program,
    private readonly flow: RoutineFlow,
    private readonly frequencies?: number[],
  ) {}

  isOpen(at: number): boolean {
    return this.oddsOf(at) % 1 !== 0;
  }

  /** Over many calls, it says yes as often as the odds are. */
  isTaken(at: number): boolean {
    const owed = (this.owed.get(at) ?? 0.5) + this.oddsOf(at);
    this.owed.set(at, owed % 1);
    return owed >= 1;
  }

  likeliestTarget(at: number): number | undefined {
    return maxBy(this.flow.successors[at], (target) => this.frequencies?.[target] ?? 0);
  }

  private oddsOf(at: number): number {
    let odds = this.odds.get(at);
    if (odds === undefined) {
      odds = this.measured(at) ?? this.usual(at);
      odds = odds < NEGLIGIBLE ? 0 : odds > 1 - NEGLIGIBLE && this.targetOf(at) > at ? 1 : Math.min(odds, 1 - 1e-6);
      this.odds.set(at, odds);
    }
    return odds;
  }

  private targetOf(at: number): number {
    return this.flow.successors[at].find((next) => next !== at + 1) ?? Infinity;
  }

  private measured(at: number): number | undefined {
    const { frequencies } = this;
    const { predecessors, tailsByHead } = this.flow;
    if (!frequencies?.[at]) return undefined;
    const target = this.targetOf(at);
    const shareOf = (next: number): number => Math.min(1, frequencies[next] / frequencies[at]);
    if (this.program.instructions[at].kind === 'call') return shareOf(this.program.successors[at].at(-1) ?? at);
    // A loop is left as often as it is entered.
    const tails = tailsByHead.get(target);
    const entry = predecessors[target]?.find((before) => !tails?.includes(before));
    if (entry !== undefined && tails?.length === 1 && tails[0] === at && !this.hasOtherExit(target, at))
      return 1 - shareOf(entry);
    if (predecessors[at + 1]?.length === 1) return 1 - shareOf(at + 1);
    return predecessors[target]?.length === 1 ? shareOf(target) : undefined;
  }

  private hasOtherExit(head: number, tail: number): boolean {
    const body = this.flow.bodyOf(head);
    return [...body].some((at) => at !== tail && this.flow.successors[at].some((next) => !body.has(next)));
  }

  private usual(at: number): number {
    const { instructions } = this.program;
    if (instructions[at].kind !== 'branch' || this.targetOf(at) <= at) return 0;
    const skipped = instructions.slice(at + 1, Math.min(this.targetOf(at), at + 1 + LOOKED_AHEAD));
    const isInOpenLoop = [...this.flow.tailsByHead].some(
      ([head, tails]) =>
        head <= at && tails.some((tail) => tail > at && tail < this.targetOf(at) && !instructions[tail].conditional),
    );
    return Number(isInOpenLoop || skipped.some(({ kind }) => kind === 'call'));
  }
}
