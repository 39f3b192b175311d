/** Syntax colours. The highlighter's markup is read back into pieces of text, so none of it is ever parsed as HTML. */

import type { Language } from 'highlight.js';
import highlighter from 'highlight.js/lib/core';
import cpp from 'highlight.js/lib/languages/cpp';
import python from 'highlight.js/lib/languages/python';
import type { JSX } from 'preact';

export type Piece = [text: string, scope?: string];

/** Highlighting a longer file, or longer lines, would stall the page. */
const MOST_CHARACTERS = 600_000;
const LONGEST_LINE = 2000;
const ESCAPED: Record<string, string> = { '&amp;': '&', '&lt;': '<', '&gt;': '>', '&quot;': '"', '&#x27;': "'" };
const NUMBER = { scope: 'number', match: /\b(0[xfd][\da-fA-F]+|\d+(\.\d+)?(e[+-]?\d+)?)\b/ };

highlighter.registerLanguage('python', python);
highlighter.registerLanguage('gpu', (api): Language => {
  const base = cpp(api);
  const keywords = base.keywords as Record<string, string[]>;
  keywords.keyword.push(
    ...'__global__ __device__ __host__ __shared__ __constant__ __managed__ __restrict__ __forceinline__ __noinline__ __launch_bounds__ __kernel __global __local kernel'.split(
      ' ',
    ),
  );
  keywords.built_in.push(...'threadIdx blockIdx blockDim gridDim warpSize'.split(' '));
  return base;
});
highlighter.registerLanguage('assembly', () => ({
  contains: [
    { scope: 'comment', match: /\/\/.*/ },
    { scope: 'string', match: /@!?[%\w]+/ },
    { scope: 'keyword', match: /(?<=^\s*(@!?[%\w]+\s+)?)[A-Za-z][\w.:]*/ },
    { scope: 'register', match: /%[\w.]+|\bU?[RP](\d+|Z|T)\b/ },
    NUMBER,
  ],
}));

export const languageOf = (path: string): string => (path.endsWith('.py') ? 'python' : 'gpu');

export function highlighted(lines: string[], language: string): Piece[][] {
  const cut = lines.map((line) => (line.length > LONGEST_LINE ? `${line.slice(0, LONGEST_LINE)}…` : line));
  const text = cut.join('\n');
  if (text.length > MOST_CHARACTERS) return cut.map((line) => [[line]]);
  const result: Piece[][] = [[]];
  const scopes: string[] = [];
  const markup = highlighter.highlight(text, { language, ignoreIllegals: true }).value;
  for (const [whole, opened] of markup.matchAll(/<span class="([^"]*)">|<\/span>|\n|[^<\n]+/g)) {
    if (opened) scopes.push(opened.split(' ')[0]);
    else if (whole === '</span>') scopes.pop();
    else if (whole === '\n') result.push([]);
    else result[result.length - 1].push([whole.replace(/&[#\w]+;/g, (entity) => ESCAPED[entity]), scopes.at(-1)]);
  }
  return result;
}

export function Code({ pieces = [] }: { pieces?: Piece[] }): JSX.Element {
  return (
    <code>
      {pieces.map(([text, scope], index) =>
        scope ? (
          <span key={index} class={scope}>
            {text}
          </span>
        ) : (
          text
        ),
      )}
    </code>
  );
}

export function CodeLine({ text, language }: { text: string; language: string }): JSX.Element {
  return <Code pieces={highlighted([text], language)[0]} />;
}
