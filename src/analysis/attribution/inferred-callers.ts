/**
 * Infers the inlining that Triton's cubins leave out. They name lines of its standard library without saying which line
 * of the kernel called them. Their PTX is still in source order, so the call lies between the kernel's own lines before
 * and after each run of such orphans:
 *
 *   PTX line   source line
 *      40      kernel.py:12      before
 *      41      standard.py:260   orphan, in `def sum`  ┐ called from the last of lines 12 to 14 that calls `sum`,
 *      42      standard.py:260   orphan                ┘ or else from line 14, which uses the result
 *      43      kernel.py:14      after
 */

import { getOrCreate, unique } from '../../base/collections.ts';
import type { CodeModule, CodeSection, Frame, FrameIndex } from '../../gpu/code/module.ts';
import { originOf } from '../../profile/source-origin.ts';
import type { InstructionIndex } from './program.ts';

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
  const kernelOrigin = origins.reduce((a, b) => Math.min(a, b), Infinity);
  if (origins.every((origin) => origin === kernelOrigin)) return section;

  const inferred = { frames: [...frames], frameOf: [...frameOf] };
  const added = new Map<string, number>();
  const add = (frame: Frame): FrameIndex =>
    getOrCreate(added, JSON.stringify(frame), () => inferred.frames.push(frame) - 1);
  const nameAt = (instruction: InstructionIndex): string | undefined =>
    enclosingDefinition(sourceOf(pathOf(frames[frameOf[instruction]])), frames[frameOf[instruction]].line);
  const adopt = (orphans: InstructionIndex[], before: Frame, after: Frame): void => {
    const names = unique(orphans.flatMap((instruction) => nameAt(instruction) ?? []));
    const caller = add(callingLine(before, after, sourceOf(pathOf(after)), names));
    for (const instruction of orphans)
      inferred.frameOf[instruction] = add({ ...frames[frameOf[instruction]], inlined: nameAt(instruction), caller });
  };

  const inPtxOrder = [...frameOf.keys()]
    .filter((instruction) => frames[frameOf[instruction]])
    .sort((a, b) => ptxLineOf[a] - ptxLineOf[b] || a - b);
  let before: Frame | undefined;
  let orphans: InstructionIndex[] = [];
  for (const instruction of inPtxOrder) {
    if (origins[frameOf[instruction]] > kernelOrigin) {
      orphans.push(instruction);
      continue;
    }
    const kernelFrame = frames[frameOf[instruction]];
    if (orphans.length > 0) adopt(orphans, before ?? kernelFrame, kernelFrame);
    before = kernelFrame;
    orphans = [];
  }
  if (before && orphans.length > 0) adopt(orphans, before, before);
  return { ...section, ...inferred };
}
