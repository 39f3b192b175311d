/**
 * The derived relation `kernel_sums`: launches added up by process, kernel, configuration and octave of duration. Most of
 * what is asked about kernels is answered from it, at a cost that follows the variety of launches and not their number.
 */
import type { DerivedRelation } from '../../profile/derived/table.ts';
import type { ProfileStore } from '../../profile/store.ts';

export function octaveOf(value: string): string {
  return `floor(log2(greatest(1, ${value})))`;
}

const KERNEL_SUMS: DerivedRelation = {
  name: 'kernel_sums',
  query: `
    SELECT process, device, name, symbol, global_x, global_y, global_z, grid_x, grid_y, grid_z, block_x, block_y, block_z,
      registers, local_bytes, static_shared_bytes, dynamic_shared_bytes,
      if(duration_ns IS NULL, NULL, ${octaveOf('duration_ns')}) AS octave, start_ns IS NOT NULL AS has_start,
      count(*) AS launches, count(duration_ns) AS timed, count(*) FILTER (disturbed) AS disturbed,
      sum(duration_ns)::DOUBLE AS time_ns, min(duration_ns) AS shortest_ns, max(duration_ns) AS longest_ns,
      min(start_ns) AS first_start_ns, max(start_ns) AS last_start_ns, max(start_ns + duration_ns) AS last_end_ns
    FROM kernels GROUP BY ALL`,
  momentColumns: ['first_start_ns', 'last_start_ns', 'last_end_ns'],
};

/** Runs a query that reads `kernel_sums`. */
export async function queryKernelSums<Row>(store: ProfileStore, sql: string): Promise<Row[]> {
  if (store.rowCount('kernels') === 0) return [];
  await store.derived.load(KERNEL_SUMS);
  return store.database.rows(sql);
}
