/** An event of the Trace Event Format, as far as the dialects read it. */

export const EVENT_KEYS = ['ph', 'cat', 'name', 'pid', 'tid', 'ts', 'dur', 'id', 'args'] as const;

/** The arguments that some dialect reads. A scanner thread drops all others. */
export const ARGUMENT_KEYS = [
  'Concrete Inputs',
  'Fwd thread id',
  'Input Dims',
  'Input Strides',
  'Input dims',
  'Input type',
  'Sequence number',
  'block',
  'bytes',
  'context',
  'correlation',
  'correlation_id',
  'device',
  'domain',
  'grid',
  'hlo_module',
  'hlo_op',
  'id',
  'kernel_details',
  'memcpy_details',
  'memset_details',
  'name',
  'process',
  'rank',
  'registers per thread',
  'shared memory',
  'stream',
  'tf_op',
  'wait_on_cuda_event_record_corr_id',
  'wait_on_stream',
  'Collective name',
  'Dst Rank',
  'Group size',
  'In msg nelems',
  'In msg size',
  'Out msg nelems',
  'Out msg size',
  'Process Group ID',
  'Process Group Name',
  'Seq',
  'Src Rank',
  'dtype',
] as const;

export type EventArguments = Partial<Record<(typeof ARGUMENT_KEYS)[number], unknown>>;

/** Kineto's category for kernels whose arguments are hardware counters, under any names. */
export const RANGE_PROFILER_CATEGORY = 'cuda_profiler_range';

/** A symbol, so that no key in a file can be taken for it. */
export const TS_FRACTION = Symbol('fraction of a microsecond');

export interface TraceEvent {
  /** The phase, such as "X" for a complete event. */
  ph?: string;
  cat?: string;
  name?: string;
  pid?: number | string;
  tid?: number | string;
  /** Microseconds. Where a double would round them, this is text, or the whole part beside `TS_FRACTION`. */
  ts?: number | string;
  [TS_FRACTION]?: number;
  dur?: number | string;
  /** Pairs the start and the end of an asynchronous event. */
  id?: number | string;
  args?: EventArguments;
}

/** From here on a double cannot hold a time's nanoseconds. `LONG_TIME` matches the same times. */
export const LONG_TIME_US = 4e12;
const LONG_TIME = /("ts":\s*)((?:[4-9]\d{12}|\d{14,})\.\d+)/g;

/** JSON.parse, with long times kept as text. Undefined if the text is not JSON. */
export function parseTraceJson<Value>(text: string): Value | undefined {
  try {
    return JSON.parse(text.replace(LONG_TIME, '$1"$2"'));
  } catch {
    return undefined;
  }
}
