/** A Chrome trace in the shape of PyTorch's, so that Perfetto, tools made for PyTorch and hotwarp all read it. */

import { getOrCreate } from '../../model/collections.ts';
import type { CallEvent, EventSource, WorkEvent } from '../../model/events.ts';
import type { ProfileFacts } from '../../model/manifest.ts';
import type { Row } from '../../model/tables.ts';
import { safeJson } from '../../model/text.ts';
import { baseName } from '../../model/units.ts';
import { memoryKindLabel } from '../gpu-work.ts';
import { remembering } from '../remembering.ts';

/** Rows of hosts and GPUs share one kind of number, and real process ids repeat across hosts. */
const FIRST_GPU_ROW = 1_000_000;
const DEVICES_PER_PROCESS = 1000;

const QUEUING_CALLS = /launch|copy|fill/;

/*
 * Events are put together as text, since an object for each and JSON.stringify take several times as long. Each
 * starts with the comma that parts it from the one before.
 */

const quoted = remembering((text) => safeJson(JSON.stringify(text)));

function textMember(key: string, text: string | undefined): string {
  return text === undefined ? '' : `,"${key}":${quoted(text)}`;
}

function numberMember(key: string, value: number | undefined): string {
  return value === undefined ? '' : `,"${key}":${value}`;
}

function sizesMember(key: string, x?: number, y?: number, z?: number): string {
  return x ? `,"${key}":[${x},${y ?? null},${z ?? null}]` : numberMember(key, x);
}

/** In microseconds. An event that lacks either time has 0 for both. */
function timesOf(startNs: number | undefined, durationNs: number | undefined): { ts: string; dur: string } {
  if (startNs === undefined || durationNs === undefined) return { ts: '0', dur: '0' };
  return { ts: String(startNs / 1000), dur: String(durationNs / 1000) };
}

function rowName(pid: number, name: string, tid?: number): string {
  const kind = tid === undefined ? 'process_name' : 'thread_name';
  return `,\n{"ph":"M","name":"${kind}","pid":${pid}${numberMember('tid', tid)},"args":{"name":${quoted(name)}}}`;
}

/** One end of the arrow from a call to its work: "s" at the start, and "f" at the finish. */
function arrow(end: 's' | 'f', { process = 0, correlation }: Row<'calls'>, place: string): string {
  if (!correlation) return '';
  const id = process * 2 ** 32 + correlation;
  return `,\n{"ph":"${end}","cat":"ac2g","name":"ac2g","id":${id},${place}${end === 'f' ? ',"bp":"e"' : ''}}`;
}

function identityOf({ of, name, kind, source_memory, target_memory }: WorkEvent): string {
  if (of === 'kernels') return `"cat":"kernel"${textMember('name', name)}`;
  if (of === 'fills') return '"cat":"gpu_memset","name":"Memset (Device)"';
  const memories = `${memoryKindLabel(source_memory) ?? 'Unknown'} -> ${memoryKindLabel(target_memory) ?? 'Unknown'}`;
  return `"cat":"gpu_memcpy"${textMember('name', `Memcpy ${kind} (${memories})`)}`;
}

function detailsOf(work: WorkEvent): string {
  if (work.of !== 'kernels') return numberMember('bytes', work.bytes);
  const { static_shared_bytes: staticBytes, dynamic_shared_bytes: dynamicBytes = 0 } = work;
  return (
    sizesMember('grid', work.grid_x, work.grid_y, work.grid_z) +
    sizesMember('block', work.block_x, work.block_y, work.block_z) +
    numberMember('registers per thread', work.registers) +
    numberMember('shared memory', staticBytes === undefined ? undefined : staticBytes + dynamicBytes) +
    (work.disturbed ? ',"disturbed":true' : '')
  );
}

function workText(work: WorkEvent, pid: number): string {
  const { process = 0, device = 0, stream = 0, context, correlation, called_ns: calledNs } = work;
  const { ts, dur } = timesOf(work.start_ns ?? calledNs, work.duration_ns);
  const place = `"pid":${pid},"tid":${stream},"ts":${ts}`;
  const args = `"process":${process},"device":${device}${numberMember('context', context)},"stream":${stream}${numberMember('correlation', correlation)}`;
  const event = `,\n{"ph":"X",${identityOf(work)},${place},"dur":${dur},"args":{${args}${detailsOf(work)}}}`;
  return calledNs === undefined ? event : event + arrow('f', work, place);
}

function callText(call: CallEvent): string {
  const { process = 0, thread = 0, name, correlation, error, kind = '' } = call;
  const { ts, dur } = timesOf(call.start_ns, call.duration_ns);
  const place = `"pid":${process + 1},"tid":${thread},"ts":${ts}`;
  const args = `"process":${process}${numberMember('correlation', correlation)}${textMember('error', error)}`;
  const event = `,\n{"ph":"X","cat":"cuda_runtime"${textMember('name', name)},${place},"dur":${dur},"args":{${args}}}`;
  return QUEUING_CALLS.test(kind) ? event + arrow('s', call, place) : event;
}

function rangeText(range: Row<'ranges'>): string {
  const { process = 0, thread = 0, name, domain, kind } = range;
  const { ts, dur } = timesOf(range.start_ns, range.duration_ns);
  const identity = `"ph":"${kind === 'mark' ? 'i' : 'X'}","cat":"${domain === 'operator' ? 'cpu_op' : 'user_annotation'}"`;
  const place = `"pid":${process + 1},"tid":${thread},"ts":${ts}`;
  return `,\n{${identity}${textMember('name', name)},${place},"dur":${dur},"args":{"process":${process}${textMember('domain', domain)}}}`;
}

async function* eventTexts({ processes, devices }: ProfileFacts, source: EventSource): AsyncGenerator<string> {
  const labelOf = (index: number): string => {
    const { rank, command, pid } = processes[index] ?? { command: [] };
    return rank === undefined ? `${baseName(command[0] ?? 'process')} ${pid || ''}`.trim() : `rank ${rank}`;
  };
  yield processes.map((_, index) => rowName(index + 1, labelOf(index))).join('');

  const namedStreams = new Map<number, Set<number>>();
  const withRowNames = (work: WorkEvent): string => {
    const { process = 0, device = 0, stream = 0 } = work;
    const pid = FIRST_GPU_ROW + process * DEVICES_PER_PROCESS + device;
    const streams = getOrCreate(namedStreams, pid, () => new Set());
    if (streams.has(stream)) return workText(work, pid);
    streams.add(stream);
    const queue = devices[device]?.api === 'opencl' ? 'queue' : 'stream';
    const gpu = `${devices[device]?.name ?? 'GPU'} for ${labelOf(process)}`;
    return rowName(pid, gpu) + rowName(pid, `${queue} ${stream}`, stream) + workText(work, pid);
  };
  for await (const batch of source.work()) yield batch.map(withRowNames).join('');
  for await (const batch of source.calls()) yield batch.map(callText).join('');
  for await (const batch of source.ranges()) yield batch.map(rangeText).join('');
}

export async function* chromeTraceText(facts: ProfileFacts, source: EventSource): AsyncGenerator<string> {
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
  for await (const text of eventTexts(facts, source)) {
    if (text === '') continue;
    yield isFirst ? text.slice(','.length) : text;
    isFirst = false;
  }
  yield '\n]}\n';
}
