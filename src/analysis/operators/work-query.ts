/** Ties each kernel, memcpy and memset to the operator and the module that launched it. */
import { type Period, startsIn } from '../../profile/periods.ts';
import type { OperatorSource } from './sources.ts';

/** What a piece of work is. An operator's call has the lowest of its pieces' kinds. */
export const WorkKind = { kernel: 0, onDevice: 1, transfer: 2 } as const;

/** One kernel's launches, or the memory operations, of the calls that have the same operator and inputs. */
export interface OperatorRow {
  part: 'operator';
  /** Absent where the work is to be named by its kernel. */
  name?: string;
  inputs?: string;
  outermost?: string;
  isBackward?: boolean;
  file?: string;
  line?: number;
  device?: number;
  callKind: number;
  /** Some work of these calls has no time, as when it was replayed. */
  isPartlyTimed: boolean;
  kernel?: number;
  launches: number;
  /** The calls whose first piece of work this was. */
  calls: number;
  timeNs: number;
  /** The part of it that ran in no module. */
  unownedNs: number;
}

export interface ModuleRow {
  part: 'module';
  module?: string;
  className?: string;
  forwardNs: number;
  backwardNs: number;
}

export interface KernelRow {
  part: 'kernel';
  kernel: number;
  name: string;
  timeNs: number;
  /** The part of it that ran in no operator and no module. */
  outsideNs: number;
}

/** These enclose generated or hand-written kernels and say nothing of them: compiled code and autograd's nodes. */
const WRAPPER = String.raw`^(CompiledFunction|CompiledFxGraph|Torch-Compiled|## Call|autograd::engine|torch::autograd::|record_param_comms)|Backward\d*$`;
/** DistributedDataParallel sends a bucket of many modules' gradients when the last one is ready, which is not that module's work. */
const IS_BUCKET = `coalesce(contains(outermost, 'AccumulateGrad') AND regexp_matches(name, '^(record_param_comms|c10d::|nccl:)'), false)`;
/** Small enough for a double. Rows carry it in place of a name, which may be very long. */
const KERNEL_ID = '(hash(name) >> 11)::DOUBLE';

/**
 * A graph's work belongs to the operator that it was captured in, and else to the one that launched the graph. Each launch
 * of the graph is another call of the former.
 */
export function operatorWorkIn(period: Period, source: OperatorSource): string {
  const ofTable = (table: string, kind: string | number, kernel = 'NULL'): string => `
    SELECT process, device, correlation, capture_correlation, duration_ns, ${kind} AS kind, ${kernel} AS kernel
    FROM ${table} WHERE ${startsIn(period)}`;
  return `
    WITH work AS MATERIALIZED (
      ${ofTable('kernels', WorkKind.kernel, KERNEL_ID)} UNION ALL
      ${ofTable('copies', `if(kind = 'DtoD', ${WorkKind.onDevice}, ${WorkKind.transfer})`)} UNION ALL
      ${ofTable('fills', WorkKind.onDevice)}
    ),
    operator_calls AS NOT MATERIALIZED (FROM ${source.calls}),
    tied AS (
      SELECT work.process, device, kind, kernel, duration_ns, coalesce(capture.operator, launch.operator) AS operator,
        coalesce(capture.invocation, launch.invocation, work.correlation) AS invocation,
        if(capture.operator IS NULL, NULL, work.correlation) AS graph_launch
      FROM work
      LEFT JOIN operator_calls AS launch ON launch.process = work.process AND launch.correlation = work.correlation
      LEFT JOIN operator_calls AS capture ON capture.process = work.process AND capture.correlation = capture_correlation
    ),
    summed AS MATERIALIZED (
      SELECT process, operator, device, call_kind, is_partly_timed, kernel, count(*) AS launches,
        count(*) FILTER (is_first) AS calls, coalesce(sum(duration_ns), 0)::DOUBLE AS time_ns
      FROM (
        SELECT *, min(kind) OVER call AS call_kind, bool_or(duration_ns IS NULL) OVER call AS is_partly_timed,
          row_number() OVER call = 1 AS is_first
        FROM tied WINDOW call AS (PARTITION BY process, operator, invocation, graph_launch)
      ) GROUP BY ALL
    ),
    described AS MATERIALIZED (
      SELECT *, NOT coalesce(regexp_matches(name, '${WRAPPER}'), true) AS has_name, ${IS_BUCKET} AS is_bucket
      FROM summed JOIN ${source.operators} USING (process, operator)
    )
    SELECT 'operator' AS part, if(has_name, name, NULL) AS name, if(has_name, inputs, NULL) AS inputs, outermost,
      is_backward AS isBackward, file, line, device, call_kind AS callKind, is_partly_timed AS isPartlyTimed, kernel,
      sum(launches)::DOUBLE AS launches, sum(calls)::DOUBLE AS calls, sum(time_ns) AS timeNs,
      sum(if(module IS NULL OR is_bucket, time_ns, 0)) AS unownedNs
    FROM described GROUP BY ALL
    UNION ALL BY NAME
    SELECT 'module' AS part, module, min(module_class) AS className, sum(if(is_backward, 0, time_ns)) AS forwardNs,
      sum(if(is_backward, time_ns, 0)) AS backwardNs
    FROM described WHERE kernel IS NOT NULL AND NOT is_bucket GROUP BY ALL
    UNION ALL BY NAME
    SELECT 'kernel' AS part, * FROM (
      SELECT kernel, sum(time_ns) AS timeNs, sum(if(operator IS NULL, time_ns, 0)) AS outsideNs FROM summed GROUP BY kernel
    ) JOIN (
      SELECT ${KERNEL_ID} AS kernel, name FROM (SELECT DISTINCT name FROM kernels WHERE ${startsIn(period)})
    ) USING (kernel)`;
}
