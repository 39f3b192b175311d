/** Ties a file that is open in the editor to the file that was profiled, across moves and edits. */

import { type LineNumber, mapLines } from '../analysis/compare/line-map.ts';
import { maxBy } from '../base/collections.ts';
import { sharedTailLength } from '../profile/source-files.ts';
import type { ProfiledFile } from './profiled-files.ts';

export interface OpenFile {
  profiled: ProfiledFile;
  lines: string[];
  /** Where a profiled line is now. Absent if it was rewritten or removed, so that its figures no longer hold. */
  lineNow(line: LineNumber): LineNumber | undefined;
  /** The first line that differs from what was profiled. */
  firstEdit?: LineNumber;
}

/** A file in another folder is taken for the profiled one if it keeps this share of its lines. */
const LEAST_KEPT = 0.5;

function matchFile(profiled: ProfiledFile, path: string, lines: string[]): OpenFile | undefined {
  const { source } = profiled;
  const isSamePath = source.path === path;
  if (source.state === 'missing') {
    // With no text to go by, a name alone is too little: many files are called main.cu.
    const isLikely = isSamePath || sharedTailLength(source.path, path) > 1 || !/[\\/]/.test(source.path);
    return isLikely ? { profiled, lines, lineNow: (line) => (line <= lines.length ? line : undefined) } : undefined;
  }
  const { kept, edits } = mapLines(source.lines, lines);
  const linesWithWords = source.lines.flatMap((text, index) => (/\w/.test(text) ? [index + 1] : []));
  if (!isSamePath && linesWithWords.filter((line) => kept.has(line)).length < LEAST_KEPT * linesWithWords.length)
    return undefined;
  const isBlank = ({ before, after }: (typeof edits)[number]): boolean =>
    !(source.lines[Number(before) - 1]?.trim() || lines[Number(after) - 1]?.trim());
  const edit = kept.size === 0 ? { after: 1 } : edits.find((candidate) => !isBlank(candidate));
  const firstEdit = edit && Math.min(edit.after ?? (kept.get(Number(edit.before) - 1) ?? 0) + 1, lines.length);
  return { profiled, lines, lineNow: (line) => kept.get(line), firstEdit };
}

/** A profile may come from another machine or checkout, so only the end of its paths need match. */
export function openFileOf(files: ProfiledFile[], path: string, text: string): OpenFile | undefined {
  const lines = text.split(/\r\n|\n|\r/);
  const closeness = ({ source }: ProfiledFile): number => sharedTailLength(source.path, path);
  const matches = files.filter((file) => closeness(file) > 0).flatMap((file) => matchFile(file, path, lines) ?? []);
  return maxBy(matches, ({ profiled }) => closeness(profiled));
}
