/** Chrome traces: PyTorch's, JAX's, the OpenCL intercept layer's and our own. */

import { Tally } from '../../base/collections.ts';
import { counted, formatBytes, formatCount } from '../../base/format.ts';
import type { Importer } from '../importer.ts';
import type { InputFile } from '../input-file.ts';
import { kindsText, type Trace } from '../trace.ts';
import { TraceCollectives } from './collectives.ts';
import { Clock, type Dialect, numberIn, textIn } from './dialect.ts';
import { EventStream } from './event-stream.ts';
import { xlaEvents } from './jax.ts';
import { describeKinetoRun, kinetoEvents } from './kineto.ts';
import { interceptEvents } from './opencl-intercept.ts';
import { EventPairs } from './paired-events.ts';
import { TraceProcesses } from './processes.ts';
import { defaultThreading, readAhead, type Threading } from './read-ahead.ts';
import type { TraceEvent } from './trace-event.ts';

/** Flow arrows repeat what the events' correlation ids say. */
const FLOW_PHASES = new Set(['s', 't', 'f']);
const INSTANT_PHASES = new Set(['i', 'I', 'n', 'R']);
const OTHER_PHASES: Record<string, string> = { C: 'counter values', P: 'samples' };
/** PyTorch marks where its own recording starts and ends. */
const PROFILER_MARK = /^(Iteration Start: |Record Window End$)/;
const MOST_HELD_EVENTS = 10_000;

const isNested = (value: unknown): boolean => typeof value === 'object' && value !== null;

/** Only an event's arguments may hold lists and objects. */
function isPlain(event: TraceEvent): boolean {
  if (!isNested(event)) return false;
  const { name, cat, pid, tid, ts, dur, ph } = event;
  if (isNested(name) || isNested(cat) || isNested(ph)) return false;
  return !(isNested(pid) || isNested(tid) || isNested(ts) || isNested(dur));
}

class EventReader {
  readonly recognised = new Tally<string>();
  private readonly unknownCategories = new Tally<string>();
  /** The names of processes by pid, and of threads by "pid:tid". */
  private readonly names = new Map<string, string>();
  private readonly pairs = new EventPairs();
  /** What a start of 0 means shows only once the clock has seen other events. */
  private readonly startingAtZero: TraceEvent[] = [];
  private readonly clock: Clock;
  private readonly processes: TraceProcesses;
  private readonly dialects: Dialect[];
  private readonly collectives: TraceCollectives;
  private count = 0;

  constructor(private readonly trace: Trace) {
    this.clock = new Clock(trace);
    this.processes = new TraceProcesses(trace);
    this.collectives = new TraceCollectives(trace, this.clock, this.processes);
    this.dialects = [
      kinetoEvents(trace, this.clock, this.processes),
      xlaEvents(trace, this.clock, this.names),
      interceptEvents(trace, this.clock),
    ];
  }

  read(event: TraceEvent): void {
    this.count += 1;
    if (!isPlain(event)) {
      this.trace.skip('event', `number ${this.count}`);
      return;
    }
    if (!isNested(event.args)) event.args = undefined;
    const { ph = '' } = event;
    if (ph === 'X') {
      if (event.ts === 0 && this.startingAtZero.length < MOST_HELD_EVENTS) this.startingAtZero.push(event);
      else this.readComplete(event);
    } else if (EventPairs.isStartOrEnd(event)) {
      const complete = this.pairs.add(event);
      if (complete) this.readComplete(complete);
    } else if (ph === 'M') this.readMetadata(event);
    else if (INSTANT_PHASES.has(ph)) this.readInstant(event);
    else if (!FLOW_PHASES.has(ph))
      this.trace.leaveOut(Object.hasOwn(OTHER_PHASES, ph) ? OTHER_PHASES[ph] : 'events of other kinds');
  }

  async finish(): Promise<void> {
    const { trace, unknownCategories } = this;
    for (const event of this.startingAtZero) this.readComplete(event);
    for (const dialect of this.dialects) await dialect.finish?.();
    this.collectives.finish();
    this.processes.finish();
    trace.leaveOut('events with only a start or only an end', this.pairs.unpaired);
    if (unknownCategories.size > 0)
      trace.notice(
        'import-unknown-events',
        `${trace.path} has events of categories that hotwarp does not know: ${kindsText(unknownCategories)}. They are shown as ranges, and none counts as GPU work.`,
      );
  }

  private readComplete(event: TraceEvent): void {
    const name = String(event.name ?? '(unnamed)');
    const isAsynchronous = event.ph === 'b' || event.ph === 'S';
    const dialect = isAsynchronous ? undefined : this.dialects.find(({ read }) => read(event, name));
    if (dialect?.format === 'kineto') this.collectives.observe(event, name);
    if (dialect) this.recognised.add(dialect.format, 1);
    else {
      if (event.cat && !isAsynchronous) this.unknownCategories.add(String(event.cat), 1);
      this.addRange(event, name, isAsynchronous ? 'process' : 'thread');
    }
  }

  private readMetadata({ name, pid, tid, args }: TraceEvent): void {
    if (name === 'thread_name') this.names.set(`${pid}:${tid}`, textIn(args?.name));
    if (name !== 'process_name') return;
    this.names.set(`${pid}`, textIn(args?.name));
    // Our own export numbers its processes, and gives their ranks.
    const process = numberIn(args?.process);
    const rank = numberIn(args?.rank);
    if (process !== undefined && rank !== undefined) this.trace.describeProcess(this.trace.process(process), { rank });
  }

  private readInstant(event: TraceEvent): void {
    const name = String(event.name ?? '(unnamed)');
    if (name === '[memory]') this.trace.leaveOut('memory events');
    else if (!PROFILER_MARK.test(name)) this.addRange({ ...event, dur: 0 }, name, 'mark');
  }

  private addRange(event: TraceEvent, name: string, kind: string): void {
    this.trace.add('ranges', {
      process: this.processes.nearest(event),
      thread: numberIn(event.tid),
      name,
      kind,
      ...this.clock.intervalOf(event),
    });
  }
}

function noteEnding(trace: Trace, { isCutOff, excess }: EventStream): void {
  if (isCutOff) trace.notice('import-cut-off', `${trace.path} is cut off. All of its complete events were read.`);
  if (!excess) return;
  const { offset, bytes, events } = excess;
  const cause =
    events > 0 ? ` They hold about ${counted(events, 'event')}: two programs may have written to one file.` : '';
  trace.notice(
    'import-text-after-end',
    `${trace.path} ends at byte ${formatCount(offset)}, and the ${formatBytes(bytes)} after that were not read.${cause}`,
  );
}

export async function readChromeTrace(file: InputFile, trace: Trace, threading: Threading): Promise<string> {
  const reader = new EventReader(trace);
  const stream = new EventStream((offset) => trace.skip('event', `byte ${offset}`));
  let isDescribed = false;
  for await (const events of stream.read(readAhead(file.utf8(), threading))) {
    if (!isDescribed) describeKinetoRun(trace, stream.metadata);
    isDescribed = true;
    for (const event of events) reader.read(event);
    await trace.pause();
  }
  describeKinetoRun(trace, stream.metadata);
  await reader.finish();
  noteEnding(trace, stream);
  return reader.recognised.largest() ?? ('schemaVersion' in stream.metadata ? 'kineto' : 'chrome');
}

export const chromeTrace: Importer = {
  title: 'a Chrome trace',
  detect: (head) =>
    /"traceEvents"\s*:\s*\[|^\s*\{\s*"schemaVersion"/.test(head) || (/^\[\s*\{/m.test(head) && /"ph"\s*:/.test(head)),
  read: ({ file }, trace) => readChromeTrace(file, trace, defaultThreading()),
};
