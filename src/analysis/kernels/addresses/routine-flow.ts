/** The loops of each routine, and the code that a branch controls. Calls are stepped over. */

import { getOrCreate } from '../../../base/collections.ts';
import { immediateDominators } from '../../attribution/control-flow.ts';
import type { Program } from '../../attribution/program.ts';

/** The dominators of a graph with several entries. -1 is the node before them all. */
function dominatorsOf(successors: number[][], entries: number[]): Int32Array {
  const shifted = [entries, ...successors].map((targets) => targets.map((target) => target + 1));
  const predecessors = shifted.map((): number[] => []);
  for (const [node, targets] of shifted.entries()) for (const target of targets) predecessors[target].push(node);
  return immediateDominators({ successors: shifted, predecessors })
    .slice(1)
    .map((node) => Math.max(-1, node - 1));
}

export class RoutineFlow {
  readonly successors: number[][];
  readonly predecessors: number[][];
  /** For each loop's head, the instructions that lead back to it. */
  readonly tailsByHead = new Map<number, number[]>();
  /** The heads of loops that can also be entered in their middle. */
  readonly irreducibleHeads = new Set<number>();
  readonly dominators: Int32Array;
  private postDominators?: Int32Array;

  constructor(private readonly program: Program) {
    this.successors = program.instructions.map(({ kind }, at) => {
      if (kind !== 'call') return program.successors[at].filter(() => kind !== 'return');
      return program.routineOf[at + 1] === program.routineOf[at] ? [at + 1] : [];
    });
    this.predecessors = this.successors.map(() => []);
    for (const [at, targets] of this.successors.entries()) for (const next of targets) this.predecessors[next].push(at);
    const entries = program.routines.filter(({ first, end }) => first < end).map(({ first }) => first);
    this.dominators = dominatorsOf(this.successors, entries);
    for (const entry of entries) this.findLoops(entry);
  }

  /** The instructions of the loop with this head. */
  bodyOf(head: number): Set<number> {
    const body = new Set([head, ...(this.tailsByHead.get(head) ?? [])]);
    for (const at of body) for (const before of at === head ? [] : this.predecessors[at]) body.add(before);
    return body;
  }

  /** The first instruction that all paths from a branch pass, or -1. */
  joinOf(branch: number): number {
    const { instructions } = this.program;
    const leaves = (at: number): boolean =>
      /^(exit|return)$/.test(instructions[at].kind) || !this.successors[at].length;
    this.postDominators ??= dominatorsOf(this.predecessors, [...instructions.keys()].filter(leaves));
    return this.postDominators[branch];
  }

  /** All that runs between a branch and its join, with the routines that it calls. */
  controlledBy(branch: number): Set<number> {
    const { instructions, calls, routines } = this.program;
    const join = this.joinOf(branch);
    const region = new Set<number>();
    const enter = (from: number): void => {
      for (const next of this.successors[from]) if (next !== join) region.add(next);
      for (const { at, callee } of instructions[from].kind === 'call' ? calls : [])
        if (at === from) region.add(routines[callee].first);
    };
    enter(branch);
    for (const at of region) enter(at);
    return region;
  }

  /** A depth-first search, in which an edge to an instruction on the stack closes a loop. */
  private findLoops(entry: number): void {
    const isOpen = new Map([[entry, true]]);
    const stack = [{ at: entry, next: 0 }];
    for (let top = stack.at(-1); top; top = stack.at(-1)) {
      const target = this.successors[top.at][top.next++];
      if (target === undefined) {
        isOpen.set(top.at, false);
        stack.pop();
      } else if (!isOpen.has(target)) {
        isOpen.set(target, true);
        stack.push({ at: target, next: 0 });
      } else if (isOpen.get(target)) {
        getOrCreate(this.tailsByHead, target, () => []).push(top.at);
        let dominator = top.at;
        while (dominator >= 0 && dominator !== target) dominator = this.dominators[dominator];
        if (dominator < 0) this.irreducibleHeads.add(target);
      }
    }
  }
}
