/** The events of XLA's profiler, which JAX and TensorFlow use. */

import { directionIn, memoryKindIn } from '../gpu-work.ts';
import { dimensionsIn } from '../text-table.ts';
import { shapeOf, type Trace } from '../trace.ts';
import { type Clock, type Dialect, numberIn, textIn } from './dialect.ts';
import type { TraceEvent } from './trace-event.ts';
import { XlaOperators } from './xla-operators.ts';

const PYTHON_FRAME = /^\$(\S{1,1000}):(\d+) (.*)$/;

/** The host's row of a launch has the kernel's name, and not the call's. Undefined for an event that is no API call. */
function apiCallOf(name: string, correlation: number | undefined): string | undefined {
  if (/^(cu|cuda|hip)[A-Z]/.test(name)) return name;
  if (!correlation) return undefined;
  return /^Mem(cpy|set)/.test(name) ? `cu${name}` : 'cuLaunchKernel';
}

/** `names` has those of processes by pid, and of threads by "pid:tid". Such files name their rows first. */
export function xlaEvents(trace: Trace, clock: Clock, names: Map<string, string>): Dialect {
  const operators = new XlaOperators(trace);
  function read(event: TraceEvent, name: string): boolean {
    const { args = {}, pid, tid } = event;
    const processName = names.get(`${pid}`) ?? '';
    const threadName = names.get(`${pid}:${tid}`) ?? '';
    const details = textIn(args.kernel_details ?? args.memcpy_details ?? args.memset_details);
    const gpu = /\/device:GPU:(\d+)/.exec(processName)?.[1];
    if (!gpu && !details && !processName.includes('/host:')) return false;

    const field = (key: string): string | undefined => new RegExp(`\\b${key}:(\\S+)`).exec(details)?.[1];
    const common = {
      process: trace.process(),
      correlation: numberIn(args.correlation_id) || undefined,
      ...clock.intervalOf(event),
    };
    if (!gpu && (!details || processName.includes('/host:'))) {
      const call = apiCallOf(name, common.correlation);
      if (call) trace.call(call, { ...common, thread: numberIn(tid) });
      else if (name.startsWith('$')) {
        const [, file, line, frame = name.slice(1)] = PYTHON_FRAME.exec(name) ?? [];
        trace.hostCall({ ...common, thread: numberIn(tid), kind: 'python', name: frame, file, line: numberIn(line) });
      } else trace.add('ranges', { ...common, thread: numberIn(tid), name, kind: 'thread' });
      return true;
    }
    // The other rows of a GPU repeat its streams' work, by operation and module.
    if (!details && !/^Stream #/.test(threadName)) return true;
    const work = {
      ...common,
      device: trace.device(Number(gpu ?? 0)),
      stream: numberIn(/^Stream #(\d+)/.exec(threadName)?.[1] ?? tid),
      bytes: numberIn(field('size') ?? field('num_bytes')),
    };
    operators.tie(work, name, args);
    if (/^Memcpy/.test(name))
      trace.add('copies', {
        ...work,
        kind: directionIn(name),
        source_memory: memoryKindIn(field('kind_src')),
        target_memory: memoryKindIn(field('kind_dst')),
      });
    else if (/^Memset/.test(name)) trace.add('fills', work);
    else
      trace.kernel(name, {
        ...work,
        ...shapeOf(dimensionsIn(field('grid')), dimensionsIn(field('block'))),
        registers: numberIn(field('regs')),
        static_shared_bytes: numberIn(field('static_shared')),
        dynamic_shared_bytes: numberIn(field('dynamic_shared')),
      });
    return true;
  }
  return { format: 'jax', read };
}
