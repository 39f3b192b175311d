/** The figures of a whole run, named alike wherever they are shown. docs/reports.md defines them. */

import { sumOf } from '../../base/collections.ts';
import { counted, formatCount } from '../../base/format.ts';
import { shownDevices } from '../utilization/devices.ts';
import type { Report } from './types.ts';

/** What `totals.windowNs` is the length of. */
export function extentName({ totals, window }: Report): 'Wall time' | 'Window' | 'Span' {
  if (totals.wallNs === undefined) return 'Span';
  return window ? 'Window' : 'Wall time';
}

/** The busy time of the average GPU, if the profile has a timeline. */
export function meanBusyNs(report: Report): number | undefined {
  const devices = shownDevices(report);
  if (!report.totals.windowNs || devices.length === 0) return undefined;
  return sumOf(devices, ({ busyNs = 0 }) => busyNs) / devices.length;
}

/** "20 of 22 launches recorded", and the same of graph launches where some have no work. */
export function launchesTexts(
  { totals, completeness }: Report,
  nouns: [string, string] = ['launch', 'launches'],
): string[] {
  const { missingLaunches, graphLaunches } = completeness;
  const made = totals.kernelLaunches + missingLaunches;
  const recorded =
    made > 0 ? `${formatCount(totals.kernelLaunches)} of ${counted(made, ...nouns)} recorded` : 'no kernels';
  if (!graphLaunches) return [recorded];
  return [
    missingLaunches > 0 || made === 0 ? recorded : counted(made, 'kernel'),
    `${formatCount(graphLaunches.made - graphLaunches.missing)} of ${counted(graphLaunches.made, 'graph launch', 'graph launches')} recorded`,
  ];
}

/** Describes the selection, if there is one, in words that follow "only". */
export function selectionText({
  narrowedTo,
  kernelFilter,
}: Pick<Report, 'narrowedTo' | 'kernelFilter'>): string | undefined {
  if (kernelFilter === undefined) return narrowedTo;
  const kernels = `kernels that match "${kernelFilter}"`;
  return narrowedTo ? `${narrowedTo}, ${kernels}` : kernels;
}

export function endingText({ ended, exitStatus, signal }: Report['completeness']): string {
  if (ended === 'exited') return `exited ${exitStatus}`;
  if (ended === 'running') return 'kept running';
  return ended === 'signal' ? `killed by ${signal}` : 'ending unknown';
}
