import type { Key } from 'node:readline';
import { setTimeout as sleep } from 'node:timers/promises';
import type { Command } from 'commander';
import { HotwarpError } from '../../base/errors.ts';
import { safeJson } from '../../base/escaping.ts';
import { formatDuration } from '../../base/format.ts';
import { wholeNumber } from '../../base/option-values.ts';
import { loadDemangler } from '../../binary/demangle.ts';
import { identityOf } from '../../import/spool/run-file.ts';
import { whyNotOnStandby } from '../../standby/absence.ts';
import { Board } from '../../standby/top/board.ts';
import { LiveTerminal } from '../live-terminal.ts';
import { printProgress, screenFor } from '../print.ts';
import { topLines, topScreen } from '../screens/top.ts';
import { endLike } from '../stand-in.ts';
import { timeOption, withExamples } from './options.ts';

interface TopOptions {
  intervalNs?: number;
  count?: number;
  json?: boolean;
}

const INTERVAL_NS = { usual: 1e9, shortest: 1e8, longest: 3600e9 };
/** The screen shows what has come in between refreshes, such as a new process or a line. */
const REDRAW_MS = 200;
/** The first refresh waits at most this long for all figures. */
const FIRST_REFRESH_MS = 15_000;
const ENDING_SIGNALS = ['SIGINT', 'SIGTERM', 'SIGHUP', 'SIGQUIT'] as const;
const PAGE_ROWS = 10;
const MOVES: Record<string, number> = {
  up: -1,
  k: -1,
  down: 1,
  j: 1,
  pageup: -PAGE_ROWS,
  pagedown: PAGE_ROWS,
  home: -Infinity,
  end: Infinity,
};

function absenceOf(pid?: number): string[] {
  return [
    pid === undefined
      ? 'No program of yours is using a GPU on standby.'
      : `Nothing in process ${pid} or its children is using a GPU on standby.`,
    'Start one with: hotwarp record --standby PROGRAM...',
    'It shows once it has begun to use CUDA or OpenCL.',
  ];
}

class Top {
  private readonly stopping = new AbortController();
  private readonly terminal?: LiveTerminal;
  private readonly absence: string[];
  /** Until a key picks a process, and once that has ended, the first is the chosen one. */
  private pickedPid?: number;
  private hasExplainedAbsence = false;

  constructor(
    private readonly board: Board,
    pid: number | undefined,
    private readonly isJson = false,
  ) {
    this.absence = absenceOf(pid);
    if (process.stdout.isTTY && process.env.TERM !== 'dumb' && !isJson)
      this.terminal = new LiveTerminal(
        (key) => this.onKey(key),
        () => this.draw(),
      );
  }

  async run(intervalMs: number, count: number): Promise<void> {
    this.listen();
    this.terminal?.enter();
    const redrawing = setInterval(() => this.draw(), REDRAW_MS);
    try {
      await Promise.race([this.board.run(this.stopping.signal), this.refresh(intervalMs, count)]);
    } finally {
      clearInterval(redrawing);
      this.stop();
    }
  }

  private listen(): void {
    // A signal that has a listener already is one that we were told to ignore, as by nohup.
    const isHeeded = (signal: string): boolean => process.listenerCount(signal) === 0;
    for (const signal of ENDING_SIGNALS.filter(isHeeded))
      process.on(signal, () => {
        this.stop();
        endLike({ how: 'signal', signal });
        process.exit();
      });
    if (isHeeded('SIGTSTP')) process.once('SIGTSTP', () => this.suspend());
    // The reader of the pipe has gone, or the terminal has.
    process.stdout.on('error', () => this.stop());
    if (this.terminal) process.stdin.on('error', () => this.stop());
  }

  private async refresh(intervalMs: number, count: number): Promise<void> {
    const { board } = this;
    const { signal } = this.stopping;
    const rest = (ms: number): Promise<void> => sleep(ms, undefined, { signal }).catch(() => undefined);
    // On a screen the figures show as they come, but its last refresh should have them too.
    const isAwaited = !this.terminal || count < Infinity;
    const deadlineMs = performance.now() + FIRST_REFRESH_MS;
    while (isAwaited && !board.isComplete && performance.now() < deadlineMs && !signal.aborted) await rest(REDRAW_MS);
    for (let done = 1; !signal.aborted && !board.isOver; done++) {
      if (this.terminal) this.draw();
      else this.print();
      if (done === count) break;
      await rest(intervalMs);
      board.refresh();
    }
    // What the alternate screen showed would go with it.
    const last = this.terminal && !signal.aborted && !board.isOver ? this.rows().slice(0, -1) : [];
    this.stop();
    if (last.length > 0) process.stdout.write(`${last.join('\n').trimEnd()}\n`);
  }

  private print(): void {
    const { absence } = this;
    const { processes } = this.board;
    const time = new Date();
    const lines = this.isJson
      ? [safeJson(JSON.stringify({ time, processes }))]
      : topLines({ processes, absence }, time);
    process.stdout.write(`${lines.join('\n')}\n`);
    if (processes.length === 0 && !this.hasExplainedAbsence) for (const hint of absence.slice(1)) printProgress(hint);
    this.hasExplainedAbsence = true;
  }

  private rows(): string[] {
    const { board, absence } = this;
    const { processes } = board;
    board.chosenPid = (processes.find(({ pid }) => pid === this.pickedPid) ?? processes[0])?.pid;
    const screen = { ...screenFor(process.stdout), height: 0, ...this.terminal?.size };
    return topScreen({ processes, chosenPid: board.chosenPid, absence }, screen);
  }

  private draw(): void {
    if (this.board.hasLooked) this.terminal?.draw(this.rows());
  }

  private onKey({ name = '', ctrl }: Key): void {
    if (name === 'q' || (ctrl && name === 'c')) this.stop();
    // In raw mode it is for us to stop the job, as the terminal would.
    else if (ctrl && name === 'z') process.kill(0, 'SIGTSTP');
    else if (Object.hasOwn(MOVES, name)) {
      const { processes, chosenPid } = this.board;
      const index = processes.findIndex(({ pid }) => pid === chosenPid) + MOVES[name];
      this.pickedPid = processes[Math.max(0, Math.min(index, processes.length - 1))]?.pid;
      this.draw();
    }
  }

  private async suspend(): Promise<void> {
    this.terminal?.leave();
    await this.board.pause();
    // With no listener, the signal stops us here until the job is continued.
    process.kill(process.pid, 'SIGTSTP');
    if (this.stopping.signal.aborted) return;
    process.once('SIGTSTP', () => this.suspend());
    this.terminal?.enter();
    this.board.resume();
  }

  private stop(): void {
    this.terminal?.leave();
    this.stopping.abort();
  }
}

async function top(pid: number | undefined, options: TopOptions): Promise<void> {
  const { intervalNs = INTERVAL_NS.usual, count = Infinity, json } = options;
  if (intervalNs < INTERVAL_NS.shortest || intervalNs > INTERVAL_NS.longest)
    throw new HotwarpError(`--interval must be from ${formatDuration(INTERVAL_NS.shortest)} to an hour.`);
  if (count === 0) throw new HotwarpError('--count must be 1 or more.');
  if (pid !== undefined && identityOf(pid) === undefined) throw new HotwarpError(whyNotOnStandby(pid));
  const board = new Board(await loadDemangler(), intervalNs / 1e6, pid);
  await new Top(board, pid, json).run(intervalNs / 1e6, count);
  if (board.isOver) printProgress(`Process ${pid} has ended.`);
  // A process that does not answer would keep us waiting.
  process.exit();
}

export function addTopCommand(program: Command): void {
  const command = program
    .command('top')
    .summary('watch programs on standby, live')
    .description(
      'Watch programs on standby, live: busy share, step time, and the costliest kernels and lines. They are awake while top runs, which costs them what recording does.',
    )
    .argument('[pid]', 'only this process and its children', wholeNumber)
    .addOption(timeOption('--interval <time>', 'the time between refreshes (default: 1s)'))
    .option('--count <number>', 'end after this many refreshes', wholeNumber)
    .option('--json', 'print a line of JSON for each refresh')
    .action(top);
  withExamples(command, 'hotwarp top', 'hotwarp top 4242 --interval 5s >> job.log', 'hotwarp top --count 1 --json');
}
