/**
 * The source-level call stacks of instructions: real calls, from the call graph, and inlined ones, from the line table.
 */

import { getOrCreate } from '../../base/collections.ts';
import type { Place } from '../../base/format.ts';
import type { FrameIndex } from '../../gpu/code/module.ts';
import { originOf } from '../../profile/source-origin.ts';
import type { InstructionIndex, Program } from './program.ts';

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
      chain.push({ function: caller < 0 ? name : (inlined ?? 'inlined code'), inlined: caller >= 0, place });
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
