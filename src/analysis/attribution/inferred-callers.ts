/**
 * Triton's cubins name lines of its standard library without saying which line of the kernel called them. Their PTX
 * is still in source order, so the call lies between the kernel's own lines before and after.
 */

import { getOrCreate, unique } from '../../base/collections.ts';
import type { CodeModule, CodeSection, Frame } from '../../gpu/code/module.ts';
import { originOf } from '../../profile/source-origin.ts';

export type SourceLookup = (path: string) => string[];

function enclosingDefinition(lines: string[], line: number): string | undefined {
  for (let index = Math.min(line, lines.length) - 1; index >= 0; index--) {
    const name = /^\s*def (\w+)/.exec(lines[index])?.[1];
    if (name) return name;
  }
  return undefined;
}

/** The line from `before` to `after` that calls one of `names`, else `after`, which uses the result. */
function callingLine(before: Frame, after: Frame, lines: string[], names: string[]): Frame {
  const first = before.file === after.file ? Math.min(before.line, after.line) : after.line;
  for (let line = after.line; line >= first; line--) {
    const called: string[] = lines[line - 1]?.match(/\b\w+(?=\s*\()/g) ?? [];
    if (called.some((name) => names.includes(name))) return { file: after.file, line };
  }
  return { file: after.file, line: after.line };
}

export function withInferredCallers(module: CodeModule, section: CodeSection, sourceOf: SourceLookup): CodeSection {
  const { frames, frameOf, ptxLineOf } = section;
  if (!section.isKernel || section.routines.length > 1 || frames.some(({ caller }) => caller !== undefined))
    return section;
  const pathOf = ({ file }: Frame): string => module.files[file]?.path ?? '';
  const origins = frames.map((frame) => originOf(pathOf(frame)));
  const ownOrigin = origins.reduce((a, b) => Math.min(a, b), Infinity);
  if (origins.every((origin) => origin === ownOrigin)) return section;

  const inferred = { frames: [...frames], frameOf: [...frameOf] };
  const added = new Map<string, number>();
  const add = (frame: Frame): number =>
    getOrCreate(added, JSON.stringify(frame), () => inferred.frames.push(frame) - 1);
  const nameAt = (at: number): string | undefined =>
    enclosingDefinition(sourceOf(pathOf(frames[frameOf[at]])), frames[frameOf[at]].line);
  const adopt = (orphans: number[], before: Frame, after: Frame): void => {
    const names = unique(orphans.flatMap((at) => nameAt(at) ?? []));
    const caller = add(callingLine(before, after, sourceOf(pathOf(after)), names));
    for (const at of orphans) inferred.frameOf[at] = add({ ...frames[frameOf[at]], inlined: nameAt(at), caller });
  };

  const inPtxOrder = [...frameOf.keys()]
    .filter((at) => frames[frameOf[at]])
    .sort((a, b) => ptxLineOf[a] - ptxLineOf[b] || a - b);
  let [before, orphans]: [Frame | undefined, number[]] = [undefined, []];
  for (const at of inPtxOrder) {
    if (origins[frameOf[at]] > ownOrigin) {
      orphans.push(at);
      continue;
    }
    const own = frames[frameOf[at]];
    if (orphans.length > 0) adopt(orphans, before ?? own, own);
    [before, orphans] = [own, []];
  }
  if (before && orphans.length > 0) adopt(orphans, before, before);
  return { ...section, ...inferred };
}
