/** A terminal that a command draws on again and again: the alternate screen, with keys read one by one. */

import { writeSync } from 'node:fs';
import { emitKeypressEvents, type Key } from 'node:readline';

/** The alternate screen, with no cursor. A row that is wider than we reckoned does not wrap. */
const ENTER = '\x1b[?1049h\x1b[?25l\x1b[?7l';
const LEAVE = '\x1b[0m\x1b[?7h\x1b[?25h\x1b[?1049l';
const ERASE_ROW = '\x1b[2K';
const USUAL = { width: 80, height: 24 };

export class LiveTerminal {
  private drawn: string[] = [];
  private isEntered = false;
  private readonly hasKeys = process.stdin.isTTY;

  constructor(onKey: (key: Key) => void, onResize: () => void) {
    if (this.hasKeys) {
      emitKeypressEvents(process.stdin);
      process.stdin.on('keypress', (_, key) => onKey(key));
    }
    process.stdout.on('resize', () => {
      this.drawn = [];
      onResize();
    });
    // An error's message must come after the alternate screen has gone, or it goes with it.
    process.on('uncaughtExceptionMonitor', () => this.leave());
  }

  get size(): { width: number; height: number } {
    return { width: process.stdout.columns || USUAL.width, height: process.stdout.rows || USUAL.height };
  }

  enter(): void {
    // In the background, this stops us until the shell gives us the terminal.
    if (this.hasKeys) process.stdin.setRawMode(true).resume();
    this.isEntered = true;
    this.drawn = [];
    process.stdout.write(ENTER);
    // The terminal may have been resized while it was not ours.
    process.kill(process.pid, 'SIGWINCH');
  }

  /** Writes only the rows that have changed, and all at once, so that nothing flickers. */
  draw(rows: string[]): void {
    if (!this.isEntered) return;
    const changes = rows.map((row, index) =>
      row === this.drawn[index] ? '' : `\x1b[${index + 1};1H${ERASE_ROW}${row}`,
    );
    this.drawn = rows;
    process.stdout.write(changes.join(''));
  }

  leave(): void {
    if (!this.isEntered) return;
    this.isEntered = false;
    try {
      writeSync(process.stdout.fd, LEAVE);
      if (this.hasKeys) process.stdin.setRawMode(false);
    } catch {
      // The terminal has hung up.
    }
    if (this.hasKeys) process.stdin.pause();
  }
}
