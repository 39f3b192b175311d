/** Memory in use, clocks, utilisation and power over time. */

import type { ProfileStore } from '../../profile/store.ts';
import { lacksHistory } from '../../profile/window.ts';
import { MEMORY_CHANGES } from '../memory/allocations.ts';
import type { Series } from './types.ts';

const MOST_STRETCHES = 2048;

/** Each stretch keeps its peak and its last reading, so that neither a spike nor the level after it is lost. */
function thinned(readings: string): string {
  return `
    WITH stretches AS (
      SELECT process, device, name, unit, max(value) AS peak, arg_max(start_ns, value) AS peak_ns,
        arg_max(value, start_ns) AS last, max(start_ns) AS last_ns
      FROM (
        SELECT *, floor(${MOST_STRETCHES} * (start_ns - min(start_ns) OVER one_series) / (1 + max(start_ns) OVER one_series - min(start_ns) OVER one_series)) AS stretch
        FROM (${readings}) WHERE start_ns IS NOT NULL AND value IS NOT NULL WINDOW one_series AS (PARTITION BY process, device, name)
      ) GROUP BY process, device, name, unit, stretch
    )
    SELECT process, device, name, unit, list(time_ns ORDER BY time_ns) AS timesNs, list(value ORDER BY time_ns) AS "values" FROM (
      SELECT DISTINCT process, device, name, unit, unnest([peak_ns, last_ns]) AS time_ns, unnest([peak, last]) AS value FROM stretches
    ) GROUP BY ALL ORDER BY process, device, name`;
}

export async function timeSeries(store: ProfileStore): Promise<Series[]> {
  const memory = `
    SELECT process, device, upper(memory[1]) || memory[2:] || ' memory${lacksHistory(store.facts) ? ' added' : ''}' AS name, 'bytes' AS unit, start_ns,
      sum(change) OVER (PARTITION BY process, device, memory ORDER BY start_ns)::DOUBLE AS value
    FROM (SELECT * REPLACE (if(memory = 'pinned', NULL, device) AS device) FROM ${MEMORY_CHANGES})`;
  const states = `
    SELECT NULL::INTEGER AS process, device, start_ns, unnest(['Utilisation', 'SM clock', 'Power']) AS name, unnest(['%', 'MHz', 'W']) AS unit,
      unnest([busy_percent, sm_clock_mhz, power_mw / 1000]::DOUBLE[]) AS value FROM gpu_states`;
  const found = await Promise.all([
    store.rowsIfAny<Series>('allocations', thinned(memory)),
    store.rowsIfAny<Series>('gpu_states', thinned(states)),
  ]);
  return found.flat();
}
