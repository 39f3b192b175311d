/**
 * Matches the kernels of two sides, across renames and template changes.
 *
 * `MATCHERS` run in order, from the surest evidence to the weakest, each on the kernels that are still unmatched. A
 * matcher groups kernels by a key, such as the name without template arguments. Within a group it pairs them greedily,
 * by the Jaccard similarity of their traits. What is left at the end is new in B, or gone from A.
 */

import { groupBy } from '../../base/collections.ts';
import { baseName } from '../../base/format.ts';
import { baseNameOf } from '../kernels/names.ts';
import { jaccardSimilarity, wordsIn } from './line-map.ts';
import type { SubjectKernel } from './subject.ts';
import type { Both, KernelMatch } from './types.ts';

export interface KernelPair extends Partial<Both<SubjectKernel>> {
  matchedBy?: KernelMatch;
}

interface Matcher {
  by: KernelMatch;
  /** Only kernels with the same key can match. */
  keyOf(kernel: SubjectKernel): string | undefined;
  /** Among kernels with one key, those with the most traits in common match first. */
  traitsOf?(kernel: SubjectKernel): Set<string>;
  minSimilarity?: number;
  /** Set for a key that is too weak to choose among several kernels. */
  needsSingle?: boolean;
}

/** A library can have thousands of instances of one template. A larger group is paired in order, without scores. */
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
  {
    by: 'source',
    keyOf: ({ lines }) => (lines ? 'has source' : undefined),
    traitsOf: sourceTraits,
    minSimilarity: 0.5,
  },
  { by: 'launches', keyOf: launchKey, needsSingle: true },
  {
    by: 'launches',
    keyOf: ({ launches, definedAt }) => (definedAt ? `${launches} ${baseName(definedAt.file)}` : undefined),
    needsSingle: true,
  },
];

function matchGroup({ before, after }: Both<SubjectKernel[]>, matcher: Matcher): Both<SubjectKernel>[] {
  const { traitsOf, minSimilarity = 0, needsSingle } = matcher;
  if (needsSingle && before.length + after.length > 2) return [];
  if (!traitsOf || before.length * after.length > MOST_CANDIDATE_PAIRS) {
    if (minSimilarity > 0) return [];
    return before.slice(0, after.length).map((kernel, position) => ({ before: kernel, after: after[position] }));
  }
  const beforeTraits = before.map(traitsOf);
  const afterTraits = after.map(traitsOf);
  const candidates = before
    .flatMap((a, i) =>
      after.map((b, j) => ({ before: a, after: b, score: jaccardSimilarity(beforeTraits[i], afterTraits[j]) })),
    )
    .filter(({ score }) => score >= minSimilarity)
    .sort((a, b) => b.score - a.score);
  const taken = new Set<SubjectKernel>();
  const pairs: Both<SubjectKernel>[] = [];
  for (const pair of candidates) {
    if (taken.has(pair.before) || taken.has(pair.after)) continue;
    taken.add(pair.before).add(pair.after);
    pairs.push(pair);
  }
  return pairs;
}

export function pairKernels(kernels: Both<SubjectKernel[]>): KernelPair[] {
  const unmatched = { before: new Set(kernels.before), after: new Set(kernels.after) };
  const pairs: KernelPair[] = [];
  for (const matcher of MATCHERS) {
    const afterGroups = groupBy(unmatched.after, matcher.keyOf);
    for (const [key, group] of groupBy(unmatched.before, matcher.keyOf)) {
      if (key === undefined) continue;
      for (const { before, after } of matchGroup({ before: group, after: afterGroups.get(key) ?? [] }, matcher)) {
        pairs.push({ before, after, matchedBy: matcher.by });
        unmatched.before.delete(before);
        unmatched.after.delete(after);
      }
    }
  }
  return [
    ...pairs,
    ...[...unmatched.after].map((after) => ({ after })),
    ...[...unmatched.before].map((before) => ({ before })),
  ];
}
