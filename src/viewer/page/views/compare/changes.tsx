/** The tables of a comparison, from the whole down to lines. Links lead into the later profile. */

import type { ComponentChildren, JSX } from 'preact';
import { namedTimes } from '../../../../analysis/compare/tables.ts';
import type { Comparison, KernelChange, LineChange, TimeChange } from '../../../../analysis/compare/types.ts';
import { deltaText, fromTo, intervalText } from '../../../../analysis/compare/wording.ts';
import { placeText } from '../../../../analysis/kernels/wording.ts';
import { formatDuration } from '../../../../base/format.ts';
import { Card } from '../../parts/card.tsx';
import { type DataColumn, DataTable, numberColumn } from '../../parts/data-table.tsx';
import { CodeLine, languageOf } from '../../parts/highlight.tsx';
import { KernelLink, sourceRoute } from '../../parts/kernel-link.tsx';
import { amend, hrefTo, route } from '../../state/route.ts';

type Timed = { time?: TimeChange };

const SHOWN_PARTS = 8;

function changeColumns<Row extends Timed>(
  title: string,
  name: (row: Row) => string,
  cell: (row: Row) => ComponentChildren = name,
): DataColumn<Row>[] {
  return [
    { title, isText: true, grows: true, value: name, cell },
    numberColumn('A', ({ time }) => time?.beforeNs || undefined, formatDuration),
    numberColumn('B', ({ time }) => time?.afterNs || undefined, formatDuration),
    {
      title: 'Change',
      value: ({ time }) => time?.deltaNs,
      cell: ({ time }) => time && <span class={`is-${time.trend}`}>{deltaText(time)}</span>,
    },
    {
      title: 'Relative',
      value: ({ time }) => time?.relative,
      cell: ({ time }) => (time?.beforeNs && time.afterNs ? intervalText(time) : ''),
    },
  ];
}

export function TimeChanges({ comparison }: { comparison: Comparison }): JSX.Element {
  const rows = namedTimes(comparison);
  return <DataTable columns={changeColumns<(typeof rows)[number]>('Of', ({ name }) => name)} rows={rows} />;
}

function KernelName({ kernel: { name, before, after } }: { kernel: KernelChange }): JSX.Element {
  const notes: string[] = [];
  if (!after) notes.push('gone');
  else if (!before) notes.push('new');
  else if (before.shortName !== after.shortName) notes.push(`was ${before.shortName}`);
  if (before?.launches && after?.launches && before.launches !== after.launches)
    notes.push(`${fromTo(before.launches, after.launches)} launches`);
  return (
    <span class="named">
      {after ? <KernelLink name={name} /> : name}
      <span class="dim clip">{notes.join(', ')}</span>
    </span>
  );
}

function LineName({ kernel, line: { before, after } }: { kernel: string; line: LineChange }): JSX.Element | null {
  const side = after ?? before;
  if (!side) return null;
  return (
    <>
      {after ? <a href={hrefTo(sourceRoute(kernel, after))}>{placeText(after)}</a> : `${placeText(side)} of A`}
      {before && after && before.line !== after.line && <span class="dim"> was {before.line}</span>}{' '}
      {side.text && <CodeLine text={side.text} language={languageOf(side.file)} />}
    </>
  );
}

function KernelParts({ kernel: { name, functions, lines, edits } }: { kernel: KernelChange }): JSX.Element {
  const lineColumns = changeColumns<LineChange>(
    'Line',
    ({ before, after }) => String((after ?? before)?.line),
    (line) => <LineName kernel={name} line={line} />,
  );
  return (
    <Card title={<span class="clip">Within {name}</span>}>
      {edits.map(({ before, after }, index) => (
        <pre key={index} class="edit">
          {before && (
            <del>
              − {placeText(before)} {before.text}
            </del>
          )}
          {after && (
            <ins>
              + {placeText(after)} {after.text}
            </ins>
          )}
        </pre>
      ))}
      {functions.length > 1 && (
        <DataTable
          columns={changeColumns<KernelChange['functions'][number]>('Function', (change) => change.name)}
          rows={functions.slice(0, SHOWN_PARTS)}
        />
      )}
      {lines.length > 0 ? (
        <DataTable columns={lineColumns} rows={lines.slice(0, SHOWN_PARTS)} />
      ) : (
        <p class="dim">Comparing lines needs samples and -lineinfo in both runs.</p>
      )}
    </Card>
  );
}

export function KernelChanges({ comparison: { kernels } }: { comparison: Comparison }): JSX.Element | null {
  const chosen = kernels.find(({ name }) => name === route.value.kernel) ?? kernels[0];
  if (!chosen) return null;
  return (
    <>
      <Card title="Kernels" class="kernel-table" aside="the largest change first">
        <div class="scroller">
          <DataTable
            columns={changeColumns<KernelChange>(
              'Kernel',
              ({ name }) => name,
              (kernel) => <KernelName kernel={kernel} />,
            )}
            rows={kernels}
            selected={chosen}
            onSelect={({ name }) => amend({ kernel: name })}
          />
        </div>
      </Card>
      <KernelParts kernel={chosen} />
    </>
  );
}
