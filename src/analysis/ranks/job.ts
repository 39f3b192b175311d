/** The processes of a job side by side, and the straggler that the others wait for. */

import { groupBy, maxBy, medianOf, sumOf } from '../../base/collections.ts';
import { counted, listed } from '../../base/format.ts';
import type { Notice, ProcessInfo, ProfileFacts } from '../../profile/manifest.ts';
import { NoticeGroup } from '../../profile/notices.ts';
import type { ProfileStore } from '../../profile/store.ts';
import type { ProcessIndex } from '../../profile/tables.ts';
import { windowOf } from '../../profile/window.ts';
import { isCommunication } from './communication.ts';
import type { ProcessKernel, ProcessWork } from './queries.ts';
import { processKernels, processWork } from './queries.ts';

/** A kernel's time in one rank, beside the median of the others. */
export interface KernelExcess {
  name: string;
  timeNs: number;
  typicalNs: number;
}

export interface RankReport {
  rank?: number;
  host: string;
  pid: number;
  kernelLaunches: number;
  computeNs: number;
  /** Collectives hide waiting, so it is estimated: what a rank spends in them beyond the rank that spends least. */
  communicationNs: number;
  waitingNs: number;
  /** PC samples. */
  samples: number;
  isStraggler: boolean;
}

export interface JobReport {
  ranks: RankReport[];
  worldSize?: number;
  missingRanks: number[];
  /** The rank that the others wait for, and for how long the typical one does. */
  straggler?: {
    rank?: number;
    pid: number;
    delayNs: number;
    /** With no collectives in the profile, all that shows is which rank's work ends last. */
    basis: 'collectives' | 'ending';
  };
  /** Why the profile cannot show whether there is a straggler. */
  unjudged?: 'one-rank' | 'no-collectives';
  /** The rank that computes longest, if notably longer than the median of the others, and in which kernels. */
  busiest?: { rank?: number; pid: number; extraNs: number; kernels: KernelExcess[] };
}

/** A straggler delays the others by this share of the job's time. Ranks are never exactly in step. */
const NOTABLE_DELAY = 0.1;
/** The busiest rank computes this share longer, and a listed kernel has this share of the excess. */
const NOTABLE_EXTRA = 0.02;
const LISTED_KERNELS = 5;
const LARGEST_WORLD = 1_000_000;

/** Everyone waits inside a collective for the last to arrive, so that is the one which spends least time there. */
function stragglerOf(
  work: ProcessWork[],
  communicates: boolean,
): { process: ProcessIndex; delayNs: number } | undefined {
  if (work.length < 2) return undefined;
  const lateness = ({ collectiveNs, lastNs }: ProcessWork): number => (communicates ? -collectiveNs : lastNs);
  const last = maxBy(work, lateness) as ProcessWork;
  const delayNs = lateness(last) - medianOf(work.filter((other) => other !== last).map(lateness));
  return delayNs > last.windowNs * NOTABLE_DELAY ? { process: last.process, delayNs } : undefined;
}

function busiestOf(
  peers: ProcessWork[],
  kernels: ProcessKernel[],
): { process: ProcessIndex; extraNs: number; kernels: KernelExcess[] } | undefined {
  if (peers.length < 2) return undefined;
  const { process, computeNs } = maxBy(peers, (peer) => peer.computeNs) as ProcessWork;
  const others = peers.filter((other) => other.process !== process);
  const computing = kernels.filter(({ name }) => !isCommunication(name));
  const byProcess = groupBy(computing, (kernel) => kernel.process);
  const summedNs = (index: ProcessIndex): number => sumOf(byProcess.get(index) ?? [], ({ timeNs }) => timeNs);
  // The common time cuts more from a rank that began early, and a longer recording has more kernels. Both must agree.
  const extraNs = Math.min(
    computeNs - medianOf(others.map((other) => other.computeNs)),
    summedNs(process) - medianOf(others.map((other) => summedNs(other.process))),
  );
  if (extraNs <= computeNs * NOTABLE_EXTRA) return undefined;
  const excesses = [...groupBy(computing, ({ name }) => name)].map(([name, rows]): KernelExcess => {
    const times = new Map(rows.map((row) => [row.process, row.timeNs]));
    const typicalNs = medianOf(others.map((other) => times.get(other.process) ?? 0));
    return { name, timeNs: times.get(process) ?? 0, typicalNs };
  });
  const excessOf = ({ timeNs, typicalNs }: KernelExcess): number => timeNs - typicalNs;
  const notable = excesses.filter((kernel) => excessOf(kernel) > extraNs * NOTABLE_EXTRA);
  return { process, extraNs, kernels: notable.sort((a, b) => excessOf(b) - excessOf(a)).slice(0, LISTED_KERNELS) };
}

function compareRanks(
  { processes }: ProfileFacts,
  work: ProcessWork[],
  kernels: ProcessKernel[],
): JobReport | undefined {
  const worldSize = maxBy(processes, (process) => process.worldSize ?? 0)?.worldSize;
  if (work.length < 2 && (worldSize ?? 1) < 2) return undefined;
  const ranked = work.filter(({ process }) => processes[process].rank !== undefined);
  // Where a file names no ranks, the processes that run collectives are the job.
  const communicating = new Set(kernels.flatMap(({ process, name }) => (isCommunication(name) ? process : [])));
  const peers = ranked.length > 0 ? ranked : work.filter(({ process }) => communicating.has(process));
  const communicates = peers.some(({ collectiveNs }) => collectiveNs > 0);
  // Whose work ends last says nothing where a window has ended it.
  const late = communicates || !windowOf({ processes }) ? stragglerOf(peers, communicates) : undefined;
  const busiest = busiestOf(peers, kernels);
  const identityOf = (process: ProcessIndex): { rank?: number; pid: number } => ({
    rank: processes[process].rank,
    pid: processes[process].pid,
  });
  const leastNs = peers.reduce((least, { collectiveNs }) => Math.min(least, collectiveNs), Infinity);
  const ranks = work.map((totals): RankReport => {
    const { rank, host, pid } = processes[totals.process];
    const { kernelLaunches, computeNs, collectiveNs, samples } = totals;
    const communicationNs = peers.includes(totals) ? leastNs : collectiveNs;
    const isStraggler = totals.process === late?.process;
    return {
      rank,
      host,
      pid,
      kernelLaunches,
      computeNs,
      communicationNs,
      waitingNs: collectiveNs - communicationNs,
      samples,
      isStraggler,
    };
  });
  const basis = communicates ? 'collectives' : 'ending';
  let unjudged: JobReport['unjudged'];
  if (peers.length === 1) unjudged = 'one-rank';
  else if (!communicates && !late) unjudged = 'no-collectives';
  const seen = new Set(processes.map(({ rank }) => rank));
  return {
    ranks: ranks.sort((a, b) => (a.rank ?? LARGEST_WORLD) - (b.rank ?? LARGEST_WORLD) || a.pid - b.pid),
    worldSize,
    missingRanks: Array.from({ length: Math.min(worldSize ?? 0, LARGEST_WORLD) }, (_, rank) => rank).filter(
      (rank) => !seen.has(rank),
    ),
    straggler: late ? { ...identityOf(late.process), delayNs: late.delayNs, basis } : undefined,
    unjudged,
    busiest: busiest
      ? { ...identityOf(busiest.process), extraNs: busiest.extraNs, kernels: busiest.kernels }
      : undefined,
  };
}

export async function jobReport(store: ProfileStore): Promise<JobReport | undefined> {
  const users = store.facts.processes.filter(({ usesGpu, worldSize }) => usesGpu || worldSize);
  if (users.length < 2 && !users[0]?.worldSize) return undefined;
  return compareRanks(store.facts, ...(await Promise.all([processWork(store), processKernels(store)])));
}

/** "Ranks 1 and 2", or "Process 4021". */
function processNames(processes: Pick<ProcessInfo, 'rank' | 'pid'>[]): string {
  const areRanks = processes.every(({ rank }) => rank !== undefined);
  const numbers = processes.map(({ rank, pid }) => (areRanks ? Number(rank) : pid)).sort((a, b) => a - b);
  const [one, many] = areRanks ? ['Rank', 'Ranks'] : ['Process', 'Processes'];
  return `${numbers.length > 1 ? many : one} ${listed(numbers.map(String), 8)}`;
}

/** Says whose problem each is, unless it is everyone's. */
export function withProcessNames({ notices, processes }: ProfileFacts): Notice[] {
  const users = processes.filter(({ usesGpu }) => usesGpu);
  return notices.map(({ code, text }) => {
    const affected = users.filter(({ problems }) => problems?.includes(code));
    return {
      code,
      text: affected.length > 0 && affected.length < users.length ? `${processNames(affected)}: ${text}` : text,
    };
  });
}

export function* jobNotices(job: JobReport | undefined, { sampled, processes }: ProfileFacts): Generator<Notice> {
  if (job?.missingRanks.length) {
    yield {
      code: 'ranks-missing',
      text: `${counted(job.missingRanks.length, 'rank')} of ${job.worldSize} left no recording here: ${listed(job.missingRanks.map(String), 8)}. Put the profiles of all ranks in one folder, and report on that.`,
    };
  }
  const hasReason = ({ pid, host }: RankReport): boolean =>
    processes.some(
      (process) =>
        process.pid === pid &&
        process.host === host &&
        process.problems?.some((code) => NoticeGroup.explainsNoSamples.has(code)),
    );
  const silent = job?.ranks.filter((rank) => rank.samples === 0 && !hasReason(rank)) ?? [];
  if (sampled && silent.length > 0 && job?.ranks.some(({ samples }) => samples > 0))
    yield {
      code: 'ranks-unsampled',
      text: `${processNames(silent)} got no samples: only one process at a time can sample a GPU.`,
    };
}
