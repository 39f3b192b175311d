/** What `report --section` offers. */

import { formatShare } from '../../base/format.ts';
import type { Table } from '../../base/table.ts';
import { findingsTable } from '../advice/finding.ts';
import { linesTable } from '../attribution/lines-section.ts';
import { programsTable } from '../build/programs.ts';
import { apiTable } from '../calls/summaries.ts';
import { originTables } from '../host/origins.ts';
import { hostTables } from '../host/section.ts';
import { kernelsTable, limitersTable, metricsTable, variantsTable } from '../kernels/sections.ts';
import { memoryTables } from '../memory/allocations.ts';
import { copiesTable } from '../memory/transfers.ts';
import { rangesTable } from '../ranges/ranges.ts';
import { rankSentences, ranksTable } from '../ranks/section.ts';
import { devicesTable } from '../utilization/devices.ts';
import { gapTables } from '../utilization/gaps.ts';
import { phasesTable } from '../utilization/phases.ts';
import type { Report } from './types.ts';

export interface Section {
  heading: string;
  /** CSV holds the first. */
  tables: (report: Report) => Table[];
  /** What to say in place of an empty table. */
  whenEmpty: string;
  footnote?: (report: Report) => string | undefined;
}

const NOTABLE_LINE_SHARE = 0.05;

function originsFootnote({ origins }: Report): string | undefined {
  if (!origins) return undefined;
  const hint = origins.sites.some(({ line }) => line === undefined) ? ' Compile host code with -g to see lines.' : '';
  return `${formatShare(origins.knownShare)} of kernel time is tied to an operator or your code. Frequent calls are sampled.${hint}`;
}

export const SECTIONS: Record<string, Section> = {
  kernels: {
    heading: 'Kernels',
    tables: (report) => [kernelsTable(report)],
    whenEmpty: 'No kernels were recorded.',
    footnote: ({ kernels }) =>
      kernels.some(({ shapes = 1 }) => shapes > 1)
        ? '* The costliest of several launch shapes. --section variants has those that differ much.'
        : undefined,
  },
  variants: {
    heading: 'Launches that differ',
    tables: (report) => [variantsTable(report)],
    whenEmpty: "Each kernel's launches are alike.",
  },
  lines: {
    heading: 'Costly lines',
    tables: ({ kernels }) => [linesTable(kernels, NOTABLE_LINE_SHARE)],
    whenEmpty: 'No source lines were sampled.',
  },
  findings: { heading: 'Findings', tables: (report) => [findingsTable(report)], whenEmpty: 'There is no advice.' },
  limits: {
    heading: 'What bounds each kernel',
    tables: (report) => [limitersTable(report)],
    whenEmpty: 'No kernel has samples, counters or a launch shape.',
    footnote: () => 'Compute and memory are shares of peak, and Warps is occupancy. ~ is an estimate: --deep measures.',
  },
  metrics: {
    heading: 'Metrics',
    tables: (report) => [metricsTable(report)],
    whenEmpty: 'None were read. Record with --metrics.',
  },
  copies: {
    heading: 'Copies and fills',
    tables: (report) => [copiesTable(report)],
    whenEmpty: 'No copies or fills were recorded.',
  },
  api: { heading: 'API calls', tables: (report) => [apiTable(report)], whenEmpty: 'No API calls were recorded.' },
  ranges: {
    heading: 'Ranges',
    tables: (report) => [rangesTable(report)],
    whenEmpty: 'The program opened no NVTX ranges.',
  },
  origins: {
    heading: 'Where GPU work comes from',
    tables: originTables,
    whenEmpty: 'No call has a host stack.',
    footnote: originsFootnote,
  },
  gaps: {
    heading: 'Idle time',
    tables: gapTables,
    whenEmpty: 'No GPU was idle for a millisecond between two pieces of work.',
  },
  host: { heading: 'Host', tables: hostTables, whenEmpty: 'The host was not sampled.' },
  memory: { heading: 'Memory', tables: memoryTables, whenEmpty: 'No allocations were recorded.' },
  devices: { heading: 'Devices', tables: (report) => [devicesTable(report)], whenEmpty: 'No device was used.' },
  ranks: {
    heading: 'Ranks',
    tables: (report) => [ranksTable(report)],
    whenEmpty: 'At most one process launched kernels.',
    footnote: (report) =>
      `${rankSentences(report).join(' ')} Waiting is estimated: time in collectives beyond the rank with the least.`,
  },
  phases: {
    heading: 'Phases',
    tables: (report) => [phasesTable(report)],
    whenEmpty: 'Only a whole run with kernels has phases.',
  },
  programs: {
    heading: 'OpenCL programs',
    tables: (report) => [programsTable(report)],
    whenEmpty: 'No OpenCL program was built.',
    footnote: ({ programs }) =>
      programs.flatMap(({ log }, index) => (log ? [`Log of build ${index + 1}:\n${log}`] : [])).join('\n\n'),
  },
};
