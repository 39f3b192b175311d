/** SASS metrics, hardware counters and the model's figures in words. */

import { groupBy, sumOf, unique } from '../../base/collections.ts';
import { formatBytes, formatLarge, formatShare } from '../../base/format.ts';
import { WARP_SIZE } from '../../gpu/hardware.ts';
import type { Occupancy } from '../../gpu/occupancy.ts';
import { type Accesses, type Branches, type Counts, type Histogram, MEMORY_SPACES } from '../../gpu/sass-metrics.ts';
import {
  type AddressCoverage,
  type KernelModel,
  type KernelReport,
  type MemoryLevel,
  RESOURCE_WORDS,
  type Resource,
  type RooflinePoint,
} from './types.ts';

const MOST_BINS = 5;
const SHOWN_NEEDS = 4;

/** A figure that does not fit the columns. */
type Detail = [label: string, text: string];

export function detailText([label, text]: Detail): string {
  return `${label}: ${text}`;
}

function accessText(space: string, { transactions, idealTransactions, requestedBytes }: Accesses): string {
  const ideal = transactions > idealTransactions ? `ideal ${formatLarge(idealTransactions)}` : 'ideal';
  const unit = space === 'shared' ? 'wavefronts' : 'sectors';
  return `${formatLarge(transactions)} ${unit} (${ideal})${requestedBytes ? ` for ${formatBytes(requestedBytes)}` : ''}`;
}

function branchText({ taken, notTaken, divergent, reversed }: Branches): string {
  const counts = `${formatLarge(taken)} taken, ${formatLarge(notTaken)} not, ${formatLarge(divergent)} divergent`;
  return `${counts}${reversed ? ' (reversed: taken where the condition is false)' : ''}`;
}

export function countDetails(counts: Counts | undefined): Detail[] {
  const details = MEMORY_SPACES.flatMap((space): Detail[] =>
    counts?.[space] ? [[space, accessText(space, counts[space])]] : [],
  );
  if (counts?.branches) details.push(['branch', branchText(counts.branches)]);
  return details;
}

/** Neighbouring numbers of threads are pooled until few enough are left to read. */
function binsText(histogram: Histogram): string {
  const all = sumOf(Object.values(histogram), (count) => count);
  for (let width = 1; ; width *= 2) {
    const bins = groupBy(Object.keys(histogram).map(Number), (threads) => Math.ceil(threads / width));
    if (bins.size > MOST_BINS) continue;
    const binText = (bin: number[]): string =>
      `${unique([bin[0], bin.at(-1)]).join('–')} in ${formatShare(sumOf(bin, (threads) => histogram[threads]) / all)}`;
    return [...bins.values()].map(binText).join(', ');
  }
}

/** The histograms that say more than the averages do: those with a part of a warp in them. */
export function histogramDetails(counts: Counts | undefined): Detail[] {
  const histograms = { 'active threads': counts?.activeHistogram, 'predicated on': counts?.onHistogram };
  return Object.entries(histograms).flatMap(([name, histogram = {}]): Detail[] =>
    Object.keys(histogram).some((threads) => Number(threads) % WARP_SIZE) ? [[name, binsText(histogram)]] : [],
  );
}

export function cycleDetails(what: string, cycles: number | undefined, { counts }: KernelReport): Detail[] {
  if (!cycles || !counts?.cycles) return [];
  return [
    [
      what,
      `${formatLarge(Math.round(cycles))} warp cycles by the clock, ${formatShare(cycles / counts.cycles)} of the kernel's`,
    ],
  ];
}

/** "Threads" are those active in a warp on average, and "On" those of them that are predicated on. */
export const COUNT_HEADING = ' Executed Threads   On';

export function countCells(counts: Counts | undefined): string {
  if (!counts?.executed) return ' '.repeat(COUNT_HEADING.length);
  const perWarp = (threads: number): string => (threads / counts.executed).toFixed(1);
  return `${formatLarge(counts.executed).padStart(9)}${perWarp(counts.threads).padStart(8)}${perWarp(counts.predicatedOn).padStart(5)}`;
}

/** The resources that a launch needs most, by its model. */
export function demandText({ needs }: KernelModel): string {
  return largestDemands(needs)
    .map(({ label, share }) => `${formatShare(share)} ${label}`)
    .join(', ');
}

export function largestDemands(needs: KernelModel['needs']): { label: string; share: number }[] {
  return Object.entries(needs)
    .sort((a, b) => b[1] - a[1])
    .slice(0, SHOWN_NEEDS)
    .map(([resource, share]) => ({ label: RESOURCE_WORDS[resource as Resource], share }));
}

export function coverageText({ exactShare, knownShare, missing }: AddressCoverage): string {
  const exact = `exact for ${formatShare(exactShare)} of its accesses`;
  if (exactShare >= 0.995) return exact;
  const known = knownShare > exactShare + 0.005 ? `, and the pattern is known for ${formatShare(knownShare)}` : '';
  return `${exact}${known}${missing ? `: ${missing}` : ''}`;
}

export function limiterText({ bound, verdict, isCommunication }: KernelReport): string | undefined {
  if (isCommunication) return 'communication';
  return bound && (verdict?.basis === 'counters' ? bound : `${bound}~`);
}

export function occupancyText({ theoretical, achieved, limiter, waves }: Occupancy): string {
  const parts: string[] = [];
  if (achieved !== undefined) parts.push(`${formatShare(achieved)} achieved`);
  parts.push(`${formatShare(theoretical)} possible${theoretical < 1 ? `, limited by ${limiter}` : ''}`);
  if (waves !== undefined) parts.push(`${waves < 0.1 ? waves.toPrecision(1) : waves.toFixed(1)} waves`);
  return parts.join(', ');
}

export function levelText({ level, bytesPerSecond, shareOfPeak, hitRate }: MemoryLevel): string {
  const figures: string[] = [];
  if (bytesPerSecond !== undefined) figures.push(`${formatBytes(bytesPerSecond)}/s`);
  else if (shareOfPeak !== undefined) figures.push(`${formatShare(shareOfPeak)} of peak`);
  if (hitRate !== undefined) figures.push(`${formatShare(hitRate)} hits`);
  return `${level} ${figures.join(', ')}`;
}

export function rooflineText({
  operationsPerByte,
  operationsPerSecond,
  peakOperationsPerSecond,
  peakBytesPerSecond,
  precision,
}: RooflinePoint): string {
  const roof = Math.min(peakOperationsPerSecond ?? NaN, operationsPerByte * (peakBytesPerSecond ?? NaN));
  const reach = roof ? `, ${formatShare(operationsPerSecond / roof)} of its ${precision} roof` : '';
  return `${formatLarge(operationsPerSecond)} operations/s at ${Number(operationsPerByte.toPrecision(3))} a byte${reach}`;
}
