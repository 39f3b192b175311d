/**
 * Blames the time that warps spend at a barrier on the work that they are waiting for.
 *
 * That work lies between the barrier and the barriers before it, and each instruction there is weighed by the time that
 * it has already been blamed for. The dominators of the barrier are the instructions that every warp must run:
 *
 *   BAR
 *   LDG               dominates the barrier: delays the others by about its own time at most     weight × 1
 *   @P0 BRA ──┐
 *   FFMA      │       a warp can skip it, so one warp can hold up the whole block                weight × (warps - 1)
 *   BAR  ◄────┘
 *   FMUL              sampled here, with the stall reason `barrier`
 */

import { Tally } from '../../base/collections.ts';
import type { Blame, Suspects } from './blame.ts';
import { dominatorChain, immediateDominators, inLoops, walkBack } from './control-flow.ts';
import type { InstructionIndex, Program } from './program.ts';

export class BarrierBlame {
  private readonly dominators: Int32Array;
  private readonly inLoop: boolean[];
  private readonly memoryCycles = new Tally<InstructionIndex>();
  private readonly otherCycles = new Tally<InstructionIndex>();

  constructor(
    private readonly program: Program,
    blames: Blame[],
    private readonly warpsPerBlock: number,
  ) {
    this.dominators = immediateDominators(program);
    this.inLoop = inLoops(program);
    for (const { culprit, stall, cycles } of blames) {
      if (stall === 'long_scoreboard') this.memoryCycles.add(culprit, cycles);
      else this.otherCycles.add(culprit, cycles);
    }
  }

  suspectsOf(feltAt: InstructionIndex): Suspects {
    const barrier = this.barrierBefore(feltAt);
    if (barrier === undefined) return [];
    const unavoidable = new Set(dominatorChain(this.dominators[barrier], this.dominators));

    const suspects: Suspects = [];
    walkBack(this.program, barrier, (instruction) => {
      if (this.program.instructions[instruction].kind === 'barrier') return false;
      const unevenness = unavoidable.has(instruction) ? 1 : Math.max(1, this.warpsPerBlock - 1);
      // A single load behind a bounds check is not a straggler.
      const memoryWeight = (this.memoryCycles.get(instruction) ?? 0) * (this.inLoop[instruction] ? unevenness : 1);
      const weight = memoryWeight + (this.otherCycles.get(instruction) ?? 0) * unevenness;
      if (weight > 0) suspects.push([instruction, weight]);
      return true;
    });
    return suspects.length > 0 ? suspects : [[barrier, 1]];
  }

  /** Warps are sampled at the instruction that they will run next, which is just past the barrier. */
  private barrierBefore(feltAt: InstructionIndex): InstructionIndex | undefined {
    const isBarrier = (instruction: InstructionIndex): boolean =>
      this.program.instructions[instruction].kind === 'barrier';
    let nearest: InstructionIndex | undefined;
    walkBack(this.program, feltAt, (instruction) => {
      if (nearest === undefined && isBarrier(instruction)) nearest = instruction;
      return nearest === undefined;
    });
    return nearest ?? (isBarrier(feltAt) ? feltAt : undefined);
  }
}
