/** Columns that several tables share. */

import { formatBytes, formatCount, formatDuration, formatShare } from '../../base/format.ts';
import type { Column } from '../../base/table.ts';
import { type Site, siteText } from '../host/sites.ts';
import type { Durations } from './durations.ts';

export const share = (value: number): string => formatShare(value);

export function durationColumn<Row>(
  title: string | undefined,
  key: string,
  value: (row: Row) => number | undefined,
): Column<Row> {
  return { title, key, value, format: formatDuration };
}

export function countColumn<Row>(title: string, key: string, value: (row: Row) => number | undefined): Column<Row> {
  return { title, key, value, format: formatCount };
}

export function spreadColumns<Row extends Durations>(shown: 'spread' | 'max'): Column<Row>[] {
  return [
    durationColumn('Mean', 'mean_ns', (row) => row.meanNs),
    durationColumn('Median', 'median_ns', (row) => row.medianNs),
    durationColumn(shown === 'spread' ? 'Std dev' : undefined, 'stddev_ns', (row) => row.stddevNs),
    durationColumn(undefined, 'min_ns', (row) => row.minNs),
    durationColumn(shown === 'max' ? 'Max' : undefined, 'max_ns', (row) => row.maxNs),
  ];
}

export function bytesColumn<Row>(title: string, key: string, value: (row: Row) => number | undefined): Column<Row> {
  return { title, key, value, format: formatBytes };
}

export function shareColumn<Row>(title: string, key: string, value: (row: Row) => number | undefined): Column<Row> {
  return { title, key, value, format: share };
}

export function textColumn<Row>(
  title: string,
  key: string | undefined,
  value: (row: Row) => string | undefined,
): Column<Row> {
  return { title, key, value, align: 'left' };
}

export function siteColumns<Row extends Site>(title: string): Column<Row>[] {
  return [
    textColumn(title, undefined, siteText),
    { key: 'function', value: (row) => row.function },
    { key: 'file', value: (row) => row.file },
    { key: 'line', value: (row) => row.line },
  ];
}

export function kernelColumn<Row>(key: string, shortNameOf: (row: Row) => string): Column<Row> {
  return { ...textColumn('Kernel', key, shortNameOf), isKernel: true };
}
