/** The client's side of a socket on which a process on standby listens. It sends lines of text, and gets lines of JSON. */

import { EventEmitter, once } from 'node:events';
import { closeSync, openSync } from 'node:fs';
import { connect, type Socket } from 'node:net';
import { createInterface } from 'node:readline';
import { HotwarpError } from '../base/errors.ts';
import { formatDuration } from '../base/format.ts';

export interface StandbyProcess {
  pid: number;
  /** The standby folder, which holds its socket. */
  folder: string;
}

/** Times are those of the monotonic clock. */
export type Message =
  | { kind: 'hello'; protocol: number; pid: number; folder: string; keepLastNs: string; holder: number }
  | { kind: 'busy'; holder: number }
  | { kind: 'awake'; segment: number; timeNs: string }
  | { kind: 'asleep'; segment: number; timeNs: string; reason: 'asked' | 'exit' | 'write-failed'; errno?: number };

export type MessageOf<Kind> = Extract<Message, { kind: Kind }>;

const PROTOCOL = 1;
const HELLO_DEADLINE_MS = 10_000;

export class GoneError extends HotwarpError {
  constructor(readonly pid: number) {
    super(`Process ${pid} has ended.`);
  }
}

export class NoAnswerError extends HotwarpError {
  constructor(
    readonly pid: number,
    waitedMs: number,
  ) {
    super(
      `Process ${pid} did not answer within ${formatDuration(waitedMs * 1e6)}. It may be frozen, or in a debugger.`,
    );
  }
}

/** Undefined if nothing listens there. */
async function connectTo({ pid, folder }: StandbyProcess): Promise<Socket | undefined> {
  let descriptor: number | undefined;
  try {
    // A socket's path may have only about 100 bytes, and the folder's may be longer.
    descriptor = openSync(folder, 'r');
    const socket = connect(`/proc/self/fd/${descriptor}/${pid}.socket`);
    await once(socket, 'connect');
    // A failure closes the socket, which is what we wait for.
    return socket.on('error', () => {});
  } catch (error) {
    const { code = '' } = error as NodeJS.ErrnoException;
    if (['ECONNREFUSED', 'ECONNRESET', 'ENOENT'].includes(code)) return undefined;
    // Its queue is full of connections that it has not taken.
    throw code === 'EAGAIN' ? new NoAnswerError(pid, HELLO_DEADLINE_MS) : error;
  } finally {
    if (descriptor !== undefined) closeSync(descriptor);
  }
}

export async function isListening(target: StandbyProcess): Promise<boolean> {
  try {
    return (await connectTo(target))?.destroy() !== undefined;
  } catch (error) {
    if (error instanceof NoAnswerError) return true;
    throw error;
  }
}

export class Connection {
  /** Resolves when either side has closed the connection. */
  readonly closed: Promise<void>;
  private readonly received: Message[] = [];
  private readonly arrivals = new EventEmitter();
  hello!: MessageOf<'hello'>;

  private constructor(
    readonly target: StandbyProcess,
    private readonly socket: Socket,
  ) {
    this.closed = new Promise((resolve) => socket.on('close', () => resolve()));
    createInterface({ input: socket })
      .on('error', () => {})
      .on('line', (line) => {
        try {
          this.received.push(JSON.parse(line));
          this.arrivals.emit('message');
        } catch {
          // The process was killed within a line.
          socket.destroy();
        }
      });
  }

  static async open(target: StandbyProcess): Promise<Connection> {
    const socket = await connectTo(target);
    if (!socket) throw new GoneError(target.pid);
    const connection = new Connection(target, socket);
    try {
      connection.hello = await connection.answer(['hello'], HELLO_DEADLINE_MS);
      if (connection.hello.protocol === PROTOCOL) return connection;
      throw new HotwarpError(`Process ${target.pid} was started by another version of hotwarp. Use that one.`);
    } catch (error) {
      connection.close();
      throw error;
    }
  }

  /** It is said also after the window has closed. */
  get hasToldOfExit(): boolean {
    return this.received.some((message) => message.kind === 'asleep' && message.reason === 'exit');
  }

  send(line: 'wake' | 'sleep' | `have ${number}`): void {
    this.socket.write(`${line}\n`);
  }

  /** The first message of one of these kinds, which may have come already. It never resolves if none comes. */
  async arrival<Kind extends Message['kind']>(kinds: Kind[]): Promise<MessageOf<Kind>> {
    for (;;) {
      const message = this.received.find(({ kind }) => kinds.includes(kind as Kind));
      if (message) return message as MessageOf<Kind>;
      await once(this.arrivals, 'message');
    }
  }

  /** The same, but it throws a GoneError or a NoAnswerError if none comes. */
  async answer<Kind extends Message['kind']>(kinds: Kind[], deadlineMs: number): Promise<MessageOf<Kind>> {
    const { pid } = this.target;
    let timer: NodeJS.Timeout | undefined;
    const silence = new Promise<Error>((resolve) => {
      timer = setTimeout(() => resolve(new NoAnswerError(pid, deadlineMs)), deadlineMs);
    });
    const first = await Promise.race([this.arrival(kinds), this.closed.then(() => new GoneError(pid)), silence]);
    clearTimeout(timer);
    if (first instanceof Error) throw first;
    return first;
  }

  /** A process that this connection has awake goes back to sleep. A ring goes on. */
  close(): void {
    this.socket.destroy();
  }
}
