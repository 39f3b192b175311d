/** Whether a branch jumps when its `if` is true or, as compilers mostly arrange it, when it is false. */

import type { Place } from '../../base/format.ts';
import type { SourceLookup } from './inferred-callers.ts';
import type { Program } from './program.ts';

const LEAVES = /^\{?\s*(return|break|continue|goto)\b/;
const LOOKED_AT = 8;

/** What follows the condition's closing bracket. */
function afterCondition(text: string): string | undefined {
  const start = /\bif\s*\(/.exec(text);
  if (!start) return undefined;
  let depth = 0;
  for (let at = start.index + start[0].length - 1; at < text.length; at++) {
    depth += Number(text[at] === '(') - Number(text[at] === ')');
    if (depth === 0)
      return text
        .slice(at + 1)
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

/** Undefined where the line is no `if`, or the code does not tell. */
export function isReversed(
  program: Program,
  at: number,
  placeOf: (at: number) => Place | undefined,
  sourceOf: SourceLookup,
): boolean | undefined {
  const place = placeOf(at);
  const then = place && thenPart(sourceOf(place.file), place.line);
  if (!place || !then) return undefined;
  const target = program.successors[at].find((next) => next !== at + 1);
  if (LEAVES.test(then.text)) return target === undefined ? false : undefined;
  const entersThen = (first: number, end: number): boolean =>
    Array.from({ length: Math.min(LOOKED_AT, end - first) }, (_, index) => placeOf(first + index)).some(
      (own) => own?.file === place.file && own.line >= then.first && own.line <= then.last,
    );
  const end = program.instructions.length;
  if (entersThen(at + 1, target !== undefined && target > at ? target : end)) return true;
  return target !== undefined && entersThen(target, end) ? false : undefined;
}
