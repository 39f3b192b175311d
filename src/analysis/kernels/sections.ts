/** The tables of what ran on the GPU, and of the calls behind it. */

import { formatBytes } from '../../base/format.ts';
import { type Column, type Table, table } from '../../base/table.ts';
import { MEMORY_SPACES } from '../../gpu/sass-metrics.ts';
import type { LineCost } from '../attribution/types.ts';
import type { OperatorTime, Site } from '../host/types.ts';
import { callSiteText } from '../host/wording.ts';
import {
  bytesColumn,
  countColumn,
  durationColumn,
  share,
  siteColumns,
  spreadColumns,
  textColumn,
} from '../report/columns.ts';
import { type CopySummary, dimensionsText, type ProgramBuild } from '../report/summary-types.ts';
import type { KernelReport, Report } from '../report/types.ts';
import { type KernelRow, rowsOfKernel } from './variant-rows.ts';
import { isOpenCl, lineExplanation, placeText } from './wording.ts';

const SHOWN_CALL_SITES = 20;

const CUDA_SHAPE: Column<KernelReport>[] = [
  { title: 'Grid', value: ({ grid, shapes = 1 }) => grid && `${dimensionsText(grid)}${shapes > 1 ? '*' : ''}` },
  { title: 'Block', value: ({ block }) => dimensionsText(block) },
  { title: 'Regs', key: 'registers', value: (kernel) => kernel.registers },
  bytesColumn('Shared', 'shared_bytes', (kernel) => kernel.sharedBytes),
];

const OPENCL_SHAPE: Column<KernelReport>[] = [
  {
    title: 'Global',
    value: ({ globalSize, shapes = 1 }) => globalSize && `${dimensionsText(globalSize)}${shapes > 1 ? '*' : ''}`,
  },
  { title: 'Group', value: ({ block }) => dimensionsText(block) ?? 'auto' },
  { title: 'Private', value: (kernel) => kernel.localBytes, format: formatBytes },
  { key: 'registers', value: (kernel) => kernel.registers },
  bytesColumn('Local', 'shared_bytes', (kernel) => kernel.sharedBytes),
];

export function kernelsTable({ kernels, devices }: Report): Table {
  return table<KernelReport>(
    [
      durationColumn('Time', 'total_ns', (kernel) => kernel.totalNs),
      { title: 'Share', key: 'share', value: (kernel) => kernel.share, format: share },
      countColumn('Calls', 'launches', (kernel) => kernel.launches),
      ...spreadColumns('spread'),
      ...(isOpenCl({ devices }) ? OPENCL_SHAPE : CUDA_SHAPE),
      { key: 'grid', value: ({ grid }) => grid?.join(' ') },
      { key: 'block', value: ({ block }) => block?.join(' ') },
      { key: 'global_size', value: ({ globalSize }) => globalSize?.join(' ') },
      { key: 'samples', value: (kernel) => kernel.samples },
      { title: 'Kernel', key: 'short_name', value: (kernel) => kernel.shortName, align: 'left' },
      { key: 'name', value: (kernel) => kernel.name },
    ],
    kernels,
  );
}

export function variantsTable({ kernels }: Report): Table {
  return table<KernelRow>(
    [
      durationColumn('Time', 'total_ns', (row) => row.totalNs),
      { title: 'Share', key: 'share', value: (row) => row.share, format: share },
      countColumn('Calls', 'launches', (row) => row.launches),
      durationColumn('Mean', 'mean_ns', (row) => row.meanNs),
      ...CUDA_SHAPE,
      { key: 'grid', value: ({ grid }) => grid?.join(' ') },
      { key: 'block', value: ({ block }) => block?.join(' ') },
      textColumn('Bound by', 'bound', (row) => (row.isSuperseded ? 'superseded' : row.bound)),
      { title: 'Kernel', key: 'short_name', value: (row) => row.shortName, align: 'left' },
      { key: 'name', value: (row) => row.name },
    ],
    kernels.flatMap((kernel) => (kernel.variants ? rowsOfKernel(kernel) : [])),
  );
}

export function linesTable(kernels: KernelReport[], leastShare = 0): Table {
  type Row = LineCost & { kernel: KernelReport };
  const rows = kernels.flatMap((kernel) => (kernel.lines ?? []).map((line): Row => ({ ...line, kernel })));
  return table<Row>(
    [
      { title: 'Kernel', key: 'kernel', value: ({ kernel }) => kernel.shortName, align: 'left' },
      { title: 'Share', key: 'share', value: (line) => line.share, format: share },
      { key: 'felt_share', value: (line) => line.feltShare },
      countColumn('Samples', 'samples', (line) => line.samples),
      { title: 'Line', value: (line) => placeText(line), align: 'left' },
      { key: 'file', value: (line) => line.file },
      { key: 'line', value: (line) => line.line },
      { title: 'Why', key: 'why', value: (line) => lineExplanation(line).join(', '), align: 'left' },
      { key: 'cause', value: (line) => line.cause },
      { key: 'executed', value: (line) => line.counts?.executed },
      { key: 'threads', value: (line) => line.counts?.threads },
      { key: 'predicated_on', value: (line) => line.counts?.predicatedOn },
      ...(['taken', 'notTaken', 'divergent'] as const).map((key) => ({
        key: key === 'notTaken' ? 'not_taken' : key,
        value: (line: Row) => line.counts?.branches?.[key],
      })),
      ...MEMORY_SPACES.flatMap((space): Column<Row>[] => [
        { key: `${space}_transactions`, value: (line) => line.counts?.[space]?.transactions },
        { key: `${space}_ideal`, value: (line) => line.counts?.[space]?.idealTransactions },
        { key: `${space}_bytes`, value: (line) => line.counts?.[space]?.requestedBytes },
      ]),
      { key: 'source', value: (line) => line.text },
    ],
    rows.filter((line) => line.share >= leastShare),
  );
}

const DIRECTIONS: Record<string, string> = { H: 'host', D: 'device', A: 'array', P: 'peer' };

const OPENCL_TRANSFERS: Record<string, string> = { HtoD: 'write', DtoH: 'read', DtoD: 'copy', unknown: 'SVM copy' };

export function copyKindText({ kind, hostMemory, api }: CopySummary): string {
  if (api === 'opencl') return OPENCL_TRANSFERS[kind] ?? kind;
  const [, from, to] = /^([HDAP])to([HDAP])$/.exec(kind) ?? [];
  return `${from ? `${DIRECTIONS[from]} to ${DIRECTIONS[to]}` : kind}${hostMemory ? ` (${hostMemory})` : ''}`;
}

export const bandwidth = (bytesPerSecond: number): string => `${formatBytes(bytesPerSecond)}/s`;

export function copiesTable({ copies }: Report): Table {
  return table<CopySummary>(
    [
      durationColumn('Time', 'total_ns', (copy) => copy.totalNs),
      countColumn('Count', 'count', (copy) => copy.count),
      durationColumn('Mean', 'mean_ns', (copy) => copy.meanNs),
      { title: 'Bytes', key: 'bytes', value: (copy) => copy.bytes, format: formatBytes },
      { title: 'Bandwidth', key: 'bytes_per_second', value: (copy) => copy.bytesPerSecond, format: bandwidth },
      { title: 'Kind', value: copyKindText, align: 'left' },
      { key: 'kind', value: (copy) => copy.kind },
      { key: 'host_memory', value: (copy) => copy.hostMemory },
    ],
    copies,
  );
}

export function apiTable({ api }: Report): Table {
  return table<Report['api'][number]>(
    [
      durationColumn('Time', 'total_ns', (call) => call.totalNs),
      countColumn('Calls', 'calls', (call) => call.calls),
      ...spreadColumns('max'),
      countColumn('Errors', 'errors', (call) => call.errors),
      { title: 'Call', key: 'name', value: (call) => call.name, align: 'left' },
    ],
    api,
  );
}

const CAPTURED_COLUMNS: Column<Report['ranges'][number]>[] = [
  countColumn('In graphs', 'captured_launches', (range) => range.capturedLaunches),
  durationColumn('Their time', 'captured_time_ns', (range) => range.capturedTimeNs),
];

export function rangesTable({ ranges }: Report): Table {
  return table<Report['ranges'][number]>(
    [
      durationColumn('Time', 'total_ns', (range) => range.totalNs),
      countColumn('Count', 'count', (range) => range.count),
      ...spreadColumns('max'),
      countColumn('Kernels', 'kernel_launches', (range) => range.kernelLaunches),
      durationColumn('Kernel time', 'kernel_time_ns', (range) => range.kernelTimeNs),
      ...(ranges.some((range) => range.capturedLaunches) ? CAPTURED_COLUMNS : []),
      { title: 'Range', value: ({ name, domain }) => (domain ? `${domain}: ${name}` : name), align: 'left' },
      { key: 'domain', value: (range) => range.domain },
      { key: 'name', value: (range) => range.name },
    ],
    ranges,
  );
}

export function originTables({ origins, api }: Report): Table[] {
  const calls = api.flatMap(({ name, totalNs = 0, calledFrom = [] }) =>
    calledFrom.map((site) => ({ ...site, name, timeNs: totalNs * site.share })),
  );
  return [
    table<Site & { kernelTimeNs: number }>(
      [durationColumn('Kernel time', 'kernel_time_ns', (site) => site.kernelTimeNs), ...siteColumns('Launched from')],
      origins?.sites ?? [],
    ),
    table<OperatorTime>(
      [
        durationColumn('Kernel time', 'kernel_time_ns', (operator) => operator.kernelTimeNs),
        textColumn('Operator', 'name', ({ name }) => name),
      ],
      origins?.operators ?? [],
    ),
    table<(typeof calls)[number]>(
      [
        durationColumn('Host time', 'time_ns', (call) => call.timeNs),
        textColumn('Call', 'name', ({ name }) => name),
        textColumn('Called from', 'site', callSiteText),
      ],
      calls.sort((a, b) => b.timeNs - a.timeNs).slice(0, SHOWN_CALL_SITES),
    ),
  ];
}

export function programsTable({ programs }: Report): Table {
  return table<ProgramBuild>(
    [
      durationColumn('Start', 'start_ns', (build) => build.startNs),
      durationColumn('Build time', 'duration_ns', (build) => build.durationNs),
      textColumn('Result', 'error', (build) => build.error ?? 'built'),
      textColumn('Options', 'options', (build) => build.options),
      textColumn('Kernels', 'kernels', (build) => build.kernels?.replaceAll(';', ', ')),
      { key: 'log', value: (build) => build.log },
    ],
    programs,
  );
}
