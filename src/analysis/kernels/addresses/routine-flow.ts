/**
 * The control flow within each routine: its loops, and the code that a branch controls. Calls are stepped over.
 *
 * A branch's join is its immediate post-dominator, which is its dominator in the reversed graph. All that can run
 * between the two is control dependent on the branch.
 */

import { getOrCreate } from '../../../base/collections.ts';
import { immediateDominators } from '../../attribution/control-flow.ts';
import type { InstructionIndex, Program } from '../../attribution/program.ts';

/** The dominators of a graph with several entries. -1 is the node before them all. */
function dominatorsOf(successors: InstructionIndex[][], entries: InstructionIndex[]): Int32Array {
  const shifted = [entries, ...successors].map((targets) => targets.map((target) => target + 1));
  const predecessors = shifted.map((): number[] => []);
  for (const [node, targets] of shifted.entries()) for (const target of targets) predecessors[target].push(node);
  return immediateDominators({ successors: shifted, predecessors })
    .slice(1)
    .map((node) => Math.max(-1, node - 1));
}

export class RoutineFlow {
  readonly successors: InstructionIndex[][];
  readonly predecessors: InstructionIndex[][];
  /** For each loop's head, the instructions that lead back to it. */
  readonly tailsByHead = new Map<InstructionIndex, InstructionIndex[]>();
  /** The heads of loops that can also be entered in their middle. */
  readonly irreducibleHeads = new Set<InstructionIndex>();
  readonly dominators: Int32Array;
  private postDominators?: Int32Array;

  constructor(private readonly program: Program) {
    this.successors = program.instructions.map(({ kind }, instruction) => {
      if (kind === 'return') return [];
      if (kind !== 'call') return [...program.successors[instruction]];
      return program.routineOf[instruction + 1] === program.routineOf[instruction] ? [instruction + 1] : [];
    });
    this.predecessors = this.successors.map(() => []);
    for (const [instruction, targets] of this.successors.entries())
      for (const next of targets) this.predecessors[next].push(instruction);
    const entries = program.routines.filter(({ first, end }) => first < end).map(({ first }) => first);
    this.dominators = dominatorsOf(this.successors, entries);
    for (const entry of entries) this.findLoops(entry);
  }

  /** The instructions of the loop with this head. */
  bodyOf(head: InstructionIndex): Set<InstructionIndex> {
    const body = new Set([head, ...(this.tailsByHead.get(head) ?? [])]);
    for (const instruction of body)
      if (instruction !== head) for (const before of this.predecessors[instruction]) body.add(before);
    return body;
  }

  /** The first instruction that all paths from a branch pass, or -1. */
  joinOf(branch: InstructionIndex): InstructionIndex {
    const { instructions } = this.program;
    const leaves = (instruction: InstructionIndex): boolean =>
      /^(exit|return)$/.test(instructions[instruction].kind) || !this.successors[instruction].length;
    this.postDominators ??= dominatorsOf(this.predecessors, [...instructions.keys()].filter(leaves));
    return this.postDominators[branch];
  }

  /** All that runs between a branch and its join, with the routines that it calls. */
  controlledBy(branch: InstructionIndex): Set<InstructionIndex> {
    const { instructions, calls, routines } = this.program;
    const join = this.joinOf(branch);
    const region = new Set<InstructionIndex>();
    const enter = (from: InstructionIndex): void => {
      for (const next of this.successors[from]) if (next !== join) region.add(next);
      if (instructions[from].kind !== 'call') return;
      for (const { instruction, callee } of calls) if (instruction === from) region.add(routines[callee].first);
    };
    enter(branch);
    for (const instruction of region) enter(instruction);
    return region;
  }

  /** A depth-first search, in which an edge to an instruction on the stack closes a loop. */
  private findLoops(entry: InstructionIndex): void {
    const isOpen = new Map([[entry, true]]);
    const stack = [{ instruction: entry, next: 0 }];
    for (let top = stack.at(-1); top; top = stack.at(-1)) {
      const target = this.successors[top.instruction][top.next];
      top.next++;
      if (target === undefined) {
        isOpen.set(top.instruction, false);
        stack.pop();
      } else if (!isOpen.has(target)) {
        isOpen.set(target, true);
        stack.push({ instruction: target, next: 0 });
      } else if (isOpen.get(target)) {
        getOrCreate(this.tailsByHead, target, () => []).push(top.instruction);
        let dominator = top.instruction;
        while (dominator >= 0 && dominator !== target) dominator = this.dominators[dominator];
        if (dominator < 0) this.irreducibleHeads.add(target);
      }
    }
  }
}
