/**
 * Tells a change from noise, given one run of each side. A change is real if it exceeds its margin, which is half the
 * width of a 95% confidence interval. Independent margins add in quadrature. They are of two kinds.
 *
 * What varies within a run is measured, by batch means (batch-means.ts). Batch i of A is paired with batch i of B, so
 * that a pattern which both runs have, such as warm-up, cancels. Two models of a real change are fitted: every batch is
 * scaled, or every batch is shifted. The residuals of the better fit give a standard error, and Student's t the margin.
 *
 * What stays fixed for a whole run (the card, where memory lies, the host's other load) cannot be measured from one
 * run. It gets an `Allowance`, set from repeated recordings.
 */

import { sumOf } from '../../base/collections.ts';
import type { DeviceInfo } from '../../gpu/device.ts';
import type { Both, TimeChange, Trend } from './types.ts';

/** The margin for each kind of time, as a share of that time. */
export const Allowance = {
  sameCard: 0.02,
  otherCard: 0.04,
  /** An OpenCL device that is the host's own processor. */
  processor: 0.1,
  host: 0.07,
  copies: 0.3,
  startUp: 0.5,
} as const;

/** Student's t for 95%, by degrees of freedom. */
const T_VALUES = [0, 12.71, 4.3, 3.18, 2.78, 2.57, 2.45, 2.36, 2.31, 2.26, 2.23, 2.2, 2.18, 2.16, 2.14, 2.13];
const LONGEST_HICCUP_NS = 100e6;

export function usesCpuDevice({ before, after }: Both<DeviceInfo[]>): boolean {
  return [...before, ...after].some(({ isGpu }) => isGpu === false);
}

export function kernelAllowance({ before, after }: Both<DeviceInfo[]>): number {
  if (usesCpuDevice({ before, after })) return Allowance.processor;
  const isInBoth = ({ uuid }: DeviceInfo): boolean =>
    uuid !== undefined && before.some((device) => device.uuid === uuid);
  return after.length > 0 && after.every(isInBoth) ? Allowance.sameCard : Allowance.otherCard;
}

/** Averages neighbouring values, so that `count` remain. */
function resampled(values: number[], count: number): number[] {
  return Array.from({ length: count }, (_, index) => {
    const edgeOf = (batch: number): number => Math.floor((batch * values.length) / count);
    const part = values.slice(edgeOf(index), edgeOf(index + 1));
    return sumOf(part, (value) => value) / part.length;
  });
}

/** The margin that shows within the runs, from their paired batch means. */
export function measuredMarginNs(batchMeans: Both<number[] | undefined>, timesNs: Both<number>): number {
  const count = Math.min(batchMeans.before?.length ?? 0, batchMeans.after?.length ?? 0, T_VALUES.length);
  if (count < 2) return 0;
  const [before, after] = (['before', 'after'] as const).map((side) => {
    const parts = resampled(batchMeans[side] ?? [], count);
    const whole = sumOf(parts, (part) => part) || 1;
    return parts.map((part) => (part / whole) * timesNs[side]);
  });
  const residualSquares = (expected: (ns: number) => number): number =>
    sumOf(before.keys(), (index) => (after[index] - expected(before[index])) ** 2);
  const squares = Math.min(
    residualSquares((ns) => (ns * timesNs.after) / (timesNs.before || 1)),
    residualSquares((ns) => ns + (timesNs.after - timesNs.before) / count),
  );
  const marginNs = T_VALUES[count - 1] * Math.sqrt((squares * count) / (count - 1));
  // One long stall looks like noise of its own size, however large. Real hiccups are short.
  return Math.min(marginNs, Math.min(timesNs.before, timesNs.after) + LONGEST_HICCUP_NS);
}

export function allowedNs(allowance: number, { before, after }: Both<number>): number {
  return (allowance * (before + after)) / 2;
}

/** Each of `marginsNs` is the margin for an independent kind of noise. */
export function timeChange({ before, after }: Both<number>, ...marginsNs: number[]): TimeChange {
  const deltaNs = after - before;
  const marginNs = Math.round(Math.hypot(...marginsNs));
  let trend: Trend = deltaNs > 0 ? 'slower' : 'faster';
  if (Math.abs(deltaNs) <= marginNs) trend = 'same';
  return {
    beforeNs: Math.round(before),
    afterNs: Math.round(after),
    deltaNs: Math.round(deltaNs),
    marginNs,
    relative: before > 0 ? deltaNs / before : undefined,
    trend,
  };
}

export function largestChangeFirst(a: { time?: TimeChange }, b: { time?: TimeChange }): number {
  const sizeOf = (time?: TimeChange): number => Math.abs(time?.deltaNs ?? 0);
  const isReal = (time?: TimeChange): number => Number(time !== undefined && time.trend !== 'same');
  return isReal(b.time) - isReal(a.time) || sizeOf(b.time) - sizeOf(a.time);
}
