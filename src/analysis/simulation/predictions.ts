/** What `whatif` says: the critical path, the gain of each change, and how far to trust them. */

import { HotwarpError } from '../../base/errors.ts';
import { counted, formatCount, formatDuration, formatShare } from '../../base/format.ts';
import type { ProfileFacts } from '../../profile/manifest.ts';
import { isCommunication } from '../ranks/communication.ts';
import { pathSegments, pathStart, pathTotals } from './critical-path.ts';
import { Mode } from './graph.ts';
import { asRecorded, endOf } from './schedule.ts';
import type { Simulator, Trial } from './simulator.ts';
import type { Change, CriticalPath, PathTotal, Prediction, WhatIf } from './types.ts';

export const TRUSTED_ERROR = 0.05;
const TRIED_KERNELS = 5;
const TRIED_FACTOR = 2;

/** Where work is missing, or ran one piece at a time because of the profiler, gaps say nothing about the program. */
export const INCOMPLETE_TIMELINE_NOTICES: readonly string[] = [
  'conditional-graph',
  'serialised',
  'graphs-untraced',
  'cut',
  'clocks-apart',
];

function warningsOf({ check, graph }: Simulator, facts: ProfileFacts): string[] {
  const { window, error, calls, work, workWithoutCall, polls } = check;
  const reason =
    window?.reason === 'deep'
      ? 'Only what follows the launches that --deep slowed is replayed'
      : 'The run is too long to replay whole';
  const neverWaits =
    calls > 0 &&
    polls === 0 &&
    !graph.events.isExcerpt &&
    !graph.costs.mode.some((mode) => mode === Mode.waits || mode === Mode.blocks);
  const hasCollectives = graph.events.labels.some(({ of, name }) => of === 'kernel' && isCommunication(name));
  return [
    window &&
      `${reason}. These figures are for ${formatDuration(window.fromNs)} to ${formatDuration(window.toNs)}, which has ${formatShare(window.share)} of the GPU's timed work. --from and --to choose another stretch.`,
    Math.abs(error) > TRUSTED_ERROR &&
      `The unchanged replay is ${formatShare(Math.abs(error))} ${error < 0 ? 'shorter' : 'longer'} than the recording, so the timeline does not show all that held the GPU up. Predictions are rough.`,
    workWithoutCall > 0 &&
      (calls === 0
        ? "This timeline has no host calls, so each gap in the GPU's work is kept as recorded and counted as the host's."
        : `${formatCount(workWithoutCall)} of ${counted(work, 'piece')} of GPU work have no recorded call, and keep the gaps before them.`),
    polls > 0 &&
      `The host resumed just as its GPU work ended, ${counted(polls, 'time')}, and is taken to have been polling.`,
    neverWaits &&
      "No call in this timeline waits for the GPU. If waits were left out of it, their time counts as the host's.",
    hasCollectives && "A collective kernel's time includes waiting for other ranks, which the replay leaves as it is.",
    facts.processes.some(({ dropped }) => dropped > 0) && 'Records were dropped, so some dependencies are missing.',
    ...facts.notices.filter(({ code }) => INCOMPLETE_TIMELINE_NOTICES.includes(code)).map(({ text }) => text),
  ].filter((text) => typeof text === 'string');
}

export function criticalPathOf(simulator: Simulator, facts: ProfileFacts, mostSegments: number): CriticalPath {
  const { graph } = simulator;
  const recorded = asRecorded(graph);
  return {
    startNs: pathStart(graph, recorded),
    endNs: endOf(recorded),
    segments: pathSegments(graph, recorded, mostSegments),
    totals: pathTotals(graph, recorded),
    warnings: warningsOf(simulator, facts),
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
  const wallNs = graph.events.isExcerpt ? undefined : facts.run?.wallNs && facts.run.wallNs - overheadNs;
  const criticalPath = pathTotals(graph, simulator.bare ?? recorded);
  const predictionOf = (changes: Change[], { effects, affected, savingNs, outcome }: Trial): Prediction => ({
    changes,
    description: effects.map(({ description }) => description).join('; '),
    affected,
    savingNs,
    timeNs: Math.max(0, timeNs - savingNs),
    wallNs: wallNs && wallNs - savingNs,
    assumptions: effects.flatMap(({ assumption }) => assumption ?? []),
    criticalPath: pathTotals(graph, outcome),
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
    warnings: warningsOf(simulator, facts),
  };
}
