/** Copies the window of one process into a spool, as it comes. */

import { dirname } from 'node:path';
import { setImmediate as yieldToEvents } from 'node:timers/promises';
import { getSystemErrorMap } from 'node:util';
import { messageOf } from '../base/errors.ts';
import { Setting } from '../base/settings.generated.ts';
import { windowPathOf } from '../import/ring/stored-rings.ts';
import { WindowSpool } from '../import/ring/window-spool.ts';
import type { Notice } from '../profile/manifest.ts';
import type { Follower } from './follower.ts';

export class WindowCopy {
  readonly spool: WindowSpool;
  /** Why the copy is cut short, if that is on our side. */
  private failure?: string;

  constructor(
    readonly follower: Follower,
    spoolFolder: string,
  ) {
    const { ring, hasRing, awakeNs } = follower;
    const path = windowPathOf(ring.folder, spoolFolder);
    this.spool = new WindowSpool(path, hasRing ? { cause: 'ring' } : { cause: 'attach', startNs: awakeNs });
  }

  /** A full disk on either side ends the window for all, so that the ranks cover the same time. */
  get hasFailed(): boolean {
    return this.failure !== undefined || this.follower.end?.reason === 'write-failed';
  }

  async catchUp(): Promise<void> {
    if (this.failure !== undefined) return;
    try {
      for (const piece of this.follower.read()) {
        this.spool.add(piece);
        // A large ring takes seconds, in which the other processes must hear from us.
        await yieldToEvents();
      }
    } catch (error) {
      if (!(error instanceof Error && 'syscall' in error)) throw error;
      this.failure = messageOf(error);
    }
  }

  /** Copies the rest of a window that has closed, and lets go of the process. */
  async finish(): Promise<void> {
    await this.catchUp();
    const { end } = this.follower;
    const isWhole = this.failure === undefined && end?.reason === 'asked';
    const hasEnded = this.failure === undefined && this.follower.hasEnded;
    this.follower.close();
    try {
      if (!hasEnded) this.spool.close(isWhole ? end.timeNs : undefined);
    } catch (error) {
      this.failure ??= messageOf(error);
    }
  }

  notices(): Notice[] {
    const { pid, end, ring, hasRing } = this.follower;
    const early = (code: string, cause: string): Notice[] => [{ code, text: `The window closed early: ${cause}` }];
    if (this.failure !== undefined)
      return early(
        'spool-write-failed',
        `it could not be copied (${this.failure.split(',')[0]}). The program went on. Use -o to record where there is room.`,
      );
    if (end?.errno !== undefined) {
      const error = getSystemErrorMap().get(-end.errno)?.[1] ?? `error ${end.errno}`;
      const remedy = hasRing
        ? 'give it a smaller --ring-size'
        : `start it with ${Setting.standbyFolder} set to another folder`;
      return early(
        'spool-write-failed',
        `process ${pid} could not write to ${dirname(ring.folder)} (${error}), and went on. Make room there, or ${remedy}.`,
      );
    }
    if (end?.reason === 'dropped')
      return early('window-cut-short', `hotwarp attach was stopped for so long that process ${pid} gave up on it.`);
    if (end?.reason === 'silent')
      return early('window-cut-short', `process ${pid} stopped answering, and its last records are missing.`);
    return [];
  }
}
