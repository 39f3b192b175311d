/** Ties GPU work to the host code that asked for it. */

import { groupBy, sumOf, Tally } from '../../base/collections.ts';
import type { KernelSummary } from '../report/summary-types.ts';
import type { CallSite, Origins, Site, SiteTime } from './types.ts';

const SITES_PER_NAME = 10;
const LISTED_SITES = 50;

export function sitesByName(times: SiteTime[]): Map<string, CallSite[]> {
  const groups = [...groupBy(times, ({ name }) => name)];
  return new Map(
    groups.map(([name, own]) => [name, own.slice(0, SITES_PER_NAME).map(({ name: _, isUsers: __, ...site }) => site)]),
  );
}

export function siteKey({ function: name, file, line }: Site): string {
  return JSON.stringify([name, file, line]);
}

export function originsOf(kernels: KernelSummary[], times: SiteTime[]): Origins | undefined {
  const totals = new Map(kernels.map(({ name, totalNs = 0 }) => [name, totalNs]));
  const allNs = sumOf(totals.values(), (ns) => ns);
  if (times.length === 0 || allNs === 0) return undefined;
  const timeOf = ({ name, share }: SiteTime): number => share * (totals.get(name) ?? 0);
  const operators = new Tally<string>();
  for (const time of times) if (time.operator && timeOf(time) > 0) operators.add(time.operator, timeOf(time));
  const sites = [
    ...groupBy(
      times.filter((time) => time.isUsers && timeOf(time) > 0),
      siteKey,
    ).values(),
  ].map((alike) => ({
    function: alike[0].function,
    file: alike[0].file,
    line: alike[0].line,
    kernelTimeNs: Math.round(sumOf(alike, timeOf)),
  }));
  return {
    knownShare: Math.min(1, sumOf(times, (time) => (time.operator || time.isUsers ? timeOf(time) : 0)) / allNs),
    operators: operators.largestFirst().map(([name, ns]) => ({ name, kernelTimeNs: Math.round(ns) })),
    sites: sites.sort((a, b) => b.kernelTimeNs - a.kernelTimeNs).slice(0, LISTED_SITES),
  };
}
