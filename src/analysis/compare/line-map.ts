/**
 * Follows lines from one version of a file to another.
 *
 * A Myers diff of the lines, without their white space, gives the lines that are kept and the hunks between them. In a
 * hunk, removed and added lines are then paired as rewrites, so that an edited line can be compared with what it was:
 * by position if there are as many of each, and else by the identifiers that they share.
 */

import { diffArrays } from 'diff';

/** Lines are numbered from 1. */
export type LineNumber = number;

export interface LineMap {
  /** Where each line that is still the same has gone. */
  kept: Map<LineNumber, LineNumber>;
  /** A rewritten line has both numbers, and an added or removed one only one. */
  edits: { before?: LineNumber; after?: LineNumber }[];
}

/** Files that differ in more lines have nothing in common worth finding, and comparing them takes seconds. */
const MOST_EDITS = 4000;
const MIN_REWRITE_SIMILARITY = 0.5;

export function wordsIn(text: string): Set<string> {
  return new Set(text.match(/[A-Za-z_]\w*/g));
}

/** The size of the intersection over that of the union: 0 for nothing in common, and 1 for equal sets. */
export function jaccardSimilarity<Item>(a: Set<Item>, b: Set<Item>): number {
  const shared = [...a].filter((item) => b.has(item)).length;
  return shared / (a.size + b.size - shared || 1);
}

/** Pairs the lines of one hunk in order, each with the next that resembles it. */
function hunkEdits(
  removed: LineNumber[],
  added: LineNumber[],
  isRewrite: (from: LineNumber, to: LineNumber) => boolean,
): LineMap['edits'] {
  if (removed.length === added.length) return removed.map((before, index) => ({ before, after: added[index] }));
  const edits: LineMap['edits'] = [];
  let unpaired = added;
  for (const before of removed) {
    const match = unpaired.findIndex((after) => isRewrite(before, after));
    edits.push(...unpaired.slice(0, Math.max(match, 0)).map((after) => ({ after })), {
      before,
      after: unpaired[match],
    });
    unpaired = unpaired.slice(match + 1);
  }
  return [...edits, ...unpaired.map((after) => ({ after }))];
}

function lazyWords(lines: string[]): (line: LineNumber) => Set<string> {
  const wordsByLine: Set<string>[] = [];
  return (line) => {
    wordsByLine[line] ??= wordsIn(lines[line - 1]);
    return wordsByLine[line];
  };
}

/** Indentation and spacing do not count as edits. */
export function mapLines(before: string[], after: string[]): LineMap {
  const withoutSpace = (line: string): string => line.replace(/\s+/g, '');
  const beforeWords = lazyWords(before);
  const afterWords = lazyWords(after);
  const isRewrite = (from: LineNumber, to: LineNumber): boolean =>
    jaccardSimilarity(beforeWords(from), afterWords(to)) >= MIN_REWRITE_SIMILARITY;
  const map: LineMap = { kept: new Map(), edits: [] };
  const parts = diffArrays(before.map(withoutSpace), after.map(withoutSpace), { maxEditLength: MOST_EDITS }) ?? [];
  const next = { before: 1, after: 1 };
  let removed: LineNumber[] = [];
  let added: LineNumber[] = [];
  const endHunk = (): void => {
    map.edits.push(...hunkEdits(removed, added, isRewrite));
    removed = [];
    added = [];
  };
  for (const part of parts) {
    if (!part.added && !part.removed) endHunk();
    for (let count = 0; count < part.count; count++) {
      if (part.removed) removed.push(next.before++);
      else if (part.added) added.push(next.after++);
      else map.kept.set(next.before++, next.after++);
    }
  }
  endHunk();
  return map;
}
