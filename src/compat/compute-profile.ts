/** Writes the logs of the command-line profiler, one for each context. */

import { closeSync, openSync, writeFileSync } from 'node:fs';
import { getOrCreate, unique } from '../base/collections.ts';
import { csvCell, printable } from '../base/escaping.ts';
import type { EventSource, WorkEvent } from '../export/events.ts';
import type { DeviceInfo, GpuApi } from '../gpu/device.ts';
import { NAMED_METRICS } from '../gpu/named-metrics.ts';
import { occupancyOf } from '../gpu/occupancy.ts';
import { type LegacyConfig, OPTION_COLUMNS } from '../import/compute-profile/config.ts';
import type { ProfileFacts } from '../profile/manifest.ts';

export interface LegacyLogOptions {
  config: LegacyConfig;
  isCsv: boolean;
  /** `context` counts each API's from 0. */
  pathOf: (api: GpuApi, context: number) => string;
  /** These go at the top of each log. */
  warnings: string[];
}

type Values = Record<string, string | number | undefined>;

const ALL_COLUMNS = unique(Object.values(OPTION_COLUMNS).flat());
const DIRECTIONS: Record<string, number> = { HtoD: 1, DtoH: 2 };
const HOST_MEMORY_TYPES: Record<string, number> = { pageable: 0, pinned: 1 };
const microsecondsText = (ns: number | undefined): string | undefined =>
  ns === undefined ? undefined : (ns / 1000).toFixed(3);

function columnsOf({ columns, counters }: LegacyConfig): string[] {
  const asked = (pattern: RegExp): string[] =>
    ALL_COLUMNS.filter((column) => columns.includes(column) && pattern.test(column));
  return [
    ...asked(/timestamp$/),
    'method',
    'gputime',
    'cputime',
    ...asked(/size[XYZ]$|per/),
    'occupancy',
    ...asked(/^streamid/),
    ...counters,
    ...asked(/^memtransfer/),
  ];
}

function kernelValues(work: WorkEvent, device: DeviceInfo | undefined): Values {
  const {
    registers,
    static_shared_bytes: staticBytes,
    dynamic_shared_bytes: dynamicBytes,
    block_x = 0,
    block_y = 1,
    block_z = 1,
  } = work;
  const resources = {
    threads: block_x * block_y * block_z,
    registers: registers ?? 0,
    sharedBytes: (staticBytes ?? 0) + (dynamicBytes ?? 0),
  };
  const sizes = (['x', 'y', 'z'] as const).flatMap((axis) => [
    ...['gridsize', 'ndrangesize'].map((key) => [key + axis.toUpperCase(), work[`grid_${axis}`]]),
    ...['threadblocksize', 'workgroupsize'].map((key) => [key + axis.toUpperCase(), work[`block_${axis}`]]),
  ]);
  const counters = (work.metrics ?? []).map((metric, index) => {
    const value = work.amounts?.[index] ?? 0;
    const terms = NAMED_METRICS.get(metric)?.terms ?? {};
    return [
      metric,
      Object.keys(terms).every((counter) => counter.endsWith('.sum')) ? Math.round(value) : value.toFixed(3),
    ];
  });
  return {
    method: work.symbol,
    ...Object.fromEntries([...sizes, ...counters]),
    dynsmemperblock: dynamicBytes,
    stasmemperblock: staticBytes,
    stapmemperworkgroup: staticBytes,
    regperthread: registers,
    regperworkitem: registers,
    occupancy: device ? occupancyOf(resources, device)?.theoretical.toFixed(3) : undefined,
  };
}

function valuesOf(work: WorkEvent, { devices, originEpochNs = '0' }: ProfileFacts): Values {
  const { kind = '', duration_ns: durationNs = 0 } = work;
  // A launch that was replayed for its counters has no start of its own.
  const startNs = work.start_ns ?? work.called_ns;
  const stamp = (afterNs: number): string | undefined =>
    startNs === undefined ? undefined : (BigInt(originEpochNs) + BigInt(startNs + afterNs)).toString(16);
  const hostMemory = kind === 'HtoD' ? work.source_memory : work.target_memory;
  const transfer = {
    method: work.of === 'fills' ? 'memset' : `memcpy${/^.to.$/.test(kind) ? kind : ''}`,
    memtransfersize: work.bytes,
    memtransferdir: DIRECTIONS[kind],
    memtransferhostmemtype: HOST_MEMORY_TYPES[hostMemory ?? ''],
  };
  return {
    timestamp: microsecondsText(work.called_ns ?? startNs),
    gpustarttimestamp: stamp(0),
    gpuendtimestamp: stamp(durationNs),
    gputime: microsecondsText(durationNs),
    cputime: microsecondsText(work.call_duration_ns ?? 0),
    streamid: work.stream,
    ...(work.of === 'kernels' ? kernelValues(work, devices[work.device ?? -1]) : transfer),
  };
}

function headingOf(
  device: DeviceInfo,
  context: number,
  columns: string[],
  { isCsv, warnings }: LegacyLogOptions,
): string {
  const prefix = device.api === 'opencl' ? 'OPENCL' : 'CUDA';
  const lines = [
    ...warnings.map((warning) => `NV_Warning: ${printable(warning)}`),
    `# ${prefix}_PROFILE_LOG_VERSION 2.0`,
    `# ${prefix}_DEVICE ${device.ordinal} ${printable(device.name)}`,
    `# ${prefix}_CONTEXT ${context + 1}`,
    ...(isCsv ? [`# ${prefix}_PROFILE_CSV 1`] : []),
    ...columns.flatMap((name) =>
      NAMED_METRICS.get(name)?.isApproximate
        ? [`# APPROXIMATION ${name}: ${NAMED_METRICS.get(name)?.description}`]
        : [],
    ),
    columns.join(','),
  ];
  return `${lines.join('\n')}\n`;
}

function rowOf(values: Values, columns: string[], isCsv: boolean): string {
  if (isCsv)
    return `${columns
      .map((name) => csvCell(values[name]))
      .join(',')
      .replace(/(?<!,),+$/, '')}\n`;
  return `${columns.map((name) => (values[name] === undefined ? '' : `${name}=[ ${printable(String(values[name]))} ] `)).join('')}\n`;
}

export async function writeLegacyLogs(
  facts: ProfileFacts,
  source: EventSource,
  options: LegacyLogOptions,
): Promise<string[]> {
  const columns = columnsOf(options.config);
  const descriptors = new Map<string, number>();
  const logs = new Map<string, { descriptor: number; api: GpuApi }>();
  const logOf = (deviceIndex: number, context?: number): number =>
    getOrCreate(logs, `${deviceIndex}:${context}`, () => {
      const device = facts.devices[deviceIndex];
      const contextNumber = [...logs.values()].filter(({ api }) => api === device.api).length;
      const path = options.pathOf(device.api, contextNumber);
      const isNew = !descriptors.has(path);
      const descriptor = getOrCreate(descriptors, path, () => openSync(path, 'w'));
      if (isNew) writeFileSync(descriptor, headingOf(device, contextNumber, columns, options));
      return { descriptor, api: device.api };
    }).descriptor;
  try {
    for await (const batch of source.work({ withLogColumns: true })) {
      const texts = new Map<number, string[]>();
      for (const work of batch.filter(({ kind }) => kind !== 'map' && kind !== 'unmap'))
        getOrCreate(texts, logOf(work.device ?? 0, work.context), () => []).push(
          rowOf(valuesOf(work, facts), columns, options.isCsv),
        );
      for (const [descriptor, rows] of texts) writeFileSync(descriptor, rows.join(''));
    }
    if (descriptors.size === 0 && facts.devices.length > 0) logOf(0);
    return [...descriptors.keys()];
  } finally {
    for (const descriptor of descriptors.values()) closeSync(descriptor);
  }
}
