import type { Program } from './program.ts';

export type FlowGraph = Pick<Program, 'successors' | 'predecessors'>;

/** For each instruction, the first instruction of its basic block. */
export function blockStarts({ successors, predecessors }: Program): number[] {
  const starts: number[] = [];
  for (const [at, before] of predecessors.entries()) {
    const continuesBlock = before.length === 1 && before[0] === at - 1 && successors[at - 1].length === 1;
    starts.push(continuesBlock ? starts[at - 1] : at);
  }
  return starts;
}

/** Visits all that can run before `from`, nearest first. `visit` says whether to look further back along that path. */
export function walkBack(program: Program, from: number, visit: (at: number) => boolean): void {
  const isReached = new Uint8Array(program.instructions.length);
  const queue = [from];
  for (let next = 0; next < queue.length; next++) {
    if (next > 0 && !visit(queue[next])) continue;
    for (const before of program.predecessors[queue[next]]) {
      if (!isReached[before]) queue.push(before);
      isReached[before] = 1;
    }
  }
}

function postOrder({ successors }: FlowGraph): number[] {
  const order: number[] = [];
  const seen = new Set([0]);
  const stack = [{ at: 0, next: 0 }];
  for (let top = stack.at(-1); top; top = stack.at(-1)) {
    const successor = successors[top.at][top.next++];
    if (successor === undefined) {
      order.push(top.at);
      stack.pop();
    } else if (!seen.has(successor)) {
      seen.add(successor);
      stack.push({ at: successor, next: 0 });
    }
  }
  return order;
}

/** For each instruction, the nearest one that every path to it passes (Cooper, Harvey and Kennedy), or -1. */
export function immediateDominators(program: FlowGraph): Int32Array {
  const order = postOrder(program);
  const rank = new Int32Array(program.successors.length);
  for (const [index, at] of order.entries()) rank[at] = index;
  const dominators = new Int32Array(program.successors.length).fill(-1);
  dominators[0] = 0;
  const meet = (first: number, second: number): number => {
    let [a, b] = [first, second];
    while (a !== b) {
      if (rank[a] < rank[b]) a = dominators[a];
      else b = dominators[b];
    }
    return a;
  };
  const entryFirst = order.reverse().slice(1);
  for (let changed = true; changed; ) {
    changed = false;
    for (const at of entryFirst) {
      const nearest = program.predecessors[at].filter((before) => dominators[before] >= 0).reduce(meet);
      changed ||= dominators[at] !== nearest;
      dominators[at] = nearest;
    }
  }
  dominators[0] = -1;
  return dominators;
}

/** Whether each instruction lies between a backward branch and its target. */
export function inLoops(program: Program): boolean[] {
  const opened = new Int32Array(program.instructions.length + 1);
  for (const [at, { kind }] of program.instructions.entries()) {
    for (const target of kind === 'branch' ? program.successors[at] : []) {
      if (target >= at) continue;
      opened[target] += 1;
      opened[at + 1] -= 1;
    }
  }
  let depth = 0;
  return program.instructions.map((_, at) => {
    depth += opened[at];
    return depth > 0;
  });
}

/** Whether a conditional branch can jump over each instruction. An early exit, as after a bounds check, does not count. */
export function guardedByBranch(program: Program): boolean[] {
  const opened = new Int32Array(program.instructions.length + 1);
  for (const [at, { kind }] of program.instructions.entries()) {
    const farthest = kind === 'branch' ? Math.max(at, ...program.successors[at]) : at;
    if (farthest <= at + 1) continue;
    opened[at + 1] += 1;
    opened[farthest] -= 1;
  }
  let depth = 0;
  return program.instructions.map((_, at) => {
    depth += opened[at];
    return depth > 0 || program.routineOf[at] > 0;
  });
}
