import { findKernelCode, sourceFilesOf } from '../analysis/attribution/kernel-code.ts';
import type { KnownKernel } from '../analysis/kernel-filter.ts';
import { type AnalysedKernel, analyseKernel } from '../analysis/kernels/kernel-report.ts';
import { variantsOf } from '../analysis/kernels/variants.ts';
import { shortNames } from '../analysis/names.ts';
import { getOrCreate, groupBy, sumOf } from '../model/collections.ts';
import type { KernelSummary } from '../model/summaries.ts';
import type { ProfileStore } from '../store/profile-store.ts';
import { countRows, kernelMetrics, keyOf, launchCounters } from '../store/queries/deep.ts';
import { launchGroups, observedLaunches } from '../store/queries/launches.ts';
import { kernelIdentities, kernelSummaries, sampleSums } from '../store/queries/summaries.ts';

/** A profile's kernels, costliest first. Each is analysed when first asked for. */
export interface KernelAnalyses {
  summaries: KernelSummary[];
  known: KnownKernel[];
  analyse(summary: KernelSummary): AnalysedKernel;
}

export async function loadKernelAnalyses(store: ProfileStore): Promise<KernelAnalyses> {
  const [summaries, identities, samples, groups, observed, metrics] = await Promise.all([
    kernelSummaries(store),
    kernelIdentities(store),
    sampleSums(store),
    launchGroups(store).then((all) => groupBy(all, ({ name }) => name)),
    observedLaunches(store).then((all) => groupBy(all, ({ name }) => name)),
    kernelMetrics(store),
  ]);
  const variants = new Map(
    summaries.map((summary) => [
      summary,
      variantsOf(summary, groups.get(summary.name) ?? [], observed.get(summary.name) ?? []),
    ]),
  );
  const chosen = [...variants.values()].flat();
  const [counts, counters] = await Promise.all([
    countRows(
      store,
      chosen.flatMap(({ launch }) => (launch?.instructions === undefined ? [] : launch)),
    ),
    launchCounters(
      store,
      chosen.flatMap(({ countersOf }) => countersOf ?? []),
    ),
  ]);
  const measuredNs = sumOf(summaries, ({ totalNs = 0 }) => totalNs);
  const code = findKernelCode(store.modules(), identities, samples, counts);
  const names = shortNames(summaries.map(({ name }) => name));
  const identitiesByName = groupBy(identities, ({ name }) => name);
  const analysed = new Map<KernelSummary, AnalysedKernel>();
  const analyse = (summary: KernelSummary): AnalysedKernel =>
    getOrCreate(analysed, summary, () =>
      analyseKernel(summary, {
        shortName: names.get(summary.name) ?? summary.name,
        code: code.get(summary.name) ?? [],
        device: store.facts.devices[summary.device ?? -1],
        variants: (variants.get(summary) ?? []).map((variant) => ({
          ...variant,
          counters: counters.get(variant.countersOf ? keyOf(variant.countersOf) : summary.name) ?? new Map(),
        })),
        allNs: measuredNs,
        metrics: metrics.get(summary.name),
        sourceOf: (path) => store.source(path).lines,
      }),
    );
  // A kernel that only ever ran patched gets its time from its analysis.
  const timeOf = (summary: KernelSummary): number | undefined =>
    (summary.timing === 'disturbed' ? analyse(summary).report : summary).totalNs;
  summaries.sort((a, b) => (timeOf(b) ?? -1) - (timeOf(a) ?? -1));
  const allNs = sumOf(summaries, (summary) => timeOf(summary) ?? 0);
  return {
    summaries,
    known: summaries.map(({ name }) => ({
      name,
      shortName: names.get(name) ?? name,
      symbols: (identitiesByName.get(name) ?? []).map(({ symbol }) => symbol),
      files: sourceFilesOf(code.get(name) ?? []),
    })),
    analyse(summary) {
      const kernel = analyse(summary);
      for (const row of [kernel.report, ...(kernel.report.variants ?? [])])
        row.share = allNs > 0 && row.totalNs !== undefined ? row.totalNs / allNs : undefined;
      return kernel;
    },
  };
}
