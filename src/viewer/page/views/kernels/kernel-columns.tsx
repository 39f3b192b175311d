import type { KernelReport } from '../../../../analysis/kernels/types.ts';
import { placeText } from '../../../../analysis/kernels/wording.ts';
import { formatBytes, formatCount, formatDuration, formatShare } from '../../../../base/format.ts';
import { type Dimensions, dimensionsText, sizeOf } from '../../../../gpu/dimensions.ts';
import { ShareCell } from '../../parts/card.tsx';
import { type DataColumn, numberColumn } from '../../parts/data-table.tsx';
import { KernelLink, sourceRoute } from '../../parts/kernel-link.tsx';
import { BoundPill } from '../../parts/verdict.tsx';
import { colourOf } from '../../state/colours.ts';
import { hrefTo } from '../../state/route.ts';

type Column = DataColumn<KernelReport>;

function shapeColumn(title: string, shapeOf: (kernel: KernelReport) => Dimensions | undefined): Column {
  return {
    title,
    value: (kernel) => shapeOf(kernel) && sizeOf(shapeOf(kernel) as Dimensions),
    cell: (kernel) => dimensionsText(shapeOf(kernel)) ?? '–',
  };
}

export const KERNEL_COLUMNS = {
  name: {
    title: 'Kernel',
    isText: true,
    grows: true,
    value: ({ shortName }) => shortName,
    cell: ({ shortName }) => <KernelLink name={shortName} />,
  },
  share: {
    title: 'Share',
    value: ({ share }) => share,
    cell: ({ share, shortName }) => share !== undefined && <ShareCell share={share} colour={colourOf(shortName)} />,
  },
  time: numberColumn('Time', ({ totalNs }) => totalNs, formatDuration),
  launches: numberColumn('Launches', ({ launches }) => launches, formatCount),
  mean: numberColumn('Mean', ({ meanNs }) => meanNs, formatDuration),
  bound: {
    title: 'Limiter',
    isText: true,
    value: ({ bound, isCommunication }) => (isCommunication ? 'communication' : bound),
    cell: (kernel) => <BoundPill kernel={kernel} />,
  },
  line: {
    title: 'Hottest line',
    isText: true,
    value: ({ lines }) => lines?.[0] && placeText(lines[0]),
    cell: ({ lines, shortName }) =>
      lines?.[0] && <a href={hrefTo(sourceRoute(shortName, lines[0]))}>{placeText(lines[0])}</a>,
  },
  occupancy: numberColumn('Occupancy', ({ occupancy }) => occupancy?.achieved, formatShare),
  grid: shapeColumn('Grid', ({ grid, globalSize }) => (globalSize ? undefined : grid)),
  block: shapeColumn('Block', ({ block, globalSize }) => (globalSize ? undefined : block)),
  globalSize: shapeColumn('Global size', ({ globalSize }) => globalSize),
  workGroup: shapeColumn('Work-group', ({ block, globalSize }) => globalSize && block),
  registers: numberColumn('Registers', ({ registers }) => registers, formatCount),
  shared: numberColumn('Shared', ({ sharedBytes }) => sharedBytes || undefined, formatBytes),
} satisfies Record<string, Column>;
