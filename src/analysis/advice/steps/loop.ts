/**
 * The evidence for advice on a framework's loop. Such a run is mostly imports, compilation and autotuning, so only its
 * steady steps are judged, and by the same parts that `steps` shows.
 */

import { sumOf } from '../../../base/collections.ts';
import { derivedTable } from '../../../profile/derived/table.ts';
import type { ProfileStore } from '../../../profile/store.ts';
import type { KernelReport } from '../../kernels/types.ts';
import { stepList, stepsSummary } from '../../steps/steps.ts';
import { BUSY_PARTS, STEP_PARTS, type Step, type StepParts, type Steps } from '../../steps/types.ts';
import type { IdleTime } from '../../utilization/gaps.ts';
import type { Framework } from '../framework.ts';
import { type Compiling, compilingIn, type HostWaits, hostWaitsIn } from './host-queries.ts';
import {
  type Allocating,
  allocatingIn,
  type Launching,
  launchingIn,
  type MemoryGrowth,
  memoryGrowthIn,
  type OptimizerWork,
  optimizerWorkIn,
  type StepWindow,
  type Uploads,
  uploadsIn,
} from './work-queries.ts';

/** Counts and times are for one step, unless their type says otherwise. */
interface LoopFigures {
  /** The mean of the steps that do the usual work. */
  partsNs: StepParts;
  /** Over all steady steps. */
  compilationNs: number;
  waits: HostWaits;
  launching: Launching;
  uploads: Uploads[];
  optimizer?: OptimizerWork;
  allocating?: Allocating;
  compiling?: Compiling;
  growth?: MemoryGrowth;
}

export interface Loop extends LoopFigures {
  framework: Framework;
  steps: Steps;
  /** A step without what recording cost, and the time of it in which the GPU works. */
  stepNs: number;
  busyNs: number;
  /** The long gaps of all steady steps, by what the host was doing. */
  idle: IdleTime[];
}

/** The last steps with this many launches stand for all. */
const MOST_LAUNCHES = 200_000;
/** With less of the run's kernel time, the steps are not what the program is about. */
const LEAST_SHARE_OF_KERNELS = 0.2;
const UNUSUAL_WORK: readonly Step['reason'][] = ['compilation', 'more-kernels', 'other-kernels'];

function windowOf({ process, device }: Steps, list: Step[]): StepWindow {
  const [first, last] = [list[0], list[list.length - 1]];
  const lengthNs = last.durationNs * last.count;
  const count = sumOf(list, (step) => step.count);
  const hostFromNs = first.hostStartNs ?? first.startNs;
  const earlierOnHostNs = (last.hostStartNs ?? last.startNs) - hostFromNs;
  return {
    process,
    device,
    count,
    fromNs: first.startNs,
    toNs: last.startNs + lengthNs,
    hostFromNs,
    // A host that runs ahead is done with the last step sooner than the GPU is.
    hostToNs: hostFromNs + (first === last ? lengthNs : Math.round((earlierOnHostNs * count) / (count - last.count))),
  };
}

function lastSteps(list: Step[]): Step[] {
  // In a very long run, only some steps have had their launches counted.
  const usual = list.findLast((step) => step.launches !== undefined)?.launches ?? 0;
  let launches = 0;
  const tooEarly = list.findLastIndex((step) => {
    launches += (step.launches ?? usual) * step.count;
    return launches > MOST_LAUNCHES;
  });
  return list.slice(Math.min(tooEarly + 1, list.length - 1));
}

function totalOf(list: Step[], part: keyof StepParts): number {
  return sumOf(list, ({ partsNs, count }) => (partsNs?.[part] ?? 0) * count);
}

async function figuresOf(store: ProfileStore, framework: Framework): Promise<LoopFigures | undefined> {
  const [steps, list] = await Promise.all([stepsSummary(store), stepList(store)]);
  const steady = list.filter(({ kind }) => kind !== 'warm-up');
  const usual = steady.filter(({ reason }) => !UNUSUAL_WORK.includes(reason));
  if (!steps?.typical.partsNs || usual.length === 0) return undefined;
  const usualCount = sumOf(usual, ({ count }) => count);
  const partsNs = Object.fromEntries(STEP_PARTS.map((part) => [part, totalOf(usual, part) / usualCount])) as StepParts;
  const compilationNs = totalOf(steady, 'compilation');
  const whole = windowOf(steps, steady);
  const recent = windowOf(steps, lastSteps(steady));
  const [waits, launching, uploads, optimizer, allocating, compiling, growth] = await Promise.all([
    hostWaitsIn(store, recent, framework),
    launchingIn(store, recent),
    uploadsIn(store, recent),
    optimizerWorkIn(store, recent),
    partsNs.allocation > 0 ? allocatingIn(store, recent) : undefined,
    compilationNs > 0 ? compilingIn(store, whole) : undefined,
    memoryGrowthIn(store, whole),
  ]);
  return { partsNs, compilationNs, waits, launching, uploads, optimizer, allocating, compiling, growth };
}

function storedFigures(framework: Framework): (store: ProfileStore) => Promise<{ figures?: LoopFigures }> {
  return derivedTable<{ figures?: LoopFigures }>(
    `${framework}-loop`,
    async (store) => ({ figures: await figuresOf(store, framework) }),
    async (parts, store) => {
      const process = (await stepsSummary(store))?.process ?? 0;
      return parts.findLast(({ member }) => member.firstProcess <= process)?.value;
    },
  );
}

/** Absent where the run has no steps, or does most of its work outside them. */
export async function loopOf(
  store: ProfileStore,
  framework: Framework,
  kernels: KernelReport[],
  idleBetween: (fromNs: number, toNs: number) => IdleTime[],
): Promise<Loop | undefined> {
  const steps = await stepsSummary(store);
  const figures = steps && (await storedFigures(framework)(store)).figures;
  if (!steps || !figures) return undefined;
  const { partsNs } = figures;
  const busyNs = sumOf(BUSY_PARTS, (part) => partsNs[part]);
  const kernelNs = sumOf(kernels, ({ totalNs = 0 }) => totalNs) / (steps.ranks?.length ?? 1);
  if (busyNs * steps.count < kernelNs * LEAST_SHARE_OF_KERNELS) return undefined;
  const stepNs = sumOf(STEP_PARTS, (part) => partsNs[part]) - partsNs.overhead;
  return { ...figures, framework, steps, stepNs, busyNs, idle: idleBetween(steps.steady.fromNs, steps.steady.toNs) };
}
