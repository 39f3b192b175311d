/** A run cut into stretches with equal numbers of launches. How these differ between two runs measures the noise. */
import { withRunningEnd } from '../../profile/sql.ts';

const STRETCHES = 16;

/** The columns are name, mean_ns, with each kernel's stretches in order. */
export const KERNEL_BATCH_MEANS = `
  SELECT name, avg(duration_ns) AS mean_ns FROM (
    SELECT name, duration_ns, ntile(${STRETCHES}) OVER (PARTITION BY name ORDER BY process, start_ns, correlation) AS stretch
    FROM kernels WHERE duration_ns IS NOT NULL
  ) GROUP BY name, stretch ORDER BY name, stretch`;

/** The mean time from one kernel to the next, in order. The pause before a kernel's first launch is start-up. */
export function gapBatchMeans(device: number): string {
  return `
    SELECT avg(pause_ns) AS mean_ns FROM (
      SELECT ntile(${STRETCHES}) OVER (ORDER BY start_ns) AS stretch,
        if(start_ns = min(start_ns) OVER (PARTITION BY process, name), 0, greatest(0, start_ns - covered_ns)) AS pause_ns
      FROM ${withRunningEnd(`(SELECT process, name, start_ns, start_ns + duration_ns AS end_ns FROM kernels WHERE device = ${Number(device)} AND end_ns IS NOT NULL)`, 'NULL')}
    ) GROUP BY stretch ORDER BY stretch`;
}
