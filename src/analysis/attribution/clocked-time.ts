/** The loops whose cycles follow from the clock readings of `--instrument`. */

import { immediateDominators } from './control-flow.ts';
import type { InstructionIndex, Program } from './program.ts';

/** A natural loop. */
export interface Loop {
  /** The source of the back edge. */
  tail: InstructionIndex;
  /** The loop's instructions, without those of the routines that it calls. */
  body: Set<InstructionIndex>;
}

/** An instruction, and then each of its dominators up to the entry. */
export function* dominatorChain(start: InstructionIndex, dominators: Int32Array): Generator<InstructionIndex> {
  for (let dominator = start; dominator >= 0; dominator = dominators[dominator]) yield dominator;
}

/**
 * One loop for each edge whose target dominates its source. A compiler also jumps backwards to code that it has merely
 * placed early, which is no loop.
 */
export function loopsOf(program: Program): Loop[] {
  const dominators = immediateDominators(program);
  const dominates = (head: InstructionIndex, instruction: InstructionIndex): boolean => {
    for (const dominator of dominatorChain(instruction, dominators)) if (dominator === head) return true;
    return false;
  };
  const returnSites = new Set(program.calls.map(({ instruction }) => instruction + 1));
  const isJoin = (instruction: InstructionIndex): boolean => program.predecessors[instruction].length > 1;
  return program.successors.flatMap((successors, tail) => {
    const head = successors.find(
      (next) => program.routineOf[next] === program.routineOf[tail] && isJoin(next) && dominates(next, tail),
    );
    if (head === undefined) return [];
    const body = new Set([head, tail]);
    for (const instruction of body) {
      if (instruction === head) continue;
      if (returnSites.has(instruction)) body.add(instruction - 1);
      for (const before of program.predecessors[instruction])
        if (program.routineOf[before] === program.routineOf[instruction]) body.add(before);
    }
    return { tail, body };
  });
}
