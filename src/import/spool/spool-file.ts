/** Walks a spool's records. A spool is valid after every write, so it may end anywhere. */

import { HotwarpError } from '../../base/errors.ts';
import { LIMITS } from '../../base/limits.ts';
import { FileSource } from '../../binary/byte-source.ts';
import { BODY_SIZES, FileHeader, Header, NONE, RecordType, SPOOL_MAGIC, SPOOL_VERSION } from './records.generated.ts';

export { RecordType, SPOOL_MAGIC };

const CHUNK_BYTES = 4 * 2 ** 20;
/** The first record names the process, and is nearly always shorter than this. */
const FIRST_RECORD_CHUNK_BYTES = 4096;
/** Only this much of a module is handed over. Its code is large, and is read from the file where it is needed. */
const MODULE_HEAD_BYTES = 64;

/** Where in the file the next record starts. */
type Progress = { position: number };

export type RecordReader = (body: RecordBody) => void;
/** By record type. */
export type RecordReaders = Record<number, RecordReader>;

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

  /** Makes the record of an earlier collector as long as today's. The fields that it lacks read as 0. */
  padTo(size: number): void {
    this.moveTo(Buffer.concat([this.tail(0)], size), 0);
    this.length = size;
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

  i32(offset: number): number {
    return this.view.getInt32(this.start + offset, true);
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

  bigU64(offset: number): bigint {
    return this.view.getBigUint64(this.start + offset, true);
  }

  tail(offset: number): Buffer {
    return this.chunk.subarray(this.start + offset, this.start + this.length);
  }
}

/**
 * Hands each record to its type's reader. It skips types that a later collector added, and bodies that are cut short.
 */
export function dispatchTo(readers: RecordReaders, bodySizes = BODY_SIZES): RecordReader {
  return (body) => {
    const read = readers[body.type];
    if (!read) return;
    const { size, releasedSize } = bodySizes[body.type];
    if (body.length < releasedSize) return;
    if (body.length < size) body.padTo(size);
    read(body);
  };
}

export class SpoolFile extends FileSource {
  /** Where reading stopped short because the bytes made no sense, if it did. */
  damagedAt?: number;
  private readonly progress: Progress = { position: FileHeader.SIZE };

  constructor(path: string) {
    super(path);
    const header = this.read(0, FileHeader.SIZE);
    const version = header.length >= FileHeader.version + 4 ? header.readUInt32LE(FileHeader.version) : SPOOL_VERSION;
    const isSpool = SPOOL_MAGIC.startsWith(header.toString('latin1', 0, SPOOL_MAGIC.length));
    if (isSpool && version <= SPOOL_VERSION) return;
    this.close();
    throw new HotwarpError(
      isSpool
        ? `${path} has spool version ${version}, and this hotwarp reads up to ${SPOOL_VERSION}. Update hotwarp.`
        : `${path} is not a hotwarp spool.`,
    );
  }

  /** Hands over the first `count` records, as far as they are whole. */
  scanFirst(onRecord: RecordReader, count = 1): void {
    let seen = 0;
    const onFirst = (body: RecordBody): void => {
      if (seen++ < count) onRecord(body);
    };
    for (const _ of this.scan(onFirst, FIRST_RECORD_CHUNK_BYTES)) if (seen >= count) return;
  }

  /** The same as `scan`, from where its last call ended. */
  scanNew(onRecord: RecordReader): Generator<void> {
    return this.scan(onRecord, CHUNK_BYTES, this.progress);
  }

  /** Hands over every whole record, and pauses after each few megabytes. */
  *scan(
    onRecord: RecordReader,
    chunkBytes = CHUNK_BYTES,
    progress: Progress = { position: FileHeader.SIZE },
  ): Generator<void> {
    const body = new RecordBody();
    const buffer = Buffer.allocUnsafe(Math.max(0, Math.min(chunkBytes, this.size - progress.position)));
    let { position } = progress;
    let wantedBytes = chunkBytes;
    for (;;) {
      const chunk = this.read(position, wantedBytes, buffer);
      let offset = 0;
      while (offset + Header.SIZE <= chunk.length) {
        const size = chunk.readUInt32LE(offset + Header.size);
        if (size >= Header.SIZE && position + offset + size > this.size) return;
        if (size < Header.SIZE || size > LIMITS.imageBytes) {
          this.damagedAt = position + offset;
          return;
        }
        const type = chunk.readUInt32LE(offset + Header.type);
        const readBytes = type === RecordType.module ? Math.min(size, MODULE_HEAD_BYTES) : size;
        wantedBytes = Math.max(chunkBytes, readBytes);
        if (offset + readBytes > chunk.length) break;
        body.moveTo(chunk, offset + Header.SIZE);
        body.type = type;
        // One endless name must not cost the user the rest of the run.
        body.length = size - Header.SIZE;
        if (body.length > LIMITS.nameBytes && type === RecordType.text) body.length = LIMITS.nameBytes;
        body.position = position + offset + Header.SIZE;
        onRecord(body);
        offset += Math.ceil(size / 8) * 8;
        progress.position = position + offset;
      }
      position += offset;
      if (chunk.length < Header.SIZE || (offset === 0 && chunk.length >= wantedBytes)) return;
      yield;
    }
  }
}
