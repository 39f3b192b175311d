/** What a window's first screen tells before all else: that the job stands still, or which step was slow. */

import type { Report } from '../../analysis/report/types.ts';
import { savedStepText } from '../../analysis/steps/wording.ts';
import { leadingStuck, stuckGroups } from '../../analysis/stuck/section.ts';
import type { Stuck } from '../../analysis/stuck/types.ts';
import { stuckText } from '../../analysis/stuck/wording.ts';
import { printable } from '../../base/escaping.ts';
import { counted } from '../../base/format.ts';
import { type Screen, wrap } from '../../base/terminal.ts';
import { labelledRows } from './labelled-rows.ts';

const SHOWN_GROUPS = 5;
/** The rows for threads, which the groups share. */
const PLACE_ROWS = 10;

function stuckRows(stuck: Stuck, screen: Screen): string[] {
  const groupCount = stuckGroups(stuck).length;
  const shownCount = Math.min(groupCount, SHOWN_GROUPS);
  const groups = stuckGroups(stuck, Math.floor(PLACE_ROWS / shownCount)).slice(0, shownCount);
  const labelWidth = Math.max(...groups.map(({ label }) => label.length)) + 4;
  const paint = stuck.verdict === 'idle' ? screen.bold : screen.warning;
  const more = `  … and ${counted(groupCount - shownCount, 'more group')} of processes (--section stuck)`;
  return [
    ...wrap(printable(stuckText(stuck)), screen.width).map(paint),
    ...groups.flatMap(({ label, lines }) =>
      lines.flatMap((line, index) =>
        labelledRows(index === 0 ? `  ${label}` : '', labelWidth, line, screen, screen.bold),
      ),
    ),
    ...(groupCount > shownCount ? [screen.dim(more)] : []),
  ];
}

export function leadRows(report: Report, screen: Screen): string[] {
  const stuck = leadingStuck(report);
  if (stuck) return stuckRows(stuck, screen);
  const { slowStep } = report;
  if (!slowStep) return [];
  const pointer = slowStep.step ? ' hotwarp steps explains it.' : '';
  return wrap(printable(savedStepText(slowStep) + pointer), screen.width).map(screen.warning);
}
