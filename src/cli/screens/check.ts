/** What `check` prints. */
import type { CheckItem, CheckResult, Outcome } from '../../analysis/compare/types.ts';
import { textColumn } from '../../analysis/report/columns.ts';
import { printable } from '../../base/escaping.ts';
import { counted } from '../../base/format.ts';
import { table } from '../../base/table.ts';
import { type Paint, paragraphs, type Screen, warningLines, wrap } from '../../base/terminal.ts';
import { diffMarkdownBody, inMarkdown } from './diff.ts';
import { labelledRows } from './labelled-rows.ts';

const TITLES: Record<Outcome, string> = { pass: 'Pass', regression: 'Regression', inconclusive: 'Inconclusive' };
const MARKS: Record<CheckItem['outcome'], string> = {
  pass: 'ok',
  regression: 'FAIL',
  inconclusive: 'unsure',
  skipped: 'skipped',
};
const MARK_WIDTH = 9;
const SHOWN_KERNELS = 10;

function shownItems({ items }: CheckResult): CheckItem[] {
  const hidden = items
    .filter(({ kernel }) => kernel !== undefined)
    .sort((a, b) => Number(b.outcome === 'regression') - Number(a.outcome === 'regression'))
    .slice(SHOWN_KERNELS);
  const text = `… and ${counted(hidden.length, 'more kernel')} over the limit (--json).`;
  const isHidden = new Set(hidden);
  return [...items.filter((item) => !isHidden.has(item)), ...(hidden.length > 0 ? [{ ...hidden[0], text }] : [])];
}

export function checkScreen(result: CheckResult, screen: Screen): string {
  const paints: Record<CheckItem['outcome'], Paint> = {
    pass: screen.good,
    regression: screen.hot,
    inconclusive: screen.warning,
    skipped: screen.dim,
  };
  const { outcome, comparison } = result;
  const rows = shownItems(result).flatMap((item) =>
    labelledRows(MARKS[item.outcome], MARK_WIDTH, item.text, screen, paints[item.outcome]),
  );
  const cautions = comparison.warnings.filter(({ voidsTimes }) => !voidsTimes).map(({ text }) => text);
  return paragraphs(
    wrap(printable(`${TITLES[outcome]}. ${comparison.headline}`), screen.width).map(screen.bold),
    rows,
    warningLines(cautions, screen),
    outcome === 'regression' ? [screen.dim('For the lines and every cause: hotwarp diff, with the same A and B.')] : [],
  );
}

/** Markdown for a pull request, with the outcome in view and the comparison folded away. */
export function checkMarkdown(result: CheckResult): string {
  const columns = [
    textColumn<CheckItem>('Result', '', ({ outcome }) => MARKS[outcome]),
    textColumn<CheckItem>('Check', '', ({ text }) => text),
  ];
  return paragraphs(
    [`### GPU check: ${result.outcome}`],
    [`**${inMarkdown(result.comparison.headline)}**`],
    table(columns, shownItems(result)).markdown(),
    ['<details><summary>What changed</summary>'],
    ...diffMarkdownBody(result.comparison),
    ['</details>'],
  );
}
