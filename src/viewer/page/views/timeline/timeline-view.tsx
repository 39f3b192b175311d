import type { JSX } from 'preact';
import { useLayoutEffect, useMemo, useRef, useState } from 'preact/hooks';
import type { Slice, TimelineIndex } from '../../../../analysis/timeline/types.ts';
import { formatDuration } from '../../../../base/format.ts';
import type { ProfileSummary } from '../../../protocol/queries.ts';
import { Await, Problem } from '../../parts/await.tsx';
import { sourceRoute } from '../../parts/kernel-link.tsx';
import { Missing, recordCommand } from '../../parts/missing.tsx';
import { useSize } from '../../parts/use-size.ts';
import { useCommands } from '../../state/commands.ts';
import { ask } from '../../state/profile.ts';
import { amend, navigate, route } from '../../state/route.ts';
import { AS_NUMBER, useUrlToggles } from '../../state/url-state.ts';
import { Details } from './details.tsx';
import { peakOf, seriesText } from './draw-marks.ts';
import { heightOf, layOut, type Row } from './layout.ts';
import { SearchBox } from './search-box.tsx';
import { currentSelection, eventRoute, NO_SELECTION, spanOf } from './selection.ts';
import { StepSwitch } from './step-switch.tsx';
import { firstSpan, useScene } from './use-scene.ts';

const LABELS_PX = 190;
const SPARE_PX = 200;
/** An event narrower than this is zoomed to when it is gone to. */
const LEGIBLE_PX = 12;
const ROOM_AROUND_EVENT = 4;

/** A heading spans the whole width. The others stand left of the canvas. */
function RowLabels({ rows, onToggle }: { rows: Row[]; onToggle: (group: string) => void }): JSX.Element {
  return (
    <>
      {rows.map(({ title, topPx, heightPx, group, series, lane }) => {
        const style = { top: `${topPx}px`, height: `${heightPx}px` };
        return group ? (
          <div key={group.key} class="group-row" style={style}>
            <button type="button" aria-expanded={group.isOpen} onClick={() => onToggle(group.key)}>
              {title} <span class="dim">{group.note}</span>
            </button>
          </div>
        ) : (
          <div key={topPx} class="row-label" style={style} title={title} data-lane={lane}>
            <span class="clip">{title}</span>
            {series && (
              <span class="dim" title="Its peak">
                {seriesText(series, peakOf(series))}
              </span>
            )}
          </div>
        );
      })}
    </>
  );
}

function Timeline({ index, summary }: { index: TimelineIndex; summary: ProfileSummary }): JSX.Element {
  const root = useRef<HTMLDivElement>(null);
  const scroller = useRef<HTMLDivElement>(null);
  const { scene, isDrawn, error } = useScene(root, index);
  const size = useSize(scroller);
  const [scrollPx, setScrollPx] = useState(Number(route.peek().scroll ?? 0));
  const [foundKernels, setFoundKernels] = useState<string[]>();
  const [toggled, toggle] = useUrlToggles('toggled');
  // Series and gaps are asked for later, since they would hold up the first picture.
  const series = isDrawn ? ask('series').value : undefined;
  const gaps = isDrawn ? (ask('gaps').value ?? []) : [];
  const rows = useMemo(() => layOut(index.lanes, series ?? [], summary, toggled), [index, series, summary, toggled]);
  const selection = currentSelection();
  const selected = selection.event?.value;
  const span = spanOf(selection);
  const widthPx = Math.max(1, size.widthPx - LABELS_PX);
  useLayoutEffect(() => {
    if (scene) scene.view.widthPx = widthPx;
    scene?.show({
      rows,
      scrollPx,
      heightPx: size.heightPx,
      gaps,
      search: route.value.find,
      foundKernels,
      selected,
      path: selection.path?.value,
      marked: selected ? undefined : span,
    });
  });
  // Rows of series arrive after the first picture, and may be needed to scroll so far.
  useLayoutEffect(() => {
    if (scroller.current) scroller.current.scrollTop = Number(route.peek().scroll ?? 0);
  }, [series]);
  const selectedRow = rows.find(({ lane }) => lane !== undefined && lane === selected?.lane);
  useLayoutEffect(() => {
    const list = scroller.current;
    if (!list || !selectedRow) return;
    const { topPx, heightPx } = selectedRow;
    list.scrollTop = Math.min(topPx, Math.max(list.scrollTop, topPx + 2 * heightPx - size.heightPx));
  }, [selected, size.heightPx, selectedRow === undefined]);

  const goTo = (slice: Slice): void => {
    if (!scene) return;
    const { view } = scene;
    const folded = rows.find(({ group }) => group && !group.isOpen && group.lanes.includes(slice.lane))?.group;
    if (folded) toggle(folded.key);
    const middleNs = (slice.startNs + slice.endNs) / 2;
    if (view.xOf(slice.endNs) - view.xOf(slice.startNs) < LEGIBLE_PX && slice.busyNs > 0)
      view.frame(slice, ROOM_AROUND_EVENT);
    else if (slice.startNs < view.startNs || slice.endNs > view.endNs)
      view.show(middleNs - view.lengthNs / 2, middleNs + view.lengthNs / 2);
    amend(eventRoute(slice));
  };
  const frameSelection = (): void => scene?.view.frame(span ?? firstSpan(index), selected ? 1 : undefined);
  const togglePath = (): void => amend({ path: selection.path ? undefined : '1' });
  const showAll = (): void => scene?.view.frame(index);
  useCommands([
    { title: 'Zoom in and out at the pointer', key: 'W S' },
    { title: 'Pan', key: 'A D' },
    { title: 'Zoom', key: 'Ctrl+wheel, pinch' },
    { title: 'Pan freely', key: 'Shift+drag, Shift+wheel' },
    { title: 'Add up a range', key: 'Drag' },
    { title: 'Frame the selection', key: 'F', run: frameSelection },
    { title: 'Highlight the critical path', key: 'C', run: togglePath },
    { title: 'Show the whole profile', key: '0', run: showAll },
    {
      title: 'Open the selected kernel’s source',
      key: 'Enter',
      run: () => {
        if (selected?.kind === 'kernel') navigate(sourceRoute(selected.name));
      },
    },
    {
      title: 'Clear the selection and the search',
      key: 'Escape',
      run: () => amend({ ...NO_SELECTION, find: undefined }),
    },
  ]);
  const inSight = rows.filter(
    ({ topPx }) => topPx > scrollPx - SPARE_PX && topPx < scrollPx + size.heightPx + SPARE_PX,
  );
  return (
    <div ref={root} class="timeline" style={{ '--labels': `${LABELS_PX}px` }}>
      <div class="toolbar">
        <SearchBox from={selection.key} onKernels={setFoundKernels} onMatch={goTo} />
        {isDrawn && <StepSwitch range={selection.range} />}
        <span class="spacer" />
        <span class="dim clip">
          {index.finestBucketNs ? (
            `This page holds the timeline in steps of ${formatDuration(index.finestBucketNs)}.`
          ) : (
            <>
              <kbd>W</kbd>
              <kbd>S</kbd> zoom <kbd>A</kbd>
              <kbd>D</kbd> pan · drag to add up · click a kernel or a gap
            </>
          )}
        </span>
        <label class="switch">
          <input type="checkbox" checked={selection.path !== undefined} onChange={togglePath} />
          Critical path
        </label>
        <button type="button" onClick={frameSelection}>
          {span ? 'Frame selection' : 'GPU work'}
        </button>
        <button type="button" onClick={showAll}>
          Whole profile
        </button>
      </div>
      {error && <Problem text={error} />}
      <div class="strip">
        <span class="dim">Whole profile, {formatDuration(index.endNs - index.startNs)}</span>
        <div class="minimap">
          <canvas aria-label="Minimap" />
          <div class="window" />
        </div>
      </div>
      <div class="strip">
        <span />
        <canvas aria-label="Time axis" />
      </div>
      <div
        ref={scroller}
        class="lanes"
        onScroll={({ currentTarget }) => setScrollPx(currentTarget.scrollTop)}
        onScrollEnd={({ currentTarget }) =>
          amend({ scroll: AS_NUMBER.write(Math.round(currentTarget.scrollTop) || undefined) })
        }
      >
        <div style={{ height: `${Math.max(heightOf(rows), size.heightPx)}px` }}>
          <canvas aria-label="Events over time" aria-busy="true" />
          <RowLabels rows={inSight} onToggle={toggle} />
        </div>
      </div>
      <Details selection={selection} onGoTo={goTo} />
    </div>
  );
}

export function TimelineView(): JSX.Element {
  const summary = ask('summary').value;
  return (
    <Await answer={ask('timeline')} doing="Reading the events">
      {(index) =>
        index.lanes.length > 0 ? (
          summary && <Timeline index={index} summary={summary} />
        ) : (
          <div class="page narrow">
            <Missing
              text="This profile has no timestamps, so it has no timeline. A recording has them:"
              command={recordCommand()}
            />
          </div>
        )
      }
    </Await>
  );
}
