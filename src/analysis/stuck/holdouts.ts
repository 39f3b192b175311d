/** Finds the processes of a job that the others wait for. */

import { maxBy } from '../../base/collections.ts';
import type { LastCollective } from './queries.ts';
import type { CollectiveCall, Holdouts, ProcessProgress } from './types.ts';

/** A process that takes part in a job. `index` is its place among the reported ones. */
export interface Peer extends ProcessProgress {
  index: number;
  lastLaunchNs?: number;
  collectives: LastCollective[];
}

function indicesOf(peers: Peer[]): number[] {
  return peers.map(({ index }) => index);
}

/** Only a peer that was seen in the communicator is known to belong to it. */
function isBehind({ collectives }: Peer, { communicator, operation, sequence }: CollectiveCall): boolean {
  const own = collectives.filter((last) => last.communicator === communicator);
  const launched = own.find((last) => last.operation === operation)?.sequence ?? -1;
  return own.length > 0 && sequence !== undefined && launched < sequence;
}

/**
 * Hosts run ahead of their GPUs by different amounts, so only the collectives that the GPUs wait in count. A peer that
 * is behind may itself wait in another communicator, so those that wait for nothing come first.
 */
function bySequence(peers: Peer[]): Holdouts | undefined {
  const candidates = peers.flatMap(({ state, unfinished }) => {
    const collective = state === 'waiting' ? unfinished?.collective : undefined;
    const behind = collective ? peers.filter((peer) => isBehind(peer, collective)) : [];
    const free = behind.filter((peer) => !(peer.state === 'waiting' && peer.unfinished?.isCommunication));
    return behind.length > 0 ? [{ collective, behind, free }] : [];
  });
  const best = maxBy(candidates, ({ free }) => Number(free.length > 0));
  if (!best) return undefined;
  const processes = indicesOf(best.free.length > 0 ? best.free : best.behind);
  return { processes, basis: 'sequence', collective: best.collective };
}

/** Where most peers launch nothing, as while one of them evaluates, they are not the odd ones out. */
function byLaunches(peers: Peer[]): Holdouts | undefined {
  const stopped = peers.filter(({ state }) => state === 'idle' || state === 'ended');
  const others = peers.filter((peer) => !stopped.includes(peer));
  if (stopped.length === 0 || stopped.length > others.length) return undefined;
  const needsPeers = ({ unfinished, threads }: Peer): boolean =>
    unfinished ? unfinished.isCommunication : threads.some(({ waitsFor }) => waitsFor);
  const othersLastNs = Math.min(...others.map(({ lastLaunchNs = Infinity }) => lastLaunchNs));
  const first = stopped.filter(
    ({ lastLaunchNs = -Infinity }) => others.some(needsPeers) || lastLaunchNs < othersLastNs,
  );
  return first.length > 0 ? { processes: indicesOf(first), basis: 'launches' } : undefined;
}

function byKernel(peers: Peer[]): Holdouts | undefined {
  const waiting = peers.filter(({ state, unfinished }) => state === 'waiting' && unfinished?.name !== undefined);
  const computing = waiting.filter(({ unfinished }) => !unfinished?.isCommunication);
  const areFewer = computing.length > 0 && 2 * computing.length <= waiting.length;
  return areFewer ? { processes: indicesOf(computing), basis: 'kernel' } : undefined;
}

export function holdoutsAmong(peers: Peer[]): Holdouts | undefined {
  return bySequence(peers) ?? byLaunches(peers) ?? byKernel(peers);
}
