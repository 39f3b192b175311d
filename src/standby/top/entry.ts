/** One process on standby in `top`'s list. It is woken whenever nobody else holds it. */

import { setImmediate } from 'node:timers/promises';
import { messageOf } from '../../base/errors.ts';
import type { Demangler } from '../../binary/demangle.ts';
import { segmentNumbersIn } from '../../import/ring/ring-folder.ts';
import { GoneError, type StandbyProcess } from '../connection.ts';
import { BusyError, Follower } from '../follower.ts';
import { commandOf } from '../processes.ts';
import type { LiveProcess } from './types.ts';
import { Watch } from './watch.ts';

/** No more than this many segments wait to be read. That bounds a ring's past, and how far we can fall behind. */
const BACKLOG_SEGMENTS = 8;
/** Waking pauses the program, so one that cannot be recorded is left alone for a while. */
const RETRY_AFTER_FAILURE_MS = 30_000;
/** A process writes a segment twice a second, unless it is stopped. */
const SILENCE_MS = 5000;

export class Entry {
  private static wakings = 0;
  watch?: Watch;
  hasEnded = false;
  /** Settles when the attempt to wake it that is under way has ended. */
  waking?: Promise<void>;
  private follower?: Follower;
  private readonly command: string[];
  private rank?: number;
  private holder?: number;
  private failure?: { text: string; atMs: number };
  private heardAtMs = 0;
  private isWanted = false;

  constructor(
    readonly target: StandbyProcess,
    private readonly demangle: Demangler,
  ) {
    this.command = commandOf(target.pid);
  }

  get shown(): LiveProcess {
    const { rank, command, holder, failure } = this;
    const known = { pid: this.target.pid, rank, command };
    if (holder !== undefined) return { ...known, state: 'held', holder, warnings: [] };
    if (failure) return { ...known, state: 'failed', warnings: [failure.text] };
    if (this.follower && performance.now() - this.heardAtMs > SILENCE_MS)
      return { ...known, state: 'silent', warnings: [] };
    const figures = this.watch?.figures() ?? { warnings: [] };
    const isKnown = figures.windowNs !== undefined || figures.unfinishedNs !== undefined || figures.warnings.length > 0;
    return { ...known, state: isKnown ? 'watching' : 'waking', ...figures };
  }

  get isAwake(): boolean {
    return this.follower !== undefined;
  }

  wake(): void {
    this.isWanted = true;
    if (this.follower || (this.failure && performance.now() - this.failure.atMs < RETRY_AFTER_FAILURE_MS)) return;
    this.waking ??= this.hold().finally(() => {
      this.waking = undefined;
    });
  }

  /** Reads the segments that are new. */
  async poll(): Promise<void> {
    const { follower } = this;
    if (!follower) return;
    try {
      if (!follower.end) return await this.read(follower);
      this.hasEnded = follower.end.reason === 'exit' || follower.end.reason === 'gone';
      if (follower.end.reason === 'write-failed')
        this.fail(`It cannot write to ${follower.ring.folder}. The disk may be full.`);
    } catch (error) {
      // A process that is ending takes its files with it.
      if ((error as NodeJS.ErrnoException).code === 'ENOENT') return;
      this.fail(messageOf(error));
    }
    this.release();
  }

  /** The process sleeps again. */
  release(): void {
    this.isWanted = false;
    this.follower?.close();
    this.watch?.close();
    this.follower = undefined;
    this.watch = undefined;
  }

  private async hold(): Promise<void> {
    try {
      this.follower = await Follower.wake(this.target);
      this.heardAtMs = performance.now();
      this.holder = undefined;
      this.failure = undefined;
      if (!this.isWanted) this.release();
    } catch (error) {
      this.holder = error instanceof BusyError ? error.holder : undefined;
      this.hasEnded = error instanceof GoneError;
      if (this.holder === undefined) this.fail(messageOf(error));
    }
  }

  private fail(text: string): void {
    this.failure = { text, atMs: performance.now() };
  }

  private async read(follower: Follower): Promise<void> {
    const ring = follower.ring.folder;
    follower.skipTo((segmentNumbersIn(ring).at(-1) ?? 0) - BACKLOG_SEGMENTS);
    for (const { segment } of follower.read()) {
      const { startNs, awakeSinceNs } = segment;
      this.watch ??= new Watch(
        { id: ++Entry.wakings, pid: follower.pid, ring, startNs, awakeSinceNs },
        this.demangle,
        follower.hasRing ? 0 : Number(follower.awakeNs - startNs),
      );

      this.watch.add(segment);
      this.rank = this.watch.rank;
      this.heardAtMs = performance.now();
      follower.keptFrom = this.watch.firstNeededSegment;
      // Keys and signals get their turn, and may release the process.
      await setImmediate();
      if (this.follower !== follower) return;
    }
  }
}
