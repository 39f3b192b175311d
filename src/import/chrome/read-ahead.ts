/**
 * Has threads scan a large trace ahead of its reader.
 *
 *   chunks   |    chunk 1     |    chunk 2     |    chunk 3     |
 *   events    {...},{...},{......},{...},{.......},{...},{.......
 *   slices                <-- slice 2 -> <-- slice 3 -->
 *
 * A chunk's slice runs from the last event boundary of the chunk before to its own. `EventStream` cuts at the same
 * boundaries, and takes a tape only if it has come just to the slice's start. So threads never change a result.
 */

import { existsSync, readFileSync } from 'node:fs';
import { availableParallelism } from 'node:os';
import { Worker } from 'node:worker_threads';
import { HotwarpError, messageOf } from '../../base/errors.ts';
import { packageFile } from '../../base/package-files.ts';
import type { EventTape } from './event-tape.ts';
import { afterSeparators, lastBoundary } from './json-bytes.ts';

/** About 8 MB, which keeps the threads busy while the reader pauses. */
const CHUNKS_AHEAD = 32;
/** With more, the reader could not keep up. */
const MOST_THREADS = 3;
/** A scanner makes little garbage, and by default each thread would take far more memory. */
const THREAD_LIMITS = { maxYoungGenerationSizeMb: 8, codeRangeSizeMb: 16 };

export interface Threading {
  threads: number;
  /** No thread starts before this much has been read. */
  afterBytes: number;
}

/** Under `ulimit -v`, the addresses that a thread reserves can leave the profile's writer too few. */
function isAddressSpaceLimited(): boolean {
  const path = '/proc/self/limits';
  return existsSync(path) && /^Max address space +\d/m.test(readFileSync(path, 'utf8'));
}

export function defaultThreading(): Threading {
  const threads = isAddressSpaceLimited() ? 0 : Math.min(availableParallelism() - 1, MOST_THREADS);
  return { threads, afterBytes: 8 * 2 ** 20 };
}

export interface Chunk {
  bytes: Buffer;
  /** The offsets count from the start of the file's text. */
  slice?: { start: number; end: number; tape: EventTape };
}

class ScannerThread {
  private readonly worker: Worker;
  /** The thread answers in the order in which it was asked. */
  private readonly waiting: ((tape: EventTape | undefined) => void)[] = [];
  private failure?: string;

  constructor() {
    try {
      const script = packageFile('dist/import/chrome/scanner-thread.js');
      // The options of a program that calls us, such as --input-type, need not suit the thread.
      this.worker = new Worker(script, { execArgv: [], resourceLimits: THREAD_LIMITS });
    } catch (error) {
      throw threadError(messageOf(error));
    }
    this.worker.on('message', (tape) => this.waiting.shift()?.(tape));
    this.worker.on('error', (error) => this.fail(messageOf(error)));
    this.worker.on('exit', (status) => this.fail(`it ended with status ${status}`));
  }

  /** Takes `bytes` over. */
  async scan(bytes: Buffer<ArrayBuffer>): Promise<EventTape | undefined> {
    if (this.failure !== undefined) throw threadError(this.failure);
    this.worker.postMessage(bytes, [bytes.buffer]);
    const tape = await new Promise<EventTape | undefined>((resolve) => this.waiting.push(resolve));
    if (this.failure !== undefined) throw threadError(this.failure);
    return tape;
  }

  async close(): Promise<void> {
    await this.worker.terminate();
  }

  private fail(reason: string): void {
    this.failure ??= reason;
    for (const resolve of this.waiting.splice(0)) resolve(undefined);
  }
}

function threadError(reason: string): HotwarpError {
  return new HotwarpError(
    `A thread that parses it failed (${reason}). If memory or threads are short, run hotwarp under "taskset -c 0", where it starts none for this`,
  );
}

export async function* readAhead(chunks: AsyncIterable<Buffer>, threading: Threading): AsyncGenerator<Chunk> {
  const threads: ScannerThread[] = [];
  const queue: Promise<Chunk>[] = [];
  let offset = 0;
  let slices = 0;
  /** The start of the event that the chunk before left unfinished. */
  let carried: Buffer | undefined;

  async function withSlice(bytes: Buffer, before: Buffer, end: number): Promise<Chunk> {
    const bounds = { start: offset - before.length, end: offset + end };
    const slice = Buffer.allocUnsafeSlow(before.length + end);
    bytes.copy(slice, before.copy(slice), 0, end);
    const turn = slices++ % threading.threads;
    threads[turn] ??= new ScannerThread();
    const tape = await threads[turn].scan(slice);
    return tape ? { bytes, slice: { ...bounds, tape } } : { bytes };
  }

  try {
    for await (const bytes of chunks) {
      const end = threading.threads > 0 && offset >= threading.afterBytes ? lastBoundary(bytes) : 0;
      const chunk = carried && end > 0 ? withSlice(bytes, carried, end) : Promise.resolve({ bytes });
      // A failure is thrown when its chunk's turn comes, and not as an unhandled rejection before.
      chunk.catch(() => undefined);
      queue.push(chunk);
      carried = end > 0 ? bytes.subarray(afterSeparators(bytes, end)) : undefined;
      offset += bytes.length;
      yield* queue.splice(0, queue.length - (threads.length > 0 ? CHUNKS_AHEAD : 0));
    }
    yield* queue;
  } finally {
    await Promise.all(threads.map((thread) => thread.close()));
  }
}
