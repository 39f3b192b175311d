/**
 * Chooses the loop whose iterations are steps. Loops nest, and their shapes alone do not tell which one a user counts:
 *
 *     layer < token < request          layer < micro-batch < optimizer step < epoch          time step < output
 *
 * So the choice starts at the innermost loop that covers much of the work, and moves outward for as long as the iteration
 * at hand is only a part of something. `isPartOf` has the evidence for that. An autotuner's loop is passed over, and
 * so is the one that initialises a model's layers.
 */

import { groupBy, maxBy } from '../../base/collections.ts';
import type { KernelForm } from './lanes.ts';
import type { Launches } from './launches.ts';
import { type Loop, LoopFinder } from './loops.ts';
import { microBatchesIn } from './micro-batches.ts';
import { HOST_EXCHANGE, Role } from './roles.ts';

export interface StepLoop extends Loop {
  microBatches?: number;
}

/** A loop with less of the work is not what the program does. */
const LEAST_COVERAGE = 0.3;
/** One kernel that is launched again and again is a loop of steps only if it is most of the run, and long. */
const LONE_KERNEL = { coverage: 0.7, iterations: 10 };
/** The loops that nest in one another each cover at least this share of what the best does. */
const NESTED_COVERAGE = 0.6;
/** An iteration that covers less than this share of the loop around it lacks a part of the work. */
const WHOLE_COVERAGE = 0.8;
/** Loops whose counts are within this factor are one loop, seen from different anchors. */
const SAME_COUNT = 1.5;
/** Coverages within this share are equal. */
const SAME_COVERAGE = 0.97;
/** No network has more layers, nor a layer more launches. */
const MOST_LAYERS = 200;
const LARGEST_LAYER = 300;
/** A look at a residual takes few kernels, and comes after many steps. */
const CHECK = { mostKernels: 2, fewestSteps: 10 };
/** Iterations of a few kinds take turns, as a GAN's two updates do. */
const MOST_TURNS = 4;
const MOST_TUNINGS = 4;

function has(loop: Loop, role: number): boolean {
  return (loop.roles & role) !== 0;
}

/** An optimizer's loop over the parameters has no products. */
function isTraining(loop: Loop): boolean {
  return has(loop, Role.optimizer) && has(loop, Role.product);
}

function lengthOf({ usual }: Loop): number {
  return usual.to - usual.from;
}

function overlaps(a: Loop, b: Loop): boolean {
  const shared = Math.min(a.last.to, b.last.to) - Math.max(a.first.from, b.first.from);
  return shared >= Math.min(a.last.to - a.first.from, b.last.to - b.first.from) / 2;
}

/** One loop for each depth, the innermost first. Of equals, the one with most iterations has missed the fewest. */
function levelsOf(loops: Loop[]): Loop[] {
  const levels: Loop[] = [];
  for (let rest = loops; rest.length > 0; ) {
    const best = maxBy(rest, ({ coverage }) => coverage) as Loop;
    const isSame = ({ iterations }: Loop): boolean =>
      iterations < best.iterations * SAME_COUNT && best.iterations < iterations * SAME_COUNT;
    const equals = rest.filter((loop) => isSame(loop) && loop.coverage >= best.coverage * SAME_COVERAGE);
    levels.push(
      maxBy(equals, ({ iterations, anchor }) => iterations + (anchor.previous === undefined ? 0.5 : 0)) as Loop,
    );
    rest = rest.filter((loop) => !isSame(loop));
  }
  return levels.sort((a, b) => b.iterations - a.iterations);
}

class LoopChooser {
  constructor(
    private readonly launches: Launches,
    private readonly roles: number[],
    private readonly endsEarly: boolean,
  ) {}

  /** Among the launches from `from` on. */
  choose(from: number): StepLoop | undefined {
    const loops = new LoopFinder(this.launches, this.roles, from).loops().filter((loop) => this.isNotable(loop));
    // Evaluation may be more of a run than training is.
    const training = loops.filter(isTraining);
    const best = maxBy(training.length > 0 ? training : loops, ({ coverage }) => coverage);
    if (!best) return undefined;
    const nested = loops.filter((loop) => loop.coverage >= best.coverage * NESTED_COVERAGE && overlaps(loop, best));
    const levels = levelsOf(training.length > 0 ? nested.filter(isTraining) : nested);
    let depth = 0;
    let holdsLoop = false;
    for (; depth + 1 < levels.length && this.isPartOf(levels[depth], levels[depth + 1], holdsLoop); depth++)
      holdsLoop ||= levels[depth].iterations > levels[depth + 1].iterations * MOST_TURNS;
    const step = levels[depth];
    if (!holdsLoop && this.isLayerOfOnePass(step)) return undefined;
    const usual = [...this.launches.symbols.subarray(step.usual.from, step.usual.to)];
    return { ...step, microBatches: isTraining(step) ? microBatchesIn(usual, this.roles) : undefined };
  }

  private kernelsOf({ core }: Loop): number[] {
    return [...core].filter((symbol) => this.roles[symbol] & Role.kernel);
  }

  /** A loop that only fills tensors computes nothing. */
  private isInitialisation(loop: Loop): boolean {
    const onlyWrites = (symbol: number): boolean => (this.roles[symbol] & (Role.fill | Role.cast)) !== 0;
    return has(loop, Role.fill) && !has(loop, Role.graph) && this.kernelsOf(loop).every(onlyWrites);
  }

  private isNotable(loop: Loop): boolean {
    if (this.isInitialisation(loop)) return false;
    const kernels = this.kernelsOf(loop).length;
    if (kernels === 1 && !has(loop, Role.graph))
      return loop.coverage >= LONE_KERNEL.coverage && loop.iterations >= LONE_KERNEL.iterations;
    return kernels > 0 && loop.coverage >= LEAST_COVERAGE;
  }

  private mayBeLayer(loop: Loop): boolean {
    return has(loop, Role.product) && this.kernelsOf(loop).length > 1 && lengthOf(loop) <= LARGEST_LAYER;
  }

  /** `holdsLoop` says that the inner iteration has a loop of its own, as a token has its layers. */
  private isPartOf(inner: Loop, outer: Loop, holdsLoop: boolean): boolean {
    const repeats = inner.iterations / outer.iterations;
    const isFragment = inner.coverage < outer.coverage * WHOLE_COVERAGE;
    if (isFragment && repeats <= MOST_TURNS) return true;
    if (isTraining(inner) || has(inner, Role.passEnd)) return false;
    const isLayer = this.mayBeLayer(inner) && repeats <= MOST_LAYERS;
    // The layers of a mixture of experts wait for the host, and are still layers.
    if (isLayer && has(outer, Role.passEnd)) return true;
    if (has(inner, HOST_EXCHANGE) || holdsLoop || lengthOf(inner) > LARGEST_LAYER) return false;
    if (isFragment) return true;
    const added = [...outer.core].filter((symbol) => !inner.core.has(symbol)).map((symbol) => this.roles[symbol]);
    const addedKernels = added.filter((roles) => roles & Role.kernel).length;
    const takesInput = added.some((roles) => roles & Role.upload);
    // What only waits or saves now and then is no step, unless it happens more often than the inner loop turns.
    if (addedKernels === 0) return takesInput || (isLayer && !has(inner, Role.graph) && outer.iterations > repeats);
    const isCheck =
      addedKernels <= CHECK.mostKernels && repeats >= CHECK.fewestSteps && added.some((roles) => roles & Role.download);
    return isLayer || takesInput || !isCheck;
  }

  /**
   * One pass through a network repeats its layers, and then ends with a head, a loss or an optimizer, unless the program
   * fails on the way. A loop that the program got through is followed by a wait for its result.
   */
  private isLayerOfOnePass(loop: Loop): boolean {
    if (!this.mayBeLayer(loop) || loop.iterations > MOST_LAYERS) return false;
    if (has(loop, HOST_EXCHANGE | Role.optimizer | Role.passEnd)) return false;
    const after = this.launches.symbols.subarray(loop.last.to, loop.last.to + lengthOf(loop) + LARGEST_LAYER);
    const follows = (role: number): boolean =>
      after.some((symbol) => !loop.core.has(symbol) && this.roles[symbol] & role);
    const isCutShort = this.endsEarly && !has(loop, Role.graph) && !follows(Role.wait | Role.download);
    return isCutShort || follows(Role.product | Role.passEnd | Role.optimizer);
  }
}

/** The last starts of the forms that were launched several times, and then gave way to another form of their kernel. */
function droppedFormEndsNs(forms: KernelForm[]): number[] {
  return [...groupBy(forms, ({ key }) => key).values()].flatMap((ofName) => {
    const lastNs = ofName.reduce((last, form) => Math.max(last, form.lastNs), -Infinity);
    const isDropped = (form: KernelForm): boolean =>
      form.launches > 1 && form.lastNs - form.firstNs < lastNs - form.lastNs;
    return ofName.filter(isDropped).map((form) => form.lastNs);
  });
}

/** `endsEarly` says that an error, a signal or the end of a window has cut the launches off. */
export function findStepLoop(
  launches: Launches,
  roles: number[],
  forms: KernelForm[],
  endsEarly = false,
): StepLoop | undefined {
  const chooser = new LoopChooser(launches, roles, endsEarly);
  const { reachedNs } = launches;
  const droppedNs = droppedFormEndsNs(forms);
  let loop = chooser.choose(0);
  if (!loop) {
    // Long autotuning can leave the program's own loop too small a share.
    const tunedNs = droppedNs.reduce((last, ns) => Math.max(last, ns), -Infinity);
    const from = reachedNs.findIndex((ns) => ns > tunedNs);
    return from > 0 ? chooser.choose(from) : undefined;
  }
  const isTuning = ({ first, last, roles }: Loop): boolean =>
    !(roles & (Role.optimizer | Role.passEnd)) &&
    droppedNs.some((ns) => ns >= reachedNs[first.from] && ns <= reachedNs[last.to + 1]);
  for (let round = 0; round < MOST_TUNINGS && isTuning(loop); round++) {
    const later = chooser.choose(loop.last.to);
    if (!later) break;
    loop = later;
  }
  return loop;
}
