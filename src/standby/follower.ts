/** Holds one process awake, and hands over what it records as that comes. */

import { existsSync, rmSync } from 'node:fs';
import { HotwarpError } from '../base/errors.ts';
import { ownerOf, type Piece, RingReader, segmentNumbersIn } from '../import/ring/ring-folder.ts';
import { Connection, GoneError, type MessageOf, NoAnswerError, type StandbyProcess } from './connection.ts';
import { commandOf } from './processes.ts';

export interface WindowEnd {
  /**
   * The collector gives the first three. "gone" is an end that it could not tell of, such as SIGKILL. "dropped" means
   * that it gave up on us, who were stopped, and "silent" that it did not answer when it was asked to sleep.
   */
  reason: MessageOf<'asleep'>['reason'] | 'gone' | 'dropped' | 'silent';
  timeNs?: bigint;
  errno?: number;
  /** One past the window's last segment. */
  segment: number;
}

/** The collector may take 20 s to start CUPTI beside a full queue, and some more to start the sampler. */
const ANSWER_DEADLINE_MS = 30_000;
/** The collector drops a holder that is silent for 30 s. */
const HEARTBEAT_MS = 5000;

export class BusyError extends HotwarpError {
  constructor(
    readonly pid: number,
    readonly holder: number,
  ) {
    const command = commandOf(holder).find((word) => word === 'attach' || word === 'top');
    super(
      `Process ${pid} is already being recorded by ${command ? `hotwarp ${command}, ` : ''}process ${holder}. Try again when that has ended.`,
    );
  }
}

export class Follower {
  readonly pid: number;
  /** Whether it keeps its past, and so never sleeps. */
  readonly hasRing: boolean;
  /** When the window opened. A ring's segments start earlier. */
  readonly awakeNs: bigint;
  /** Set once the window has closed. One more `read` then gives the rest. */
  end?: WindowEnd;
  readonly ended: Promise<void>;
  readonly ring: RingReader;
  /** The segments from this one on stay on disk, though they have been read. */
  keptFrom = Infinity;
  private next: number;
  private readonly heartbeat = setInterval(() => this.acknowledge(), HEARTBEAT_MS).unref();
  private isClosed = false;

  private constructor(
    private readonly connection: Connection,
    awake: MessageOf<'awake'>,
  ) {
    this.pid = connection.target.pid;
    this.hasRing = Number(connection.hello.keepLastNs) > 0;
    this.awakeNs = BigInt(awake.timeNs);
    this.ring = new RingReader(connection.hello.folder);
    this.next = awake.segment;
    this.ended = this.awaitEnd().then((end) => {
      this.end ??= end;
    });
  }

  /** Throws a BusyError, a GoneError, a NoAnswerError or another HotwarpError, and then holds nothing. */
  static async wake(target: StandbyProcess): Promise<Follower> {
    const connection = await Connection.open(target);
    try {
      connection.send('wake');
      const answer = await connection.answer(['awake', 'busy', 'asleep'], ANSWER_DEADLINE_MS);
      if (answer.kind === 'awake') return new Follower(connection, answer);
      if (answer.kind === 'busy') throw new BusyError(target.pid, answer.holder);
      if (answer.reason === 'exit') throw new GoneError(target.pid);
      throw new HotwarpError(`Process ${target.pid} cannot write to ${connection.hello.folder}.`);
    } catch (error) {
      connection.close();
      throw error;
    }
  }

  /** Whether the process ended within the window. */
  get hasEnded(): boolean {
    return this.end?.reason === 'exit' || this.end?.reason === 'gone';
  }

  /** The whole segments that are new. The process is told that it may remove each, once the next is asked for. */
  *read(): Generator<Piece> {
    if (!existsSync(this.ring.folder)) return;
    const end = this.end?.segment ?? segmentNumbersIn(this.ring.folder).at(-1) ?? 0;
    for (const piece of this.ring.pieces(this.next, end)) {
      yield piece;
      this.next = piece.segment.number + 1;
      this.acknowledge();
    }
  }

  /** Earlier segments will not be read. */
  skipTo(number: number): void {
    this.next = Math.max(this.next, number);
  }

  /** Closes the window, and waits until its last segment is whole. */
  async stop(): Promise<void> {
    this.connection.send('sleep');
    await this.connection.answer(['asleep'], ANSWER_DEADLINE_MS).catch((error) => {
      if (error instanceof NoAnswerError) this.end ??= { reason: 'silent', segment: Infinity };
    });
    if (!this.end) await this.ended;
  }

  /** Lets go of the process, which sleeps again if it has not been stopped. */
  close(): void {
    this.isClosed = true;
    clearInterval(this.heartbeat);
    this.connection.close();
    const isLeftToUs = !this.hasRing && (this.connection.hasToldOfExit || this.hasEnded);
    if (isLeftToUs && ownerOf(this.ring.folder)) rmSync(this.ring.folder, { recursive: true, force: true });
  }

  private acknowledge(): void {
    this.connection.send(`have ${Math.min(this.next, this.keptFrom)}`);
  }

  private async awaitEnd(): Promise<WindowEnd> {
    const { connection } = this;
    const asleep = await Promise.race([connection.arrival(['asleep']), connection.closed]);
    if (asleep) return { ...asleep, timeNs: BigInt(asleep.timeNs) };
    // A process that is being killed still shows in /proc, so only its answer tells that it lives.
    const isAlive =
      this.isClosed ||
      (await Connection.open(connection.target).then(
        (another) => {
          another.close();
          return another.hello.folder === connection.hello.folder;
        },
        (error) => !(error instanceof GoneError),
      ));
    // Once we are dropped, later segments may be of another's window.
    return isAlive ? { reason: 'dropped', segment: this.next } : { reason: 'gone', segment: Infinity };
  }
}
