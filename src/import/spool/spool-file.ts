/** Walks a spool's records. A spool is valid after every write, so it may end anywhere. */

import { HotwarpError } from '../../base/errors.ts';
import { LIMITS } from '../../base/limits.ts';
import { FileSource } from '../../binary/byte-source.ts';

export const SPOOL_MAGIC = 'HWSPOOL\n';
export const SPOOL_VERSION = 1;
export const NONE = 0xffffffff;

const FILE_HEADER_BYTES = 16;
const RECORD_HEADER_BYTES = 8;
const CHUNK_BYTES = 4 * 2 ** 20;
/** Only this much of a module is handed over. Its code is large, and is read from the file where it is needed. */
const MODULE_HEAD_BYTES = 64;

/** The types of collector/spool/records.h. */
export const RecordType = {
  text: 1,
  fact: 2,
  call: 3,
  kernel: 4,
  copy: 5,
  fill: 6,
  allocation: 7,
  wait: 8,
  eventRecord: 9,
  rangeEdge: 10,
  compilation: 11,
  module: 12,
  sampleBatch: 13,
  graphNode: 14,
  stack: 15,
  hostSample: 16,
  threadTimes: 17,
  fileAccess: 18,
  dependency: 19,
  unifiedMemory: 20,
  gpuState: 21,
  disturbed: 22,
  counts: 23,
  counter: 24,
  probed: 25,
  arguments: 26,
  overhead: 27,
} as const;

/** The body of the current record. One object serves all records, so nothing may keep it. */
export class RecordBody {
  type = 0;
  length = 0;
  /** Where the body is in the file. */
  position = 0;
  private start = 0;
  private chunk: Buffer = Buffer.alloc(0);
  private view = new DataView(this.chunk.buffer);

  moveTo(chunk: Buffer, start: number): void {
    if (chunk !== this.chunk) this.view = new DataView(chunk.buffer, chunk.byteOffset, chunk.length);
    this.chunk = chunk;
    this.start = start;
  }

  u8(offset: number): number {
    return this.view.getUint8(this.start + offset);
  }

  u16(offset: number): number {
    return this.view.getUint16(this.start + offset, true);
  }

  u32(offset: number): number {
    return this.view.getUint32(this.start + offset, true);
  }

  /** NaN where the collector wrote "none". */
  optional(offset: number): number {
    const value = this.u32(offset);
    return value === NONE ? NaN : value;
  }

  u64(offset: number): number {
    return this.u32(offset) + this.u32(offset + 4) * 2 ** 32;
  }

  f64(offset: number): number {
    return this.view.getFloat64(this.start + offset, true);
  }

  big(offset: number): bigint {
    return this.view.getBigUint64(this.start + offset, true);
  }

  tail(offset: number): Buffer {
    return this.chunk.subarray(this.start + offset, this.start + this.length);
  }
}

export class SpoolFile extends FileSource {
  /** Where reading stopped short because the bytes made no sense, if it did. */
  damagedAt?: number;
  private readonly progress = { position: FILE_HEADER_BYTES };

  constructor(path: string) {
    super(path);
    const header = this.read(0, FILE_HEADER_BYTES);
    const version = header.length >= 12 ? header.readUInt32LE(8) : SPOOL_VERSION;
    const isSpool = SPOOL_MAGIC.startsWith(header.toString('latin1', 0, SPOOL_MAGIC.length));
    if (isSpool && version <= SPOOL_VERSION) return;
    this.close();
    throw new HotwarpError(
      isSpool
        ? `${path} has spool version ${version}, and this hotwarp reads up to ${SPOOL_VERSION}. Update hotwarp.`
        : `${path} is not a hotwarp spool.`,
    );
  }

  /** The same as `scan`, from where its last call ended. */
  scanOn(onRecord: (body: RecordBody) => void): Generator<void> {
    return this.scan(onRecord, CHUNK_BYTES, this.progress);
  }

  /** Hands over every whole record, and pauses after each few megabytes. */
  *scan(
    onRecord: (body: RecordBody) => void,
    chunkBytes = CHUNK_BYTES,
    progress = { position: FILE_HEADER_BYTES },
  ): Generator<void> {
    const body = new RecordBody();
    const buffer = Buffer.allocUnsafe(Math.max(0, Math.min(chunkBytes, this.size - progress.position)));
    let { position } = progress;
    for (let wanted = chunkBytes; ; yield) {
      const chunk = this.read(position, wanted, buffer);
      let offset = 0;
      while (offset + RECORD_HEADER_BYTES <= chunk.length) {
        const size = chunk.readUInt32LE(offset);
        if (size >= RECORD_HEADER_BYTES && position + offset + size > this.size) return;
        if (size < RECORD_HEADER_BYTES || size > LIMITS.imageBytes) {
          this.damagedAt = position + offset;
          return;
        }
        const readBytes =
          chunk.readUInt32LE(offset + 4) === RecordType.module ? Math.min(size, MODULE_HEAD_BYTES) : size;
        wanted = Math.max(chunkBytes, readBytes);
        if (offset + readBytes > chunk.length) break;
        body.moveTo(chunk, offset + RECORD_HEADER_BYTES);
        body.type = chunk.readUInt32LE(offset + 4);
        // One endless name must not cost the user the rest of the run.
        body.length = size - RECORD_HEADER_BYTES;
        if (body.length > LIMITS.nameBytes && body.type === RecordType.text) body.length = LIMITS.nameBytes;
        body.position = position + offset + RECORD_HEADER_BYTES;
        onRecord(body);
        offset += Math.ceil(size / 8) * 8;
        progress.position = position + offset;
      }
      position += offset;
      if (chunk.length < RECORD_HEADER_BYTES || (offset === 0 && chunk.length >= wanted)) return;
    }
  }
}
