import { printable } from '../../base/escaping.ts';
import { type Paint, type Screen, wrap } from '../../base/terminal.ts';

/** Wraps a text to the right of a label or bullet, which has a column of `labelWidth` to itself. */
export function labelledRows(
  label: string,
  labelWidth: number,
  text: string,
  screen: Screen,
  paintLabel: Paint = (plain) => plain,
): string[] {
  return wrap(printable(text), screen.width - labelWidth).map(
    (row, index) => paintLabel((index === 0 ? label : '').padEnd(labelWidth)) + row,
  );
}
