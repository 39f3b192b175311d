/** The activity tables that nvprof's and Nsight Systems' databases have in common. */

import { errorName } from '../gpu/api-errors.ts';
import { SYNCHRONIZATION_KINDS } from '../gpu/cupti-codes.ts';
import type { Row } from '../profile/tables.ts';
import type { SqliteRow, Tables } from './sqlite-tables.ts';
import { shapeOf, type Trace } from './trace.ts';

export const ACTIVITY = 'CUPTI_ACTIVITY_KIND_';
/** cudaErrorNotReady, which a query gets while the work is still running, is no failure. */
const NOT_READY = 600;

/** Finds the profile's indices of a row's process and device, which each schema gives in its own way. */
export interface RowOwners {
  processOf(row: SqliteRow): number;
  deviceOf(row: SqliteRow): number;
}

export function workOf(row: SqliteRow, trace: Trace, owners: RowOwners): Row<'fills'> {
  return {
    process: owners.processOf(row),
    device: owners.deviceOf(row),
    context: row.id('contextId'),
    stream: row.id('streamId'),
    correlation: row.id('correlationId') || undefined,
    graph: row.number('graphId') || undefined,
    graph_node: row.number('graphNodeId') || undefined,
    bytes: row.number('bytes'),
    ...trace.interval(row.big('start'), row.big('end')),
  };
}

export function launchOf(row: SqliteRow): Row<'kernels'> {
  const sizes = (prefix: string): [number?, number?, number?] => [
    row.number(`${prefix}X`),
    row.number(`${prefix}Y`),
    row.number(`${prefix}Z`),
  ];
  return {
    ...shapeOf(sizes('grid'), sizes('block')),
    registers: row.number('registersPerThread'),
    static_shared_bytes: row.number('staticSharedMemory'),
    dynamic_shared_bytes: row.number('dynamicSharedMemory'),
    local_bytes: row.number('localMemoryPerThread'),
  };
}

export function addCall(
  row: SqliteRow,
  trace: Trace,
  name: string,
  caller: { process: number; thread?: number },
): void {
  const code = row.number('returnValue');
  const error = code && code !== NOT_READY && !/Query|Error|Occupancy/.test(name) ? errorName(name, code) : undefined;
  trace.call(name, {
    ...caller,
    correlation: row.id('correlationId') || undefined,
    error,
    ...trace.interval(row.big('start'), row.big('end')),
  });
}

export async function readMemsetsAndSyncs(tables: Tables, trace: Trace, owners: RowOwners): Promise<void> {
  await tables.each(`${ACTIVITY}MEMSET`, (row) => trace.add('fills', workOf(row, trace, owners)));
  const onStream = (row: SqliteRow): Row<'event_records'> => ({
    process: owners.processOf(row),
    correlation: row.id('correlationId'),
    context: row.id('contextId'),
    stream: row.id('streamId'),
    event: row.id('eventId') ?? row.id('cudaEventId'),
  });
  await tables.each(`${ACTIVITY}SYNCHRONIZATION`, (row) =>
    trace.add('waits', {
      ...onStream(row),
      kind: SYNCHRONIZATION_KINDS[row.number('syncType') ?? row.number('type') ?? 0],
      ...trace.interval(row.big('start'), row.big('end')),
    }),
  );
  await tables.each(`${ACTIVITY}CUDA_EVENT`, (row) => trace.add('event_records', onStream(row)));
}
