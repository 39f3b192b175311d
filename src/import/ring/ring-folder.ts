/**
 * The folder into which a process on standby records. `definitions` holds what later records refer to, and only grows.
 * Numbered segments hold the events, and come and go.
 */

import { readdirSync, readFileSync } from 'node:fs';
import { basename, join } from 'node:path';
import { FileHeader, Header, RecordType, Segment as SegmentRecord } from '../spool/records.generated.ts';
import { SpoolFile } from '../spool/spool-file.ts';
import { forEachRecord, recordSizeAt } from './records.ts';

export interface Segment {
  number: number;
  startNs: bigint;
  awakeSinceNs: bigint;
  /** The records of the ranges that were open at its start. */
  carried: Buffer;
  events: Buffer;
}

/** A segment, with the definitions that it may need and that no earlier piece had. All buffers hold whole records. */
export interface Piece {
  definitions: Iterable<Buffer>;
  segment: Segment;
}

const CHUNK_BYTES = 4 * 2 ** 20;
const CARRIED_OFFSET = Header.SIZE + SegmentRecord.SIZE;

export function definitionsIn(ring: string): string {
  return join(ring, 'definitions');
}

export function segmentNumbersIn(ring: string): number[] {
  const numbers = readdirSync(ring).flatMap((name) => /^segment-(\d+)$/.exec(name)?.[1] ?? []);
  return numbers.map(Number).sort((a, b) => a - b);
}

/** The process that a ring's name tells of. */
export function ownerOf(ring: string): { host: string; pid: number } | undefined {
  const [, host, pid] = /^(.*)-(\d+)-\d+\.ring$/.exec(basename(ring)) ?? [];
  return pid === undefined ? undefined : { host, pid: Number(pid) };
}

export function ringsIn(folder: string): string[] {
  return readdirSync(folder)
    .filter(ownerOf)
    .sort()
    .map((name) => join(folder, name));
}

/** Undefined if the collector has removed it meanwhile, or has not written its first record. */
function readSegment(ring: string, number: number): Segment | undefined {
  let bytes: Buffer;
  try {
    bytes = readFileSync(join(ring, `segment-${String(number).padStart(8, '0')}`));
  } catch (error) {
    if ((error as NodeJS.ErrnoException).code === 'ENOENT') return undefined;
    throw error;
  }
  const whole = bytes.subarray(0, forEachRecord(bytes));
  if (whole.length < CARRIED_OFFSET || whole.readUInt32LE(Header.type) !== RecordType.segment) return undefined;
  const carriedOffset = recordSizeAt(whole, 0) as number;
  const eventsOffset = carriedOffset + whole.readUInt32LE(Header.SIZE + SegmentRecord.carriedBytes);
  return {
    number,
    startNs: whole.readBigUInt64LE(Header.SIZE + SegmentRecord.startNs),
    awakeSinceNs: whole.readBigUInt64LE(Header.SIZE + SegmentRecord.awakeSinceNs),
    carried: whole.subarray(carriedOffset, eventsOffset),
    events: whole.subarray(eventsOffset),
  };
}

export function lastSegmentIn(ring: string): Segment | undefined {
  for (const number of segmentNumbersIn(ring).reverse()) {
    const segment = readSegment(ring, number);
    if (segment) return segment;
  }
  return undefined;
}

export class RingReader {
  private definitionsRead: number = FileHeader.SIZE;

  constructor(readonly folder: string) {}

  /** The segments from `first` on, and below `end`. */
  *pieces(first = 0, end = Infinity): Generator<Piece> {
    for (const number of segmentNumbersIn(this.folder).filter((number) => number >= first && number < end)) {
      // The segment is read first, since a definition reaches its file before the events that use it reach theirs.
      const segment = readSegment(this.folder, number);
      if (segment) yield { definitions: this.newDefinitions(), segment };
    }
  }

  *newDefinitions(): Generator<Buffer> {
    const file = new SpoolFile(definitionsIn(this.folder));
    try {
      for (;;) {
        const firstSize = recordSizeAt(file.read(this.definitionsRead, Header.SIZE), 0) ?? 0;
        const chunk = file.read(this.definitionsRead, Math.max(CHUNK_BYTES, firstSize));
        const length = forEachRecord(chunk);
        if (length === 0) return;
        this.definitionsRead += length;
        yield chunk.subarray(0, length);
      }
    } finally {
      file.close();
    }
  }
}
