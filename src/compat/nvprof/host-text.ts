/** nvprof's --cpu-profiling and --system-profiling. */

import type { HostCallNode } from '../../analysis/host/samples.ts';
import type { Report } from '../../analysis/report/types.ts';
import { groupBy, sumOf } from '../../base/collections.ts';
import { printable } from '../../base/escaping.ts';
import type { Flags } from './flags.ts';

interface Node {
  name: string;
  share: number;
  children: () => Node[];
}

const DEEPEST = 64;

function topDown(nodes: HostCallNode[]): Node[] {
  return nodes.map(({ name, totalShare, children }) => ({
    name,
    share: totalShare,
    children: () => topDown(children),
  }));
}

/** Each path runs from where the time was spent out to main. */
function bottomUp(paths: { names: string[]; share: number }[], depth = 0): Node[] {
  const groups = groupBy(
    paths.filter(({ names }) => depth < names.length),
    ({ names }) => names[depth],
  );
  return [...groups].map(([name, group]) => ({
    name,
    share: sumOf(group, ({ share }) => share),
    children: () => bottomUp(group, depth + 1),
  }));
}

function pathsIn(nodes: HostCallNode[], callers: string[] = []): { names: string[]; share: number }[] {
  return nodes.flatMap(({ name, selfShare, children }) => [
    { names: [name, ...callers], share: selfShare },
    ...pathsIn(children, [name, ...callers]),
  ]);
}

export function cpuText({ host }: Report, flags: Flags): string {
  const { cpuProfilingMode: mode = 'bottom-up', cpuProfilingMaxDepth, cpuProfilingPercentageThreshold = 0 } = flags;
  if (!host?.sampledNs) return '\n======== Warning: The host ran too briefly to be sampled.\n';
  const rowsOf = (nodes: Node[], depth: number): string[] =>
    nodes
      .filter(({ share }) => share > 0 && share * 100 >= cpuProfilingPercentageThreshold)
      .sort((a, b) => b.share - a.share)
      .flatMap(({ name, share, children }) => [
        `${(share * 100).toFixed(2).padStart(6)}%  ${'| '.repeat(depth)}${printable(name)}\n`,
        ...(mode !== 'flat' && depth + 1 < (cpuProfilingMaxDepth || DEEPEST) ? rowsOf(children(), depth + 1) : []),
      ]);
  const roots = mode === 'top-down' ? topDown(host.callTree) : bottomUp(pathsIn(host.callTree));
  return `\n======== CPU profiling result (${mode.replace('-', ' ')}):\nTime(%)  Name\n${rowsOf(roots, 0).join('')}`;
}

const milliwatts = (watts?: number): number | undefined => (watts === undefined ? undefined : watts * 1000);

export function systemText({ devices }: Report): string {
  const rows = devices.flatMap(({ name, ordinal, state }) => {
    if (!state) return [];
    const figures = {
      'SM Clock (MHz), lowest': state.lowestSmClockMhz,
      'SM Clock (MHz), highest': state.highestSmClockMhz,
      'Temperature (C), highest': state.highestCelsius,
      'Power (mW), mean': milliwatts(state.meanPowerW),
      'Power (mW), highest': milliwatts(state.highestPowerW),
    };
    return [
      `Device "${printable(name)} (${ordinal})"\n`,
      ...Object.entries(figures).map(([label, value]) => `${label.padStart(28)}  ${value?.toFixed(0) ?? '-'}\n`),
    ];
  });
  return rows.length > 0
    ? `\n======== System profiling result:\n${rows.join('')}`
    : '\n======== Warning: NVML gave no readings of clocks, power or heat.\n';
}
