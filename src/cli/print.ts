import { printable, safeJson } from '../base/escaping.ts';
import { type Paint, type Screen, warningLines, wrap } from '../base/terminal.ts';

export const OUR_ERROR_STATUS = 2;

const DEFAULT_WIDTH = 100;
const NARROWEST = 72;
const WIDEST = 160;

export function screenFor(stream: { isTTY?: boolean; columns?: number }): Screen {
  const hasColour = stream.isTTY === true && !process.env.NO_COLOR && process.env.TERM !== 'dumb';
  const paint =
    (code: number): Paint =>
    (text) =>
      hasColour && text ? `\x1b[${code}m${text}\x1b[0m` : text;
  const width = Math.min(WIDEST, Math.max(NARROWEST, stream.columns || DEFAULT_WIDTH));
  return { width, bold: paint(1), dim: paint(2), hot: paint(31), warning: paint(33), good: paint(32) };
}

export function printJson(value: unknown): void {
  process.stdout.write(`${safeJson(JSON.stringify(value, null, 2))}\n`);
}

/** For formats that have no place for warnings. */
export function printWarnings(warnings: string[]): void {
  for (const line of warningLines(warnings, screenFor(process.stderr))) process.stderr.write(`${line}\n`);
}

export function printProgress(message: string): void {
  const { width } = screenFor(process.stderr);
  process.stderr.write(`${wrap(printable(`hotwarp: ${message}`), width - 2).join('\n  ')}\n`);
}

export function printError(message: string): void {
  process.stderr.write(`hotwarp: ${message.split('\n').map(printable).join('\n')}\n`);
}
