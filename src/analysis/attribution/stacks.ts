import { getOrCreate } from '../../base/collections.ts';
import type { Place } from '../../base/format.ts';
import { originOf } from '../../profile/source-origin.ts';
import type { Program } from './program.ts';

export interface StackFrame {
  function: string;
  inlined: boolean;
  place?: Place;
}

/** Outermost first. */
export interface Stack {
  frames: StackFrame[];
  /** The frame to show the user: the innermost of those closest to being their own code. -1 without lines. */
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

  /** `sites` are the call instructions that lead to the routine of `at`. */
  of(at: number, sites: number[] = []): Stack {
    if (sites.length > 0) return this.lookUp(at, sites);
    this.uncalled[at] ??= this.lookUp(at, sites);
    return this.uncalled[at];
  }

  placeOf(at: number, sites?: number[]): Place | undefined {
    const { frames, shown } = this.of(at, sites);
    return frames[shown]?.place;
  }

  private lookUp(at: number, sites: number[]): Stack {
    const key = `${sites.join()}:${this.program.routineOf[at]}:${this.frameIndexAt(at)}`;
    return getOrCreate(this.known, key, () => {
      const frames = [...sites, at].flatMap((instruction) => this.inlineChain(instruction));
      return { frames, shown: this.shownOf(frames) };
    });
  }

  private frameIndexAt(at: number): number {
    const { code, first } = this.program.sectionOf(at);
    return code.frameOf[at - first] ?? -1;
  }

  private inlineChain(at: number): StackFrame[] {
    const { name, section } = this.program.routines[this.program.routineOf[at]];
    const chain: StackFrame[] = [];
    for (let index = this.frameIndexAt(at); section.code.frames[index]; ) {
      const { file, line, inlined, caller = -1 } = section.code.frames[index];
      const path = this.program.module.files[file]?.path;
      const place = path && line > 0 ? { file: path, line } : undefined;
      chain.push({ function: caller < 0 ? name : (inlined ?? 'inlined code'), inlined: caller >= 0, place });
      index = caller < index ? caller : -1;
    }
    return chain.length > 0 ? chain.reverse() : [{ function: name, inlined: false }];
  }

  private shownOf(frames: StackFrame[]): number {
    let [shown, closest] = [-1, Infinity];
    for (const [index, { place }] of frames.entries()) {
      if (!place) continue;
      const origin = getOrCreate(this.origins, place.file, () => originOf(place.file));
      if (origin <= closest) [shown, closest] = [index, origin];
    }
    return shown;
  }
}
