/** Causes outside the kernels: copies, overlap, the host and start-up. */

import { groupBy, maxBy, sumOf, unique } from '../../base/collections.ts';
import { counted, formatBytes, formatCount, formatDuration, formatShare } from '../../base/format.ts';
import { siteText } from '../host/sites.ts';
import type { Report } from '../report/types.ts';
import { activityText, type HostActivity, type IdleTime, isHostWork } from '../utilization/gaps.ts';
import type { Bubbles, Usage } from '../utilization/usage.ts';
import { changed, mapBoth } from './both.ts';
import { Allowance, allowedNs, timeChange } from './noise.ts';
import { HOST_JITTER_NS, outsideWork } from './run-times.ts';
import type { Both, ChangeCause, ChangeKind, Comparison, TimeChange } from './types.ts';
import { durationsText, fromTo } from './wording.ts';

type PartialCause = Omit<ChangeCause, 'kernels' | 'evidence'> & { evidence?: string[] };

const IDLE_KINDS: Record<Bubbles['after'], ChangeKind> = {
  wait: 'waits',
  copy: 'copies',
  fill: 'copies',
  allocation: 'allocations',
  launch: 'launch-overhead',
  host: 'host',
  queued: 'overlap',
};
const IDLE_PHRASES: Partial<Record<ChangeKind, string>> = {
  waits: 'after the host has waited for it',
  copies: 'around copies',
  allocations: 'while the host allocates and frees memory',
  'launch-overhead': 'between launches',
  host: 'while the host works',
  overlap: 'with work queued, which waits for an event or another GPU',
};
const COPY_WORDS: Record<string, string> = { HtoD: 'to the GPU', DtoH: 'from the GPU', DtoD: 'within the GPU' };
/** A change in overlap is reported from this share of the GPU's busy time on. */
const NOTABLE_OVERLAP_CHANGE = 0.05;
const SHOWN_CALLS = 3;

export function copiedBytes({ copies }: Report): number | undefined {
  const known = copies.filter(({ kind, bytes }) => kind !== 'fill' && bytes !== undefined);
  return known.length > 0 ? sumOf(known, ({ bytes = 0 }) => bytes) : undefined;
}

function copyCauses(reports: Both<Report>, times: Comparison['times']): PartialCause[] {
  const byKind = mapBoth(reports, ({ copies }) => groupBy(copies, ({ kind }) => kind));
  const causes = unique([...byKind.after.keys(), ...byKind.before.keys()]).flatMap((kind): PartialCause[] => {
    const groups = mapBoth(byKind, (all) => all.get(kind) ?? []);
    const counts = changed(groups, (group) => formatCount(sumOf(group, ({ count }) => count)));
    const sizes = changed(groups, (group) => formatBytes(sumOf(group, ({ bytes = 0 }) => bytes)));
    const memory = changed(groups, (group) => maxBy(group, ({ bytes = 0 }) => bytes)?.hostMemory);
    const details: string[] = [];
    if (memory) details.push(`${fromTo(memory.before, memory.after)} memory`);
    if (counts) details.push(`${fromTo(counts.before, counts.after)} calls`);
    if (sizes) details.push(fromTo(sizes.before, sizes.after));
    if (details.length === 0) return [];
    const timesNs = mapBoth(groups, (group) => sumOf(group, ({ totalNs = 0 }) => totalNs));
    // That they changed is certain, so only the timer is in doubt.
    const time = timeChange(timesNs, HOST_JITTER_NS);
    const what = kind === 'fill' ? 'fills' : `copies ${COPY_WORDS[kind] ?? `(${kind})`}`;
    return [
      {
        kind: 'copies',
        summary: `The ${what} changed: ${details.join(', ')}.`,
        evidence: [`They take ${durationsText(time)}`],
        advice: memory?.after === 'pageable' ? 'Pin the buffer (cudaMallocHost or cudaHostRegister).' : undefined,
        deltaNs: time.trend === 'same' ? undefined : time.deltaNs,
      },
    ];
  });
  const { copies } = times;
  if (causes.length > 0 || !copies || copies.trend === 'same') return causes;
  const summary = `The same copies take ${copies.trend === 'slower' ? 'longer' : 'less time'} (${durationsText(copies)}).`;
  const advice = "Look at the link to the GPU, and at which processor's memory the program got.";
  return [{ kind: 'copies', summary, advice: copies.trend === 'slower' ? advice : undefined, deltaNs: copies.deltaNs }];
}

function overlapCauses(usage: Both<Usage>): PartialCause[] {
  return (['overlapNs', 'concurrentNs'] as const).flatMap((key): PartialCause[] => {
    // Overlap is taken as a share of what could overlap, so that longer kernels or copies alone do not count.
    const possibleNs = mapBoth(usage, (side) =>
      key === 'overlapNs' ? Math.min(side.copyNs, side.kernelNs) : side.kernelNs,
    );
    if (Math.min(possibleNs.before, possibleNs.after) === 0) return [];
    const before = usage.before[key] / possibleNs.before;
    const after = usage.after[key] / possibleNs.after;
    const deltaNs = Math.round((before - after) * Math.min(possibleNs.before, possibleNs.after));
    if (Math.abs(deltaNs) < Math.max(HOST_JITTER_NS, NOTABLE_OVERLAP_CHANGE * usage.before.busyNs)) return [];
    const what = key === 'overlapNs' ? 'Copies overlap kernels' : 'Kernels run side by side';
    return [
      {
        kind: 'overlap',
        summary: `${what} ${deltaNs > 0 ? 'less' : 'more'} (${fromTo(formatShare(before), formatShare(after))} of the time).`,
        advice: deltaNs > 0 ? 'Look for a new wait, work on the default stream, or pageable memory.' : undefined,
        deltaNs,
      },
    ];
  });
}

function callCountTexts(reports: Both<Report>, names: string[]): string[] {
  return names.flatMap((name) => {
    const counts = changed(reports, ({ api }) => api.find((call) => call.name === name)?.calls ?? 0);
    return counts ? [`${name}: ${fromTo(formatCount(counts.before), formatCount(counts.after))} calls`] : [];
  });
}

/** The GPU waits before a small copy because the copy is small, whatever the host did last. */
function idleParts({ bubbles }: Usage): (Bubbles & { kind: ChangeKind })[] {
  return bubbles.flatMap((bubble) => [
    { ...bubble, kind: IDLE_KINDS[bubble.after], timeNs: bubble.timeNs - bubble.beforeSmallCopyNs },
    { ...bubble, kind: 'copies' as const, timeNs: bubble.beforeSmallCopyNs },
  ]);
}

/** What the host does for longer in `worse`, while the GPU is idle, than on the other side. */
function grownActivity(worse: Report, better: Report): { activity: HostActivity; grownNs: number } | undefined {
  const timesOf = ({ idle }: Report): Map<string, IdleTime[]> =>
    groupBy(
      idle.filter(({ cause }) => cause && isHostWork(cause)),
      ({ cause }) => cause?.function ?? cause?.detail ?? '',
    );
  const timeIn = (idleTimes: IdleTime[] = []): number => sumOf(idleTimes, ({ timeNs }) => timeNs);
  const before = timesOf(better);
  const grown = [...timesOf(worse)].map(([key, idleTimes]) => ({
    activity: idleTimes[0].cause as HostActivity,
    grownNs: timeIn(idleTimes) - timeIn(before.get(key)),
  }));
  return maxBy(
    grown.filter(({ grownNs }) => grownNs > 0),
    ({ grownNs }) => grownNs,
  );
}

function idleCauses(reports: Both<Report>, usage: Both<Usage>, idle: TimeChange): PartialCause[] {
  if (idle.trend === 'same') return [];
  const isSlower = idle.trend === 'slower';
  const worse = isSlower ? 'after' : 'before';
  const grown = grownActivity(reports[worse], reports[isSlower ? 'before' : 'after']);
  // A wait only marks where a gap begins. If other host work fills the gaps, that work is the cause.
  const isFilledByHost = (grown?.grownNs ?? 0) >= Math.abs(idle.deltaNs) / 2;
  const parts = mapBoth(usage, (sideUsage) =>
    idleParts(sideUsage).map((part) =>
      isFilledByHost && (part.kind === 'waits' || part.kind === 'copies') ? { ...part, kind: 'host' as const } : part,
    ),
  );
  return unique(Object.values(IDLE_KINDS)).flatMap((kind): PartialCause[] => {
    const partsOfKind = mapBoth(parts, (all) => all.filter((part) => part.kind === kind && part.timeNs > 0));
    const timesNs = mapBoth(partsOfKind, (all) => sumOf(all, ({ timeNs }) => timeNs));
    const time = timeChange(timesNs, allowedNs(Allowance.host, timesNs), HOST_JITTER_NS);
    // Gaps near a threshold fall into one kind or another by chance, so only what follows the whole counts.
    if (time.trend !== idle.trend) return [];
    const longest = maxBy(partsOfKind[worse], ({ timeNs }) => timeNs);
    const activity = kind === 'host' ? grown?.activity : undefined;
    const site = activity ?? (longest?.file ? longest : undefined);
    const calls = unique([...partsOfKind.after, ...partsOfKind.before].flatMap(({ call }) => call ?? []));
    const evidence = callCountTexts(reports, calls).slice(0, SHOWN_CALLS);
    const side = isSlower ? 'B' : 'A';
    if (activity) evidence.push(`In ${side} it is ${activityText(activity)}`);
    else if (site) evidence.push(`In ${side} most of it is in ${siteText(site)}`);
    const place = isSlower && site?.file ? { file: site.file, line: site.line } : {};
    return [
      {
        kind,
        summary: `The GPU idles ${isSlower ? 'longer' : 'less'} ${IDLE_PHRASES[kind]} (${durationsText(time)}).`,
        evidence,
        deltaNs: time.deltaNs,
        ...place,
      },
    ];
  });
}

function startUpCauses(reports: Both<Report>, { wall, work }: Comparison['times']): PartialCause[] {
  const outside = wall && work && outsideWork(wall, work);
  if (!outside || outside.trend === 'same') return [];
  const compiling = mapBoth(reports, ({ phases }) => sumOf(phases, ({ compilationNs }) => compilationNs));
  const isCompiling = Math.abs(compiling.after - compiling.before) > Math.abs(outside.deltaNs) / 10;
  return [
    {
      kind: 'start-up',
      summary: `Start-up and exit take ${outside.trend === 'slower' ? 'longer' : 'less time'} (${durationsText(outside)}).`,
      evidence: isCompiling
        ? [
            `Compiling and loading device code: ${fromTo(formatDuration(compiling.before), formatDuration(compiling.after))}`,
          ]
        : [],
      deltaNs: outside.deltaNs,
    },
  ];
}

function callCountCauses(reports: Both<Report>): PartialCause[] {
  const names = unique([...reports.after.api, ...reports.before.api].map(({ name }) => name));
  const isComparable = reports.before.api.length > 0 && reports.after.api.length > 0;
  const texts = isComparable ? callCountTexts(reports, names) : [];
  if (texts.length === 0) return [];
  return [
    {
      kind: 'call-count',
      summary: `The number of calls differs for ${counted(texts.length, 'function')}.`,
      evidence: texts.slice(0, SHOWN_CALLS),
    },
  ];
}

/** Where the copies changed, the idle time around them is part of that change. */
function withIdleTime(copies: PartialCause[], idle: PartialCause[]): PartialCause[] {
  const idleAroundCopies = idle.find(({ kind }) => kind === 'copies');
  const main = maxBy(copies, ({ deltaNs = 0 }) => deltaNs * Math.sign(idleAroundCopies?.deltaNs ?? 0));
  if (!idleAroundCopies || !main) return [...copies, ...idle];
  const merged = {
    ...idleAroundCopies,
    ...main,
    evidence: [...(main.evidence ?? []), idleAroundCopies.summary.replace(/\.$/, '')],
    deltaNs: (main.deltaNs ?? 0) + (idleAroundCopies.deltaNs ?? 0),
  };
  return [merged, ...[...copies, ...idle].filter((cause) => cause !== main && cause !== idleAroundCopies)];
}

export function runCauses(
  reports: Both<Report>,
  usage: Both<Usage> | undefined,
  times: Comparison['times'],
): ChangeCause[] {
  return [
    ...withIdleTime(copyCauses(reports, times), usage && times.idle ? idleCauses(reports, usage, times.idle) : []),
    ...(usage ? overlapCauses(usage) : []),
    ...startUpCauses(reports, times),
    ...callCountCauses(reports),
  ].map(({ evidence = [], ...cause }) => ({
    ...cause,
    evidence,
    kernels: [],
  }));
}
