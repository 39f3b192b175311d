/** PC samples, summed by instruction and stall reason. */
import type { ProfileStore } from '../../profile/store.ts';

export interface SampleTotals {
  samples: number;
  dropped: number;
  shortestPeriodCycles?: number;
  longestPeriodCycles?: number;
}

/** The samples of one instruction with one stall reason. Cycles are samples times their period. */
export interface SampleSum {
  module: string;
  symbol: string;
  pc: number;
  stall: string;
  samples: number;
  cycles: number;
  notIssuedCycles: number;
}

export async function sampleTotals(store: ProfileStore): Promise<SampleTotals | undefined> {
  if (store.rowCount('sample_batches') === 0) return undefined;
  return store.database.row(`
    SELECT (SELECT coalesce(sum(samples), 0) FROM samples) AS samples, coalesce(sum(dropped), 0) AS dropped,
      min(period_cycles) AS shortestPeriodCycles, max(period_cycles) AS longestPeriodCycles
    FROM sample_batches`);
}

export async function sampleSums(store: ProfileStore): Promise<SampleSum[]> {
  type Lists = Pick<SampleSum, 'module' | 'symbol' | 'stall'> &
    Record<'pcs' | 'counts' | 'cycles' | 'notIssued', number[]>;
  // As lists, because fetching a long name for every instruction is most of the cost.
  const groups = await store.database.rows<Lists>(`
    SELECT module, symbol, stall, list(pc ORDER BY pc) AS pcs, list(samples ORDER BY pc) AS counts,
      list(cycles ORDER BY pc) AS cycles, list(not_issued ORDER BY pc) AS notIssued
    FROM (
      SELECT module, symbol, pc, stall, sum(samples)::DOUBLE AS samples,
        sum(samples::DOUBLE * period_cycles) AS cycles, sum(not_issued::DOUBLE * period_cycles) AS not_issued
      FROM samples WHERE stall IS NOT NULL GROUP BY ALL
    ) GROUP BY ALL ORDER BY module, symbol, stall`);
  return groups.flatMap(({ module, symbol, stall, pcs, counts, cycles, notIssued }) =>
    pcs.map((pc, index) => ({
      module,
      symbol,
      stall,
      pc,
      samples: counts[index],
      cycles: cycles[index],
      notIssuedCycles: notIssued[index],
    })),
  );
}
