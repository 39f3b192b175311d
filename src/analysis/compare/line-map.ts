/** Follows lines from one version of a file to another. Lines are numbered from 1. */
import { diffArrays } from 'diff';

export interface LineMap {
  /** Where each line that is still the same has gone. */
  kept: Map<number, number>;
  /** A rewritten line has both numbers, and an added or removed one only one. */
  edits: { before?: number; after?: number }[];
}

/** Files that differ in more lines have nothing in common worth finding, and comparing them takes seconds. */
const MOST_EDITS = 4000;

export function wordsIn(text: string): Set<string> {
  return new Set(text.match(/[A-Za-z_]\w*/g));
}

/** From 0, for nothing in common, to 1. */
export function likeness<Item>(a: Set<Item>, b: Set<Item>): number {
  const shared = [...a].filter((item) => b.has(item)).length;
  return shared / (a.size + b.size - shared || 1);
}

/** Pairs the lines of one hunk in order, each with the next that resembles it. */
function hunkEdits(
  removed: number[],
  added: number[],
  areAlike: (from: number, to: number) => boolean,
): LineMap['edits'] {
  if (removed.length === added.length) return removed.map((before, index) => ({ before, after: added[index] }));
  const edits: LineMap['edits'] = [];
  let rest = added;
  for (const before of removed) {
    const at = rest.findIndex((after) => areAlike(before, after));
    edits.push(...rest.slice(0, Math.max(at, 0)).map((after) => ({ after })), { before, after: rest[at] });
    rest = rest.slice(at + 1);
  }
  return [...edits, ...rest.map((after) => ({ after }))];
}

/** Indentation and spacing do not count as edits. */
export function mapLines(before: string[], after: string[]): LineMap {
  const [from, to] = [before, after].map((lines) => lines.map((line) => line.replace(/\s+/g, '')));
  const [fromWords, toWords] = [before, after].map((lines) => {
    const known: Set<string>[] = [];
    return (line: number): Set<string> => (known[line] ??= wordsIn(lines[line - 1]));
  });
  const map: LineMap = { kept: new Map(), edits: [] };
  const parts = diffArrays(from, to, { maxEditLength: MOST_EDITS }) ?? [];
  const next = { before: 1, after: 1 };
  let [removed, added]: [number[], number[]] = [[], []];
  const endHunk = (): void => {
    map.edits.push(...hunkEdits(removed, added, (a, b) => likeness(fromWords(a), toWords(b)) >= 0.5));
    [removed, added] = [[], []];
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
