import { closeSync, fstatSync, openSync, readSync, statSync } from 'node:fs';
import { HotwarpError } from '../base/errors.ts';
import { formatBytes } from '../base/format.ts';
import { LIMITS } from '../base/limits.ts';

/** Bytes that may be too many to hold. A read past the end comes back short. */
export interface ByteSource {
  readonly size: number;
  read(position: number, length: number): Uint8Array;
}

export function inMemory(bytes: Uint8Array): ByteSource {
  return { size: bytes.length, read: (position, length) => bytes.subarray(position, position + length) };
}

export function partOf(whole: ByteSource, start: number, size: number): ByteSource {
  return { size, read: (position, length) => whole.read(start + position, Math.min(length, size - position)) };
}

export class FileSource implements ByteSource {
  /** It changes only with `remeasure`, though a running program may keep appending. */
  size: number;
  private readonly descriptor: number;

  constructor(readonly path: string) {
    // Opening a pipe would wait for ever.
    if (!statSync(path).isFile()) throw new HotwarpError(`${path} is not a plain file.`);
    this.descriptor = openSync(path, 'r');
    this.size = fstatSync(this.descriptor).size;
  }

  remeasure(): void {
    this.size = fstatSync(this.descriptor).size;
  }

  /** Fresh memory is slow to touch, so a caller that reads much may lend a buffer. It is used if large enough. */
  read(position: number, length: number, lent?: Buffer): Buffer {
    const wanted = Math.max(0, Math.min(length, this.size - position));
    if (wanted >= 2 * LIMITS.imageBytes)
      throw new HotwarpError(
        `What starts at byte ${position} is over the limit of ${formatBytes(2 * LIMITS.imageBytes)}`,
      );
    const bytes = lent && lent.length >= wanted ? lent.subarray(0, wanted) : Buffer.allocUnsafe(wanted);
    let filled = 0;
    while (filled < bytes.length) {
      const count = readSync(this.descriptor, bytes, filled, bytes.length - filled, position + filled);
      if (count === 0) break;
      filled += count;
    }
    return bytes.subarray(0, filled);
  }

  close(): void {
    closeSync(this.descriptor);
  }
}
