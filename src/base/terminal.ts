/** Text for a terminal. A width counts UTF-16 units: string-width and wrap-ansi would add 40 ms to every command. */
import { printable } from './escaping.ts';

export function clip(text: string, width: number): string {
  return text.length <= width ? text : `${text.slice(0, Math.max(0, width - 1)).replace(/[\ud800-\udbff]$/, '')}…`;
}

export function wrap(text: string, width: number): string[] {
  const lines = [''];
  for (const word of text.split(' ')) {
    const last = lines[lines.length - 1];
    if (last && last.length + 1 + word.length > width) lines.push(word);
    else lines[lines.length - 1] = last ? `${last} ${word}` : word;
  }
  return lines;
}

export type Paint = (text: string) => string;

export interface Screen {
  width: number;
  bold: Paint;
  dim: Paint;
  hot: Paint;
  warning: Paint;
  good: Paint;
}

export function warningLines(warnings: string[], screen: Screen): string[] {
  return warnings.flatMap((warning) =>
    wrap(printable(warning), screen.width - 2).map(
      (line, index) => `${index === 0 ? screen.warning('!') : ' '} ${line}`,
    ),
  );
}

/** Joins groups of lines, with an empty line between those that have any. */
export function paragraphs(...groups: string[][]): string {
  const texts = groups
    .filter((lines) => lines.length > 0)
    .map((lines) => lines.map((line) => line.trimEnd()).join('\n'));
  return `${texts.join('\n\n')}\n`;
}
