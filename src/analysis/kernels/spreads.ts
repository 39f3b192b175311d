import { derivedTable } from '../../profile/derived/table.ts';

const BINS = 32;

/** A histogram of each kernel's durations, by its name. */
export const durationSpreads = derivedTable<[string, Spread][]>('duration-spreads', async (store) => {
  const timed = '(SELECT name, greatest(1, duration_ns) AS duration_ns FROM kernels WHERE duration_ns IS NOT NULL)';
  const rows = await store.rowsIfAny<{ name: string; minNs: number; maxNs: number; bins: number[]; counts: number[] }>(
    'kernels',
    `SELECT name, minNs, maxNs, list(bin) AS bins, list(launches) AS counts FROM (
      SELECT name, minNs, maxNs, count(*) AS launches,
        if(minNs = maxNs, 0, least(${BINS - 1}, floor(${BINS} * ln(duration_ns / minNs) / ln(maxNs / minNs)))) AS bin
      FROM ${timed} JOIN (SELECT name, min(duration_ns) AS minNs, max(duration_ns) AS maxNs FROM ${timed} GROUP BY name) USING (name)
      GROUP BY ALL
    ) GROUP BY ALL`,
  );
  return rows.map(({ name, minNs, maxNs, bins, counts }) => {
    const launches = Array.from({ length: minNs === maxNs ? 1 : BINS }, (_, bin) => counts[bins.indexOf(bin)] ?? 0);
    return [name, { minNs, maxNs, launches }];
  });
});

/** A histogram of a kernel's durations. Its bins divide `minNs` to `maxNs` evenly on a logarithmic scale. */
export interface Spread {
  minNs: number;
  maxNs: number;
  launches: number[];
}
