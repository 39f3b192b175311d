/** The report's section on operators. */

import { unique } from '../../base/collections.ts';
import {
  baseName,
  formatBytes,
  formatCount,
  formatDuration,
  formatLarge,
  formatShare,
  listed,
} from '../../base/format.ts';
import { type Column, type Table, table } from '../../base/table.ts';
import { countColumn, durationColumn, shareColumn, textColumn } from '../report/columns.ts';
import { defineSection, type ReportScope } from '../report/section.ts';
import type { Report } from '../report/types.ts';
import { estimatedOperators, Operators } from './summaries.ts';
import type { OperatorSummary, OperatorTotal } from './types.ts';
import { operatorWork } from './work.ts';

type OperatorKeys = Pick<Report, 'operators' | 'operatorTotals'>;
type Total = Omit<OperatorTotal, 'name'>;

const SHOWN_SHAPES = 30;
const SHOWN_NAMES = 15;

async function operatorsIn(scope: ReportScope): Promise<Operators> {
  const store = await scope.chosenKernelsStore();
  return new Operators(await operatorWork(store), store.facts.devices, store !== scope.store);
}

/** A column that no row has a value for is left to CSV. */
function ifAny<Row>(rows: Row[], column: Column<Row>): Column<Row> {
  return rows.some((row) => column.value(row) !== undefined) ? column : { ...column, title: undefined };
}

/** An operator that only copies has no kernels. */
function kernelTimeColumn<Row extends Total>(title: string): Column<Row> {
  return {
    title,
    key: 'kernel_time_ns',
    value: (row) => row.kernelTimeNs,
    format: (ns) => (ns > 0 ? formatDuration(ns) : '-'),
  };
}

function rateColumns<Row extends Total>(rows: Row[]): Column<Row>[] {
  const columns: Column<Row>[] = [
    countColumn('Calls', 'calls', (row) => row.calls),
    { title: 'FLOP/s', key: 'flops_per_second', value: (row) => row.flopsPerSecond, format: formatLarge },
    { title: '~B/s', key: 'bytes_per_second', value: (row) => row.bytesPerSecond, format: formatLarge },
  ];
  return columns.map((column) => ifAny(rows, column));
}

function roofText({ roof, arithmetic, isCached }: OperatorSummary): string | undefined {
  if (isCached) return 'in cache';
  return roof && `${formatShare(roof.share)} ${roof.bound === 'memory' ? 'memory' : arithmetic}`;
}

/** The user's line comes before the shapes, which a terminal cuts off. */
function operatorText({ name, shapes, file, line }: OperatorSummary): string {
  const place = file === undefined ? undefined : baseName(file) + (line === undefined ? '' : `:${line}`);
  return [place, name.replace(/^aten::/, ''), shapes].filter(Boolean).join(' ');
}

function shapesTable(operators: OperatorSummary[]): Table {
  const inCsv = (key: string, value: Column<OperatorSummary>['value']): Column<OperatorSummary> => ({ key, value });
  return table<OperatorSummary>(
    [
      kernelTimeColumn(operators[0]?.isEstimate ? '~Time' : 'Time'),
      ...rateColumns(operators),
      ifAny(operators, { title: 'Of roof', value: roofText }),
      textColumn('Operator', undefined, operatorText),
      inCsv('name', (row) => row.name),
      inCsv('shapes', (row) => row.shapes),
      inCsv('category', (row) => row.category),
      inCsv('memory_time_ns', (row) => row.memoryTimeNs),
      inCsv('flops', (row) => row.flops),
      inCsv('bytes', (row) => row.bytes),
      inCsv('arithmetic', (row) => row.arithmetic),
      inCsv('uses_tensor_cores', (row) => row.usesTensorCores),
      inCsv('bound', (row) => row.roof?.bound),
      inCsv('roof_share', (row) => row.roof?.share),
      inCsv('file', (row) => row.file),
      inCsv('line', (row) => row.line),
    ],
    operators,
    { shownRows: SHOWN_SHAPES },
  );
}

function totalsTable<Row extends Total>(rows: Row[], allNs: number, label: Column<Row>): Table {
  return table<Row>(
    [
      kernelTimeColumn('Time'),
      shareColumn('Share', 'share', (row) => (allNs > 0 ? row.kernelTimeNs / allNs : undefined)),
      ifAny(
        rows,
        durationColumn('Memcpy, memset', 'memory_time_ns', (row) => row.memoryTimeNs),
      ),
      ...rateColumns(rows),
      label,
    ],
    rows,
    { shownRows: SHOWN_NAMES },
  );
}

function operatorTables({ operators, operatorTotals }: OperatorKeys): Table[] {
  if (!operatorTotals) return [shapesTable(operators)];
  const { byName, byCategory, kernelTimeNs } = operatorTotals;
  return [
    shapesTable(operators),
    totalsTable(
      byName,
      kernelTimeNs,
      textColumn('Operator, all shapes', 'name', (row) => row.name),
    ),
    totalsTable(
      byCategory,
      kernelTimeNs,
      textColumn('Category', 'category', (row) => row.category),
    ),
  ];
}

function roofsSentence({ operators, operatorTotals }: OperatorKeys): string | undefined {
  const { peakFlopsPerSecond = {}, peakBytesPerSecond } = operatorTotals ?? {};
  if (operators.every(({ flopsPerSecond, bytesPerSecond }) => (flopsPerSecond ?? bytesPerSecond) === undefined))
    return undefined;
  if (operators.every(({ roof, isCached }) => !roof && !isCached) && !peakBytesPerSecond)
    return "The GPU's peaks are not known, so there are no roofs.";
  const roofs = unique(
    operators.flatMap(({ arithmetic, flopsPerSecond }) => (flopsPerSecond && arithmetic) || []),
  ).flatMap((arithmetic) => {
    const peak = peakFlopsPerSecond[arithmetic];
    return peak ? [`${formatLarge(peak).replace(/\D$/, ' $&')}FLOP/s in ${arithmetic}`] : [];
  });
  if (peakBytesPerSecond) roofs.push(`${formatBytes(peakBytesPerSecond)}/s from memory`);
  return roofs.length > 0 ? `The GPU's peak is ${listed(roofs, Infinity)}.` : undefined;
}

function operatorsFootnote(report: OperatorKeys): string | undefined {
  const { operators, operatorTotals } = report;
  if (operators.length === 0) return undefined;
  if (!operatorTotals)
    return 'This profile has no record of operators, so these times are estimates from sampled host stacks, and have no shapes.';
  const { kernelTimeNs, outsideNs, omittedRows } = operatorTotals;
  const sentences = ["Time is that of an operator's own kernels."];
  if (operators.some(({ bytesPerSecond }) => bytesPerSecond)) sentences.push('~B/s counts each tensor once.');
  sentences.push(roofsSentence(report) ?? '');
  const isPyTorch = operators.some(({ name }) => name.startsWith('aten::'));
  if (operators.every(({ shapes }) => shapes === undefined))
    sentences.push(
      `No shapes were recorded, so there are no rates.${isPyTorch ? ' PyTorch records them with record_shapes=True.' : ''}`,
    );
  else if (operators.slice(0, SHOWN_SHAPES).some((row) => (row.flopsPerSecond ?? row.bytesPerSecond) === undefined))
    sentences.push('A row has no rates where the recorded inputs do not tell its work.');
  if (outsideNs > 0)
    sentences.push(
      `${formatShare(outsideNs / kernelTimeNs)} of kernel time is tied to no operator: it was launched outside them, or the profile lacks the call that launched or captured it.`,
    );
  if (omittedRows) sentences.push(`${formatCount(omittedRows)} cheaper rows are only in the totals.`);
  return sentences.filter(Boolean).join(' ');
}

export const operatorsSection = defineSection({
  heading: 'Operators',
  provides: {
    operators: async (scope) => {
      const summaries = (await operatorsIn(scope)).summaries();
      return summaries.length > 0 ? summaries : estimatedOperators(await scope.get('origins'));
    },
    operatorTotals: async (scope) => (await operatorsIn(scope)).totals(),
  },
  reads: ['operators', 'operatorTotals'],
  tables: operatorTables,
  whenEmpty:
    "No GPU work is tied to an operator. A recording of PyTorch has operators, and so has a trace of JAX, or of torch.profiler with the CPU's activity.",
  footnote: operatorsFootnote,
});
