/** What the readers of each tool's events share. */

import type { Interval, Trace } from '../trace.ts';
import { type TraceEvent, TS_FRACTION } from './trace-event.ts';

const LONG_RUNNING_US = 3600e6;

export interface Dialect {
  format: string;
  /** False if the event is none of this tool's. */
  read(event: TraceEvent, name: string): boolean;
  /** Called after the last event. */
  finish?(): void | Promise<void>;
}

/** 7, "7" and "stream 7" are all 7. */
export function numberIn(value: unknown): number | undefined {
  if (typeof value === 'number') return value;
  const digits = typeof value === 'string' ? /0x[0-9a-f]+|-?\d+/i.exec(value)?.[0] : undefined;
  return digits === undefined ? undefined : Number(digits);
}

export function textIn(value: unknown): string {
  return typeof value === 'object' ? '' : String(value ?? '');
}

function wholeMicroseconds({ ts }: TraceEvent): number {
  return typeof ts === 'string' ? Number.parseInt(ts, 10) : Math.floor(ts ?? NaN);
}

function fractionOfMicrosecond(event: TraceEvent): number {
  const { ts } = event;
  if (typeof ts === 'string') return Number(`0.${ts.split('.')[1] ?? 0}`);
  return event[TS_FRACTION] ?? (ts ?? NaN) - wholeMicroseconds(event);
}

export function microsecondsBetween(start: TraceEvent, end: TraceEvent): number {
  return (
    wholeMicroseconds(end) - wholeMicroseconds(start) + (fractionOfMicrosecond(end) - fractionOfMicrosecond(start))
  );
}

/** Turns microseconds into nanoseconds since the first event. Subtracting before scaling keeps them exact. */
export class Clock {
  private originUs?: number;

  constructor(private readonly trace: Trace) {}

  /** On a clock that had long been running, a start of 0 is how a tracer says that it does not know. */
  private get startsAtZero(): boolean {
    return (this.originUs ?? 0) < LONG_RUNNING_US;
  }

  intervalOf(event: TraceEvent): Interval {
    const { ts, dur } = event;
    if (dur === null || dur === undefined) return {};
    const whole = wholeMicroseconds(event);
    const durationNs = Math.round(Number(dur) * 1000);
    if (
      !Number.isSafeInteger(whole) ||
      !(durationNs >= 0 && durationNs <= Number.MAX_SAFE_INTEGER) ||
      (ts === 0 && (durationNs === 0 || !this.startsAtZero))
    )
      return {};
    if (this.originUs === undefined) {
      this.originUs = whole;
      this.trace.originNs = BigInt(whole) * 1000n;
    }
    return {
      start_ns: (whole - this.originUs) * 1000 + Math.round(fractionOfMicrosecond(event) * 1000),
      duration_ns: durationNs,
    };
  }
}
