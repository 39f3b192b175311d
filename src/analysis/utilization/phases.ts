/** Sets start-up, warm-up and autotuning apart from the steady state. */

import { groupBy, maxBy, sumOf } from '../../base/collections.ts';
import type { KernelVariant, PhaseBounds } from '../ranks/types.ts';

const FEWEST_STEADY_LAUNCHES = 10;
const LEAST_STEADY_PART = 0.4;

/**
 * The steady state is the stretch with the most work in which no new kernel appears. It starts once the kernels that
 * are not going to last, such as an autotuner's losers, have run for the last time.
 */
function steadyState(variants: KernelVariant[], lastNs: number): [startNs: number, endNs: number] | undefined {
  const stretches = [...groupBy(variants, ({ firstNs }) => firstNs).values()].map(([first]) => first);
  const launches = sumOf(stretches, ({ launchesUntilNext }) => launchesUntilNext);
  const timeNs = sumOf(stretches, ({ kernelTimeUntilNextNs }) => kernelTimeUntilNextNs) || 1;
  const partOf = (stretch: KernelVariant): number =>
    (stretch.launchesUntilNext / launches + stretch.kernelTimeUntilNextNs / timeNs) / 2;
  const busiest = maxBy(stretches, partOf);
  if (!busiest || partOf(busiest) < LEAST_STEADY_PART || busiest.launchesUntilNext < FEWEST_STEADY_LAUNCHES)
    return undefined;
  const endNs = stretches[stretches.indexOf(busiest) + 1]?.firstNs ?? lastNs;
  const middleNs = (busiest.firstNs + endNs) / 2;
  const retiredNs = variants.reduce(
    (latest, variant) => (variant.lastNs < middleNs ? Math.max(latest, variant.lastNs) : latest),
    0,
  );
  return [Math.max(busiest.firstNs, retiredNs), endNs];
}

function autotunedBefore(variants: KernelVariant[], steadyNs: number): string[] {
  const early = groupBy(
    variants.filter(({ firstNs }) => firstNs <= steadyNs),
    ({ name }) => name,
  );
  const isTuned = (forms: KernelVariant[]): boolean =>
    forms.some(({ lastNs }) => lastNs > steadyNs) && forms.some(({ lastNs }) => lastNs <= steadyNs);
  return [...early].filter(([, forms]) => isTuned(forms)).map(([name]) => name);
}

/** `variants` are in the order of their first launches. */
export function findPhases(variants: KernelVariant[], wallNs = 0): PhaseBounds[] {
  if (variants.length === 0) return [];
  const [{ firstNs }] = variants;
  const lastNs = variants.reduce((latest, variant) => Math.max(latest, variant.lastNs), firstNs + 1);
  const steady = steadyState(variants, lastNs);
  const between = (name: PhaseBounds['name'], startNs: number, endNs: number): PhaseBounds => ({
    name,
    startNs,
    durationNs: endNs - startNs,
  });
  const autotuned = steady ? autotunedBefore(variants, steady[0]) : [];
  const middle = steady
    ? [
        { ...between('warm-up', firstNs, steady[0]), autotuned: autotuned.length > 0 ? autotuned : undefined },
        between('steady', ...steady),
      ]
    : [between('work', firstNs, lastNs)];
  const phases = [
    between('start-up', 0, firstNs),
    ...middle,
    between('wind-down', steady?.[1] ?? lastNs, Math.max(lastNs, wallNs)),
  ];
  return phases.filter(({ durationNs }) => durationNs > 0);
}
