import type { JSX } from 'preact';
import { peakOf, seriesText } from './draw-marks.ts';
import type { Row } from './layout.ts';

/** A heading spans the whole width. The others stand left of the canvas. */
export function RowLabels({ rows, onToggle }: { rows: Row[]; onToggle: (group: string) => void }): JSX.Element {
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
