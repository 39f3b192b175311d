/** The loops whose cycles follow from the clock readings of `--instrument`. */

import { immediateDominators } from './control-flow.ts';
import type { Program } from './program.ts';

export interface Loop {
  /** The instruction that leads back to its start. */
  tail: number;
  /** Its instructions within its own routine. */
  body: Set<number>;
}

function* dominatorsOf(at: number, dominators: Int32Array): Generator<number> {
  for (let own = at; own >= 0; own = dominators[own]) yield own;
}

/** A compiler also jumps backwards to code that it has merely placed early, which is no loop. */
export function loopsOf(program: Program): Loop[] {
  const dominators = immediateDominators(program);
  const dominates = (head: number, at: number): boolean => {
    for (const own of dominatorsOf(at, dominators)) if (own === head) return true;
    return false;
  };
  const callBefore = new Set(program.calls.map(({ at }) => at + 1));
  const isJoin = (at: number): boolean => program.predecessors[at].length > 1;
  return program.successors.flatMap((successors, tail) => {
    const head = successors.find(
      (next) => program.routineOf[next] === program.routineOf[tail] && isJoin(next) && dominates(next, tail),
    );
    if (head === undefined) return [];
    const body = new Set([head, tail]);
    for (const at of body) {
      const before = program.predecessors[at].filter((own) => program.routineOf[own] === program.routineOf[at]);
      for (const own of at === head ? [] : callBefore.has(at) ? [at - 1, ...before] : before) body.add(own);
    }
    return { tail, body };
  });
}
