import type { JSX } from 'preact';
import type { OperatorSummary, OperatorTotal } from '../../../../analysis/operators/types.ts';
import { baseName, formatBytes, formatCount, formatDuration, formatLarge } from '../../../../base/format.ts';
import { ShareCell } from '../../parts/card.tsx';
import { type DataColumn, numberColumn } from '../../parts/data-table.tsx';
import { KernelLink, sourceRoute } from '../../parts/kernel-link.tsx';
import { hrefTo, type Route } from '../../state/route.ts';

type Total = Omit<OperatorTotal, 'name'>;

export const NO_NARROWING: Route = { by: undefined, category: undefined, operator: undefined, matching: undefined };

/** Shapes are never cut short. They wrap between tensors. */
function OperatorCell({ name, isKernel, shapes, shapeCount, file, line, kernels = [] }: OperatorSummary): JSX.Element {
  const isOwnKernel = isKernel && kernels.length === 1;
  return (
    <div class="operator">
      <div>
        <strong>{isOwnKernel ? <a href={hrefTo(sourceRoute(kernels[0]))}>{name}</a> : name}</strong>{' '}
        {shapes && <code>{shapes}</code>} {shapeCount && <span class="pill">{formatCount(shapeCount)} shapes</span>}{' '}
        {file && (
          <span class="dim" title={file}>
            {baseName(file)}
            {line !== undefined && `:${line}`}
          </span>
        )}
      </div>
      {!isOwnKernel && kernels.length > 0 && (
        <div class="operator-kernels">
          {kernels.map((kernel) => (
            <KernelLink key={kernel} name={kernel} />
          ))}
        </div>
      )}
    </div>
  );
}

function RoofCell({ roof, isCached, arithmetic }: OperatorSummary): JSX.Element | null {
  if (isCached)
    return (
      <span class="dim" title="It moved its bytes faster than device memory can">
        in cache
      </span>
    );
  if (!roof) return null;
  const isMemory = roof.bound === 'memory';
  return (
    <span title={`The peak is ${isMemory ? `${formatBytes(roof.peak)}/s` : `${formatLarge(roof.peak)} FLOP/s`}`}>
      <ShareCell share={roof.share} colour={isMemory ? 'var(--copy)' : undefined} />{' '}
      <span class="dim">{isMemory ? 'memory' : arithmetic}</span>
    </span>
  );
}

/** `allNs` is the time of all kernels. */
function figureColumns<Row extends Total>(allNs: number | undefined, isEstimate = false): DataColumn<Row>[] {
  return [
    numberColumn(isEstimate ? '~Time' : 'Time', ({ kernelTimeNs }) => kernelTimeNs || undefined, formatDuration),
    {
      title: 'Share',
      value: ({ kernelTimeNs }) => (allNs ? kernelTimeNs / allNs : undefined),
      cell: ({ kernelTimeNs }) =>
        kernelTimeNs > 0 && <ShareCell share={kernelTimeNs / (allNs ?? 1)} colour="var(--idle)" />,
    },
    numberColumn('Copies', ({ memoryTimeNs }) => memoryTimeNs, formatDuration),
    numberColumn('Calls', ({ calls }) => calls, formatCount),
    numberColumn('Mean', ({ kernelTimeNs, calls }) => (calls && kernelTimeNs / calls) || undefined, formatDuration),
    numberColumn('FLOP/s', ({ flopsPerSecond }) => flopsPerSecond, formatLarge),
    numberColumn('~B/s', ({ bytesPerSecond }) => bytesPerSecond, formatLarge),
  ];
}

export function shapeColumns(allNs: number | undefined, isEstimate?: boolean): DataColumn<OperatorSummary>[] {
  return [
    {
      title: 'Operator',
      isText: true,
      grows: true,
      value: ({ name, shapes = '' }) => `${name} ${shapes}`,
      cell: (row) => <OperatorCell {...row} />,
    },
    ...figureColumns<OperatorSummary>(allNs, isEstimate),
    // It is not set as text, so that a first click puts the highest share first.
    {
      title: 'Of roof',
      value: ({ roof, isCached }) => (isCached ? 1 : roof?.share),
      cell: (row) => (
        <span class="roof-cell">
          <RoofCell {...row} />
        </span>
      ),
    },
  ];
}

/** The first column leads to the rows that a total is made of. */
function narrowingColumn<Row>(
  title: string,
  key: 'operator' | 'category',
  nameOf: (row: Row) => string,
): DataColumn<Row> {
  return {
    title,
    isText: true,
    grows: true,
    value: nameOf,
    cell: (row) => (
      <a class="operator" href={hrefTo({ ...NO_NARROWING, [key]: nameOf(row) })}>
        {nameOf(row)}
      </a>
    ),
  };
}

export function nameColumns(allNs: number): DataColumn<OperatorTotal>[] {
  return [
    narrowingColumn('Operator', 'operator', ({ name }) => name),
    { title: 'Category', isText: true, value: ({ category }) => category, cell: ({ category }) => category },
    ...figureColumns<OperatorTotal>(allNs),
  ];
}

export function categoryColumns(allNs: number): DataColumn<Total>[] {
  return [narrowingColumn('Category', 'category', ({ category }) => category), ...figureColumns(allNs)];
}
