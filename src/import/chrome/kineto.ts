/** The events of PyTorch's profiler, of every vintage, for CUDA and ROCm. Our own export has the same. */

import type { DeviceInfo } from '../../gpu/device.ts';
import type { Dimensions } from '../../gpu/dimensions.ts';
import { callKindOf } from '../../profile/api-calls.ts';
import type { Row } from '../../profile/tables.ts';
import { directionIn, memoryKindIn } from '../gpu-work.ts';
import { type OperatorDetails, TorchOperators } from '../operators/torch-operators.ts';
import { shapeOf, type Trace } from '../trace.ts';
import { type Clock, type Dialect, numberIn, textIn } from './dialect.ts';
import type { TraceProcesses } from './processes.ts';
import { type EventArguments, RANGE_PROFILER_CATEGORY, type TraceEvent } from './trace-event.ts';

const SYNC_KINDS: Record<string, string> = {
  'Event Sync': 'event',
  'Stream Wait Event': 'stream waits for event',
  'Stream Sync': 'stream',
  'Context Sync': 'device',
};
const NO_ARGUMENTS: EventArguments = {};
/** Events of these categories repeat others, or are the profiler's own. */
const REPEATING_CATEGORIES = /^(gpu_user_annotation|Trace|overhead|external_correlation)$/;
const PYTHON_FRAME = /^([^<]{1,1000})\((\d+)\): (.*)$/;
const LAUNCH_IN_THREADS = /^hip(Ext|Hcc)ModuleLaunchKernel/;
export const AMD_WAVEFRONT = 64;
/** The range profiler replays each kernel, so no trace has nearly as many. */
const MOST_RANGE_PROFILER_KERNELS = 100_000;

interface RangeProfilerKernel {
  name: string;
  process: number;
  device: number;
  counters: Record<string, unknown>;
}

const sizesIn = (value: unknown): [number?, number?, number?] | undefined =>
  Array.isArray(value) ? [numberIn(value[0]), numberIn(value[1]), numberIn(value[2])] : undefined;

function describeGpu(gpu: Record<string, unknown> | null): Partial<DeviceInfo> {
  return {
    name: textIn(gpu?.name) || undefined,
    api: gpu?.api === 'opencl' ? 'opencl' : undefined,
    smCount: numberIn(gpu?.numSms),
    computeMajor: numberIn(gpu?.computeMajor),
    computeMinor: numberIn(gpu?.computeMinor),
    memoryBytes: numberIn(gpu?.totalGlobalMem),
    isAmd: gpu?.warpSize === AMD_WAVEFRONT || undefined,
  };
}

export function describeKinetoRun(trace: Trace, metadata: Record<string, unknown>): void {
  const { deviceProperties, distributedInfo, baseTimeNanoseconds, host_name } = metadata;
  const { rank, world_size } = (distributedInfo ?? {}) as Record<string, unknown>;
  const gpus: (Record<string, unknown> | null)[] = Array.isArray(deviceProperties) ? deviceProperties : [];
  const host = textIn(host_name) || undefined;
  // ROCm's events number the GPUs after the CPUs, so their numbers may be missing from the list.
  const areOneModel = gpus.every((gpu) => gpu?.name === gpus[0]?.name);
  trace.deviceDefaults = {
    ...(areOneModel ? describeGpu(gpus[0] ?? null) : {}),
    host,
    rank: host === undefined && typeof rank === 'number' ? rank : undefined,
    isAmd: 'hip_runtime_version' in metadata || gpus.some((gpu) => gpu?.warpSize === AMD_WAVEFRONT) || undefined,
  };
  for (const gpu of gpus) trace.describeDevice(numberIn(gpu?.id) ?? 0, describeGpu(gpu));
  if (Number.isInteger(baseTimeNanoseconds)) trace.baseNs = BigInt(baseTimeNanoseconds as number);
  if (typeof rank === 'number') trace.process(0, { rank, worldSize: numberIn(world_size), usesGpu: true });
  if (host !== undefined) trace.process(0, { host });
}

/** With `countsThreads`, the grid is given in threads. */
function launchShapeOf(args: EventArguments, countsThreads: boolean): Row<'kernels'> {
  const grid = sizesIn(args.grid);
  const block = sizesIn(args.block);
  if (!countsThreads || !grid || !block) return shapeOf(grid, block);
  const blocks = grid.map((threads = 1, axis) => threads / (block[axis] ?? 1)) as Dimensions;
  return shapeOf(blocks.every(Number.isInteger) ? blocks : grid, block);
}

function operatorDetails(args: EventArguments): OperatorDetails {
  return {
    dims: args['Input Dims'] ?? args['Input dims'],
    types: args['Input type'],
    strides: args['Input Strides'],
    values: args['Concrete Inputs'],
    sequence: numberIn(args['Sequence number']),
    forwardThread: numberIn(args['Fwd thread id']) || undefined,
  };
}

/** Kineto spreads the range profiler's kernels evenly over the trace, so only their order, that of launch, means anything. */
function addRangeProfilerKernels(trace: Trace, kernels: RangeProfilerKernel[], launches: (number | undefined)[]): void {
  for (const [index, { name, process, device, counters }] of kernels.entries()) {
    const correlation = (launches.length === kernels.length ? launches[index] : undefined) ?? -1 - index;
    trace.kernel(name === '__missing__' ? '(unnamed)' : name, { process, device, correlation });
    for (const [metric, value] of Object.entries(counters))
      if (typeof value === 'number') trace.add('counters', { process, correlation, metric, value });
  }
}

export function kinetoEvents(trace: Trace, clock: Clock, processes: TraceProcesses): Dialect {
  const rangeProfilerKernels: RangeProfilerKernel[] = [];
  /** The correlation ids of launch calls, and of those that give their grids in threads. */
  const launches: (number | undefined)[] = [];
  const launchesInThreads = new Set<number | undefined>();
  const operators = new TorchOperators(trace);
  const workOf = (event: TraceEvent): Row<'fills'> => {
    const { args = NO_ARGUMENTS } = event;
    const { start_ns, duration_ns } = clock.intervalOf(event);
    return {
      process: processes.ofGpu(event),
      device: trace.device(numberIn(args.device ?? event.pid)),
      context: numberIn(args.context),
      stream: numberIn(args.stream ?? event.tid),
      correlation: numberIn(args.correlation) || undefined,
      bytes: numberIn(args.bytes),
      start_ns,
      duration_ns,
    };
  };
  const addRange = (event: TraceEvent, name: string, domain?: string): Row<'ranges'> => {
    const { start_ns, duration_ns } = clock.intervalOf(event);
    const range = {
      process: processes.ofHost(event),
      thread: numberIn(event.tid),
      name,
      domain,
      kind: 'thread',
      start_ns,
      duration_ns,
    };
    trace.add('ranges', range);
    return range;
  };

  function read(event: TraceEvent, name: string): boolean {
    const { args = NO_ARGUMENTS } = event;
    switch (event.cat) {
      case 'kernel':
      case 'Kernel': {
        const resources = {
          registers: numberIn(args['registers per thread']),
          static_shared_bytes: numberIn(args['shared memory']),
        };
        const work = workOf(event);
        trace.kernel(
          name,
          Object.assign(work, launchShapeOf(args, launchesInThreads.delete(work.correlation)), resources),
        );
        return true;
      }
      case 'gpu_memcpy':
      case 'Memcpy': {
        const [, from, to] = /\(([^()]{0,100}) -> ([^()]{0,100})\)/.exec(name) ?? [];
        const kind = directionIn(name);
        trace.add(
          'copies',
          Object.assign(workOf(event), { kind, source_memory: memoryKindIn(from), target_memory: memoryKindIn(to) }),
        );
        return true;
      }
      case 'gpu_memset':
      case 'Memset':
        trace.add('fills', workOf(event));
        return true;
      case 'cuda_runtime':
      case 'cuda_driver':
      case 'Runtime': {
        if (LAUNCH_IN_THREADS.test(name)) launchesInThreads.add(numberIn(args.correlation));
        if (launches.length < MOST_RANGE_PROFILER_KERNELS && callKindOf(name) === 'launch')
          launches.push(numberIn(args.correlation));
        const call = Object.assign(clock.intervalOf(event), {
          process: processes.ofHost(event),
          thread: numberIn(event.tid),
          correlation: numberIn(args.correlation) || undefined,
        });
        trace.call(name, call);
        operators.addCall(call);
        return true;
      }
      case 'cuda_sync': {
        const { process, correlation, context, stream = -1, start_ns, duration_ns } = workOf(event);
        const recordId = numberIn(args.wait_on_cuda_event_record_corr_id) ?? -1;
        const recordStream = numberIn(args.wait_on_stream);
        // The correlation id of cudaEventRecord is unique, where the CUDA event's own id is reused.
        trace.add('waits', {
          process,
          correlation,
          context,
          start_ns,
          duration_ns,
          stream: stream < 0 ? undefined : stream,
          kind: SYNC_KINDS[name],
          event: recordId < 0 ? undefined : recordId,
        });
        if (recordId >= 0)
          trace.add('event_records', {
            process,
            correlation: recordId,
            context,
            stream: recordStream,
            event: recordId,
          });
        return true;
      }
      case 'cpu_op':
      case 'Operator':
        operators.addOperator(addRange(event, name, 'operator'), name, operatorDetails(args));
        return true;
      case 'user_annotation':
        addRange(event, name, typeof args.domain === 'string' ? args.domain : undefined);
        return true;
      case 'cuda_graph':
        trace.add('graph_runs', workOf(event));
        return true;
      case RANGE_PROFILER_CATEGORY: {
        const device = trace.device(numberIn(event.pid));
        rangeProfilerKernels.push({ name, process: processes.ofGpu(event), device, counters: args });
        return true;
      }
      case 'python_function': {
        const [, file, line, frame = name] = PYTHON_FRAME.exec(name) ?? [];
        const { start_ns, duration_ns } = clock.intervalOf(event);
        const call = {
          process: processes.nearest(event),
          thread: numberIn(event.tid),
          kind: 'python',
          name: frame,
          file,
          line: numberIn(line),
          start_ns,
          duration_ns,
        };
        trace.hostCall(call);
        operators.addFrame(call, name);
        return true;
      }
      default:
        return REPEATING_CATEGORIES.test(event.cat ?? '');
    }
  }

  function finish(): Promise<void> {
    addRangeProfilerKernels(trace, rangeProfilerKernels, launches);
    return operators.write();
  }
  return { format: 'kineto', read, finish };
}
