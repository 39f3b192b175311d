import { Tally } from '../../base/collections.ts';
import type { Blame, Suspects } from './blame.ts';
import { immediateDominators, inLoops, walkBack } from './control-flow.ts';
import type { Program } from './program.ts';

/**
 * Finds the work that warps at a barrier are waiting for: what lies between it and the barrier before.
 *
 * Work that every warp does delays the others by about its own time at most. Work that a warp can skip, or repeat
 * more often than the others, can hold up the whole block, so it weighs as many times more as the block has warps.
 */
export class BarrierBlame {
  private readonly dominators: Int32Array;
  private readonly inLoop: boolean[];
  private readonly memoryCycles = new Tally<number>();
  private readonly otherCycles = new Tally<number>();

  constructor(
    private readonly program: Program,
    blames: Blame[],
    private readonly warpsPerBlock: number,
  ) {
    this.dominators = immediateDominators(program);
    this.inLoop = inLoops(program);
    for (const { cause, stall, cycles } of blames)
      (stall === 'long_scoreboard' ? this.memoryCycles : this.otherCycles).add(cause, cycles);
  }

  suspectsOf(feltAt: number): Suspects {
    const barrier = this.barrierBefore(feltAt);
    if (barrier === undefined) return [];
    const unavoidable = new Set<number>();
    for (let at = this.dominators[barrier]; at >= 0; at = this.dominators[at]) unavoidable.add(at);

    const suspects: Suspects = [];
    walkBack(this.program, barrier, (at) => {
      if (this.program.instructions[at].kind === 'barrier') return false;
      const unevenness = unavoidable.has(at) ? 1 : Math.max(1, this.warpsPerBlock - 1);
      // A single load behind a bounds check is not a straggler.
      const memoryWeight = (this.memoryCycles.get(at) ?? 0) * (this.inLoop[at] ? unevenness : 1);
      const weight = memoryWeight + (this.otherCycles.get(at) ?? 0) * unevenness;
      if (weight > 0) suspects.push([at, weight]);
      return true;
    });
    return suspects.length > 0 ? suspects : [[barrier, 1]];
  }

  /** Warps are sampled at the instruction that they will run next, which is just past the barrier. */
  private barrierBefore(feltAt: number): number | undefined {
    const isBarrier = (at: number): boolean => this.program.instructions[at].kind === 'barrier';
    let nearest: number | undefined;
    walkBack(this.program, feltAt, (at) => {
      if (nearest === undefined && isBarrier(at)) nearest = at;
      return nearest === undefined;
    });
    return nearest ?? (isBarrier(feltAt) ? feltAt : undefined);
  }
}
