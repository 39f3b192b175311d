/** What `whatif` says: the critical path, the gain of each change, and how far to trust them. */

import { HotwarpError } from '../../base/errors.ts';
import { counted, formatCount, formatInterval, formatShare } from '../../base/format.ts';
import { measuringOption, type ProfileFacts } from '../../profile/manifest.ts';
import { NoticeGroup } from '../../profile/notices.ts';
import { windowOf } from '../../profile/window.ts';
import { isCommunication } from '../ranks/communication.ts';
import { pathSegments, pathStart, pathTotals } from './critical-path.ts';
import { Mode } from './graph.ts';
import { asRecorded, endOf } from './schedule.ts';
import type { Simulator, Trial } from './simulator.ts';
import type { Change, CriticalPath, PathTotal, Prediction, SimulationWindow, WhatIf } from './types.ts';

/** The simulation of the unchanged run may miss the recording by this share before its predictions are doubted. */
export const TRUSTED_ERROR = 0.05;
const TRIED_KERNELS = 5;
const TRIED_FACTOR = 2;

function windowWarning({ reason, fromNs, toNs, share }: SimulationWindow, facts: ProfileFacts): string {
  const why =
    reason === 'deep'
      ? `Only what follows the launches that ${measuringOption(facts)} slowed is replayed`
      : 'The run is too long to replay whole';
  return `${why}. These figures are for ${formatInterval(fromNs, toNs)}, which has ${formatShare(share)} of the GPU's timed work. --from and --to choose another stretch.`;
}

/** These sentences are part of the released JSON, where "replay" means the simulation. */
function* warningsOf({ check, graph }: Simulator, facts: ProfileFacts): Generator<string> {
  const { window, error, calls, work, workWithoutCall, polls } = check;
  const neverWaits =
    calls > 0 &&
    polls === 0 &&
    !graph.events.isExcerpt &&
    !graph.costs.mode.some((mode) => mode === Mode.synchronizing || mode === Mode.blocking);
  const hasCollectives = graph.events.labels.some(({ of, name }) => of === 'kernel' && isCommunication(name));
  if (window) yield windowWarning(window, facts);
  if (Math.abs(error) > TRUSTED_ERROR)
    yield `The unchanged replay is ${formatShare(Math.abs(error))} ${error < 0 ? 'shorter' : 'longer'} than the recording, so the timeline does not show all that held the GPU up. Predictions are rough.`;
  if (workWithoutCall > 0 && calls === 0)
    yield "This timeline has no host calls, so each gap in the GPU's work is kept as recorded and counted as the host's.";
  else if (workWithoutCall > 0)
    yield `${formatCount(workWithoutCall)} of ${counted(work, 'piece')} of GPU work have no recorded call, and keep the gaps before them.`;
  if (polls > 0)
    yield `The host resumed just as its GPU work ended, ${counted(polls, 'time')}, and is taken to have been polling.`;
  if (neverWaits)
    yield "No call in this timeline waits for the GPU. If waits were left out of it, their time counts as the host's.";
  if (hasCollectives)
    yield "A collective kernel's time includes waiting for other ranks, which the replay leaves as it is.";
  if (facts.processes.some(({ dropped }) => dropped > 0))
    yield 'Records were dropped, so some dependencies are missing.';
  for (const { code, text } of facts.notices) if (NoticeGroup.incompleteTimeline.has(code)) yield text;
}

export function criticalPathOf(simulator: Simulator, facts: ProfileFacts, mostSegments: number): CriticalPath {
  const { graph } = simulator;
  const recorded = asRecorded(graph);
  return {
    startNs: pathStart(graph, recorded),
    endNs: endOf(recorded),
    segments: pathSegments(graph, recorded, mostSegments),
    totals: pathTotals(graph, recorded),
    warnings: [...warningsOf(simulator, facts)],
  };
}

/** The kernels that take longest are tried even off the path, since it is news that they gain nothing. */
function changesToTry(simulator: Simulator, path: PathTotal[], kernels: string | undefined): Change[] {
  const chosen = simulator.kernelsOf(kernels);
  const costliest = path
    .filter(({ kind, name = '' }) => kind === 'kernel' && chosen.has(name))
    .sort((a, b) => b.timeNs + (b.totalNs ?? 0) - a.timeNs - (a.totalNs ?? 0));
  const factor = TRIED_FACTOR;
  const kinds = [
    'pin-copies',
    'overlap-copies',
    'unblock-copies',
    'merge-copies',
    'remove-waits',
    'remove-allocations',
  ] as const;
  return [
    ...costliest
      .slice(0, TRIED_KERNELS)
      .map(({ name = '' }): Change => ({ kind: 'speed-up-kernels', factor, kernels: [name] })),
    ...(costliest.length > 1 ? [{ kind: 'speed-up-kernels', factor, kernels } as const] : []),
    ...kinds.map((kind) => ({ kind })),
    { kind: 'use-graph', kernels },
    { kind: 'speed-up-host', factor },
  ];
}

/** `kernels` stands in for the choice of kernels where a change makes none. */
export function whatIf(
  simulator: Simulator,
  facts: ProfileFacts,
  asked: Change[],
  kernels: string | undefined,
): Omit<WhatIf, 'narrowedTo'> {
  const { graph, check } = simulator;
  const recorded = asRecorded(graph);
  const { overheadNs = 0 } = check;
  const timeNs = endOf(recorded) - pathStart(graph, recorded) - overheadNs;
  const wallNs =
    graph.events.isExcerpt || windowOf(facts) ? undefined : facts.run?.wallNs && facts.run.wallNs - overheadNs;
  const criticalPath = pathTotals(graph, simulator.unprofiled ?? recorded);
  const predictionOf = (changes: Change[], { effects, affected, savingNs, run }: Trial): Prediction => ({
    changes,
    description: effects.map(({ description }) => description).join('; '),
    affected,
    savingNs,
    timeNs: Math.max(0, timeNs - savingNs),
    wallNs: wallNs && wallNs - savingNs,
    assumptions: effects.flatMap(({ assumption }) => assumption ?? []),
    criticalPath: pathTotals(graph, run),
  });

  const predictAsked = (): Prediction[] => {
    const changes = asked.map((change) =>
      change.kind === 'speed-up-kernels' || change.kind === 'use-graph'
        ? { ...change, kernels: change.kernels ?? kernels }
        : change,
    );
    const trial = simulator.try(changes);
    const missed = trial.effects.find(({ affected }) => affected === 0);
    if (missed) throw new HotwarpError(missed.miss);
    return [predictionOf(changes, trial)];
  };
  const predictEach = (): Prediction[] =>
    changesToTry(simulator, criticalPath, kernels)
      .flatMap((change) => {
        const trial = simulator.try([change]);
        return trial.affected > 0 ? [predictionOf([change], trial)] : [];
      })
      .sort((a, b) => b.savingNs - a.savingNs);
  return {
    schema: 1,
    timeNs,
    wallNs,
    replay: check,
    criticalPath,
    predictions: asked.length > 0 ? predictAsked() : predictEach(),
    warnings: [...warningsOf(simulator, facts)],
  };
}
