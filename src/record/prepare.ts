import { HotwarpError } from '../base/errors.ts';
import type { Environment } from '../base/search-paths.ts';
import { type Collector, ensureCollector } from './collector-build.ts';
import { type CollectorSettings, collectorVariables, foreignInjection } from './collector-settings.ts';
import { suitableCupti } from './cupti-choice.ts';
import { findCupti } from './cupti-search.ts';
import { describeCost } from './deep-settings.ts';
import { resolveMetrics } from './metric-catalogue.ts';

import { checkStandby } from './standby-settings.ts';

export function checkCanRecord(): void {
  if (process.platform !== 'linux')
    throw new HotwarpError(
      'Recording needs Linux, where the collector runs. Saved profiles open here: hotwarp report PROFILE',
    );
}

/** Finds or builds the collector, and gives the variables that load it. */
export async function prepareCollector(
  settings: CollectorSettings,
  env: Environment,
  program?: string,
  onProgress?: (message: string) => void,
): Promise<{ collector: Collector; variables: Record<string, string> }> {
  checkCanRecord();
  checkStandby(settings);
  const foreign = foreignInjection(env);
  if (foreign) {
    throw new HotwarpError(
      `Another profiler is attached (CUDA_INJECTION64_PATH names ${foreign}), and CUDA allows one. Run outside it, or unset that variable.`,
    );
  }
  const cupti = findCupti(env, program);
  const collector = await ensureCollector(cupti.headers, env, onProgress);
  const { metrics, passes } = settings.metrics?.length
    ? await resolveMetrics(settings.metrics, { env, onProgress })
    : {};
  const libraries = await suitableCupti(cupti.libraries, collector.probe, env);
  const variables = collectorVariables(collector, { libraries }, { ...settings, metrics }, env);
  const cost = describeCost(settings, passes);
  if (cost) onProgress?.(cost);
  return { collector, variables };
}
