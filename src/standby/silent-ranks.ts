/** A job often hangs because one rank has died or is stopped. Its ring lies beside the others, and is read as it is. */

import { existsSync } from 'node:fs';
import { dirname } from 'node:path';
import { unique } from '../base/collections.ts';
import { definitionsIn, lastSegmentIn, ringsIn } from '../import/ring/ring-folder.ts';
import { endOf } from '../import/ring/window-spool.ts';
import { isThisHost, processFactOf } from '../import/spool/facts.ts';
import type { WindowCopy } from './window-copy.ts';

/** A process that has died is no longer in the tree, but its parent may be. */
function isOfTree(ring: string, tree: number[]): boolean {
  const fact = existsSync(definitionsIn(ring)) ? processFactOf(definitionsIn(ring)) : undefined;
  return fact !== undefined && isThisHost(fact.host) && (tree.includes(fact.pid) || tree.includes(fact.parentPid));
}

function reachesInto(ring: string, copies: WindowCopy[]): boolean {
  const last = lastSegmentIn(ring);
  const endNs = last ? endOf(last) : 0n;
  return copies.some(({ spool: { startNs } }) => startNs !== undefined && startNs <= endNs);
}

export function ringsOfSilentRanks(copies: WindowCopy[], tree: number[]): string[] {
  const followed = copies.flatMap(({ follower }) => (follower.hasRing ? follower.ring.folder : []));
  const neighbours = unique(followed.map(dirname)).filter(existsSync).flatMap(ringsIn);
  return neighbours.filter((ring) => !followed.includes(ring) && isOfTree(ring, tree) && reachesInto(ring, copies));
}
