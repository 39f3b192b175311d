/** A Chrome trace in the shape of PyTorch's, so that Perfetto, tools made for PyTorch and hotwarp all read it. */

import { getOrCreate } from '../../model/collections.ts';
import type { EventSource, WorkEvent } from '../../model/events.ts';
import type { ProfileFacts } from '../../model/manifest.ts';
import { safeJson } from '../../model/text.ts';
import { baseName } from '../../model/units.ts';
import { EventWriter } from './event-writer.ts';

/** Rows of hosts and GPUs share one kind of number, and real process ids repeat across hosts. */
const FIRST_GPU_ROW = 1_000_000;
const DEVICES_PER_PROCESS = 1000;

function hostRow(process = 0): number {
  return process + 1;
}

async function* eventBytes({ processes, devices }: ProfileFacts, source: EventSource): AsyncGenerator<Uint8Array> {
  const writer = new EventWriter();
  const labelOf = (index: number): string => {
    const { rank, command, pid } = processes[index] ?? { command: [] };
    return rank === undefined ? `${baseName(command[0] ?? 'process')} ${pid || ''}`.trim() : `rank ${rank}`;
  };
  for (const index of processes.keys()) writer.rowName(hostRow(index), labelOf(index));
  yield writer.buffer.take();

  const namedStreams = new Map<number, Set<number>>();
  const namedRow = ({ process = 0, device = 0, stream = 0 }: WorkEvent): number => {
    const pid = FIRST_GPU_ROW + process * DEVICES_PER_PROCESS + device;
    const streams = getOrCreate(namedStreams, pid, () => new Set());
    if (streams.has(stream)) return pid;
    streams.add(stream);
    writer.rowName(pid, `${devices[device]?.name ?? 'GPU'} for ${labelOf(process)}`);
    writer.rowName(pid, `${devices[device]?.api === 'opencl' ? 'queue' : 'stream'} ${stream}`, stream);
    return pid;
  };
  for await (const batch of source.work()) {
    for (const work of batch) writer.work(work, namedRow(work));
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
  const deviceProperties = facts.devices.map(({ name, api, smCount, computeMajor, computeMinor, memoryBytes }, id) => ({
    id,
    name,
    api,
    numSms: smCount,
    computeMajor,
    computeMinor,
    totalGlobalMem: memoryBytes,
  }));
  const heading = JSON.stringify({ schemaVersion: 1, displayTimeUnit: 'ns', deviceProperties }).slice(0, -1);
  yield `${safeJson(heading)},"baseTimeNanoseconds":${BigInt(facts.originEpochNs ?? 0)},"traceEvents":[`;
  let isFirst = true;
  for await (const bytes of eventBytes(facts, source)) {
    if (bytes.length === 0) continue;
    yield isFirst ? bytes.subarray(','.length) : bytes;
    isFirst = false;
  }
  yield '\n]}\n';
}
