/** The GPU work of each stream. */
import { table } from '../../base/table.ts';
import { derivedTable, type MemberValue } from '../../profile/derived/table.ts';
import { countColumn, durationColumn } from '../report/columns.ts';
import { defineSection } from '../report/section.ts';

export interface StreamSummary {
  pid: number;
  /** An index into the report's devices. */
  device?: number;
  /** A CUDA stream or an OpenCL queue. A graph's nodes have the stream that CUPTI reports for them. */
  stream: number;
  kernelLaunches: number;
  kernelTimeNs?: number;
  /** Memcpy and memset operations. */
  memoryOperations: number;
  memoryTimeNs?: number;
}

declare module '../report/types.ts' {
  interface Report {
    /** The busiest, by the sum of their work's durations. */
    streams: StreamSummary[];
  }
}

const LISTED_STREAMS = 100;

function busiestStreams(streams: StreamSummary[]): StreamSummary[] {
  const timeOf = ({ kernelTimeNs = 0, memoryTimeNs = 0 }: StreamSummary): number => kernelTimeNs + memoryTimeNs;
  return streams.sort((a, b) => timeOf(b) - timeOf(a) || a.pid - b.pid || a.stream - b.stream).slice(0, LISTED_STREAMS);
}

function renumbered({ member, value }: MemberValue<StreamSummary[]>): StreamSummary[] {
  return value.map((stream) => ({ ...stream, device: member.deviceIndices[stream.device ?? -1] }));
}

const streamSummaries = derivedTable<StreamSummary[]>(
  'streams',
  async ({ database }) =>
    busiestStreams(
      await database.rows(`
        SELECT pid, device, stream, count(*) FILTER (is_kernel) AS kernelLaunches, sum(duration_ns) FILTER (is_kernel) AS kernelTimeNs,
          count(*) FILTER (NOT is_kernel) AS memoryOperations, sum(duration_ns) FILTER (NOT is_kernel) AS memoryTimeNs
        FROM (
          SELECT process, device, stream, duration_ns, true AS is_kernel FROM kernels UNION ALL
          SELECT process, device, stream, duration_ns, false FROM copies UNION ALL
          SELECT process, device, stream, duration_ns, false FROM fills
        ) JOIN processes USING (process) WHERE stream IS NOT NULL GROUP BY process, pid, device, stream`),
    ),
  (parts) => busiestStreams(parts.flatMap(renumbered)),
);

export const streamsSection = defineSection({
  heading: 'Streams',
  provides: { streams: async (scope) => streamSummaries(await scope.chosenKernelsStore()) },
  reads: ['streams', 'devices'],
  tables: ({ streams, devices }) => [
    table<StreamSummary>(
      [
        durationColumn('Kernel time', 'kernel_time_ns', (row) => row.kernelTimeNs),
        countColumn('Kernels', 'kernel_launches', (row) => row.kernelLaunches),
        durationColumn('Memcpy, memset time', 'memory_time_ns', (row) => row.memoryTimeNs),
        countColumn('Operations', 'memory_operations', (row) => row.memoryOperations),
        { title: 'Process', key: 'pid', value: (row) => row.pid },
        { title: 'Device', key: 'device', value: (row) => devices[row.device ?? -1]?.ordinal },
        { title: 'Stream', key: 'stream', value: (row) => row.stream },
      ],
      streams,
    ),
  ],
  whenEmpty: 'No GPU work names its stream.',
  footnote: ({ streams }) =>
    streams.length === LISTED_STREAMS ? `These are the ${LISTED_STREAMS} busiest.` : undefined,
});
