/** What `steps` prints. */

import { countColumn, durationColumn, textColumn } from '../../analysis/report/columns.ts';
import { partsTable, ranksTable, typicalText } from '../../analysis/steps/section.ts';
import type { Step, Steps, StepsView } from '../../analysis/steps/types.ts';
import {
  basisText,
  idleNsOf,
  NO_STEPS,
  REASON_TEXTS,
  savedStepText,
  slowSentence,
  timeTexts,
} from '../../analysis/steps/wording.ts';
import { sumOf } from '../../base/collections.ts';
import { printable } from '../../base/escaping.ts';
import { counted, formatCount } from '../../base/format.ts';
import { type Table, table } from '../../base/table.ts';
import { paragraphs, type Screen, warningLines, wrap } from '../../base/terminal.ts';

const SHOWN_GROUPS = 6;
/** Up to this many steps are listed without being asked for. */
const FEW_STEPS = 10;

function remarkOn({ kind, reason, count }: Step): string {
  const remarks = [count > 1 ? `the mean of ${formatCount(count)}` : '', kind === 'typical' ? '' : kind];
  return [...remarks, reason ? REASON_TEXTS[reason] : ''].filter(Boolean).join(', ');
}

export function listTable(list: Step[]): Table {
  const hasCommunication = list.some(({ partsNs }) => partsNs?.communication);
  return table<Step>(
    [
      countColumn('Step', 'number', ({ number }) => number),
      { key: 'count', value: ({ count }) => count },
      durationColumn('At', 'start_ns', ({ startNs }) => startNs),
      durationColumn('Time', 'duration_ns', ({ durationNs }) => durationNs),
      countColumn('Kernels', 'launches', ({ launches }) => launches),
      durationColumn('Compute', 'compute_ns', ({ partsNs }) => partsNs?.compute),
      durationColumn(
        hasCommunication ? 'Comm.' : undefined,
        'communication_ns',
        ({ partsNs }) => partsNs?.communication,
      ),
      durationColumn('Copies', 'copies_ns', ({ partsNs }) => partsNs?.copies),
      durationColumn('Idle', 'idle_ns', ({ partsNs }) => partsNs && idleNsOf(partsNs)),
      textColumn('', undefined, remarkOn),
      { key: 'overhead_ns', value: ({ partsNs }) => partsNs?.overhead },
      { key: 'kind', value: ({ kind }) => kind },
      { key: 'reason', value: ({ reason }) => reason },
    ],
    list,
  );
}

function headline(steps: Steps): string {
  const { count, warmUpCount, slowest } = steps;
  const warmUp = warmUpCount > 0 ? ` (${formatCount(warmUpCount)} of warm-up)` : '';
  const which = count > 1 ? ` (step ${formatCount(slowest)})` : '';
  return [counted(count, 'step') + warmUp, ...timeTexts(steps)].join(' · ') + which;
}

function slowLines(steps: Steps, screen: Screen): string[] {
  const rest = steps.slow.slice(SHOWN_GROUPS);
  const sentences = steps.slow.slice(0, SHOWN_GROUPS).map((slow) => slowSentence(slow, steps));
  if (rest.length > 0)
    sentences.push(
      `${counted(
        sumOf(rest, ({ count }) => count),
        'more slow step',
      )}: see --list.`,
    );
  if (sentences.length === 0 && steps.count > FEW_STEPS) sentences.push('No step stands out as slow.');
  return sentences.flatMap((sentence) =>
    wrap(printable(sentence), screen.width - 2).map((line, index) => (index === 0 ? line : `  ${line}`)),
  );
}

export function stepsScreen({ steps, slowStep, list, warnings }: StepsView, screen: Screen, listsAll: boolean): string {
  const wrapped = (text: string): string[] => wrap(printable(text), screen.width);
  const saved = slowStep ? wrapped(savedStepText(slowStep)) : [];
  if (!steps) return paragraphs(saved, wrapped(NO_STEPS), warningLines(warnings, screen));
  const filled = (some: Table): string[] => (some.rowCount > 0 ? some.text(screen).map((line) => line.trimEnd()) : []);
  const isListed = listsAll || (steps.count > 1 && steps.count <= FEW_STEPS);
  return paragraphs(
    [...wrapped(headline(steps)).map(screen.bold), ...wrapped(`Found ${basisText(steps)}. ${typicalText(steps)}`)],
    filled(partsTable(steps)),
    [...saved, ...slowLines(steps, screen)],
    filled(ranksTable(steps)),
    isListed ? filled(listTable(list)) : [],
    warningLines(warnings, screen),
  );
}
