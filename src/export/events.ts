/** Single events, as exports and printed traces show them. */
import type { Row } from '../profile/tables.ts';

export type WorkEvent = Row<'kernels'> &
  Row<'copies'> &
  Row<'unified_memory'> & {
    of: 'kernels' | 'copies' | 'fills' | 'graph_runs' | 'unified_memory';
    /** The start and duration of the API call that queued the work. */
    called_ns?: number;
    call_duration_ns?: number;
    /** The names and values of the metrics that were asked for. */
    metrics?: string[];
    amounts?: number[];
  };

export type CallEvent = Row<'calls'> & { kernel?: string };

export interface WorkOptions {
  withUnifiedMemory?: boolean;
  withGraphRuns?: boolean;
  /** Adds what only legacy logs show: `symbol`, `call_duration_ns`, `metrics` and `amounts`. */
  withLogColumns?: boolean;
}

/** A profile's events in the order of time, in batches. */
export interface EventSource {
  work(options?: WorkOptions): AsyncIterable<WorkEvent[]>;
  /** `withKernels` gives each launch its `kernel`. */
  calls(options?: { withKernels?: boolean }): AsyncIterable<CallEvent[]>;
  ranges(): AsyncIterable<Row<'ranges'>[]>;
}
