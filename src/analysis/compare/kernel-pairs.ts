/** Matches the kernels of two sides, across renames and template changes. */

import { groupBy } from '../../base/collections.ts';
import { baseName } from '../../base/format.ts';
import { baseNameOf } from '../kernels/names.ts';
import { likeness, wordsIn } from './line-map.ts';
import type { SubjectKernel } from './subject.ts';
import type { Both, KernelMatch } from './types.ts';

export interface KernelPair extends Partial<Both<SubjectKernel>> {
  matchedBy?: KernelMatch;
}

interface Matcher {
  by: KernelMatch;
  /** Only kernels with the same key can match. */
  keyOf(kernel: SubjectKernel): string | undefined;
  /** Among those, the ones with the most of these in common match first. */
  traitsOf?(kernel: SubjectKernel): Set<string>;
  leastLikeness?: number;
  /** For a key that says too little to choose among several. */
  needsSingle?: boolean;
}

/** A library can have thousands of instances of one template. */
const MOST_CANDIDATE_PAIRS = 250_000;

function launchKey({ launches, grid, block, globalSize }: SubjectKernel): string | undefined {
  return grid || globalSize ? JSON.stringify([launches, grid, block, globalSize]) : undefined;
}

function nameTraits(kernel: SubjectKernel): Set<string> {
  return new Set([...(kernel.name.match(/\w+/g) ?? []), `${kernel.launches} launches`, launchKey(kernel) ?? '']);
}

function sourceTraits({ lines = [] }: SubjectKernel): Set<string> {
  return new Set(lines.flatMap(({ text }) => (text && wordsIn(text).size > 0 ? [text] : [])));
}

const MATCHERS: readonly Matcher[] = [
  { by: 'name', keyOf: ({ name }) => name },
  { by: 'signature', keyOf: ({ name }) => baseNameOf(name), traitsOf: nameTraits },
  { by: 'code', keyOf: ({ build }) => build?.codeDigest, traitsOf: nameTraits },
  { by: 'source', keyOf: ({ lines }) => lines && '', traitsOf: sourceTraits, leastLikeness: 0.5 },
  { by: 'launches', keyOf: launchKey, needsSingle: true },
  {
    by: 'launches',
    keyOf: ({ launches, definedAt }) => definedAt && `${launches} ${baseName(definedAt.file)}`,
    needsSingle: true,
  },
];

function matchGroup({ before, after }: Both<SubjectKernel[]>, matcher: Matcher): Both<SubjectKernel>[] {
  const { traitsOf, leastLikeness = 0, needsSingle } = matcher;
  if (needsSingle && before.length + after.length > 2) return [];
  if (!traitsOf || before.length * after.length > MOST_CANDIDATE_PAIRS)
    return leastLikeness > 0 ? [] : before.slice(0, after.length).map((own, at) => ({ before: own, after: after[at] }));
  const [beforeTraits, afterTraits] = [before.map(traitsOf), after.map(traitsOf)];
  const candidates = before
    .flatMap((a, i) => after.map((b, j) => ({ before: a, after: b, score: likeness(beforeTraits[i], afterTraits[j]) })))
    .filter(({ score }) => score >= leastLikeness)
    .sort((a, b) => b.score - a.score);
  const taken = new Set<SubjectKernel>();
  return candidates.filter(
    (pair) => !taken.has(pair.before) && !taken.has(pair.after) && taken.add(pair.before).add(pair.after),
  );
}

export function pairKernels(kernels: Both<SubjectKernel[]>): KernelPair[] {
  const left = { before: new Set(kernels.before), after: new Set(kernels.after) };
  const pairs: KernelPair[] = [];
  for (const matcher of MATCHERS) {
    const afterGroups = groupBy(left.after, matcher.keyOf);
    for (const [key, group] of groupBy(left.before, matcher.keyOf)) {
      if (key === undefined) continue;
      for (const { before, after } of matchGroup({ before: group, after: afterGroups.get(key) ?? [] }, matcher)) {
        pairs.push({ before, after, matchedBy: matcher.by });
        left.before.delete(before);
        left.after.delete(after);
      }
    }
  }
  return [...pairs, ...[...left.after].map((after) => ({ after })), ...[...left.before].map((before) => ({ before }))];
}
