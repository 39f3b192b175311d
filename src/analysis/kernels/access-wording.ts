/** A warp's accesses in the source's terms, for findings, the terminal, the viewer and the editor. */

import { Tally } from '../../base/collections.ts';
import { formatCount } from '../../base/format.ts';
import type { AccessPattern } from '../attribution/types.ts';

const VERBS = { load: 'read', store: 'write', atomic: 'update' } as const;

export function arrayWords({ array, space }: AccessPattern): string {
  return array ? `\`${array}\`` : `${space} memory`;
}

/** The distance that most neighbouring lanes have, if there is one. */
export function strideOf({ laneOffsets = [] }: AccessPattern): number | undefined {
  const offsets = laneOffsets.filter((offset) => offset !== null);
  const steps = new Tally<number>();
  for (let index = 1; index < offsets.length; index++) steps.add(Math.abs(offsets[index] - offsets[index - 1]), 1);
  const [stride, count = 0] = steps.largestFirst()[0] ?? [];
  return count * 2 >= offsets.length ? stride : undefined;
}

export function isWasteful({ transactionsPerRequest = 0, idealPerRequest = 0 }: AccessPattern): boolean {
  return transactionsPerRequest > idealPerRequest * 1.05;
}

function costWords(pattern: AccessPattern): string {
  const { space, transactionsPerRequest = 0, idealPerRequest = 0 } = pattern;
  const rounded = (count: number): number => Number(count.toFixed(1));
  const unit = `${space === 'shared' ? 'wavefront' : 'sector'}${rounded(transactionsPerRequest) === 1 ? '' : 's'}`;
  const cost = `${pattern.isExact ? '' : 'about '}${rounded(transactionsPerRequest)} ${unit} a request`;
  return isWasteful(pattern) ? `${cost}, where ${rounded(idealPerRequest)} would do` : cost;
}

/** As in "neighbouring threads read `A` 8,192 bytes apart: 32 sectors a request, where 4 would do". */
export function accessSentence(pattern: AccessPattern): string {
  const { action, bytes, laneOffsets, transactionsPerRequest } = pattern;
  const act = `${VERBS[action]} ${arrayWords(pattern)}`;
  if (transactionsPerRequest === undefined) return `threads ${act} at addresses that could not be derived`;
  if (!laneOffsets)
    return `threads ${act}${pattern.dependsOnData ? ' at addresses that depend on data' : ''}: ${costWords(pattern)}`;
  const stride = strideOf(pattern);
  const addresses = new Set(laneOffsets.filter((offset) => offset !== null));
  let how = `a warp's threads ${act} in separate places`;
  if (addresses.size === 1) how = `a warp ${VERBS[action]}s one address of ${arrayWords(pattern)}`;
  else if (stride !== undefined && stride > bytes)
    how = `neighbouring threads ${act} ${formatCount(stride)} bytes apart`;
  else if (stride === bytes && !isWasteful(pattern)) how = `neighbouring threads ${act} side by side`;
  else if (stride === bytes) {
    const sorted = [...addresses].sort((a, b) => a - b);
    const runs = sorted.filter((offset, index) => offset !== sorted[index - 1] + bytes).length;
    how =
      runs > 1
        ? `a warp's threads ${act} in ${runs} separate runs`
        : `neighbouring threads ${act} side by side, but not aligned`;
  } else if (!isWasteful(pattern)) how = `a warp's threads ${act} at ${addresses.size} addresses`;
  return `${how}: ${costWords(pattern)}`;
}
