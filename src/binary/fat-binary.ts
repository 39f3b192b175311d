/**
 * The containers in which nvcc keeps one source file's code for several architectures.
 *
 *   magic, version, header size (8 bytes) | size of the rest (8) | entry header | payload | entry header | payload | ...
 */

import { Decompress } from 'fzstd';
import { HotwarpError, messageOf } from '../base/errors.ts';
import { formatBytes } from '../base/format.ts';
import { LIMITS } from '../base/limits.ts';
import type { ByteSource } from './byte-source.ts';
import { Cursor } from './cursor.ts';
import { decompressLz4 } from './lz4.ts';

export interface Image {
  kind: 'ptx' | 'cubin';
  /** 90 for sm_90. */
  architecture: number;
  /** "a" for code that runs on that architecture alone, "f" on its family. */
  suffix: string;
  read(): Uint8Array;
}

/** The magic number, then the version, 1, and the size of the header. */
export const FAT_BINARY_MAGIC = Buffer.from('50ed55ba01001000', 'hex');

const HEADER_BYTES = 16;
const ENTRY_BYTES = 64;
/** Offsets in an entry's header. */
const Field = {
  kind: 0,
  headerBytes: 4,
  storedBytes: 8,
  packedBytes: 16,
  architecture: 28,
  flags: 40,
  unpackedBytes: 56,
} as const;
const KINDS: Record<number, Image['kind']> = { 1: 'ptx', 2: 'cubin' };
const Flag = { lz4: 0x2000, zstd: 0x8000, specific: 0x100000, family: 0x200000 } as const;
const SEARCH_BYTES = 2 ** 20;
const ZSTD_STEP_BYTES = 2 ** 16;
const LARGEST_USUAL_WINDOW_BYTES = 2 ** 27;

export function targetOf({ kind, architecture, suffix }: Omit<Image, 'read'>): string {
  return `${kind === 'ptx' ? 'compute' : 'sm'}_${architecture}${suffix}`;
}

/** PTX runs on any later GPU, and machine code on the later ones of its generation. */
export function runsOn({ kind, architecture, suffix }: Omit<Image, 'read'>, gpu: number): boolean {
  if (suffix === 'a' || architecture > gpu) return architecture === gpu;
  return (kind === 'ptx' && !suffix) || Math.floor(architecture / 10) === Math.floor(gpu / 10);
}

/** The size of a frame's window, which the decoder allocates before it reads any data. RFC 8878, 3.1.1.1. */
function zstdWindowBytes(frame: Uint8Array): number {
  const header = new Cursor(frame, 'Its header', 4);
  const flags = header.u8();
  const isOneSegment = flags & 0x20;
  if (!isOneSegment) return 2 ** (10 + (header.u8() >> 3));
  header.skip([0, 1, 2, 4][flags & 3]);
  return [header.u8, header.u16, header.u32, header.u64][flags >> 6].call(header);
}

/** Unpacks in steps, so that a frame which claims to be larger than its entry said stops early. */
function decompressZstd(frame: Uint8Array, size: number): Uint8Array {
  const parts: Uint8Array[] = [];
  let filled = 0;
  const stream = new Decompress((part) => {
    filled += part.length;
    if (filled > size) throw new Error('it is larger than its entry says');
    parts.push(part);
  });
  try {
    if (zstdWindowBytes(frame) > Math.max(2 * size, LARGEST_USUAL_WINDOW_BYTES))
      throw new Error('its window is larger than itself');
    for (let offset = 0; offset < frame.length; offset += ZSTD_STEP_BYTES)
      stream.push(frame.subarray(offset, offset + ZSTD_STEP_BYTES), offset + ZSTD_STEP_BYTES >= frame.length);
  } catch (error) {
    throw new HotwarpError(`Compressed code is damaged (${messageOf(error)})`);
  }
  return Buffer.concat(parts);
}

function suffixOf(flags: number): string {
  if (flags & Flag.specific) return 'a';
  return flags & Flag.family ? 'f' : '';
}

function imagesAt(source: ByteSource, start: number, end: number): Image[] {
  const images: Image[] = [];
  for (let position = start; position < end; ) {
    const entry = new Cursor(source.read(position, ENTRY_BYTES), 'A fat binary');
    const kind = entry.seek(Field.kind).u16();
    const headerBytes = entry.seek(Field.headerBytes).u32();
    const storedBytes = entry.seek(Field.storedBytes).u64();
    const packedBytes = entry.seek(Field.packedBytes).u32();
    const architecture = entry.seek(Field.architecture).u32();
    const flags = entry.seek(Field.flags).u32();
    const size = entry.seek(Field.unpackedBytes).u64();
    const payload = position + headerBytes;
    if (headerBytes < ENTRY_BYTES || payload + storedBytes > end)
      throw new HotwarpError(`A fat binary is damaged at byte ${position}`);
    const read = (): Uint8Array => {
      if (!(flags & (Flag.lz4 | Flag.zstd))) return source.read(payload, storedBytes);
      if (size > LIMITS.imageBytes)
        throw new HotwarpError(`Its code is over the limit of ${formatBytes(LIMITS.imageBytes)}`);
      return (flags & Flag.zstd ? decompressZstd : decompressLz4)(source.read(payload, packedBytes), size);
    };
    const suffix = suffixOf(flags);
    if (KINDS[kind]) images.push({ kind: KINDS[kind], architecture, suffix, read });
    position = payload + storedBytes;
  }
  return images;
}

/** The images of each fat binary between `start` and `end`. */
export function* fatBinariesIn(source: ByteSource, start = 0, end = source.size): Generator<Image[]> {
  for (let position = start, windowBytes = HEADER_BYTES; position + HEADER_BYTES <= end; ) {
    const window = source.read(position, Math.min(windowBytes, end - position));
    const magicOffset = Buffer.from(window.buffer, window.byteOffset, window.length).indexOf(FAT_BINARY_MAGIC);
    if (magicOffset < 0) {
      position += Math.max(1, window.length - FAT_BINARY_MAGIC.length);
      windowBytes = Math.min(SEARCH_BYTES, windowBytes * 16);
      continue;
    }
    const bodyStart = position + magicOffset + HEADER_BYTES;
    const bodyEnd = bodyStart + new Cursor(source.read(bodyStart - 8, 8), 'A fat binary').u64();
    if (bodyEnd > end) throw new HotwarpError(`The fat binary at byte ${bodyStart - HEADER_BYTES} is cut off`);
    yield imagesAt(source, bodyStart, bodyEnd);
    position = bodyEnd;
    windowBytes = HEADER_BYTES;
  }
}
