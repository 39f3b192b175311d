/** The events of the Intercept Layer for OpenCL Applications. */

import { dimensionsIn } from '../text-table.ts';
import { shapeOf, type Trace } from '../trace.ts';
import { type Clock, type Dialect, numberIn } from './dialect.ts';
import type { TraceEvent } from './trace-event.ts';

const TRANSFERS: [RegExp, string][] = [
  [/^clEnqueueWrite/, 'HtoD'],
  [/^clEnqueueRead/, 'DtoH'],
  [/^clEnqueueCopy/, 'DtoD'],
  [/^clEnqueue(SVM)?Map/, 'map'],
  [/^clEnqueue(SVM)?Unmap/, 'unmap'],
  [/^clEnqueue(SVM)?Migrate/, 'migrate'],
  [/^clEnqueue(SVM)?Memcpy/, 'unknown'],
];
const STAGE = / \((Queued|Submitted|Execution)\)$/;

/** A queue's row is a negative number, a fraction or, with one row for each kernel, a name. */
function isQueueRow(tid: TraceEvent['tid']): boolean {
  return typeof tid === 'number' ? tid < 0 || !Number.isInteger(tid) : !/^\d+$/.test(tid ?? '');
}

/** Queue 2 has the row -2, or a row such as 500.2. */
function queueOf(tid: TraceEvent['tid']): number | undefined {
  if (typeof tid !== 'number') return undefined;
  return tid < 0 ? -tid : numberIn(String(tid).split('.')[1]);
}

export function interceptEvents(trace: Trace, clock: Clock): Dialect {
  function read(event: TraceEvent, fullName: string): boolean {
    const { args = {}, pid, tid, cat } = event;
    const stage = STAGE.exec(fullName)?.[1];
    const isCommand = 'id' in args && (stage !== undefined || isQueueRow(tid));
    if (cat || (!isCommand && !/^cl[A-Z]/.test(fullName))) return false;
    if (stage && stage !== 'Execution') return true;

    const common = {
      process: trace.process(numberIn(pid)),
      correlation: 'id' in args ? (numberIn(args.id) ?? NaN) + 1 : undefined,
      ...clock.intervalOf(event),
    };
    const name = fullName.replace(STAGE, '');
    if (!isCommand) {
      trace.call(name.replace(/\(.*/s, ''), { ...common, thread: numberIn(tid) });
      return true;
    }
    trace.describeDevice(0, { api: 'opencl', name: 'OpenCL device' });
    const stream = queueOf(tid);
    const work = { ...common, device: trace.device(), stream, bytes: numberIn(/(?<!\d)(\d+) bytes/.exec(name)?.[1]) };
    const kind = TRANSFERS.find(([pattern]) => pattern.test(name))?.[1];
    const [globalSize, localSize] = ['GWS', 'LWS'].map((key) =>
      dimensionsIn(new RegExp(`${key}\\[([^[\\]]*)\\]`).exec(name)?.[1]),
    );
    if (kind) trace.add('copies', { ...work, kind });
    else if (/^clEnqueue(SVM)?(Mem)?(Fill|set)/.test(name)) trace.add('fills', work);
    else if (!name.startsWith('clEnqueue'))
      trace.kernel(name.replace(/ ?(SIMD\d|GW[SO]\[|LWS\[).*/, ''), {
        ...work,
        ...shapeOf(undefined, localSize),
        global_x: globalSize?.[0],
        global_y: globalSize ? (globalSize[1] ?? 1) : undefined,
        global_z: globalSize ? (globalSize[2] ?? 1) : undefined,
      });
    return true;
  }
  return { format: 'opencl-intercept', read };
}
