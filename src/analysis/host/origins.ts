/** Ties GPU work to the host code that launched it. */

import { groupBy, summedBy, sumOf, Tally } from '../../base/collections.ts';
import { formatShare } from '../../base/format.ts';
import { type Table, table } from '../../base/table.ts';
import { derivedTable } from '../../profile/derived/table.ts';
import type { ProfileStore } from '../../profile/store.ts';
import type { KernelSummary } from '../kernels/summaries.ts';
import { durationColumn, siteColumns, textColumn } from '../report/columns.ts';
import { defineSection } from '../report/section.ts';
import type { Report } from '../report/types.ts';
import { type CallSite, callSiteText, type Site } from './sites.ts';

export interface SiteTime extends CallSite {
  name: string;
  isUsers?: boolean;
}

export interface OperatorTime {
  name: string;
  kernelTimeNs: number;
}

/** Kernel time by where it was launched. */
export interface Origins {
  /** The share of all kernel time that is tied to an operator or to the user's own code. */
  knownShare: number;
  operators: OperatorTime[];
  sites: (Site & { kernelTimeNs: number })[];
}

/** The time of one kernel or API function that came from one site, before it is made a share. */
type SiteWeight = Omit<SiteTime, 'share'> & { timeNs: number };

/** `rows` have a name, a duration and a stack, which stands for as many calls as its weight says. */
function siteTimes(tableName: string, rows: string): (store: ProfileStore) => Promise<SiteTime[]> {
  const weightsOf = derivedTable<SiteWeight[]>(
    tableName,
    (store) =>
      store.rowsIfAny(
        'stacks',
        `
        SELECT name, function, file, line, operator, is_users AS isUsers, sum(greatest(1, duration_ns)::DOUBLE * stack_weight) AS timeNs
        FROM ${rows} JOIN stacks USING (process, stack) GROUP BY ALL ORDER BY function, line, file, operator`,
      ),
    (parts) =>
      summedBy(
        parts.flatMap(({ value }) => value),
        ({ timeNs: _, ...site }) => JSON.stringify(site),
        ['timeNs'],
      ),
  );
  return async (store) => {
    const weights = await weightsOf(store);
    const totals = new Tally<string>();
    for (const { name, timeNs } of weights) totals.add(name, timeNs);
    const shares = weights.map(({ timeNs, ...site }) => ({ ...site, share: timeNs / (totals.get(site.name) || 1) }));
    return shares.sort((a, b) => b.share - a.share);
  };
}

const CALLS_WITH_STACKS = '(SELECT process, correlation, stack, stack_weight FROM whole.calls WHERE stack IS NOT NULL)';

/** A graph's kernels come from where they were captured, if that call has a stack. */
export const kernelSites = siteTimes(
  'kernel-sites',
  `(
    SELECT kernels.process, name, duration_ns, coalesce(capture.stack, launch.stack) AS stack,
      coalesce(capture.stack_weight, launch.stack_weight) AS stack_weight
    FROM kernels
    LEFT JOIN ${CALLS_WITH_STACKS} AS launch ON launch.process = kernels.process AND launch.correlation = kernels.correlation
    LEFT JOIN ${CALLS_WITH_STACKS} AS capture ON capture.process = kernels.process AND capture.correlation = capture_correlation)`,
);

export const callSites = siteTimes('call-sites', 'calls');

const SITES_PER_NAME = 10;
const LISTED_SITES = 50;

export function sitesByName(times: SiteTime[]): Map<string, CallSite[]> {
  const groups = [...groupBy(times, ({ name }) => name)];
  return new Map(
    groups.map(([name, sites]) => [
      name,
      sites.slice(0, SITES_PER_NAME).map(({ name: _, isUsers: __, ...site }) => site),
    ]),
  );
}

export function siteKey({ function: name, file, line }: Site): string {
  return JSON.stringify([name, file, line]);
}

function originsOf(kernels: KernelSummary[], times: SiteTime[]): Origins | undefined {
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
  ].map((sameSite) => ({
    function: sameSite[0].function,
    file: sameSite[0].file,
    line: sameSite[0].line,
    kernelTimeNs: Math.round(sumOf(sameSite, timeOf)),
  }));
  return {
    knownShare: Math.min(1, sumOf(times, (time) => (time.operator || time.isUsers ? timeOf(time) : 0)) / allNs),
    operators: operators.largestFirst().map(([name, ns]) => ({ name, kernelTimeNs: Math.round(ns) })),
    sites: sites.sort((a, b) => b.kernelTimeNs - a.kernelTimeNs).slice(0, LISTED_SITES),
  };
}

const SHOWN_CALL_SITES = 20;

function originTables({ origins, api }: Pick<Report, 'origins' | 'api'>): Table[] {
  const calls = api.flatMap(({ name, totalNs = 0, calledFrom = [] }) =>
    calledFrom.map((site) => ({ ...site, name, timeNs: totalNs * site.share })),
  );
  return [
    table<Site & { kernelTimeNs: number }>(
      [durationColumn('Kernel time', 'kernel_time_ns', (site) => site.kernelTimeNs), ...siteColumns('Launched from')],
      origins?.sites ?? [],
    ),
    table<OperatorTime>(
      [
        durationColumn('Kernel time', 'kernel_time_ns', (operator) => operator.kernelTimeNs),
        textColumn('Operator', 'name', ({ name }) => name),
      ],
      origins?.operators ?? [],
    ),
    table<(typeof calls)[number]>(
      [
        durationColumn('Host time', 'time_ns', (call) => call.timeNs),
        textColumn('Call', 'name', ({ name }) => name),
        textColumn('Called from', 'site', callSiteText),
      ],
      calls.sort((a, b) => b.timeNs - a.timeNs).slice(0, SHOWN_CALL_SITES),
    ),
  ];
}

function originsFootnote({ origins }: Pick<Report, 'origins'>): string | undefined {
  if (!origins) return undefined;
  const hint = origins.sites.some(({ line }) => line === undefined) ? ' Compile host code with -g to see lines.' : '';
  return `${formatShare(origins.knownShare)} of kernel time is tied to an operator or your code. Frequent calls are sampled.${hint}`;
}

export const originsSection = defineSection({
  heading: 'Launch sites',
  provides: {
    origins: async ({ store, get }) => originsOf(...(await Promise.all([get('kernels'), kernelSites(store)]))),
  },
  reads: ['origins', 'api'],
  tables: originTables,
  whenEmpty: 'No call has a host stack.',
  footnote: originsFootnote,
});
