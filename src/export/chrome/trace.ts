/** A Chrome trace in the shape of PyTorch's, so that Perfetto, tools made for PyTorch and hotwarp all read it. */

import { getOrCreate, unique } from '../../base/collections.ts';
import { safeJson } from '../../base/escaping.ts';
import { baseName } from '../../base/format.ts';
import type { DeviceInfo } from '../../gpu/device.ts';
import { AMD_WAVEFRONT } from '../../import/chrome/kineto.ts';
import type { ProfileFacts } from '../../profile/manifest.ts';
import type { EventSource, WorkEvent } from '../events.ts';
import { EventWriter } from './event-writer.ts';

/** Rows of hosts and GPUs share one kind of number, and real process ids repeat across hosts. */
const FIRST_GPU_ROW = 1_000_000;
const DEVICES_PER_PROCESS = 1000;

function hostRow(process = 0): number {
  return process + 1;
}

/** GPUs keep their own numbers, unless two share one, as those of different hosts do. */
function gpuNumbers(devices: DeviceInfo[]): number[] {
  const ordinals = devices.map(({ ordinal }) => ordinal);
  return unique(ordinals).length === ordinals.length ? ordinals : [...devices.keys()];
}

async function* eventBytes({ processes, devices }: ProfileFacts, source: EventSource): AsyncGenerator<Uint8Array> {
  const writer = new EventWriter();
  const labelOf = (index: number): string => {
    const { rank, command, pid } = processes[index] ?? { command: [] };
    return rank === undefined ? `${baseName(command[0] ?? 'process')} ${pid || ''}`.trim() : `rank ${rank}`;
  };
  for (const index of processes.keys())
    writer.rowName(hostRow(index), { name: labelOf(index), process: index, rank: processes[index].rank });
  yield writer.buffer.take();

  const numbers = gpuNumbers(devices);
  const namedStreams = new Map<number, Set<number>>();
  const namedRow = ({ process = 0, device = 0, stream = 0 }: WorkEvent): number => {
    const pid = FIRST_GPU_ROW + process * DEVICES_PER_PROCESS + device;
    const streams = getOrCreate(namedStreams, pid, () => new Set());
    if (streams.has(stream)) return pid;
    streams.add(stream);
    writer.rowName(pid, { name: `${devices[device]?.name ?? 'GPU'} for ${labelOf(process)}` });
    writer.rowName(pid, { name: `${devices[device]?.api === 'opencl' ? 'queue' : 'stream'} ${stream}` }, stream);
    return pid;
  };
  for await (const batch of source.work({ withGraphRuns: true })) {
    for (const work of batch) writer.work(work, namedRow(work), numbers[work.device ?? 0] ?? 0);
    yield writer.buffer.take();
  }
  for await (const batch of source.calls()) {
    for (const call of batch) writer.call(call, hostRow(call.process));
    yield writer.buffer.take();
  }
  for await (const batch of source.ranges()) {
    for (const range of batch) writer.range(range, hostRow(range.process));
    yield writer.buffer.take();
  }
}

export async function* chromeTraceText(facts: ProfileFacts, source: EventSource): AsyncGenerator<string | Uint8Array> {
  const numbers = gpuNumbers(facts.devices);
  const deviceProperties = facts.devices.map(
    ({ name, api, smCount, computeMajor, computeMinor, memoryBytes, isAmd }, index) => ({
      id: numbers[index],
      warpSize: isAmd ? AMD_WAVEFRONT : undefined,
      name,
      api,
      numSms: smCount,
      computeMajor,
      computeMinor,
      totalGlobalMem: memoryBytes,
    }),
  );
  const metadata = JSON.stringify({ schemaVersion: 1, displayTimeUnit: 'ns', deviceProperties }).slice(0, -1);
  yield `${safeJson(metadata)},"baseTimeNanoseconds":${BigInt(facts.originEpochNs ?? 0)},"traceEvents":[`;
  let isFirst = true;
  for await (const bytes of eventBytes(facts, source)) {
    if (bytes.length === 0) continue;
    yield isFirst ? bytes.subarray(','.length) : bytes;
    isFirst = false;
  }
  yield '\n]}\n';
}
