/** A fault in a kernel (a bad address, a failed assert or a trap), and the launches that may have caused it. */

import type { Dimensions } from '../../gpu/dimensions.ts';
import { derivedTable } from '../../profile/derived/table.ts';
import { sqlText } from '../../profile/sql.ts';
import type { Site } from '../host/sites.ts';
import type { LaunchArguments } from '../kernels/launch-queries.ts';

const MOST_SUSPECTS = 64;

export const kernelFault = derivedTable<KernelFault | undefined>('kernel-fault', async (store) => {
  const [first] = await store.database.rows<{ process: number; atNs: number; call: string; error: string }>(`
    SELECT process, start_ns AS atNs, name AS call, error FROM calls
    WHERE regexp_matches(error, ${sqlText(FAULT_ERROR.source)}) ORDER BY start_ns LIMIT 1`);
  if (!first) return undefined;
  const { process, atNs, call, error } = first;
  const ofProcess = (table: string): string => `(FROM whole.${table} WHERE process = ${process})`;
  // A fault takes the times of launches that ended well too, so a wait that succeeded is what clears those.
  const rows = await store.database.rows<Omit<SuspectLaunch, 'arguments'> & { words?: number[][] }>(`
    WITH given AS (
      SELECT correlation, list([parameter, byte_offset, value]::DOUBLE[] ORDER BY byte_offset) AS words
      FROM ${ofProcess('arguments')} GROUP BY ALL
    )
    SELECT launch.name, [grid_x, grid_y, grid_z] AS grid, [block_x, block_y, block_z] AS block, words,
      coalesce(cluster_blocks > 1, false) AS isClustered, function, file, line
    FROM ${ofProcess('kernels')} AS launch JOIN ${ofProcess('calls')} AS call USING (correlation)
    LEFT JOIN given USING (correlation) LEFT JOIN ${ofProcess('stacks')} USING (stack)
    WHERE launch.duration_ns IS NULL AND disturbed IS NOT true AND call.start_ns <= ${atNs} AND call.start_ns > (
      SELECT coalesce(max(start_ns), -1) FROM ${ofProcess('calls')}
      WHERE error IS NULL AND start_ns < ${atNs} AND regexp_matches(name, '(Device|Thread|Ctx)Synchronize'))
    ORDER BY call.start_ns DESC LIMIT ${MOST_SUSPECTS}`);
  const allocations = await store.database.rows<KernelFault['allocations'][number]>(`
    SELECT address, arg_max(bytes, start_ns) AS bytes FROM ${ofProcess('allocations')} WHERE start_ns < ${atNs}
    GROUP BY address HAVING NOT arg_max(released, start_ns)`);
  const suspects = rows.reverse().map(({ words, ...launch }) => ({
    ...launch,
    arguments: words?.map(([parameter, offset, value]) => ({ parameter, offset, value })),
  }));
  return { call, error, suspects, allocations };
});

/** Runtime and driver spell each error differently. */
export const FAULT_ERROR =
  /IllegalAddress|ILLEGAL_(ADD|INS)|Misaligned|MISALIGNED|LaunchFailure|LAUNCH_FAILED|IllegalInstruction|Assert|ASSERT/;

/** A launch that may have faulted, with the place of its launch call. */
export interface SuspectLaunch extends Site {
  name: string;
  grid: Dimensions;
  block: Dimensions;
  isClustered: boolean;
  arguments?: LaunchArguments;
}

export interface KernelFault {
  /** The first call that reported it. */
  call: string;
  error: string;
  /** The launches that were not known to have ended by then, earliest first. */
  suspects: SuspectLaunch[];
  /** The allocations that the process held at the fault. */
  allocations: { address: number; bytes: number }[];
}
