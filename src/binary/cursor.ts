import { HotwarpError } from '../base/errors.ts';

const utf8 = new TextDecoder();

/** Reads little-endian values in order. Reading past the end is an error that names `what` is being read. */
export class Cursor {
  private readonly view: DataView;

  constructor(
    readonly bytes: Uint8Array,
    private readonly what: string,
    public offset = 0,
  ) {
    this.view = new DataView(bytes.buffer, bytes.byteOffset, bytes.length);
  }

  get atEnd(): boolean {
    return this.offset >= this.bytes.length;
  }

  seek(offset: number): this {
    this.offset = offset;
    return this;
  }

  /** Moves on, and returns where it was. */
  skip(count: number): number {
    const start = this.offset;
    if (!(start >= 0 && count >= 0 && start + count <= this.bytes.length))
      throw new HotwarpError(`${this.what} is cut off or damaged at byte ${start}`);
    this.offset += count;
    return start;
  }

  take(count: number): Uint8Array {
    return this.bytes.subarray(this.skip(count), this.offset);
  }

  u8(): number {
    return this.bytes[this.skip(1)];
  }

  i8(): number {
    return this.view.getInt8(this.skip(1));
  }

  u16(): number {
    return this.view.getUint16(this.skip(2), true);
  }

  u32(): number {
    return this.view.getUint32(this.skip(4), true);
  }

  /** Exact up to 2^53, which covers sizes, offsets and user-space addresses. */
  u64(): number {
    return this.u32() + this.u32() * 2 ** 32;
  }

  uleb(): number {
    let value = 0;
    for (let scale = 1; ; scale *= 128) {
      const byte = this.u8();
      if (scale < 2 ** 64) value += (byte & 127) * scale;
      if (byte < 128) return value;
    }
  }

  sleb(): number {
    const start = this.offset;
    const value = this.uleb();
    return this.bytes[this.offset - 1] & 64 ? value - 128 ** (this.offset - start) : value;
  }

  /** Text that ends with a NUL. */
  text(): string {
    const end = this.bytes.indexOf(0, this.offset);
    const text = utf8.decode(this.take(end - this.offset));
    this.offset += 1;
    return text;
  }
}

export function textAt(bytes: Uint8Array, offset: number): string {
  return new Cursor(bytes, 'A string table', offset).text();
}
