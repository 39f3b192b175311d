/** The events of a slice as typed arrays, which pass between threads without being copied or cloned. */

import {
  ARGUMENT_KEYS,
  EVENT_KEYS,
  type EventArguments,
  parseTraceJson,
  type TraceEvent,
  TS_FRACTION,
} from './trace-event.ts';

/** What an entry of the tape is. The codes below `FIRST_ARGUMENT` are indices into `EVENT_KEYS`. */
export const FIRST_ARGUMENT = EVENT_KEYS.length;
export const ARGUMENTS_START = FIRST_ARGUMENT + ARGUMENT_KEYS.length;
export const TIME_FRACTION = ARGUMENTS_START + 1;
export const EVENT_END = ARGUMENTS_START + 2;
/** The entry's value is an event as JSON.parse gives it. */
export const WHOLE_EVENT = ARGUMENTS_START + 3;
/** A flag on a code: the entry's value is an index into `literals`, and not a number of the file. */
export const IS_LITERAL = 0x80;

const ARGS = EVENT_KEYS.indexOf('args');

export interface EventTape {
  codes: Uint8Array<ArrayBuffer>;
  values: Float64Array<ArrayBuffer>;
  /** A JSON list of the strings and other values that are no numbers. */
  literals: string;
}

/** Events that had the same list or object in the file share it. */
export function eventsOnTape(tape: EventTape): TraceEvent[] {
  const { codes, values } = tape;
  const literals = parseTraceJson<unknown[]>(tape.literals) ?? [];
  const events: unknown[] = [];
  const fields: unknown[] = EVENT_KEYS.map(() => undefined);
  let args: EventArguments = {};
  let fraction: unknown;
  for (let entry = 0; entry < codes.length; entry++) {
    const code = codes[entry] & ~IS_LITERAL;
    const value = codes[entry] & IS_LITERAL ? literals[values[entry]] : values[entry];
    if (code < FIRST_ARGUMENT) fields[code] = value;
    else if (code < ARGUMENTS_START) args[ARGUMENT_KEYS[code - FIRST_ARGUMENT]] = value;
    else if (code === ARGUMENTS_START) {
      args = {};
      fields[ARGS] = args;
    } else if (code === TIME_FRACTION) fraction = value;
    else if (code === WHOLE_EVENT) events.push(value);
    else {
      // One literal gives all events one hidden class, which makes every later access fast.
      events.push({
        ph: fields[0],
        cat: fields[1],
        name: fields[2],
        pid: fields[3],
        tid: fields[4],
        ts: fields[5],
        dur: fields[6],
        id: fields[7],
        args: fields[8],
        [TS_FRACTION]: fraction,
      });
      for (let field = 0; field < fields.length; field++) fields[field] = undefined;
      fraction = undefined;
    }
  }
  return events as TraceEvent[];
}
