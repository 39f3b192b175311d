/** Samples carry no call stack, so a called function's time is shared among the paths that lead to it. */

import { getOrCreate, groupBy, sumOf } from '../../base/collections.ts';
import type { CallSite, InstructionIndex, Program, RoutineIndex } from './program.ts';

export interface CallPath {
  /** The call instructions from the kernel down. */
  sites: InstructionIndex[];
  /** The part of the routine's time that comes this way. */
  fraction: number;
}

/** Paths multiply with depth, and those past this many matter little. */
const MAX_PATHS_PER_ROUTINE = 64;

/** The calls that the kernel can reach, less those that recurse, and the routines in topological order. */
function acyclicCalls(program: Program): { calls: CallSite[]; order: RoutineIndex[] } {
  const outgoing = groupBy(program.calls, ({ instruction }) => program.routineOf[instruction]);
  const calls: CallSite[] = [];
  const order: RoutineIndex[] = [];
  const state = new Map<RoutineIndex, 'open' | 'done'>();
  const visit = (routine: RoutineIndex): void => {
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

/** Finds the paths to each routine. Samples carry no call stack, so calls share their callee by how often they run. */
export function callPaths(program: Program, frequencies: number[]): (routine: RoutineIndex) => CallPath[] {
  const { calls, order } = acyclicCalls(program);
  const incoming = groupBy(calls, ({ callee }) => callee);
  const paths = new Map<RoutineIndex, CallPath[]>();
  const pathsTo = (routine: RoutineIndex): CallPath[] =>
    getOrCreate(paths, routine, () => [{ sites: [], fraction: 1 }]);
  for (const routine of order.slice(1)) {
    const kept = (incoming.get(routine) ?? [])
      .flatMap(({ instruction }) =>
        pathsTo(program.routineOf[instruction]).map(({ sites, fraction }) => ({
          sites: [...sites, instruction],
          fraction: fraction * frequencies[instruction],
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
