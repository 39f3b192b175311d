/** A table that sorts by any column. It draws more rows as its end comes into sight. */
import type { ComponentChildren, JSX } from 'preact';
import { useEffect, useRef, useState } from 'preact/hooks';
import type { SortKey } from '../state/fragment.ts';
import { route } from '../state/route.ts';
import { AS_NUMBER, useUrlState } from '../state/url-state.ts';

export interface DataColumn<Row> {
  title: string;
  isText?: boolean;
  /** Takes the room that is left, and is cut short where that is too little. */
  grows?: boolean;
  value: (row: Row) => string | number | boolean | null | undefined;
  cell: (row: Row) => ComponentChildren;
}

interface Props<Row> {
  columns: DataColumn<Row>[];
  rows: Row[];
  /** The URL's key for the order, which is a column's index from 1, negative for descending. */
  sortKey?: 'sort' | SortKey;
  selected?: Row;
  onSelect?: (row: Row) => void;
}

const ROWS_AT_A_TIME = 200;

function sorted<Row>(rows: Row[], column: DataColumn<Row> | undefined, direction: number): Row[] {
  if (!column) return rows;
  return rows.toSorted((left, right) => {
    const a = column.value(left) ?? undefined;
    const b = column.value(right) ?? undefined;
    if (a === undefined || b === undefined) return Number(a === undefined) - Number(b === undefined);
    return (
      direction * (typeof a === 'string' ? a.localeCompare(String(b), 'en', { numeric: true }) : Number(a) - Number(b))
    );
  });
}

/** The title of its first column tells a table from the others of its view. */
function defaultSortKey(title = ''): SortKey {
  return `sort-${route.value.view ?? 'overview'}-${title.toLowerCase().replace(/\W+/g, '-')}`;
}

export function DataTable<Row>({ columns, rows, sortKey, selected, onSelect }: Props<Row>): JSX.Element {
  const [sort = 0, setSort] = useUrlState(sortKey ?? defaultSortKey(columns[0]?.title), AS_NUMBER);
  const [limit, setLimit] = useState(ROWS_AT_A_TIME);
  const body = useRef<HTMLTableSectionElement>(null);
  const ordered = sorted(rows, columns[Math.abs(sort) - 1], Math.sign(sort));
  const shown = ordered.slice(0, Math.max(limit, ordered.indexOf(selected as Row) + 1));
  useEffect(() => {
    const last = body.current?.lastElementChild;
    const observer = new IntersectionObserver(([entry]) => {
      if (entry.isIntersecting) setLimit(shown.length + ROWS_AT_A_TIME);
    });
    if (last && shown.length < rows.length) observer.observe(last);
    return () => observer.disconnect();
  });
  useEffect(() => {
    // Only a table's own scroller moves. The page stays where the reader has it.
    if (body.current?.closest('.scroller'))
      body.current.querySelector('[aria-current=true]')?.scrollIntoView({ block: 'nearest' });
  }, [selected]);
  const onKeyDown = (event: KeyboardEvent, index: number): void => {
    const next = index + ({ ArrowDown: 1, ArrowUp: -1 }[event.key] ?? Number.NaN);
    if (!shown[next]) return;
    event.preventDefault();
    onSelect?.(shown[next]);
    (body.current?.children[next] as HTMLElement | undefined)?.focus();
  };
  const classOf = ({ isText, grows }: DataColumn<Row>): string => {
    if (grows) return 'grows';
    return isText ? '' : 'number';
  };
  return (
    <table class={onSelect ? 'selectable' : undefined}>
      <thead>
        <tr>
          {columns.map((column, index) => {
            const isSorted = Math.abs(sort) === index + 1;
            const direction = sort > 0 ? 'ascending' : 'descending';
            // A first click sorts text upwards and numbers downwards.
            const firstSort = column.isText ? index + 1 : -(index + 1);
            return (
              <th key={index} class={classOf(column)} aria-sort={isSorted ? direction : undefined}>
                <button type="button" onClick={() => setSort(isSorted ? -sort : firstSort)}>
                  {column.title}
                </button>
              </th>
            );
          })}
        </tr>
      </thead>
      <tbody ref={body}>
        {shown.map((row, index) => (
          <tr
            key={index}
            aria-current={row === selected}
            tabIndex={row === selected ? 0 : undefined}
            onKeyDown={(event) => onKeyDown(event, index)}
            onClick={({ target }) => {
              if (!(target as Element).closest('a')) onSelect?.(row);
            }}
          >
            {columns.map((column, columnIndex) => (
              <td key={columnIndex} class={classOf(column)}>
                {column.cell(row)}
              </td>
            ))}
          </tr>
        ))}
      </tbody>
    </table>
  );
}

export function numberColumn<Row>(
  title: string,
  value: (row: Row) => number | undefined,
  format: (value: number) => string,
): DataColumn<Row> {
  return { title, value, cell: (row) => (value(row) === undefined ? '–' : format(value(row) as number)) };
}

/** The columns that some row has a value for. */
export function usefulColumns<Row>(columns: DataColumn<Row>[], rows: Row[]): DataColumn<Row>[] {
  return columns.filter(({ value }) => rows.some((row) => value(row) !== undefined));
}
