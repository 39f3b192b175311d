/** Records in memory, as a ring's files hold them. */

import { LIMITS } from '../../base/limits.ts';
import { Fact, Header, RecordType } from '../spool/records.generated.ts';
import { RecordBody, type RecordReader } from '../spool/spool-file.ts';

export function paddedSize(size: number): number {
  return Math.ceil(size / 8) * 8;
}

/** The padded size of the record at `offset`. Undefined if its header is cut short or makes no sense. */
export function recordSizeAt(bytes: Buffer, offset: number): number | undefined {
  const size = offset + Header.SIZE <= bytes.length ? bytes.readUInt32LE(offset + Header.size) : 0;
  return size >= Header.SIZE && size <= LIMITS.imageBytes ? paddedSize(size) : undefined;
}

/** Hands over each whole record, with its body's `position` in `bytes`. Returns the length of those records. */
export function forEachRecord(bytes: Buffer, onRecord?: RecordReader): number {
  const body = new RecordBody();
  for (let offset = 0; ; ) {
    const size = recordSizeAt(bytes, offset);
    if (size === undefined || offset + size > bytes.length) return offset;
    body.position = offset + Header.SIZE;
    body.moveTo(bytes, body.position);
    body.type = bytes.readUInt32LE(offset + Header.type);
    body.length = bytes.readUInt32LE(offset + Header.size) - Header.SIZE;
    onRecord?.(body);
    offset += size;
  }
}

export function factRecord(timeNs: bigint, fact: object): Buffer {
  const json = Buffer.from(JSON.stringify(fact));
  const size = Header.SIZE + Fact.SIZE + json.length;
  const record = Buffer.alloc(paddedSize(size));
  record.writeUInt32LE(size, Header.size);
  record.writeUInt32LE(RecordType.fact, Header.type);
  record.writeBigUInt64LE(timeNs, Header.SIZE + Fact.timeNs);
  json.copy(record, Header.SIZE + Fact.SIZE);
  return record;
}
