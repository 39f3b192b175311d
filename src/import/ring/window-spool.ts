/** Assembles the pieces of a ring into an ordinary spool, which can be converted while it grows. */

import { appendFileSync, statSync, truncateSync } from 'node:fs';
import { parseFact } from '../spool/facts.ts';
import {
  Call,
  Fact,
  FileHeader,
  Header,
  HostSample,
  RecordType,
  SPOOL_MAGIC,
  SPOOL_VERSION,
  Work,
} from '../spool/records.generated.ts';
import type { RecordBody } from '../spool/spool-file.ts';
import { factRecord, forEachRecord, paddedSize } from './records.ts';
import type { Piece, Segment } from './ring-folder.ts';

export interface WindowBounds {
  cause: 'attach' | 'ring' | 'slow-step';
  /** By default, where the first segment starts. */
  startNs?: bigint;
  /** Given if it is known beforehand, and `definitions` may have grown since. */
  endNs?: bigint;
}

/** These facts are true of one waking only. */
const PASSING_FACTS = new Set(['problem', 'sampling', 'awake', 'asleep', 'late-start']);
/** These are true of one moment. */
const MOMENTARY_FACTS = new Set(['dropped', 'slow-step']);
/** Enough for the fact that ends a window. */
const END_BYTES = 64;
/** Where the commonest events have the time at which they ended. */
const END_OFFSETS: Record<number, number> = {
  [RecordType.call]: Call.endNs,
  [RecordType.hostSample]: HostSample.endNs,
  [RecordType.kernel]: Work.endNs,
  [RecordType.memcpy]: Work.endNs,
  [RecordType.memset]: Work.endNs,
};

/** A segment does not say when it ended, so this is when its last event did. */
export function endOf({ startNs, events }: Segment): bigint {
  let endNs = startNs;
  forEachRecord(events, (body) => {
    const offset = END_OFFSETS[body.type];
    if (offset !== undefined && body.length >= offset + 8 && body.bigU64(offset) > endNs) endNs = body.bigU64(offset);
  });
  return endNs;
}

/** Whether a record of `definitions` is a fact that no longer holds in a window. */
export function isOfEarlierTime(body: RecordBody, window: { startNs: bigint; awakeSinceNs: bigint }): boolean {
  const kind = parseFact(body)?.kind;
  if (kind === undefined) return false;
  const timeNs = body.bigU64(Fact.timeNs);
  return (
    (PASSING_FACTS.has(kind) && timeNs < window.awakeSinceNs) || (MOMENTARY_FACTS.has(kind) && timeNs < window.startNs)
  );
}

function isAfter(body: RecordBody, endNs: bigint): boolean {
  const fact = parseFact(body);
  // A slow step is noted a while after it has ended.
  if (fact?.kind === 'slow-step') return BigInt(fact.startNs) + BigInt(Math.round(fact.gapNs)) > endNs;
  // The build id of a binary may be noted after the stacks that name it.
  return fact !== undefined && fact.kind !== 'object' && body.bigU64(Fact.timeNs) > endNs;
}

function fileHeader(): Buffer {
  const header = Buffer.alloc(FileHeader.SIZE);
  header.write(SPOOL_MAGIC, 'latin1');
  header.writeUInt32LE(SPOOL_VERSION, FileHeader.version);
  return header;
}

export class WindowSpool {
  private first?: { startNs: bigint; awakeSinceNs: bigint };
  private last?: Segment;
  private isHeaded = false;
  private size = 0;

  constructor(
    readonly path: string,
    private readonly bounds: WindowBounds,
  ) {}

  /** Undefined until a piece has been added. */
  get startNs(): bigint | undefined {
    return this.first?.startNs;
  }

  add({ definitions, segment }: Piece): void {
    this.first ??= { startNs: this.bounds.startNs ?? segment.startNs, awakeSinceNs: segment.awakeSinceNs };
    for (const records of definitions) this.addDefinitions(records, this.first);
    if (!this.isHeaded) return;
    const { last } = this;
    if (last?.number !== segment.number - 1) {
      if (last) this.addGap(endOf(last), segment.startNs);
      this.append(segment.carried);
    }
    const sizeBefore = this.size;
    try {
      this.append(segment.events);
    } finally {
      this.last = { ...segment, events: segment.events.subarray(0, this.size - sizeBefore) };
    }
  }

  /** Says that the process lived on. By default the window closed with its last event. */
  close(endNs = this.last && endOf(this.last)): void {
    if (this.last && endNs !== undefined) this.append(factRecord(endNs, { kind: 'window-end' }));
  }

  private addGap(startNs: bigint, endNs: bigint): void {
    this.append(factRecord(startNs, { kind: 'gap', durationNs: Math.max(0, Number(endNs - startNs)) }));
  }

  private addDefinitions(records: Buffer, { startNs, awakeSinceNs }: { startNs: bigint; awakeSinceNs: bigint }): void {
    const { cause, endNs } = this.bounds;
    const isOfOtherTime = (body: RecordBody): boolean =>
      isOfEarlierTime(body, { startNs, awakeSinceNs }) || (endNs !== undefined && isAfter(body, endNs));
    const kept: Buffer[] = [];
    forEachRecord(records, (body) => {
      const offset = body.position - Header.SIZE;
      const record = records.subarray(offset, offset + paddedSize(Header.SIZE + body.length));
      // The first record names the process.
      if (!this.isHeaded) kept.push(fileHeader(), record, factRecord(startNs, { kind: 'window', cause }));
      else if (!isOfOtherTime(body)) kept.push(record);
      this.isHeaded = true;
    });
    this.append(Buffer.concat(kept));
  }

  /** On a full disk it keeps whole records only, and gives back room for the window's end. */
  private append(bytes: Buffer): void {
    try {
      appendFileSync(this.path, bytes);
      this.size += bytes.length;
    } catch (error) {
      const writtenBytes = statSync(this.path).size - this.size;
      this.size += forEachRecord(bytes.subarray(0, Math.max(0, writtenBytes - END_BYTES)));
      truncateSync(this.path, this.size);
      throw error;
    }
  }
}
