/**
 * Tells a change from noise, given one run of each side. Noise has two parts. What varies within a run is measured,
 * from how stretches of the two runs disagree. What stays fixed for a whole run (the card, where memory lies, the
 * host's neighbours) cannot be, so it gets an allowance, set from repeated recordings.
 */

import { sumOf } from '../../base/collections.ts';
import type { DeviceInfo } from '../../gpu/device.ts';
import type { Both, TimeChange } from './types.ts';

/** Shares of the time concerned. */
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

export function usesProcessor({ before, after }: Both<DeviceInfo[]>): boolean {
  return [...before, ...after].some(({ isGpu }) => isGpu === false);
}

export function kernelAllowance({ before, after }: Both<DeviceInfo[]>): number {
  if (usesProcessor({ before, after })) return Allowance.processor;
  const isShared = ({ uuid }: DeviceInfo): boolean => uuid !== undefined && before.some((own) => own.uuid === uuid);
  return after.length > 0 && after.every(isShared) ? Allowance.sameCard : Allowance.otherCard;
}

/** The same shape in fewer steps. */
function resampled(values: number[], count: number): number[] {
  return Array.from({ length: count }, (_, index) => {
    const part = values.slice(...[index, index + 1].map((edge) => Math.floor((edge * values.length) / count)));
    return sumOf(part, (value) => value) / part.length;
  });
}

/**
 * The margin that shows within the runs. Stretches are paired, so that a pattern which both runs have, such as warm-up
 * or a shrinking problem, is not taken for noise.
 */
export function measuredMarginNs(stretches: Both<number[] | undefined>, timesNs: Both<number>): number {
  const count = Math.min(stretches.before?.length ?? 0, stretches.after?.length ?? 0, T_VALUES.length);
  if (count < 2) return 0;
  const [before, after] = (['before', 'after'] as const).map((side) => {
    const parts = resampled(stretches[side] ?? [], count);
    const whole = sumOf(parts, (part) => part) || 1;
    return parts.map((part) => (part / whole) * timesNs[side]);
  });
  // A real change scales every stretch, or adds to each. What neither accounts for is noise.
  const squaresLeft = (expected: (ns: number) => number): number =>
    sumOf(before.keys(), (index) => (after[index] - expected(before[index])) ** 2);
  const squares = Math.min(
    squaresLeft((ns) => (ns * timesNs.after) / (timesNs.before || 1)),
    squaresLeft((ns) => ns + (timesNs.after - timesNs.before) / count),
  );
  const marginNs = T_VALUES[count - 1] * Math.sqrt((squares * count) / (count - 1));
  // One long stall looks like noise of its own size, however large. Real hiccups are short.
  return Math.min(marginNs, Math.min(timesNs.before, timesNs.after) + LONGEST_HICCUP_NS);
}

export function allowedNs(allowance: number, { before, after }: Both<number>): number {
  return (allowance * (before + after)) / 2;
}

/** `marginsNs` are of independent kinds of noise. */
export function timeChange({ before, after }: Both<number>, ...marginsNs: number[]): TimeChange {
  const [deltaNs, marginNs] = [after - before, Math.round(Math.hypot(...marginsNs))];
  return {
    beforeNs: Math.round(before),
    afterNs: Math.round(after),
    deltaNs: Math.round(deltaNs),
    marginNs,
    relative: before > 0 ? deltaNs / before : undefined,
    trend: Math.abs(deltaNs) <= marginNs ? 'same' : deltaNs > 0 ? 'slower' : 'faster',
  };
}

export function largestChangeFirst(a: { time?: TimeChange }, b: { time?: TimeChange }): number {
  const sizeOf = (time?: TimeChange): number => Math.abs(time?.deltaNs ?? 0);
  const isReal = (time?: TimeChange): number => Number(time !== undefined && time.trend !== 'same');
  return isReal(b.time) - isReal(a.time) || sizeOf(b.time) - sizeOf(a.time);
}
