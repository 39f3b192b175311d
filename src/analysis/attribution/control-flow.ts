/**
 * Algorithms on a program's control-flow graph, whose nodes are single instructions and whose entry is instruction 0.
 *
 * Instruction A dominates B if every path from the entry to B passes A. Dominators tell which work no warp can avoid,
 * and which backward jumps close a loop:
 *
 *        ┌─────────┐
 *        ▼         │
 *   0 ─► 1 ─► 2 ─► 4 ─► 5      0 and 1 dominate 4, while 2 and 3 do not.
 *        │         ▲           4 ─► 1 is a back edge, since 1 dominates 4. The loop's head is 1 and its tail is 4.
 *        └──► 3 ───┘
 *
 * `inLoops` and `guardedByBranch` are cheaper approximations, which look only at the ranges that branches span.
 */

import type { InstructionIndex, Program } from './program.ts';

export type FlowGraph = Pick<Program, 'successors' | 'predecessors'>;

/** A basic block is known by its first instruction. */
export type BasicBlock = InstructionIndex;

/** For each instruction, its basic block. */
export function blockStarts({ successors, predecessors }: Program): BasicBlock[] {
  const starts: BasicBlock[] = [];
  for (const [instruction, before] of predecessors.entries()) {
    const continuesBlock =
      before.length === 1 && before[0] === instruction - 1 && successors[instruction - 1].length === 1;
    starts.push(continuesBlock ? starts[instruction - 1] : instruction);
  }
  return starts;
}

/** Visits all that can run before `from`, nearest first. `visit` says whether to look further back along that path. */
export function walkBack(
  program: Program,
  from: InstructionIndex,
  visit: (instruction: InstructionIndex) => boolean,
): void {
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

function postOrder({ successors }: FlowGraph): InstructionIndex[] {
  const order: InstructionIndex[] = [];
  const seen = new Set([0]);
  const stack = [{ instruction: 0, next: 0 }];
  for (let top = stack.at(-1); top; top = stack.at(-1)) {
    const successor = successors[top.instruction][top.next];
    top.next++;
    if (successor === undefined) {
      order.push(top.instruction);
      stack.pop();
    } else if (!seen.has(successor)) {
      seen.add(successor);
      stack.push({ instruction: successor, next: 0 });
    }
  }
  return order;
}

/**
 * For each instruction, its nearest dominator, or -1 for the entry and for unreachable code. This is the iterative
 * algorithm of Cooper, Harvey and Kennedy: in reverse post-order, each node takes the common ancestor of its
 * predecessors, until nothing changes.
 */
export function immediateDominators(program: FlowGraph): Int32Array {
  const order = postOrder(program);
  const rank = new Int32Array(program.successors.length);
  for (const [index, instruction] of order.entries()) rank[instruction] = index;
  const dominators = new Int32Array(program.successors.length).fill(-1);
  dominators[0] = 0;
  const meet = (first: InstructionIndex, second: InstructionIndex): InstructionIndex => {
    let a = first;
    let b = second;
    while (a !== b) {
      if (rank[a] < rank[b]) a = dominators[a];
      else b = dominators[b];
    }
    return a;
  };
  const entryFirst = order.reverse().slice(1);
  for (let changed = true; changed; ) {
    changed = false;
    for (const instruction of entryFirst) {
      const nearest = program.predecessors[instruction].filter((before) => dominators[before] >= 0).reduce(meet);
      changed ||= dominators[instruction] !== nearest;
      dominators[instruction] = nearest;
    }
  }
  dominators[0] = -1;
  return dominators;
}

/** Whether each instruction lies between a backward branch and its target. */
export function inLoops(program: Program): boolean[] {
  const opened = new Int32Array(program.instructions.length + 1);
  for (const [instruction, { kind }] of program.instructions.entries()) {
    for (const target of kind === 'branch' ? program.successors[instruction] : []) {
      if (target >= instruction) continue;
      opened[target] += 1;
      opened[instruction + 1] -= 1;
    }
  }
  let depth = 0;
  return program.instructions.map((_, instruction) => {
    depth += opened[instruction];
    return depth > 0;
  });
}

/**
 * Whether a conditional branch can jump over each instruction. An early exit, as after a bounds check, does not count.
 */
export function guardedByBranch(program: Program): boolean[] {
  const opened = new Int32Array(program.instructions.length + 1);
  for (const [instruction, { kind }] of program.instructions.entries()) {
    const farthest = kind === 'branch' ? Math.max(instruction, ...program.successors[instruction]) : instruction;
    if (farthest <= instruction + 1) continue;
    opened[instruction + 1] += 1;
    opened[farthest] -= 1;
  }
  let depth = 0;
  return program.instructions.map((_, instruction) => {
    depth += opened[instruction];
    return depth > 0 || program.routineOf[instruction] > 0;
  });
}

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
