/** Judges whether a job had stopped making progress by the end of its window. */

import { groupBy } from '../../base/collections.ts';
import { derivedTable } from '../../profile/derived/table.ts';
import { isCleanExit } from '../../profile/endings.ts';
import type { ProcessInfo, ProcessWindow } from '../../profile/manifest.ts';
import { NoticeGroup } from '../../profile/notices.ts';
import type { ProfileStore } from '../../profile/store.ts';
import type { ProcessIndex } from '../../profile/tables.ts';
import { windowOf } from '../../profile/window.ts';
import { FAULT_ERROR } from '../calls/faults.ts';
import { failedCalls } from '../calls/summaries.ts';
import { shortName } from '../kernels/names.ts';
import { isCommunication } from '../ranks/communication.ts';
import { holdoutsAmong, type Peer } from './holdouts.ts';
import { type FirstUnfinished, firstUnfinished, lastCollectives, type Pace, paces } from './queries.ts';
import { type HostPlaces, hostPlaces } from './threads.ts';
import type { ProcessProgress, Stuck, UnfinishedWork } from './types.ts';

/** A standstill counts from this length on, and from this many times the longest pause before it. */
const LEAST_STILL_NS = 2e9;
const TIMES_USUAL = 3;
/** Threads are placed by their samples of this last stretch. */
const LAST_STRETCH_NS = 1e9;

interface Watched {
  process: ProcessIndex;
  info: ProcessInfo;
  window: ProcessWindow;
  pace?: Pace;
  unfinished?: FirstUnfinished;
  stillNs: number;
}

/**
 * Work that was launched after a rest has waited only since its call. Launches without records may just have lost
 * them, for as long as the host goes on launching.
 */
function stillSinceNs(window: ProcessWindow, pace?: Pace, unfinished?: FirstUnfinished): number {
  const launchedNs = unfinished?.name === undefined ? pace?.lastLaunchNs : unfinished.calledNs;
  return Math.max(window.startNs, pace?.lastEndNs ?? 0, launchedNs ?? 0);
}

/** A rank's helpers, such as its data loaders, inherit its number. They are left out where the rank itself shows. */
async function watchedProcesses(store: ProfileStore): Promise<Watched[]> {
  const allPaces = await paces(store);
  const paceOf = (process: ProcessIndex): Pace | undefined => allPaces.find((pace) => pace.process === process);
  // Looking for unfinished work joins all events, which a job that is plainly busy is spared.
  const isBusy = ({ window }: ProcessInfo, process: ProcessIndex): boolean =>
    !window || window.endNs - (paceOf(process)?.lastEndNs ?? -Infinity) < LEAST_STILL_NS;
  const allUnfinished = store.facts.processes.every(isBusy) ? [] : await firstUnfinished(store);
  const watched = store.facts.processes.flatMap((info, process): Watched[] => {
    const { window } = info;
    if (!window) return [];
    const pace = paceOf(process);
    const unfinished = allUnfinished.find((row) => row.process === process);
    const stillNs = Math.max(0, window.endNs - stillSinceNs(window, pace, unfinished));
    return [{ process, info, window, pace, unfinished, stillNs }];
  });
  return [...groupBy(watched, ({ info, process }) => info.rank ?? `${process}`).values()]
    .flatMap((ofRank) => {
      const active = ofRank.filter(({ pace, unfinished }) => unfinished ?? pace?.lastEndNs ?? pace?.lastLaunchNs);
      return active.length > 0 ? active : [ofRank[0]];
    })
    .sort((a, b) => (a.info.rank ?? Infinity) - (b.info.rank ?? Infinity) || a.process - b.process);
}

/** The silence with which a window begins counts too, as a long kernel from before it may have run then. */
function usualPauseNs(watched: Watched[]): number | undefined {
  const pausesNs = watched.flatMap(({ window, pace }) => {
    if (pace?.longestPauseNs === undefined) return [];
    const { longestPauseNs, firstCallNs = Infinity, firstWorkNs = Infinity } = pace;
    return Math.max(longestPauseNs, Math.min(firstCallNs, firstWorkNs) - window.startNs);
  });
  return pausesNs.length > 0 ? Math.max(...pausesNs) : undefined;
}

function describe(unfinished: FirstUnfinished): UnfinishedWork {
  const { name, operation, communicator, sequence, bytes, behind, function: caller, file, line } = unfinished;
  const collective = operation && communicator ? { operation, communicator, sequence, bytes } : undefined;
  return {
    name: name && shortName(name),
    collective,
    isCommunication: collective !== undefined || isCommunication(name ?? ''),
    behind,
    function: caller,
    file,
    line,
  };
}

function progressOf(watched: Watched, state: ProcessProgress['state'] | 'still', places: HostPlaces): ProcessProgress {
  const { info, stillNs } = watched;
  const { pid, host, rank, ending, wasAsleep, problems } = info;
  const common = { pid, host, rank, ending, stillNs };
  if (state !== 'still') return { ...common, state, threads: [], otherThreads: 0 };
  const unfinished = watched.unfinished && describe(watched.unfinished);
  const neverWoke = problems?.includes('gpu-busy') && watched.pace?.lastEndNs === undefined;
  const waitsForUnseen =
    neverWoke || (wasAsleep && !unfinished && places.threads.some(({ waitsFor }) => waitsFor === 'gpu')) || undefined;
  const isWaiting = unfinished !== undefined || waitsForUnseen || places.threads.some(({ waitsFor }) => waitsFor);
  return { ...common, state: isWaiting ? 'waiting' : 'idle', waitsForUnseen, unfinished, ...places };
}

function verdictOn({ processes, usualNs, holdouts }: Omit<Stuck, 'verdict'>): Stuck['verdict'] | undefined {
  const hasUnfinished = processes.some(({ unfinished }) => unfinished);
  if (processes.some(({ state }) => state === 'working')) {
    const hasStopped = holdouts?.processes.some((index) => processes[index].state === 'idle');
    return hasUnfinished || hasStopped ? 'partly-stuck' : undefined;
  }
  if (hasUnfinished && usualNs !== undefined) return 'stuck';
  const waitsForGpu = processes.some(
    ({ waitsForUnseen, threads }) => waitsForUnseen || threads.some(({ waitsFor }) => waitsFor === 'gpu'),
  );
  return hasUnfinished || waitsForGpu ? 'waiting' : 'idle';
}

/** Of a process that has not stood still for long. One whose window ended before `endedByNs` is long gone. */
function stateOf({ info: { ending }, window, pace }: Watched, endedByNs: number): ProcessProgress['state'] {
  if (isCleanExit(ending) || (ending.how !== 'running' && window.endNs <= endedByNs)) return 'ended';
  return pace?.lastEndNs === undefined ? 'unknown' : 'working';
}

async function judge(store: ProfileStore): Promise<Stuck | undefined> {
  const watched = await watchedProcesses(store);
  const usualNs = usualPauseNs(watched);
  const limitNs = Math.max(LEAST_STILL_NS, TIMES_USUAL * (usualNs ?? 0));
  const endNs = Math.max(...watched.map(({ window }) => window.endNs));
  // A window in which nothing finished has nothing else to tell, however short it is.
  const still = watched.filter(
    ({ info, stillNs }) => !isCleanExit(info.ending) && (stillNs >= limitNs || usualNs === undefined),
  );
  if (still.length === 0) return undefined;
  const states = watched.map((each) => (still.includes(each) ? 'still' : stateOf(each, endNs - limitNs)));
  const stretches = watched.map(({ process, window, stillNs }) => ({
    process,
    fromNs: window.endNs - Math.min(stillNs, LAST_STRETCH_NS),
    toNs: window.endNs,
  }));
  const [places, collectives] = await Promise.all([hostPlaces(store, stretches), lastCollectives(store)]);
  const processes = watched.map((each, index) => progressOf(each, states[index], places[index]));
  const peers = watched
    .map(({ process, pace }, index): Peer => {
      const own = collectives.filter((last) => last.process === process);
      return { ...processes[index], index, lastLaunchNs: pace?.lastLaunchNs, collectives: own };
    })
    .filter(({ state, rank, collectives }) => state !== 'unknown' && (rank !== undefined || collectives.length > 0));
  const stillNs = Math.min(...still.map((each) => each.stillNs));
  const found = { stillNs, usualNs, holdouts: stillNs >= limitNs ? holdoutsAmong(peers) : undefined, processes };
  const verdict = verdictOn(found);
  return verdict && { verdict, ...found };
}

const judged = derivedTable<Stuck | undefined>('stuck', judge);

/** Absent where the job goes on, and where a fault, a failure of tracing or a cut explains why its work ends. */
export async function stuckReport(store: ProfileStore): Promise<Stuck | undefined> {
  const { facts } = store;
  if (!windowOf(facts)) return undefined;
  if (facts.notices.some(({ code }) => code === 'cut' || NoticeGroup.explainsSilence.has(code))) return undefined;
  if ((await failedCalls(store)).some(({ error }) => FAULT_ERROR.test(error))) return undefined;
  return judged(store);
}
