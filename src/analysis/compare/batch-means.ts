/**
 * The method of batch means: a run is cut into batches with equal numbers of launches. noise.ts estimates the noise
 * from how the means of the batches differ between two runs.
 */

import { withRunningEnd } from '../../profile/sql.ts';

const BATCHES = 16;

/** The query for each kernel's mean duration in each batch, in order. Its columns are name and mean_ns. */
export const KERNEL_BATCH_MEANS = `
  SELECT name, avg(duration_ns) AS mean_ns FROM (
    SELECT name, duration_ns, ntile(${BATCHES}) OVER (PARTITION BY name ORDER BY process, start_ns, correlation) AS batch
    FROM kernels WHERE duration_ns IS NOT NULL
  ) GROUP BY name, batch ORDER BY name, batch`;

/** The query for the mean gap between kernels in each batch. The gap before a kernel's first launch is start-up. */
export function gapBatchMeans(device: number): string {
  return `
    SELECT avg(gap_ns) AS mean_ns FROM (
      SELECT ntile(${BATCHES}) OVER (ORDER BY start_ns) AS batch,
        if(start_ns = min(start_ns) OVER (PARTITION BY process, name), 0, greatest(0, start_ns - covered_ns)) AS gap_ns
      FROM ${withRunningEnd(`(SELECT process, name, start_ns, start_ns + duration_ns AS end_ns FROM kernels WHERE device = ${Number(device)} AND end_ns IS NOT NULL)`, 'NULL')}
    ) GROUP BY batch ORDER BY batch`;
}
