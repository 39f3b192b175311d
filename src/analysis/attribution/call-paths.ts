/** Samples carry no call stack, so a called function's time is shared among the paths that lead to it. */

import { getOrCreate, groupBy, sumOf } from '../../base/collections.ts';
import type { CallSite, Program } from './program.ts';

export interface CallPath {
  /** The call instructions from the kernel down. */
  sites: number[];
  /** The part of the routine's time that comes this way. */
  fraction: number;
}

/** Paths multiply with depth, and those past this many matter little. */
const MAX_PATHS_PER_ROUTINE = 64;

/** The calls that the kernel can reach, less those that recurse, and the routines with callers first. */
function acyclicCalls(program: Program): { calls: CallSite[]; order: number[] } {
  const outgoing = groupBy(program.calls, ({ at }) => program.routineOf[at]);
  const [calls, order]: [CallSite[], number[]] = [[], []];
  const state = new Map<number, 'open' | 'done'>();
  const visit = (routine: number): void => {
    state.set(routine, 'open');
    for (const call of outgoing.get(routine) ?? []) {
      if (state.get(call.callee) === 'open') continue;
      calls.push(call);
      if (!state.has(call.callee)) visit(call.callee);
    }
    state.set(routine, 'done');
    order.push(routine);
  };
  visit(0);
  return { calls, order: order.reverse() };
}

/** The paths to each routine. Calls share their callee by how often they run. */
export function callPaths(program: Program, frequencies: number[]): (routine: number) => CallPath[] {
  const { calls, order } = acyclicCalls(program);
  const incoming = groupBy(calls, ({ callee }) => callee);
  const paths = new Map<number, CallPath[]>();
  const pathsTo = (routine: number): CallPath[] => getOrCreate(paths, routine, () => [{ sites: [], fraction: 1 }]);
  for (const routine of order.slice(1)) {
    const kept = (incoming.get(routine) ?? [])
      .flatMap(({ at }) =>
        pathsTo(program.routineOf[at]).map(({ sites, fraction }) => ({
          sites: [...sites, at],
          fraction: fraction * frequencies[at],
        })),
      )
      .sort((a, b) => b.fraction - a.fraction)
      .slice(0, MAX_PATHS_PER_ROUTINE);
    const total = sumOf(kept, ({ fraction }) => fraction);
    for (const path of kept) path.fraction /= total;
    paths.set(routine, kept);
  }
  return pathsTo;
}
