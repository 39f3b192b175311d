/**
 * The source-level call stacks of instructions: real calls, from the call graph, and inlined ones, from the line table.
 */

import { getOrCreate, groupBy, sumOf } from '../../base/collections.ts';
import type { Place } from '../../base/format.ts';
import type { FrameIndex } from '../../gpu/code/module.ts';
import { originOf } from '../../profile/source-origin.ts';
import type { CallSite, InstructionIndex, Program, RoutineIndex } from './program.ts';

/** Stands for the name of an inlined function that the line table does not give. */
export const UNNAMED_INLINE = 'inlined code';

export function functionText(name: string): string {
  return name === UNNAMED_INLINE ? name : `${name}()`;
}

export interface StackFrame {
  function: string;
  inlined: boolean;
  place?: Place;
}

/** A call stack, with its outermost frame first. */
export interface Stack {
  frames: StackFrame[];
  /**
   * The index of the frame to show the user: the innermost of those closest to being their own code. -1 without lines.
   */
  shown: number;
}

/** The source-level call stacks of a program's instructions. Equal stacks are the same object. */
export class Stacks {
  private readonly known = new Map<string, Stack>();
  private readonly origins = new Map<string, number>();
  /** Most instructions are reached through no call, and are asked for many times. */
  private readonly uncalled: Stack[];

  constructor(private readonly program: Program) {
    this.uncalled = new Array(program.instructions.length);
  }

  /** `sites` are the call instructions that lead to the routine of `instruction`. */
  of(instruction: InstructionIndex, sites: InstructionIndex[] = []): Stack {
    if (sites.length > 0) return this.lookUp(instruction, sites);
    this.uncalled[instruction] ??= this.lookUp(instruction, sites);
    return this.uncalled[instruction];
  }

  placeOf(instruction: InstructionIndex, sites?: InstructionIndex[]): Place | undefined {
    const { frames, shown } = this.of(instruction, sites);
    return frames[shown]?.place;
  }

  private lookUp(instruction: InstructionIndex, sites: InstructionIndex[]): Stack {
    const key = `${sites.join()}:${this.program.routineOf[instruction]}:${this.frameIndexAt(instruction)}`;
    return getOrCreate(this.known, key, () => {
      const frames = [...sites, instruction].flatMap((site) => this.inlineChain(site));
      return { frames, shown: this.shownOf(frames) };
    });
  }

  private frameIndexAt(instruction: InstructionIndex): FrameIndex {
    const { code, first } = this.program.sectionOf(instruction);
    return code.frameOf[instruction - first] ?? -1;
  }

  private inlineChain(instruction: InstructionIndex): StackFrame[] {
    const { name, section } = this.program.routines[this.program.routineOf[instruction]];
    const chain: StackFrame[] = [];
    for (let index = this.frameIndexAt(instruction); section.code.frames[index]; ) {
      const { file, line, inlined, caller = -1 } = section.code.frames[index];
      const path = this.program.module.files[file]?.path;
      const place = path && line > 0 ? { file: path, line } : undefined;
      chain.push({ function: caller < 0 ? name : (inlined ?? UNNAMED_INLINE), inlined: caller >= 0, place });
      index = caller < index ? caller : -1;
    }
    return chain.length > 0 ? chain.reverse() : [{ function: name, inlined: false }];
  }

  private shownOf(frames: StackFrame[]): number {
    let shown = -1;
    let closest = Infinity;
    for (const [index, { place }] of frames.entries()) {
      if (!place) continue;
      const origin = getOrCreate(this.origins, place.file, () => originOf(place.file));
      if (origin > closest) continue;
      shown = index;
      closest = origin;
    }
    return shown;
  }
}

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
