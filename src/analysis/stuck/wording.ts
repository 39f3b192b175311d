/** A job's lack of progress in words. They say what was seen, since no profile can prove that a wait will never end. */

import { groupBy, unique } from '../../base/collections.ts';
import { counted, formatBytes, formatCount, formatLongDuration, listed } from '../../base/format.ts';
import { describeEnding } from '../../profile/endings.ts';
import { siteText } from '../host/sites.ts';
import { placeKey } from './threads.ts';
import type { CollectiveCall, Holdouts, ProcessProgress, Stuck, ThreadPlace, UnfinishedWork } from './types.ts';

const LISTED_SPANS = 4;

/** "rank 3", "ranks 0-2 and 4-63", or "process 4021". */
export function processesText(processes: ProcessProgress[]): string {
  const areRanks = processes.every(({ rank }) => rank !== undefined);
  const numbers = unique(processes.map(({ rank, pid }) => (areRanks ? Number(rank) : pid))).sort((a, b) => a - b);
  const runs = groupBy(numbers.entries(), ([index, number]) => (areRanks ? number - index : index));
  const spans = [...runs.values()].flatMap((run) => {
    const members = run.map(([, number]) => String(number));
    return members.length > 2 ? `${members[0]}-${members.at(-1)}` : members;
  });
  const [one, many] = areRanks ? ['rank', 'ranks'] : ['process', 'processes'];
  return `${numbers.length > 1 ? many : one} ${listed(spans, LISTED_SPANS, spans.length === numbers.length ? 'more' : 'more stretches')}`;
}

function capitalised(text: string): string {
  return text[0].toUpperCase() + text.slice(1);
}

/** "all_reduce #41". */
function collectiveName({ operation, sequence }: CollectiveCall): string {
  return sequence === undefined ? operation : `${operation} #${sequence}`;
}

/** "all_reduce #41 of 4.19 MB", or the kernel's name. */
export function workName({ name, collective }: UnfinishedWork): string {
  if (!collective) return name ?? 'a launch';
  return collectiveName(collective) + (collective.bytes ? ` of ${formatBytes(collective.bytes)}` : '');
}

/** "spinning in cudaDeviceSynchronize, from step (train.py:12)". */
export function placeText(place: ThreadPlace): string {
  const { call, systemCall, waitsFor } = place;
  const site = place.function && place.function !== call ? siteText(place) : undefined;
  if (systemCall === undefined && call === undefined) return site ? `running in ${site}` : 'running';
  let doing = `blocked in ${call ?? systemCall}`;
  if (systemCall === undefined) doing = `${waitsFor ? 'spinning' : 'running'} in ${call}`;
  else if (call === undefined && /sleep/.test(systemCall)) doing = 'sleeping';
  return site ? `${doing}, from ${site}` : doing;
}

/** "the main thread", "thread pt_autograd_0" or "8 threads". */
export function threadsText({ threads, name }: ThreadPlace): string {
  if (threads > 1) return counted(threads, 'thread');
  if (name === undefined) return 'a thread';
  return name === 'main' ? 'the main thread' : `thread ${name}`;
}

/** Processes that are in the same state and the same places. Their times and queues may differ. */
export interface Alike {
  processes: ProcessProgress[];
  isHoldout: boolean;
}

/** Holdouts come first, then the smallest groups, since the odd ones out tell most. */
export function alikeProcesses({ processes, holdouts }: Stuck): Alike[] {
  const isHoldout = (process: ProcessProgress): boolean =>
    holdouts?.processes.some((index) => processes[index] === process) ?? false;
  const keyOf = (process: ProcessProgress): string => {
    const { state, unfinished, threads, ending } = process;
    const work = unfinished && workName(unfinished);
    return JSON.stringify([isHoldout(process), state, work, state === 'ended' && ending, threads.map(placeKey).sort()]);
  };
  return [...groupBy(processes, keyOf).values()]
    .map((group) => ({ processes: group, isHoldout: isHoldout(group[0]) }))
    .sort((a, b) => Number(b.isHoldout) - Number(a.isHoldout) || a.processes.length - b.processes.length);
}

/** What the GPU work of alike processes has come to. */
export function stateText({ processes }: Alike): string {
  const [{ state, unfinished, ending, waitsForUnseen }] = processes;
  if (state === 'working') return 'GPU work goes on';
  if (state === 'unknown') return 'recorded too briefly to tell';
  if (state === 'ended') return describeEnding(ending);
  const time = formatLongDuration(Math.min(...processes.map(({ stillNs }) => stillNs)));
  if (!unfinished) return `no launch ${waitsForUnseen ? 'seen ' : ''}for ${time}`;
  const queues = processes.map((process) => process.unfinished?.behind ?? 0);
  const counts = unique([Math.min(...queues), Math.max(...queues)]);
  const behind = counts.at(-1) ? `, with ${counts.map(formatCount).join(' to ')} more behind it` : '';
  const site = unfinished.function && !unfinished.collective ? ` from ${siteText(unfinished)}` : '';
  const work = workName(unfinished) + site;
  const outcome = unfinished.name === undefined ? `the GPU has not reported on ${work}` : `${work} has not finished`;
  return `${outcome} for ${time}${behind}`;
}

function holdoutSentence({ processes: indices, basis, collective }: Holdouts, { processes }: Stuck): string {
  const holdouts = indices.map((index) => processes[index]);
  const who = capitalised(processesText(holdouts));
  const [has, is] = holdouts.length > 1 ? ['have', 'are'] : ['has', 'is'];
  const [{ state, ending, unfinished }] = holdouts;
  if (basis === 'kernel' && unfinished)
    return `${who} ${is} still in ${workName(unfinished)}, while the others wait in communication.`;
  if (collective) return `${who} ${has} not launched ${collectiveName(collective)}, in which others wait.`;
  const others = processes.some((process) => process.state === 'working') ? 'go on' : 'wait';
  const did = state === 'ended' && holdouts.length === 1 ? describeEnding(ending) : `${has} stopped launching`;
  return `${who} ${did}, while others ${others}.`;
}

function verdictSentence({ verdict, stillNs, usualNs, processes }: Stuck): string {
  const time = formatLongDuration(stillNs);
  const usual = `Before that, some finished at least every ${formatLongDuration(usualNs ?? 0)}.`;
  const who = processes.length > 1 ? 'The job' : 'The program';
  if (verdict === 'stuck') return `No GPU work has finished for ${time}. ${usual}`;
  if (verdict === 'partly-stuck') {
    const still = processes.filter(({ state }) => state === 'waiting' || state === 'idle');
    return `No GPU work of ${processesText(still)} has finished for ${time}. ${usual}`;
  }
  if (verdict === 'idle')
    return `${who} launched nothing in ${usualNs === undefined ? 'this window' : `the last ${time} of this window`}.`;
  if (usualNs !== undefined) return `${who} has launched nothing for ${time}, and is in a call that waits for the GPU.`;
  return 'No GPU work was seen to finish in this window, so it cannot tell a long kernel from one that never ends.';
}

/** Says what has stopped, for how long, and whom the others wait for. */
export function stuckText(stuck: Stuck): string {
  const sentences = [verdictSentence(stuck)];
  if (stuck.holdouts) sentences.push(holdoutSentence(stuck.holdouts, stuck));
  if (stuck.processes.some(({ waitsForUnseen }) => waitsForUnseen))
    sentences.push(
      'The work that is waited for was launched while hotwarp slept: --keep-last would have named the kernel.',
    );
  return sentences.join(' ');
}
