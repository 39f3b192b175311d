import { findKernelCode, sourceFilesOf } from '../analysis/attribution/kernel-code.ts';
import type { KnownKernel } from '../analysis/kernel-filter.ts';
import { type AnalysedKernel, analyseKernel } from '../analysis/kernels/kernel-report.ts';
import { shortNames } from '../analysis/names.ts';
import { getOrCreate, groupBy, sumOf } from '../model/collections.ts';
import type { KernelSummary } from '../model/summaries.ts';
import type { ProfileStore } from '../store/profile-store.ts';
import { countRows, kernelCounters, kernelMetrics } from '../store/queries/deep.ts';
import { kernelIdentities, kernelSummaries, sampleSums } from '../store/queries/summaries.ts';

/** A profile's kernels, costliest first. Each is analysed when first asked for. */
export interface KernelAnalyses {
  summaries: KernelSummary[];
  known: KnownKernel[];
  analyse(summary: KernelSummary): AnalysedKernel;
}

export async function loadKernelAnalyses(store: ProfileStore): Promise<KernelAnalyses> {
  const [summaries, identities, samples, counts, counters, metrics] = await Promise.all([
    kernelSummaries(store),
    kernelIdentities(store),
    sampleSums(store),
    countRows(store),
    kernelCounters(store),
    kernelMetrics(store),
  ]);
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
        counters: counters.get(summary.name) ?? new Map(),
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
      const { totalNs } = kernel.report;
      kernel.report.share = allNs > 0 && totalNs !== undefined ? totalNs / allNs : undefined;
      return kernel;
    },
  };
}
