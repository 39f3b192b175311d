/** Matches the source files and lines of two sides, across moves and edits. */

import { getOrCreate, unique } from '../../base/collections.ts';
import { baseName, type Place } from '../../base/format.ts';
import { mapBoth, ofBoth } from './both.ts';
import { type LineNumber, mapLines, wordsIn } from './line-map.ts';
import type { Subject, SubjectKernel } from './subject.ts';
import type { Both, SourceEdit } from './types.ts';

interface FileChanges {
  /** The line in B of each line of A that was kept or rewritten. */
  moves: Map<LineNumber, LineNumber>;
  edits: SourceEdit[];
}

const COMMENT_OR_BLANK = /^(\/\/|\/\*|\*( |\/|$)|# |$)/;
const DEFINED_NAME = /#\s*define\s+(\w+)|(?:const|constexpr|using)\b[^=(]*?\b(\w+)\s*=|,\s*(\w+)\s*=/g;

function codeOf(text = ''): string {
  return COMMENT_OR_BLANK.test(text) ? '' : text.replace(/\/\/.*/, '').replace(/\s+/g, '');
}

function placesOf({ definedAt, lines = [] }: SubjectKernel): Place[] {
  return definedAt ? [definedAt, ...lines] : lines;
}

/** Each of a kernel's files in A, with the file that stands for it in B. */
function filePairs(kernels: Both<SubjectKernel>): Both<string>[] {
  const files = mapBoth(kernels, (kernel) => unique(placesOf(kernel).map(({ file }) => file)));
  return files.before.flatMap((before) => {
    const after =
      files.after.find((file) => file === before) ??
      files.after.find((file) => baseName(file) === baseName(before)) ??
      (before === kernels.before.definedAt?.file ? kernels.after.definedAt?.file : undefined);
    return after === undefined ? [] : [{ before, after }];
  });
}

export class SourcePairs {
  private readonly changesByFiles = new Map<string, FileChanges | undefined>();

  constructor(private readonly subjects: Both<Subject>) {}

  /** Gives the place in B of a line in A. Without the source, a line keeps its distance from the kernel's heading. */
  placeMapper(kernels: Both<SubjectKernel>): (place: Place) => Place | undefined {
    const pairs = new Map(filePairs(kernels).map((files) => [files.before, files]));
    const headings = ofBoth(kernels, ({ definedAt }) => definedAt);
    return ({ file, line }) => {
      const files = pairs.get(file);
      if (!files) return undefined;
      const shift = headings?.before.file === file ? headings.after.line - headings.before.line : 0;
      const changes = this.changesOf(files);
      const moved = changes ? changes.moves.get(line) : line + shift;
      return moved === undefined ? undefined : { file: files.after, line: moved };
    };
  }

  /** The edits that bear on a kernel, nearest to the line `focus` of B first. */
  editsOf(kernels: Both<SubjectKernel>, focus: Place | undefined): SourceEdit[] {
    const textAt = ({ file, line }: Place): string => this.subjects.after.sourceOf(file)?.[line - 1] ?? '';
    const usedNames = wordsIn(placesOf(kernels.after).map(textAt).join(' '));
    const focusNames = wordsIn(focus ? textAt(focus) : '');
    const defines = ({ before, after }: SourceEdit, names: Set<string>): boolean =>
      [...`${before?.text} ${after?.text}`.matchAll(DEFINED_NAME)].some(([, ...definedNames]) =>
        definedNames.some((name) => names.has(name)),
      );
    const isWithin = (place: Place | undefined, kernel: SubjectKernel): boolean => {
      const placesInFile = placesOf(kernel).filter(({ file }) => file === place?.file);
      const body = placesInFile.filter(
        ({ line }) => place?.file === kernel.definedAt?.file && line >= (placesInFile[0]?.line ?? 0),
      );
      const isBetween =
        body.some(({ line }) => line <= Number(place?.line)) && body.some(({ line }) => line >= Number(place?.line));
      return isBetween || placesInFile.some(({ line }) => line === place?.line);
    };
    // The tests stand in the order of their rank. An edit that passes none does not bear on the kernel.
    const rankOf = (edit: SourceEdit): number =>
      [
        focus !== undefined && edit.after?.file === focus.file && edit.after.line === focus.line,
        defines(edit, focusNames),
        isWithin(edit.before, kernels.before) || isWithin(edit.after, kernels.after),
        defines(edit, usedNames),
      ].indexOf(true);
    return filePairs(kernels)
      .flatMap((files) => this.changesOf(files)?.edits ?? [])
      .map((edit) => ({ edit, rank: rankOf(edit) }))
      .filter(({ rank }) => rank >= 0)
      .sort((a, b) => a.rank - b.rank)
      .map(({ edit }) => edit);
  }

  /** Returns nothing where the text of either file is not known. */
  private changesOf(files: Both<string>): FileChanges | undefined {
    return getOrCreate(this.changesByFiles, JSON.stringify(files), () => {
      const before = this.subjects.before.sourceOf(files.before);
      const after = this.subjects.after.sourceOf(files.after);
      if (!before || !after) return undefined;
      const { kept, edits } = mapLines(before, after);
      const sideOf = (file: string, texts: string[], line: LineNumber | undefined): SourceEdit['before'] =>
        line === undefined ? undefined : { file, line, text: texts[line - 1].trim() };
      for (const edit of edits) if (edit.before && edit.after) kept.set(edit.before, edit.after);
      return {
        moves: kept,
        edits: edits
          .map((edit) => ({
            before: sideOf(files.before, before, edit.before),
            after: sideOf(files.after, after, edit.after),
          }))
          .filter((edit) => codeOf(edit.before?.text) !== codeOf(edit.after?.text)),
      };
    });
  }
}
