/** A list of code rows, of which only those in sight are drawn, with heat in its gutter and beside its scrollbar. */
import type { ComponentChildren, JSX } from 'preact';
import { useId, useLayoutEffect, useRef, useState } from 'preact/hooks';
import { formatLarge, formatShare } from '../../../../base/format.ts';
import { type Counts, MEMORY_SPACES } from '../../../../gpu/sass-metrics.ts';
import { useSize } from '../../parts/use-size.ts';

export interface CodeRow {
  label: string;
  content: ComponentChildren;
  share?: number;
  why?: string;
  counts?: Counts;
}

interface Props {
  name: string;
  heading: ComponentChildren;
  notice?: ComponentChildren;
  count: number;
  rowAt: (index: number) => CodeRow;
  /** The share of each row that has one, by the row's index. */
  heat: Map<number, number>;
  hasCounts?: boolean;
  isSelected: (index: number) => boolean;
  /** The row to bring into sight. */
  current?: number;
  /** From the row where a stall is felt to the row that causes it. */
  arrow?: [from: number, to: number];
  onSelect: (index: number) => void;
}

const ROW_PX = 20;
const SPARE_ROWS = 12;
const LEAST_SHOWN_SHARE = 0.0005;
const MOST_MARKS = 300;
/** A row is marked beside the scrollbar if it has this part of the hottest row's share. */
const LEAST_MARKED = 0.03;

function arrowClass(index: number, arrow: Props['arrow']): string {
  if (!arrow || index < Math.min(...arrow) || index > Math.max(...arrow)) return '';
  let part = 'is-between';
  if (index === Math.min(...arrow)) part = 'is-top';
  else if (index === Math.max(...arrow)) part = 'is-bottom';
  return `${part} ${index === arrow[1] ? 'is-head' : ''}`;
}

function CountCells({ counts }: { counts?: Counts }): JSX.Element {
  const accesses = MEMORY_SPACES.flatMap((space) => counts?.[space] ?? []);
  const excess = Math.max(
    0,
    ...accesses.map(({ transactions, idealTransactions }) => transactions / (idealTransactions || 1)),
  );
  const threads = counts?.executed ? counts.threads / counts.executed : undefined;
  return (
    <span class="count-cells">
      <span>{counts?.executed ? formatLarge(counts.executed) : ''}</span>
      <span class={threads && threads < 24 ? 'hot-text' : undefined}>{threads?.toFixed(0)}</span>
      <span class={excess >= 1.5 ? 'hot-text' : undefined}>{excess > 0 && `${Number(excess.toFixed(1))}×`}</span>
    </span>
  );
}

export function CodePane({
  name,
  heading,
  notice,
  count,
  rowAt,
  heat,
  hasCounts,
  isSelected,
  current,
  arrow,
  onSelect,
}: Props): JSX.Element {
  const id = useId();
  const scroller = useRef<HTMLDivElement>(null);
  const { heightPx } = useSize(scroller);
  const [topPx, setTopPx] = useState(0);
  useLayoutEffect(() => {
    const list = scroller.current;
    if (!list || current === undefined || heightPx === 0) return;
    const offsetPx = current * ROW_PX - list.scrollTop;
    if (offsetPx < ROW_PX || offsetPx > heightPx - 5 * ROW_PX) list.scrollTop = current * ROW_PX - heightPx / 3;
    setTopPx(list.scrollTop);
  }, [current, heightPx, count]);

  const onKeyDown = (event: KeyboardEvent): void => {
    const page = Math.floor(heightPx / ROW_PX);
    const step = { ArrowDown: 1, ArrowUp: -1, PageDown: page, PageUp: -page, Home: -count, End: count }[event.key];
    if (step === undefined) return;
    event.preventDefault();
    onSelect(Math.max(0, Math.min(count - 1, (current ?? -1) + step)));
  };
  const first = Math.max(0, Math.floor(topPx / ROW_PX) - SPARE_ROWS);
  const end = Math.min(count, Math.ceil((topPx + heightPx) / ROW_PX) + SPARE_ROWS);
  const rows = Array.from({ length: Math.max(0, end - first) }, (_, offset) => {
    const index = first + offset;
    const { label, content, share = 0, why, counts } = rowAt(index);
    return (
      // biome-ignore lint/a11y/useKeyWithClickEvents: the list has the keys
      <div
        key={index}
        id={`${id}-${index}`}
        role="option"
        tabIndex={-1}
        aria-selected={isSelected(index)}
        class="code-row"
        onClick={() => {
          if (getSelection()?.isCollapsed !== false) onSelect(index);
        }}
      >
        <span class="gutter">
          <span class="heat" style={{ '--heat': Math.sqrt(share) }}>
            {share >= LEAST_SHOWN_SHARE && formatShare(share, 1)}
          </span>
          <span class="line-number">{label}</span>
          <span class={`arrow ${arrowClass(index, arrow)}`} />
        </span>
        <span class="text">
          {content}
          {why && <span class="note is-why">{why}</span>}
          {index === arrow?.[0] && <span class="note">felt here</span>}
        </span>
        {hasCounts && <CountCells counts={counts} />}
      </div>
    );
  });
  const marks = [...heat].sort((a, b) => b[1] - a[1]).slice(0, MOST_MARKS);
  const hottest = marks[0]?.[1] || 1;
  const stripRows = Math.max(count, heightPx / ROW_PX);
  return (
    <section class={`pane pane-${name.toLowerCase()} ${hasCounts ? 'has-counts' : ''}`}>
      <div class="pane-head">
        {heading}
        {hasCounts && (
          <span
            class="counts-hidden dim"
            title="This pane is too narrow for its SASS metrics. Hide another pane to see them."
          >
            metrics below
          </span>
        )}
        {hasCounts && (
          <span class="count-cells">
            <span title="Instructions executed, counted once for each warp">Executed</span>
            <span title="Threads active in a warp, of 32">Active</span>
            <span title="Sectors of global memory or wavefronts of shared memory, as a multiple of the ideal number">
              Traffic
            </span>
          </span>
        )}
      </div>
      {notice}
      <div class="pane-body">
        <div
          ref={scroller}
          class="code-list"
          role="listbox"
          tabIndex={0}
          aria-label={name}
          aria-activedescendant={current === undefined ? undefined : `${id}-${current}`}
          onKeyDown={onKeyDown}
          onScroll={({ currentTarget }) => setTopPx(currentTarget.scrollTop)}
        >
          <div class="code-rows" style={{ paddingTop: `${first * ROW_PX}px`, height: `${count * ROW_PX}px` }}>
            {rows}
          </div>
        </div>
        <div class="heat-strip">
          {marks
            .filter(([, share]) => share >= LEAST_MARKED * hottest)
            .map(([index, share]) => (
              <button
                type="button"
                key={index}
                tabIndex={-1}
                title={formatShare(share, 1)}
                onClick={() => onSelect(index)}
                style={{ top: `${(100 * (index + 0.5)) / stripRows}%`, opacity: Math.sqrt(share / hottest) }}
              />
            ))}
        </div>
      </div>
    </section>
  );
}
