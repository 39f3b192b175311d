/** The tables of how well kernels use the GPU. */

import { formatBytes, formatCount } from '../../base/format.ts';
import { type Table, table } from '../../base/table.ts';
import { NAMED_METRICS } from '../../gpu/named-metrics.ts';
import { countColumn, durationColumn, shareColumn, textColumn } from '../report/columns.ts';
import type { Finding, KernelReport, Report } from '../report/types.ts';
import { boundText } from './figure-wording.ts';
import type { MetricValue } from './types.ts';

export function limitsTable({ kernels }: Report): Table {
  const level = (kernel: KernelReport, wanted: string): NonNullable<KernelReport['memoryLevels']>[number] | undefined =>
    kernel.memoryLevels?.find((own) => own.level === wanted);
  return table<KernelReport>(
    [
      textColumn('Bound by', undefined, boundText),
      { key: 'bound', value: (kernel) => kernel.bound },
      { key: 'basis', value: (kernel) => kernel.verdict?.basis },
      shareColumn('Compute', 'compute_share', (kernel) => kernel.sharesOfPeak?.compute),
      shareColumn('Memory', 'memory_share', (kernel) => kernel.sharesOfPeak?.memory),
      {
        title: 'Device',
        key: 'device_bytes_per_second',
        value: (kernel) => level(kernel, 'device')?.bytesPerSecond,
        format: (rate) => `${formatBytes(rate)}/s`,
      },
      shareColumn('L1 hits', 'l1_hit_rate', (kernel) => level(kernel, 'L1')?.hitRate),
      shareColumn('L2 hits', 'l2_hit_rate', (kernel) => level(kernel, 'L2')?.hitRate),
      shareColumn('Warps', 'achieved_occupancy', (kernel) => kernel.occupancy?.achieved),
      shareColumn('of', 'theoretical_occupancy', (kernel) => kernel.occupancy?.theoretical),
      { key: 'occupancy_limiter', value: (kernel) => kernel.occupancy?.limiter },
      { title: 'Waves', key: 'waves', value: (kernel) => kernel.occupancy?.waves, format: (waves) => waves.toFixed(1) },
      { key: 'operations_per_byte', value: (kernel) => kernel.roofline?.operationsPerByte },
      { key: 'operations_per_second', value: (kernel) => kernel.roofline?.operationsPerSecond },
      textColumn('Kernel', 'short_name', (kernel) => kernel.shortName),
    ],
    kernels.filter(({ bound, occupancy }) => bound ?? occupancy),
  );
}

function metricText(value: number, { metric }: MetricValue): string {
  const unit = NAMED_METRICS.get(metric)?.unit ?? (/\.pct/.test(metric) ? '%' : undefined);
  if (unit === 'B/s') return `${formatBytes(value)}/s`;
  return `${Math.abs(value) >= 1000 || Number.isInteger(value) ? formatCount(value) : value.toPrecision(3)}${unit === '%' ? '%' : ''}`;
}

export function metricsTable({ kernels }: Report, shownRows = Infinity): Table {
  type Row = MetricValue & { kernel: string };
  const rows = kernels.flatMap(({ shortName, metrics = [] }) =>
    metrics.map((value) => ({ ...value, kernel: shortName })),
  );
  const varies = rows.some(({ launches }) => launches > 1);
  return table<Row>(
    [
      { title: varies ? 'Mean' : 'Value', key: 'mean', value: (row) => row.mean, format: metricText },
      { title: varies ? 'Min' : undefined, key: 'min', value: (row) => row.min, format: metricText },
      { title: varies ? 'Max' : undefined, key: 'max', value: (row) => row.max, format: metricText },
      { ...countColumn('Launches', 'launches', (row: Row) => row.launches), ...(varies ? {} : { title: undefined }) },
      textColumn('Metric', 'metric', (row) => row.metric),
      textColumn('Kernel', 'kernel', (row) => row.kernel),
    ],
    rows,
    { shownRows },
  );
}

export function findingsTable({ findings }: Report): Table {
  return table<Finding>(
    [
      durationColumn('Saving', 'saving_ns', (finding) => finding.savingNs),
      textColumn('Rule', 'rule', (finding) => finding.rule),
      textColumn('Finding', undefined, ({ summary, advice }) => `${summary} ${advice}`),
      ...(['summary', 'advice', 'kernel', 'file', 'line'] as const).map((key) => ({
        key,
        value: (finding: Finding) => finding[key],
      })),
    ],
    findings,
    { clipLast: false },
  );
}
