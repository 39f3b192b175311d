/**
 * Tells whether a branch jumps when its `if` is true or, as compilers mostly arrange it, when it is false. The source's
 * indentation gives the lines of the `then` part, and the line table says which side of the branch leads into them.
 */

import type { Place } from '../../base/format.ts';
import type { SourceLookup } from './inferred-callers.ts';
import type { InstructionIndex, Program } from './program.ts';

const LEAVES = /^\{?\s*(return|break|continue|goto)\b/;
const INSTRUCTIONS_EXAMINED = 8;

/** The text after the closing bracket of a line's `if (…)`. */
function afterCondition(text: string): string | undefined {
  const start = /\bif\s*\(/.exec(text);
  if (!start) return undefined;
  let depth = 0;
  for (let column = start.index + start[0].length - 1; column < text.length; column++) {
    if (text[column] === '(') depth++;
    if (text[column] === ')') depth--;
    if (depth === 0)
      return text
        .slice(column + 1)
        .replace(/\/\/.*/, '')
        .trim();
  }
  return undefined;
}

/** The lines that run when the condition holds, by their indentation. */
function thenPart(lines: string[], line: number): { first: number; last: number; text: string } | undefined {
  const rest = afterCondition(lines[line - 1] ?? '');
  if (rest === undefined) return undefined;
  if (rest.replace('{', '').trim()) return { first: line, last: line, text: rest };
  const depth = lines[line - 1].search(/\S/);
  let last = line;
  while (last < lines.length && (/^\s*(\{\s*|#.*)?$/.test(lines[last]) || lines[last].search(/\S/) > depth)) last++;
  return { first: line + 1, last, text: lines.slice(line, last).join(' ').trim() };
}

/**
 * Whether the branch is taken when the condition is false. Undefined where the line has no `if`, or the code does not
 * tell.
 */
export function isReversed(
  program: Program,
  instruction: InstructionIndex,
  placeOf: (instruction: InstructionIndex) => Place | undefined,
  sourceOf: SourceLookup,
): boolean | undefined {
  const place = placeOf(instruction);
  const then = place && thenPart(sourceOf(place.file), place.line);
  if (!place || !then) return undefined;
  const target = program.successors[instruction].find((next) => next !== instruction + 1);
  if (LEAVES.test(then.text)) return target === undefined ? false : undefined;
  const entersThen = (first: InstructionIndex, end: InstructionIndex): boolean =>
    Array.from({ length: Math.min(INSTRUCTIONS_EXAMINED, end - first) }, (_, index) => placeOf(first + index)).some(
      (next) => next?.file === place.file && next.line >= then.first && next.line <= then.last,
    );
  const end = program.instructions.length;
  if (entersThen(instruction + 1, target !== undefined && target > instruction ? target : end)) return true;
  return target !== undefined && entersThen(target, end) ? false : undefined;
}
