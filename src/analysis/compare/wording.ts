/** Changes of time in words, for every front end. */
import { formatDuration, formatShare, listed } from '../../base/format.ts';
import type { TimeChange } from './types.ts';

/** From here on a factor reads better than a percentage. */
const FACTOR_FROM = 2;
const NAME_WIDTH = 48;

function percentText(share: number): string {
  return formatShare(share, share < 0.0995 ? 1 : 0);
}

function factorText(factor: number): string {
  return `${factor.toFixed(factor < 9.95 ? 1 : 0)}×`;
}

export function signedDuration(ns: number): string {
  return `${ns < 0 ? '−' : '+'}${formatDuration(Math.abs(ns))}`;
}

/** "+3 ms", or "noise" for a change within its margin. */
export function deltaText({ trend, deltaNs }: TimeChange): string {
  return trend === 'same' ? 'noise' : signedDuration(deltaNs);
}

/** "12% slower" or "3.1× faster", whatever the noise. */
export function changeInWords({ beforeNs, afterNs, deltaNs, relative }: TimeChange): string {
  const direction = deltaNs < 0 ? 'faster' : 'slower';
  const factor = Math.max(afterNs / beforeNs, beforeNs / afterNs);
  if (relative === undefined || !Number.isFinite(factor)) return `${formatDuration(Math.abs(deltaNs))} ${direction}`;
  return `${factor >= FACTOR_FROM ? factorText(factor) : percentText(Math.abs(relative))} ${direction}`;
}

/** "+12% ±2.1%" or "3.1× ±0.1". */
export function intervalText({ beforeNs, deltaNs, marginNs, relative }: TimeChange): string {
  if (relative === undefined || (marginNs > beforeNs && marginNs > deltaNs))
    return `${signedDuration(deltaNs)} ±${formatDuration(marginNs)}`;
  const margin = marginNs / beforeNs;
  if (relative + 1 >= FACTOR_FROM) {
    const marginText = margin < 0.095 ? margin.toFixed(2) : margin.toFixed(margin < 9.95 ? 1 : 0);
    return `${factorText(relative + 1)} ±${marginText}`;
  }
  if (Math.abs(relative) < 0.0005) return `${percentText(0)} ±${percentText(margin)}`;
  return `${relative < 0 ? '−' : '+'}${percentText(Math.abs(relative))} ±${percentText(margin)}`;
}

/** Lists as many names as read well in a sentence. The names of library kernels run to a hundred characters. */
export function someNames(names: string[], omittedWord?: string): string {
  const clipped = names.map((name) => (name.length > NAME_WIDTH ? `${name.slice(0, NAME_WIDTH - 1)}…` : name));
  const fits = (count: number): boolean => clipped.slice(0, count).join(', ').length <= NAME_WIDTH;
  return listed(clipped, [4, 3, 2].find(fits) ?? 1, omittedWord);
}

export function fromTo(before: string | number, after: string | number): string {
  return `${before} → ${after}`;
}

export function durationsText({ beforeNs, afterNs }: TimeChange): string {
  return fromTo(formatDuration(beforeNs), formatDuration(afterNs));
}
