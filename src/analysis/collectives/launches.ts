/** The SQL that says what each launch of a communication kernel moved. Sizes and bus factors are those of nccl-tests. */

import { type Period, startsIn } from '../../profile/periods.ts';
import { sqlText } from '../../profile/sql.ts';
import type { ProfileStore } from '../../profile/store.ts';
import type { DeviceIndex, ProcessIndex } from '../../profile/tables.ts';
import { octaveOf } from '../kernels/sums.ts';

/** What launches have in common that are added up together. Their sizes are within one octave. */
export interface LaunchKind {
  /** Absent where only the kernel's name is known. */
  operation?: string;
  kernel?: string;
  communicator?: string;
  ranks?: number;
  dataType?: string;
  algorithm?: string;
  protocol?: string;
  octave?: number;
  /** Whether the size is only one rank's part, as the number of ranks is unknown. */
  isPart?: boolean;
}

export interface KernelRow {
  process: ProcessIndex;
  device: DeviceIndex | undefined;
  startNs: number;
  endNs: number;
  /** A `LaunchKind` as JSON, or absent for a kernel that computes. */
  kind: string | undefined;
  collectives: number | undefined;
  bytes: number | undefined;
  busBytes: number | undefined;
}

/**
 * NCCL before 2.27 and older PyTorch do not say how many ranks a communicator has. It shows where every rank of the job
 * is in the profile, and in a job of two.
 */
function ranksSql({ facts: { processes } }: ProfileStore): string {
  const worldSize = processes.reduce((most, process) => Math.max(most, process.worldSize ?? 0), 0);
  const present = new Set(processes.flatMap(({ rank }) => rank ?? [])).size;
  const counted = `(
    SELECT if(count(DISTINCT rank) = max(rank)::BIGINT + 1 AND max(rank) > 0, count(DISTINCT rank), NULL) FROM whole.collectives AS peer
    WHERE peer.communicator = own.communicator AND peer.operation NOT IN ('send', 'recv'))`;
  return `coalesce(ranks, ${worldSize > 0 && present === worldSize ? counted : 'NULL'}, ${worldSize === 2 ? 2 : 'NULL'})::DOUBLE`;
}

const WHOLE_BYTES = `CASE operation
  WHEN 'all_gather' THEN coalesce(output_bytes, input_bytes::DOUBLE * n)
  WHEN 'reduce_scatter' THEN coalesce(input_bytes, output_bytes::DOUBLE * n)
  ELSE greatest(input_bytes, output_bytes) END::DOUBLE`;

/** What crosses a rank's link for each byte of the size. */
const BUS_FACTOR = `CASE
  WHEN operation = 'all_reduce' THEN 2 * (n - 1.0) / n
  WHEN operation IN ('all_gather', 'reduce_scatter', 'all_to_all', 'gather', 'scatter') THEN (n - 1.0) / n
  WHEN operation IN ('send', 'recv') THEN if(peer = rank, 0, 1)
  ELSE 1 END`;

const onlyValue = (column: string): string => `if(min(${column}) = max(${column}), min(${column}), NULL)`;

/** Sends and receives go both ways at once, so the larger direction counts. It is NULL if any part is. */
function launchSum(column: string): string {
  const sum = (condition: string): string => `coalesce(sum(${column}) FILTER (${condition}), 0)`;
  const transfers = `greatest(${sum("operation = 'send'")}, ${sum("operation = 'recv'")})`;
  return `if(count(${column}) = count(*), ${sum("operation NOT IN ('send', 'recv')")} + ${transfers}, NULL)`;
}

/** A send to and a receive from every rank is how an all-to-all reaches NCCL. */
const OPERATION = `CASE
  WHEN min(n) > 1 AND count(*) = 2 * min(n) AND count(*) FILTER (operation = 'send') = min(n)
    AND count(*) FILTER (operation = 'recv') = min(n) AND count(DISTINCT peer) IN (0, min(n)) THEN 'all_to_all'
  ELSE replace(string_agg(DISTINCT operation, '+' ORDER BY operation), 'recv+send', 'send_recv') END`;

/**
 * The `KernelRow`s of a period, in the order of their starts. Kernels that compute come from the whole profile, since
 * they hide a collective whether or not the selection has them.
 */
export function kernelsInOrder(store: ProfileStore, communicationKernels: string[], period: Period): string {
  const names = `(${communicationKernels.map(sqlText).join(', ')})`;
  const interval = 'process, device::INTEGER AS device, start_ns AS startNs, start_ns + duration_ns AS endNs';
  return `
    WITH launches AS (
      SELECT ${interval}, name, coalesce(capture_correlation, correlation) AS correlation FROM kernels
      WHERE name IN ${names} AND ${startsIn(period)} AND endNs IS NOT NULL
    ), launched AS (
      SELECT *, ${ranksSql(store)} AS n FROM collectives AS own SEMI JOIN launches USING (process, correlation)
    ), sized AS (
      SELECT *, ${WHOLE_BYTES} AS bytes, bytes * ${BUS_FACTOR} AS bus_bytes, greatest(input_bytes, output_bytes)::DOUBLE AS part_bytes
      FROM launched
    ), described AS (
      SELECT process, correlation, ${OPERATION} AS name, count(*) AS collectives, ${onlyValue('communicator')} AS communicator,
        ${onlyValue('n')} AS ranks, ${onlyValue('data_type')} AS data_type, ${onlyValue('algorithm')} AS algorithm,
        ${onlyValue('protocol')} AS protocol, ${launchSum('bytes')} AS whole_bytes, ${launchSum('bus_bytes')} AS busBytes,
        if(count(DISTINCT operation) = 1, ${launchSum('part_bytes')}, NULL) AS parts_bytes
      FROM sized GROUP BY process, correlation
    )
    SELECT process, device, startNs, endNs, collectives, coalesce(whole_bytes, parts_bytes) AS bytes, busBytes,
      json_object(
        'operation', described.name, 'kernel', if(described.name IS NULL, launches.name, NULL), 'communicator', communicator,
        'ranks', ranks, 'dataType', data_type, 'algorithm', algorithm, 'protocol', protocol,
        'octave', if(bytes IS NULL, NULL, ${octaveOf('bytes')}), 'isPart', whole_bytes IS NULL AND bytes IS NOT NULL)::VARCHAR AS kind
    FROM launches LEFT JOIN described USING (process, correlation)
    UNION ALL BY NAME
    SELECT ${interval} FROM whole.kernels
    WHERE name NOT IN ${names} AND ${startsIn(period)} AND endNs IS NOT NULL
    ORDER BY startNs`;
}
