/** The panel below the timeline, on whatever is selected or on the critical path. */

import type { JSX } from 'preact';
import { siteText } from '../../../../analysis/host/sites.ts';
import type { PathTotal } from '../../../../analysis/simulation/types.ts';
import type { EventDetail, Label, RangeTotals, Slice, Span } from '../../../../analysis/timeline/types.ts';
import { activityText, type Gap } from '../../../../analysis/utilization/gaps.ts';
import { counted, formatBytes, formatCount, formatDuration, formatShare } from '../../../../base/format.ts';
import { dimensionsText } from '../../../../gpu/dimensions.ts';
import type { LanePath } from '../../../protocol/queries.ts';
import { Await } from '../../parts/await.tsx';
import { Bars, Facts, Warnings } from '../../parts/card.tsx';
import { type DataColumn, DataTable, numberColumn } from '../../parts/data-table.tsx';
import { HotLines } from '../../parts/hot-lines.tsx';
import { KernelLink } from '../../parts/kernel-link.tsx';
import { Missing, profileWords, recordCommand } from '../../parts/missing.tsx';
import { momentText } from '../../parts/moment-text.ts';
import { ask } from '../../state/profile.ts';
import type { Selection } from './selection.ts';

const SHOWN_LINKED = 5;
/** Queued work that starts later than this was waiting for something. */
const LONGEST_OWN_PAUSE_NS = 50_000;

const NAMES_BY_KIND: Partial<Record<PathTotal['kind'], string>> = {
  host: 'The host’s own code',
  latency: 'Launch latency',
  fill: 'Memset',
};
function nameOf({ kind, name, shortName }: PathTotal): string {
  if (kind === 'copy') return `Memcpy ${name}`;
  return NAMES_BY_KIND[kind] ?? shortName ?? name ?? kind;
}

const PATH_COLUMNS: DataColumn<PathTotal>[] = [
  {
    title: 'On the path',
    isText: true,
    grows: true,
    value: nameOf,
    cell: (total) => (total.kind === 'kernel' ? <KernelLink name={nameOf(total)} /> : nameOf(total)),
  },
  numberColumn('Share', ({ share }) => share, formatShare),
  numberColumn('Time', ({ timeNs }) => timeNs, formatDuration),
  numberColumn('On or off it', ({ totalNs }) => totalNs, formatDuration),
];

function PathPanel({ path: { totals, warnings } }: { path: LanePath }): JSX.Element {
  return (
    <>
      <div>
        <h2>Critical path</h2>
        <Warnings texts={warnings} />
        {totals.length > 0 && (
          <Missing
            text="The orange line follows what decided how long the run took. Speeding up anything else gains nothing. To try changes:"
            command={`hotwarp whatif ${profileWords()}`}
          />
        )}
      </div>
      {totals.length > 0 && (
        <div class="wide">
          <DataTable columns={PATH_COLUMNS} rows={totals} />
        </div>
      )}
    </>
  );
}
const KINDS: Record<Label['kind'], string> = {
  kernel: 'kernel',
  copy: 'memcpy',
  fill: 'memset',
  graph: 'graph launch',
  migration: 'migration',
  fault: 'page fault',
  build: 'build',
  measuring: 'deep analysis',
  range: 'range',
  call: 'API call',
  wait: 'synchronization',
  failure: 'failed call',
  file: 'file access',
  cpu: 'CPU sample',
  blocked: 'blocked thread',
};

function Name({ label: { kind, name } }: { label: Label }): JSX.Element {
  return kind === 'kernel' ? <KernelLink name={name} /> : <span title={name}>{name || 'Unnamed'}</span>;
}

function KernelLines({ name }: { name: string }): JSX.Element {
  return (
    <Await answer={ask('report')} doing="Finding its lines">
      {({ kernels }) => {
        const kernel = kernels.find(({ shortName }) => shortName === name);
        return (
          kernel && (
            <>
              <h2>
                Costliest lines <span class="dim">over all its launches</span>
              </h2>
              <HotLines kernel={kernel} />
            </>
          )
        );
      }}
    </Await>
  );
}

function EventPanel({ event, onGoTo }: { event: EventDetail; onGoTo: (slice: Slice) => void }): JSX.Element {
  const { kind, name, startNs, busyNs, count, facts, linked } = event;
  const isCall = kind === 'call' || kind === 'wait' || kind === 'failure';
  const link = (slice: Slice, text: string): JSX.Element => (
    <button type="button" class="link" onClick={() => onGoTo(slice)}>
      {text}
    </button>
  );
  const [call] = isCall ? [] : linked;
  const rate = facts.bytes && busyNs ? ` at ${formatBytes((1e9 * facts.bytes) / busyNs)}/s` : '';
  return (
    <>
      <div>
        <h2 class="named">
          <Name label={event} />
          <span class="dim">{count > 1 ? `and ${counted(count - 1, 'more event')}` : KINDS[kind]}</span>
        </h2>
        <Facts
          rows={[
            [
              'Time',
              `${formatDuration(busyNs)} from ${momentText(startNs, busyNs / 100)}${facts.disturbed ? ', slowed by measuring' : ''}`,
            ],
            ['Size', facts.bytes ? `${formatBytes(facts.bytes)}${rate}` : undefined],
            [
              'Launch',
              facts.grid && facts.block
                ? `${dimensionsText(facts.grid)} blocks of ${dimensionsText(facts.block)} threads`
                : undefined,
            ],
            ['Error', facts.error],
            [
              'Queued by',
              call && (
                <>
                  {link(call, call.name)}
                  {call.startNs <= startNs && `, ${formatDuration(startNs - call.startNs)} earlier`}
                </>
              ),
            ],
            ['From', (facts.function ?? facts.file) ? siteText(facts) : undefined],
          ]}
        />
      </div>
      {kind === 'kernel' && (
        <div class="wide">
          <KernelLines name={name} />
        </div>
      )}
      {isCall && linked.length > 0 && (
        <div class="wide">
          <h2>Its work</h2>
          {linked.slice(0, SHOWN_LINKED).map((work, index) => (
            <p key={index} class="named">
              <Name label={work} /> {link(work, formatDuration(work.busyNs))}
            </p>
          ))}
          {linked.length > SHOWN_LINKED && <p class="dim">and more</p>}
        </div>
      )}
    </>
  );
}

function GapCause({ gap: { durationNs, cause, isQueued } }: { gap: Gap }): JSX.Element {
  if (isQueued && durationNs < LONGEST_OWN_PAUSE_NS)
    return <p>The next work was queued already. This is the GPU’s own pause between two launches.</p>;
  if (cause)
    return (
      <p>
        For {formatShare(cause.timeNs / durationNs)} of it, the host was <strong>{activityText(cause)}</strong>.
      </p>
    );
  if (ask('timeline').value?.lanes.some(({ family }) => family === 'call'))
    return <p>No call, range or sample of the host covers much of this gap.</p>;
  return <Missing text="This profile does not say what the host did. A recording does:" command={recordCommand()} />;
}

function GapPanel({ gap }: { gap?: Gap }): JSX.Element {
  if (!gap)
    return (
      <div>
        <p class="dim">
          That is not a gap between two pieces of this GPU’s work, or too short a one to have been kept.
        </p>
      </div>
    );
  const { startNs, durationNs } = gap;
  return (
    <div>
      <h2>
        No work for {formatDuration(durationNs)} <span class="dim">from {momentText(startNs, durationNs / 100)}</span>
      </h2>
      <GapCause gap={gap} />
    </div>
  );
}

type Total = RangeTotals['events'][number];
const TOTAL_COLUMNS: DataColumn<Total>[] = [
  { title: 'Name', isText: true, grows: true, value: ({ name }) => name, cell: (total) => <Name label={total} /> },
  { title: 'Kind', isText: true, value: ({ kind }) => kind, cell: ({ kind }) => KINDS[kind] },
  numberColumn('Count', ({ count }) => count, formatCount),
  numberColumn('Time', ({ timeNs }) => timeNs, formatDuration),
  numberColumn('Mean', ({ timeNs, count }) => timeNs / count, formatDuration),
];

function RangePanel({ range }: { range: Span }): JSX.Element {
  const lengthNs = range.endNs - range.startNs;
  const totals = ask('totals', range);
  // A step is selected as a range too, and a coarse page's lack of totals is then no mistake of the reader's.
  const isCoarse = ask('timeline').value?.finestBucketNs !== undefined;
  const devices = ask('summary').value?.devices ?? [];
  const { startNs, endNs } = range;
  return (
    <>
      <div>
        <h2>
          {formatDuration(lengthNs)}{' '}
          <span class="dim">
            from {momentText(startNs, lengthNs / 100)} to {momentText(endNs, lengthNs / 100)}
          </span>
        </h2>
        <Bars
          rows={(totals.value?.busy ?? []).map(({ device, busyNs }) => ({
            label: `GPU ${devices[device]?.ordinal ?? device} busy`,
            note: formatDuration(busyNs),
            share: busyNs / lengthNs,
          }))}
        />
      </div>
      <div class="wide">
        {isCoarse ? (
          <p class="dim">{totals.error}</p>
        ) : (
          <Await answer={totals} doing="Adding up">
            {({ events }) =>
              events.length > 0 ? (
                <DataTable columns={TOTAL_COLUMNS} rows={events} />
              ) : (
                <p class="dim">Nothing ran in this range.</p>
              )
            }
          </Await>
        )}
      </div>
    </>
  );
}

export function Details({
  selection: { event, gap, range, path },
  onGoTo,
}: {
  selection: Selection;
  onGoTo: (slice: Slice) => void;
}): JSX.Element | null {
  const isSelected = Boolean(event ?? gap ?? range);
  if (!isSelected && !path) return null;
  return (
    <section class="timeline-details" aria-label="Selection">
      {event && (
        <Await answer={event} doing="Looking it up">
          {(detail) => detail && <EventPanel event={detail} onGoTo={onGoTo} />}
        </Await>
      )}
      {gap && (
        <Await answer={gap} doing="Looking for its cause">
          {(foundGap) => <GapPanel gap={foundGap} />}
        </Await>
      )}
      {range && <RangePanel range={range} />}
      {path && !isSelected && (
        <Await answer={path} doing="Simulating the run">
          {(lanePath) => <PathPanel path={lanePath} />}
        </Await>
      )}
    </section>
  );
}
