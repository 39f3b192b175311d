/** The tables of devices, memory, ranks and phases. */

import { formatDuration, listed } from '../../base/format.ts';
import { type Table, table } from '../../base/table.ts';
import { copyKindText } from '../kernels/sections.ts';
import type { MemoryUse, UnfreedMemory, UnifiedMemoryTotal } from '../memory/types.ts';
import { bytesColumn, countColumn, durationColumn, shareColumn, siteColumns, textColumn } from '../report/columns.ts';
import { type ShownDevice, shownDevices } from '../report/run-figures.ts';
import type { Report } from '../report/types.ts';
import type { JobReport, Phase, RankReport } from './types.ts';

const BARS = ' ▁▂▃▄▅▆▇█';

export function devicesTable(report: Report): Table {
  const devices = shownDevices(report);
  const hasHosts = devices.some(({ host }) => host !== devices[0].host);
  return table<ShownDevice>(
    [
      { title: 'Device', key: 'ordinal', value: (device) => device.ordinal },
      durationColumn('Busy', 'busy_ns', (device) => device.busyNs),
      shareColumn('Share', 'busy_share', (device) => device.busyShare),
      shareColumn('By NVML', 'utilization', ({ state }) => state?.meanUtilization),
      {
        title: 'Clock, MHz',
        value: ({ state }) => state?.lowestSmClockMhz && `${state.lowestSmClockMhz}–${state.highestSmClockMhz}`,
      },
      {
        title: 'Power',
        key: 'mean_power_w',
        value: ({ state }) => state?.meanPowerW,
        format: (watts) => `${Math.round(watts)} W`,
      },
      { title: '°C', key: 'highest_celsius', value: ({ state }) => state?.highestCelsius },
      shareColumn('Throttled', 'throttled_share', ({ state }) => state?.throttledShare),
      textColumn('Name', undefined, ({ name, host }) => (hasHosts ? `${host}: ${name}` : name)),
      { key: 'host', value: (device) => device.host },
      { key: 'name', value: (device) => device.name },
    ],
    devices,
  );
}

export function unifiedKindText({ kind }: UnifiedMemoryTotal): string {
  return /to/.test(kind) ? copyKindText({ kind, count: 0 }) : kind;
}

export function memoryTables({ memory, devices }: Report): Table[] {
  const bars = ({ history, peakBytes }: MemoryUse): string =>
    history.map((bytes) => BARS[Math.ceil((8 * bytes) / (peakBytes || 1))]).join('');
  return [
    table<MemoryUse>(
      [
        bytesColumn('Peak', 'peak_bytes', (use) => use.peakBytes),
        durationColumn('At', 'peak_at_ns', (use) => use.peakAtNs),
        countColumn('Allocations', 'allocations', (use) => use.allocations),
        bytesColumn('Not freed', 'unfreed_bytes', (use) => use.unfreedBytes),
        { title: 'Process', key: 'pid', value: (use) => use.pid },
        { title: 'Device', key: 'device', value: (use) => devices[use.device ?? -1]?.ordinal },
        textColumn('Memory', 'kind', (use) => use.kind),
        textColumn('Over time', undefined, bars),
      ],
      memory.use,
    ),
    table<UnfreedMemory>(
      [
        bytesColumn('Not freed', 'bytes', (row) => row.bytes),
        countColumn('Allocations', 'allocations', (row) => row.allocations),
        textColumn('Memory', 'kind', (row) => row.kind),
        ...siteColumns('Allocated in'),
      ],
      memory.unfreed,
    ),
    table<UnifiedMemoryTotal>(
      [
        durationColumn('Time', 'total_ns', (row) => row.totalNs),
        countColumn('Count', 'count', (row) => row.count),
        bytesColumn('Bytes', 'bytes', (row) => row.bytes),
        textColumn('Unified memory', 'kind', unifiedKindText),
      ],
      memory.unified,
    ),
  ];
}

export function ranksTable({ job }: Report): Table {
  return table<RankReport>(
    [
      { title: 'Rank', key: 'rank', value: (rank) => rank.rank },
      { title: 'Process', key: 'pid', value: (rank) => rank.pid },
      countColumn('Kernels', 'kernel_launches', (rank) => rank.kernelLaunches),
      durationColumn('Compute', 'compute_ns', (rank) => rank.computeNs),
      durationColumn('Communication', 'communication_ns', (rank) => rank.communicationNs),
      durationColumn('Waiting', 'waiting_ns', (rank) => rank.waitingNs),
      countColumn('Samples', 'samples', (rank) => rank.samples),
      textColumn('Host', undefined, ({ host, isStraggler }) => (isStraggler ? `${host}  ← straggler` : host)),
      { key: 'host', value: (rank) => rank.host },
      { key: 'straggler', value: (rank) => rank.isStraggler },
    ],
    job?.ranks ?? [],
  );
}

export function rankName({ rank, pid }: { rank?: number; pid: number }): string {
  return rank === undefined ? `process ${pid}` : `rank ${rank}`;
}

export function stragglerText({ straggler, unjudged, ranks, missingRanks }: JobReport): string {
  if (unjudged === 'one-rank') return 'a straggler cannot be judged from one rank';
  if (unjudged) return 'a straggler cannot be judged: no collectives are recorded';
  if (!straggler) return missingRanks.length > 0 ? `no straggler among these ${ranks.length}` : 'no straggler';
  const delay = formatDuration(straggler.delayNs);
  if (straggler.basis === 'ending') return `${rankName(straggler)} finishes about ${delay} after the others`;
  const other = ranks.length === 2 && ranks.find(({ isStraggler }) => !isStraggler);
  return `${rankName(straggler)} holds ${other ? rankName(other) : 'the others'} up by about ${delay}`;
}

/** Which rank computes longest, and in which kernel most of all. */
export function busiestText({ job, kernels }: Report): string | undefined {
  if (!job?.busiest) return undefined;
  const [first] = job.busiest.kernels;
  const kernel = first && (kernels.find(({ name }) => name === first.name)?.shortName ?? first.name);
  return `${rankName(job.busiest)} computes ${formatDuration(job.busiest.extraNs)} longer${kernel ? `, most of all in ${kernel}` : ''}`;
}

export function rankSentences(report: Report): string[] {
  const texts = [report.job && stragglerText(report.job), busiestText(report)];
  return texts.flatMap((text) => (text ? `${text[0].toUpperCase()}${text.slice(1)}.` : []));
}

export function phasesTable({ phases, kernels }: Report): Table {
  const shortNameOf = (name: string): string => kernels.find((kernel) => kernel.name === name)?.shortName ?? name;
  return table<Phase>(
    [
      durationColumn('From', 'start_ns', (phase) => phase.startNs),
      durationColumn('Length', 'duration_ns', (phase) => phase.durationNs),
      countColumn('Kernels', 'kernel_launches', (phase) => phase.kernelLaunches),
      durationColumn('Kernel time', 'kernel_time_ns', (phase) => phase.kernelTimeNs),
      durationColumn('Compiling', 'compilation_ns', (phase) => phase.compilationNs),
      ...(phases.some(({ overheadNs }) => overheadNs)
        ? [{ title: 'Overhead', value: (phase: Phase) => phase.overheadNs, format: formatDuration }]
        : []),
      textColumn('Phase', undefined, ({ name, autotuned }) =>
        autotuned ? `${name}, autotuning ${listed(autotuned.map(shortNameOf))}` : name,
      ),
      { key: 'phase', value: (phase) => phase.name },
      { key: 'overhead_ns', value: (phase) => phase.overheadNs },
    ],
    phases,
  );
}
