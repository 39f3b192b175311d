/** Recognises JSON values by their bytes, so that one that a trace repeats is decoded and checked only once. */

import { FIRST_ARGUMENT } from './event-tape.ts';
import { ARGUMENT_KEYS, EVENT_KEYS, parseTraceJson } from './trace-event.ts';

const SLOT_BITS = 16;
const STORE_BYTES = 8 * 2 ** 20;
/** The 32-bit golden ratio, as in Fibonacci hashing. */
const HASH_FACTOR = 0x9e3779b1 | 0;

/** The code of a key whose value no dialect reads. */
export const UNREAD = -1;

export interface Literal {
  json: string;
  /** Absent unless the value is a string. */
  text: string | undefined;
  /** The tape's code for this as a key of an event, and as a key of its arguments. */
  eventCode: number;
  argumentCode: number;
  /** Its place in the literals of the last tape that used it. */
  tapeIndex: number;
  /** The key that followed this one last time, and very likely will again. */
  nextKey: Literal | undefined;
  storeOffset: number;
  /** 0 once it is evicted. */
  byteLength: number;
}

function evict(literal: Literal | undefined): void {
  if (!literal) return;
  literal.byteLength = 0;
  literal.nextKey = undefined;
}

/** Direct-mapped: a new value replaces the one in its slot, so no file can make a look-up slow or the cache large. */
export class LiteralCache {
  private readonly slots = new Array<Literal | undefined>(2 ** SLOT_BITS).fill(undefined);
  private readonly store = Buffer.allocUnsafeSlow(STORE_BYTES);
  private readonly storeView = new DataView(this.store.buffer);
  private storedBytes = 0;

  /** Undefined if the bytes are not JSON. */
  find(view: DataView, start: number, end: number): Literal | undefined {
    let hash = 0;
    let offset = start;
    for (; offset + 4 <= end; offset += 4)
      hash = Math.imul(hash ^ (hash >>> 15) ^ view.getInt32(offset, true), HASH_FACTOR);
    for (; offset < end; offset++) hash = Math.imul(hash ^ view.getUint8(offset), HASH_FACTOR);
    const slot = hash >>> (32 - SLOT_BITS);
    const cached = this.slots[slot];
    if (cached?.byteLength === end - start && this.isAt(cached, view, start)) return cached;
    const literal = this.decode(Buffer.from(view.buffer, view.byteOffset + start, end - start));
    evict(cached);
    this.slots[slot] = literal;
    return literal;
  }

  /** Whether the bytes at `start` begin with the literal's. */
  isAt({ storeOffset, byteLength }: Literal, view: DataView, start: number): boolean {
    if (byteLength === 0 || start + byteLength > view.byteLength) return false;
    const { storeView } = this;
    let index = 0;
    for (; index + 4 <= byteLength; index += 4)
      if (view.getInt32(start + index, true) !== storeView.getInt32(storeOffset + index, true)) return false;
    for (; index < byteLength; index++)
      if (view.getUint8(start + index) !== storeView.getUint8(storeOffset + index)) return false;
    return true;
  }

  private decode(bytes: Buffer): Literal | undefined {
    const json = bytes.toString();
    const value = parseTraceJson(json);
    if (value === undefined || bytes.length > STORE_BYTES) return undefined;
    if (this.storedBytes + bytes.length > STORE_BYTES) {
      this.slots.forEach(evict);
      this.slots.fill(undefined);
      this.storedBytes = 0;
    }
    const storeOffset = this.storedBytes;
    this.storedBytes += bytes.copy(this.store, storeOffset);
    const argumentIndex = (ARGUMENT_KEYS as readonly unknown[]).indexOf(value);
    return {
      json,
      text: typeof value === 'string' ? value : undefined,
      eventCode: (EVENT_KEYS as readonly unknown[]).indexOf(value),
      argumentCode: argumentIndex < 0 ? UNREAD : FIRST_ARGUMENT + argumentIndex,
      tapeIndex: 0,
      nextKey: undefined,
      storeOffset,
      byteLength: bytes.length,
    };
  }
}
