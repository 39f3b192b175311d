/**
 * Puts text together as bytes. For millions of events this is several times quicker than joining strings, and
 * converting their numbers.
 */

const FIRST_BYTES = 2 ** 18;
/** A longer piece is copied by a call, which has a cost of its own. */
const SHORT_PIECE_BYTES = 24;
const MOST_NUMBER_BYTES = 32;
const ZERO = '0'.charCodeAt(0);
const POINT = '.'.charCodeAt(0);
const BILLION = 1e9;

/** An encoder's cache is emptied when it grows past this. */
const MOST_CACHED_BYTES = 2 ** 24;
const ENTRY_OVERHEAD_BYTES = 200;

export function bytesOf(text: string): Uint8Array {
  return Buffer.from(text);
}

/** Gives the bytes of `convert(text)`. Escaping a name anew for each of its events would be most of an export's work. */
export function encoderFor(convert: (text: string) => string): (text: string) => Uint8Array {
  const cache = new Map<string, Uint8Array>();
  let cachedBytes = 0;
  return (text) => {
    const cached = cache.get(text);
    if (cached) return cached;
    if (cachedBytes > MOST_CACHED_BYTES) {
      cache.clear();
      cachedBytes = 0;
    }
    const result = bytesOf(convert(text));
    cache.set(text, result);
    cachedBytes += result.length + ENTRY_OVERHEAD_BYTES;
    return result;
  };
}

export class TextBuffer {
  private bytes = Buffer.allocUnsafe(FIRST_BYTES);
  private length = 0;

  add(piece: Uint8Array): this {
    const count = piece.length;
    this.reserve(count);
    const { bytes, length } = this;
    if (count > SHORT_PIECE_BYTES) bytes.set(piece, length);
    else for (let index = 0; index < count; index++) bytes[length + index] = piece[index];
    this.length = length + count;
    return this;
  }

  /** Adds the number as `String` gives it. */
  addNumber(value: number): this {
    if (value < 0 || !Number.isSafeInteger(value)) return this.add(bytesOf(String(value)));
    this.reserve(MOST_NUMBER_BYTES);
    const billions = Math.floor(value / BILLION);
    if (billions > 0) this.addDigits(billions, 1);
    this.addDigits(value - billions * BILLION, billions > 0 ? 9 : 1);
    return this;
  }

  /** Adds a thousandth of the number, with no zeros after its last decimal. */
  addThousandths(value: number): this {
    if (value < 0 || !Number.isSafeInteger(value)) return this.addNumber(value / 1000);
    const whole = Math.floor(value / 1000);
    const thousandths = value - whole * 1000;
    this.addNumber(whole);
    if (thousandths === 0) return this;
    this.bytes[this.length++] = POINT;
    this.addDigits(thousandths, 3);
    while (this.bytes[this.length - 1] === ZERO) this.length--;
    return this;
  }

  /** Returns what has been added since the last call. */
  take(): Uint8Array {
    const taken = Buffer.from(this.bytes.subarray(0, this.length));
    this.length = 0;
    return taken;
  }

  /** The value is below a billion, and is padded with zeros to `leastDigits`. */
  private addDigits(value: number, leastDigits: number): void {
    let rest = value | 0;
    let digits = 1;
    for (let power = 10; power <= rest; power *= 10) digits++;
    const { bytes, length } = this;
    this.length += Math.max(digits, leastDigits);
    for (let index = this.length - 1; index >= length; index--) {
      const tens = (rest / 10) | 0;
      bytes[index] = ZERO + rest - tens * 10;
      rest = tens;
    }
  }

  private reserve(count: number): void {
    if (this.length + count <= this.bytes.length) return;
    this.bytes = Buffer.concat([this.bytes], 2 * (this.length + count));
  }
}
