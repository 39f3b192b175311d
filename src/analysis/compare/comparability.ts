/** Ways in which two runs are not alike, so that their times may mislead. */

import { sumOf, unique } from '../../base/collections.ts';
import { baseName, counted, formatCount, formatDuration, listed } from '../../base/format.ts';
import { NoticeGroup } from '../../profile/notices.ts';
import type { Report } from '../report/types.ts';
import { changed, mapBoth } from './both.ts';
import type { ComparedKernel } from './kernel-changes.ts';
import { knownName } from './kernel-suspects.ts';
import { usesCpuDevice } from './noise.ts';
import { hidesKernels } from './subject.ts';
import type { Both, ComparisonWarning, KernelChange } from './types.ts';
import { fromTo } from './wording.ts';

/** Traces of a window lose a few launches at its edges. */
const TOLERATED_LOSS = 0.01;
/** B may have stopped early if it makes under this share of A's launches. */
const LESS_WORK = 0.75;
/** A few launches hold a change if the median moves by under this share of the mean, and the mean of the maximum. */
const RARE = 0.25;
const SHORTEST_TIME_SLICE_NS = 1e6;
const NOTABLE_INTERRUPTION = 0.05;

const voiding = (code: string, text: string): ComparisonWarning => ({ code, text, voidsTimes: true });
const caution = (code: string, text: string): ComparisonWarning => ({ code, text, voidsTimes: false });

function* sideWarnings(name: string, report: Report, other: Report): Generator<ComparisonWarning> {
  const { ended, exitStatus, signal, dropped, untimed, missingLaunches, failedLaunches } = report.completeness;
  const { kernelLaunches, kernelTimeNs } = report.totals;
  if (report.source.format === 'hotwarp' && ended !== 'exited' && ended !== 'running')
    yield voiding('cut-off', `${name} ${ended === 'signal' ? `was killed by ${signal}` : 'ended without notice'}.`);
  else if (exitStatus) {
    const voidsTimes = exitStatus !== other.completeness.exitStatus;
    yield { code: 'failed', text: `${name} exited with status ${exitStatus}.`, voidsTimes };
  }
  const launchesDiffer = Math.abs(kernelLaunches - other.totals.kernelLaunches) > TOLERATED_LOSS * kernelLaunches;
  if (report.window && !report.narrowedTo && launchesDiffer)
    yield voiding('window', `${name} is a window of a longer run, so its totals depend on how long that was open.`);
  // The traces of one rank from two runs of a job compare well.
  const lacksSameRanks = String(report.job?.missingRanks) === String(other.job?.missingRanks);
  for (const { code, text } of report.notices) {
    const isOnlyHere = other.notices.every((notice) => notice.code !== code);
    if (NoticeGroup.spoilsComparison.has(code) || (NoticeGroup.mustBeShared.has(code) && isOnlyHere))
      yield voiding(code, `${name}: ${text}`);
    else if (code === 'ranks-missing') yield { code, text: `${name}: ${text}`, voidsTimes: !lacksSameRanks };
    else if (code === 'throttled') yield caution(code, `${name}: ${text}`);
  }
  // Kernels in command buffers have no times, so a window of steps holds none of them.
  const hasBuffers = report.notices.some(({ code }) => code === 'command-buffers');
  if (kernelLaunches === 0 && !hasBuffers) yield voiding('no-kernels', `${name} has no kernels.`);
  else if (kernelLaunches === 0 || kernelTimeNs === undefined) yield voiding('untimed', `${name} has no kernel times.`);
  else if (dropped + untimed + missingLaunches > TOLERATED_LOSS * kernelLaunches)
    yield voiding(
      'records-lost',
      `${name} lacks ${counted(dropped + untimed + missingLaunches, 'record')} of GPU work.`,
    );
  if (hidesKernels(report) && !hidesKernels(other))
    yield voiding('filtered', `A filter leaves kernels out of ${name} only. Give both the same with --kernels.`);
  if (failedLaunches > other.completeness.failedLaunches)
    yield voiding(
      'launch-failed',
      `${counted(failedLaunches, 'launch', 'launches')} failed in ${name} and ran nothing.`,
    );
}

function usedDevices({ devices }: Report): Report['devices'] {
  return devices.filter(({ busyNs }) => busyNs !== 0);
}

export function deviceNames(report: Report): string[] {
  return unique(usedDevices(report).flatMap((device) => knownName(device) ?? [])).sort();
}

function* settingWarnings(reports: Both<Report>): Generator<ComparisonWarning> {
  if (Object.values(reports).some(({ totals }) => totals.kernelLaunches === 0)) return;
  const models = changed(reports, (report) => listed(deviceNames(report)) || undefined);
  const gpus = changed(reports, (report) => usedDevices(report).length || undefined);
  const ranks = changed(reports, ({ job }) => job?.ranks.filter((rank) => rank.kernelLaunches > 0).length ?? 1);
  const parts = changed(reports, ({ narrowedTo }) => narrowedTo ?? 'the whole run');
  const tools = changed(reports, ({ source }) => source.format);
  const programs = changed(reports, ({ command }) => command && [baseName(command[0]), ...command.slice(1)].join(' '));
  if (models) yield voiding('gpu', `A ran on ${models.before}, and B on ${models.after}.`);
  if (ranks)
    yield voiding(
      'ranks',
      `A has kernels from ${counted(ranks.before, 'process', 'processes')}, and B from ${formatCount(ranks.after)}.`,
    );
  else if (gpus) yield voiding('gpu-count', `A used ${counted(gpus.before, 'GPU')}, and B ${gpus.after}.`);
  if (parts && Object.values(reports).some(({ narrowedTo }) => !narrowedTo))
    yield voiding('narrowed', `A covers ${parts.before}, and B ${parts.after}.`);
  if (usesCpuDevice(mapBoth(reports, usedDevices)))
    yield caution(
      'processor',
      'The kernels ran on the CPU, where other programs disturb them, so small changes cannot be told.',
    );
  if (Object.values(reports).some(({ kernels }: Report) => kernels.some(({ disturbed }) => disturbed)))
    yield caution('deep', '--deep or --instrument pauses a run, so only the times of kernels are judged.');
  if (tools) yield caution('tools', `A is from ${tools.before} and B from ${tools.after}, whose overheads differ.`);
  if (programs) yield caution('commands', `The commands differ: ${fromTo(programs.before, programs.after)}.`);
}

function* workWarnings(kernels: KernelChange[]): Generator<ComparisonWarning> {
  const launchesIn = (side: keyof Both<unknown>): number => sumOf(kernels, (kernel) => kernel[side]?.launches ?? 0);
  const shared = kernels.filter(({ matchedBy }) => matchedBy);
  if (shared.length === 0 && launchesIn('before') > 0 && launchesIn('after') > 0)
    yield caution('no-common-kernels', 'The runs have no kernel in common. Are they of the same program?');
  const isOnlyShorter = kernels.every(
    ({ time, cause }) => !cause || ((cause === 'launch-count' || cause === 'kernels') && time?.trend === 'faster'),
  );
  if (shared.length > 0 && isOnlyShorter && launchesIn('after') < LESS_WORK * launchesIn('before'))
    yield caution(
      'less-work',
      `B makes ${formatCount(launchesIn('after'))} launches where A makes ${formatCount(launchesIn('before'))}, and none is faster. If it stopped early, that is no saving.`,
    );
}

/** A shared GPU runs processes in time slices of milliseconds, which lengthen a few launches and leave the rest. */
function isInterrupted({ pair: { before, after }, change: { cause, time } }: ComparedKernel): boolean {
  const isSlower = time?.trend === 'slower';
  const usual = isSlower ? before : after;
  const slowed = isSlower ? after : before;
  if (cause !== 'unexplained' || !usual || !slowed) return false;
  const excessNs = (key: 'meanNs' | 'medianNs' | 'maxNs'): number => Number(slowed[key]) - Number(usual[key]);
  return (
    excessNs('medianNs') < RARE * excessNs('meanNs') &&
    excessNs('meanNs') < RARE * excessNs('maxNs') &&
    excessNs('maxNs') > SHORTEST_TIME_SLICE_NS
  );
}

function* sharingWarnings(compared: ComparedKernel[]): Generator<ComparisonWarning> {
  const deltaOf = (kernels: ComparedKernel[]): number => sumOf(kernels, ({ change }) => change.time?.deltaNs ?? 0);
  const interrupted = compared.filter(isInterrupted);
  const lostNs = deltaOf(interrupted);
  const allNs = sumOf(compared, ({ change }) => change.time?.beforeNs ?? 0);
  if (Math.abs(lostNs) > NOTABLE_INTERRUPTION * allNs && lostNs / deltaOf(compared) > 0.5)
    yield voiding(
      'interrupted',
      `In ${lostNs > 0 ? 'B' : 'A'} most launches take the usual time, but a few lose ${formatDuration(Math.abs(lostNs))} in all, as when another process shares the GPU.`,
    );
}

/** Warnings that void the times come first. */
export function comparabilityWarnings(reports: Both<Report>, compared: ComparedKernel[]): ComparisonWarning[] {
  return [
    ...sideWarnings('B', reports.after, reports.before),
    ...sideWarnings('A', reports.before, reports.after),
    ...settingWarnings(reports),
    ...sharingWarnings(compared),
    ...workWarnings(compared.map(({ change }) => change)),
  ].sort((a, b) => Number(b.voidsTimes) - Number(a.voidsTimes));
}
