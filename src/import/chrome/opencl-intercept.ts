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

export function interceptEvents(trace: Trace, clock: Clock): Dialect {
  function read(event: TraceEvent, fullName: string): boolean {
    const { args = {}, pid, tid, cat } = event;
    const stage = STAGE.exec(fullName)?.[1];
    // A queue's row is a negative number, a fraction or, with one row for each kernel, a name.
    const isCommand =
      'id' in args &&
      (stage !== undefined || (typeof tid === 'number' ? tid < 0 || !Number.isInteger(tid) : !/^\d+$/.test(tid ?? '')));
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
    const stream = typeof tid === 'number' ? (tid < 0 ? -tid : numberIn(String(tid).split('.')[1])) : undefined;
    const work = { ...common, device: trace.device(), stream, bytes: numberIn(/(?<!\d)(\d+) bytes/.exec(name)?.[1]) };
    const kind = TRANSFERS.find(([pattern]) => pattern.test(name))?.[1];
    const [global, local] = ['GWS', 'LWS'].map((key) =>
      dimensionsIn(new RegExp(`${key}\\[([^[\\]]*)\\]`).exec(name)?.[1]),
    );
    if (kind) trace.add('copies', { ...work, kind });
    else if (/^clEnqueue(SVM)?(Mem)?(Fill|set)/.test(name)) trace.add('fills', work);
    else if (!name.startsWith('clEnqueue'))
      trace.kernel(name.replace(/ ?(SIMD\d|GW[SO]\[|LWS\[).*/, ''), {
        ...work,
        ...shapeOf(undefined, local),
        global_x: global?.[0],
        global_y: global && (global[1] ?? 1),
        global_z: global && (global[2] ?? 1),
      });
    return true;
  }
  return { format: 'opencl-intercept', read };
}
