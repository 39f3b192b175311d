/** PC samples, summed by instruction and stall reason. */
import { derivedTable } from '../../profile/derived/table.ts';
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

export const sampleTotals = derivedTable<SampleTotals | undefined>('sample-totals', async (store) => {
  if (store.rowCount('sample_batches') === 0) return undefined;
  return store.database.row(`
    SELECT (SELECT coalesce(sum(samples), 0) FROM samples) AS samples, coalesce(sum(dropped), 0) AS dropped,
      min(period_cycles) AS shortestPeriodCycles, max(period_cycles) AS longestPeriodCycles
    FROM sample_batches`);
});

type SampleLists = Pick<SampleSum, 'module' | 'symbol' | 'stall'> &
  Record<'pcs' | 'counts' | 'cycles' | 'notIssued', number[]>;

/** The sums come as lists, because fetching a long name for every instruction would be most of the cost. */
const sampleLists = derivedTable<SampleLists[]>('sample-sums', (store) =>
  store.rowsIfAny(
    'samples',
    `
    SELECT module, symbol, stall, list(pc ORDER BY pc) AS pcs, list(samples ORDER BY pc) AS counts,
      list(cycles ORDER BY pc) AS cycles, list(not_issued ORDER BY pc) AS notIssued
    FROM (
      SELECT module, symbol, pc, stall, sum(samples)::DOUBLE AS samples,
        sum(samples::DOUBLE * period_cycles) AS cycles, sum(not_issued::DOUBLE * period_cycles) AS not_issued
      FROM samples WHERE stall IS NOT NULL GROUP BY ALL
    ) GROUP BY ALL ORDER BY module, symbol, stall`,
  ),
);

export async function sampleSums(store: ProfileStore): Promise<SampleSum[]> {
  const groups = await sampleLists(store);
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
