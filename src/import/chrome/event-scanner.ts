/**
 * Turns a slice of events into a tape, without making an object or a string for each. JSON.parse takes 1.5 to 1.8 times
 * as long, and its result would still have to be packed. Only numbers, and the punctuation of an event and of its
 * arguments, are read here. Every other value goes to JSON.parse the first time that its bytes are seen.
 *
 *   {"ph": "X", "ts": 12.5, "args": {"Ev Idx": 3, "stream": 7}}
 *
 *   codes    ph|IS_LITERAL   ts     ARGUMENTS_START   stream   EVENT_END
 *   values   0               12.5   -                 7        -             literals  ["X"]
 *
 * The scanner never repairs or skips. It refuses a slice that is damaged or unusual, and the reader then parses that one.
 */

import { ARGUMENTS_START, EVENT_END, type EventTape, IS_LITERAL, TIME_FRACTION, WHOLE_EVENT } from './event-tape.ts';
import { BACKSLASH, CLOSE_BRACE, COMMA, endOfNested, OPEN_BRACE, OPEN_BRACKET, QUOTE, SPACE } from './json-bytes.ts';
import { type Literal, LiteralCache, UNREAD } from './literal-cache.ts';
import { EVENT_KEYS, LONG_TIME_US, RANGE_PROFILER_CATEGORY } from './trace-event.ts';

const [TAB, NEWLINE, RETURN, COLON, MINUS, PLUS, POINT, ZERO, NINE, SMALL_A, SMALL_E, CAPITAL_E] =
  Buffer.from('\t\n\r:-+.09aeE');
const PH = EVENT_KEYS.indexOf('ph');
const CAT = EVENT_KEYS.indexOf('cat');
const TS = EVENT_KEYS.indexOf('ts');
const ARGS = EVENT_KEYS.indexOf('args');
/** An integer that a double holds, divided by one of these, is rounded just as JSON.parse rounds it. */
const POWERS_OF_TEN = Array.from({ length: 16 }, (_, exponent) => Number(`1e${exponent}`));

class Refusal extends Error {}

const isDigit = (byte: number): boolean => byte >= ZERO && byte <= NINE;

export class EventScanner {
  private readonly cache = new LiteralCache();
  private bytes: Buffer = Buffer.alloc(0);
  private view: DataView = new DataView(this.bytes.buffer);
  private offset = 0;
  private codes = new Uint8Array(0);
  private values = new Float64Array(0);
  private entries = 0;
  private literals: Literal[] = [];
  private hasUnreadArguments = false;
  private lastKey?: Literal;

  /** `bytes` are objects with commas between them. Undefined if they are refused. */
  scan(bytes: Buffer): EventTape | undefined {
    this.bytes = bytes;
    this.view = new DataView(bytes.buffer, bytes.byteOffset, bytes.length);
    this.offset = 0;
    this.entries = 0;
    this.literals = [];
    // A slice has fewer entries than bytes.
    if (this.codes.length < bytes.length) {
      this.codes = new Uint8Array(2 * bytes.length);
      this.values = new Float64Array(2 * bytes.length);
    }
    try {
      this.scanEvent();
      while (this.offset < bytes.length) {
        this.expect(COMMA);
        this.scanEvent();
      }
    } catch (error) {
      if (error instanceof Refusal) return undefined;
      throw error;
    }
    return {
      codes: this.codes.slice(0, this.entries),
      values: this.values.slice(0, this.entries),
      literals: `[${this.literals.map(({ json }) => json).join()}]`,
    };
  }

  private scanEvent(): void {
    const firstEntry = this.entries;
    this.expect(OPEN_BRACE);
    const start = this.offset - 1;
    let needsAllArguments = false;
    let hasTime = false;
    this.hasUnreadArguments = false;
    for (let hasKey = !this.take(CLOSE_BRACE); hasKey; hasKey = this.takeComma()) {
      const keyStart = this.skipSpace();
      const code = this.scanKey().eventCode;
      if (code === ARGS && this.take(OPEN_BRACE)) this.scanArguments();
      else if (code === TS) {
        if (hasTime) throw new Refusal();
        hasTime = true;
        // `parseTraceJson` keeps a long time exact only after this very spelling of its key.
        this.scanValue(code, this.offset - keyStart === '"ts":'.length);
      } else {
        const text = this.scanValue(code, false)?.text;
        // An end event hands its arguments to its start, which may be of any category.
        if ((code === CAT && text === RANGE_PROFILER_CATEGORY) || (code === PH && text === 'E'))
          needsAllArguments = true;
      }
    }
    if (needsAllArguments && this.hasUnreadArguments) {
      this.entries = firstEntry;
      this.addLiteral(WHOLE_EVENT, this.literalBetween(start, this.offset));
    } else this.add(EVENT_END, 0);
  }

  private scanArguments(): void {
    this.add(ARGUMENTS_START, 0);
    for (let hasKey = !this.take(CLOSE_BRACE); hasKey; hasKey = this.takeComma()) {
      const code = this.scanKey().argumentCode;
      if (code === UNREAD) this.hasUnreadArguments = true;
      this.scanValue(code, false);
    }
  }

  private scanKey(): Literal {
    const start = this.skipSpace();
    let key = this.lastKey?.nextKey;
    if (key && this.cache.isAt(key, this.view, start)) this.offset += key.byteLength;
    else {
      if (this.bytes[start] !== QUOTE) throw new Refusal();
      key = this.literalBetween(start, this.endOfString(start));
      if (this.lastKey) this.lastKey.nextKey = key;
    }
    this.lastKey = key;
    this.expect(COLON);
    return key;
  }

  /** Returns the value, unless it is a number. */
  private scanValue(code: number, isExactTime: boolean): Literal | undefined {
    const start = this.skipSpace();
    const first = this.bytes[start];
    if (first === MINUS || isDigit(first)) {
      this.scanNumber(code, isExactTime);
      return undefined;
    }
    const literal = this.literalBetween(start, first === QUOTE ? this.endOfString(start) : this.endOfOther(start));
    if (code !== UNREAD) this.addLiteral(code, literal);
    return literal;
  }

  private scanNumber(code: number, isExactTime: boolean): void {
    const { bytes, offset: start } = this;
    const isNegative = bytes[start] === MINUS;
    if (isNegative) this.offset++;
    if (bytes[this.offset] === ZERO && isDigit(bytes[this.offset + 1])) throw new Refusal();
    const whole = this.scanDigits();
    let fraction = 0;
    let decimals = 0;
    if (bytes[this.offset] === POINT) {
      const point = this.offset++;
      fraction = this.scanDigits();
      decimals = this.offset - point - 1;
    }
    const hasExponent = bytes[this.offset] === SMALL_E || bytes[this.offset] === CAPITAL_E;
    if (hasExponent) {
      this.offset++;
      if (bytes[this.offset] === PLUS || bytes[this.offset] === MINUS) this.offset++;
      this.scanDigits();
    }
    const isLong = whole >= LONG_TIME_US && decimals > 0 && !isNegative;
    if (isLong && hasExponent) throw new Refusal();
    if (code === UNREAD) return;

    const scale = decimals < POWERS_OF_TEN.length ? POWERS_OF_TEN[decimals] : Infinity;
    if (isLong && isExactTime) {
      if (whole > Number.MAX_SAFE_INTEGER || scale === Infinity) throw new Refusal();
      this.add(code, whole);
      this.add(TIME_FRACTION, fraction / scale);
      return;
    }
    const significand = whole * scale + fraction;
    if (significand <= Number.MAX_SAFE_INTEGER && !hasExponent)
      this.add(code, (isNegative ? -significand : significand) / scale);
    else this.add(code, Number(bytes.toString('latin1', start, this.offset)));
  }

  private scanDigits(): number {
    const { bytes } = this;
    let { offset } = this;
    if (!isDigit(bytes[offset])) throw new Refusal();
    let value = 0;
    for (; isDigit(bytes[offset]); offset++) value = value * 10 + (bytes[offset] - ZERO);
    this.offset = offset;
    return value;
  }

  private endOfString(start: number): number {
    const { bytes } = this;
    for (let offset = start + 1; offset < bytes.length; offset++) {
      const byte = bytes[offset];
      if (byte === QUOTE) return offset + 1;
      if (byte === BACKSLASH) offset++;
    }
    throw new Refusal();
  }

  /** The end of a list, an object, or a word such as null. */
  private endOfOther(start: number): number {
    const { bytes } = this;
    if (bytes[start] === OPEN_BRACKET || bytes[start] === OPEN_BRACE) return endOfNested(bytes, start);
    let offset = start;
    while (bytes[offset] >= SMALL_A && bytes[offset] < OPEN_BRACE) offset++;
    return offset;
  }

  /** Moves past the value. */
  private literalBetween(start: number, end: number): Literal {
    const literal = end > start ? this.cache.find(this.view, start, end) : undefined;
    if (!literal) throw new Refusal();
    this.offset = end;
    return literal;
  }

  /** Returns the new offset. */
  private skipSpace(): number {
    const { bytes } = this;
    let { offset } = this;
    let byte = bytes[offset];
    while (byte <= SPACE && (byte === SPACE || byte === NEWLINE || byte === RETURN || byte === TAB))
      byte = bytes[++offset];
    this.offset = offset;
    return offset;
  }

  private take(byte: number): boolean {
    if (this.bytes[this.skipSpace()] !== byte) return false;
    this.offset++;
    return true;
  }

  private expect(byte: number): void {
    if (!this.take(byte)) throw new Refusal();
  }

  /** False at the end of the object. */
  private takeComma(): boolean {
    if (this.take(COMMA)) return true;
    this.expect(CLOSE_BRACE);
    return false;
  }

  private add(code: number, value: number): void {
    this.codes[this.entries] = code;
    this.values[this.entries++] = value;
  }

  private addLiteral(code: number, literal: Literal): void {
    if (this.literals[literal.tapeIndex] !== literal) literal.tapeIndex = this.literals.push(literal) - 1;
    this.add(code | IS_LITERAL, literal.tapeIndex);
  }
}
