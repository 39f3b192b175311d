/**
 * All the processes that `top` shows. Three loops run side by side: one finds and wakes processes, one reads their
 * segments, and one has them inspected in turn.
 *
 * An inspection takes 0.2 s of CPU time at the least, so one for each process and refresh would not keep up with a job.
 * Only steps and lines come from inspections, and they are spaced to leave the machine to the job.
 */

import { setTimeout as sleep } from 'node:timers/promises';
import { getOrCreate, maxBy } from '../../base/collections.ts';
import type { Demangler } from '../../binary/demangle.ts';
import { identityOf } from '../../import/spool/run-file.ts';
import { findStandby } from '../processes.ts';
import { Entry } from './entry.ts';
import { InspectorClient } from './inspector-client.ts';
import type { LiveProcess } from './types.ts';
import type { Watch } from './watch.ts';

const FINDING_MS = 1000;
const POLL_MS = 100;
/** After an inspection comes a rest of this many times its length. */
const REST_RATIO = 2;
/** Releasing waits this long for processes that are being woken. */
const WAKING_MS = 2000;

export class Board {
  /** The process whose kernels get lines. Without one, all do. */
  chosenPid?: number;
  /** Whether it has searched for processes yet. */
  hasLooked = false;
  private readonly entries = new Map<number, Entry>();
  private readonly inspector = new InspectorClient();
  private readonly inspected = new WeakMap<Watch, { atMs: number; hadLines: boolean }>();
  private readonly rootIdentity?: unknown;
  private restUntilMs = 0;
  private isPaused = false;

  /** Without `rootPid` it has all the user's processes on standby. */
  constructor(
    private readonly demangle: Demangler,
    private readonly intervalMs: number,
    private readonly rootPid?: number,
  ) {
    this.rootIdentity = rootPid === undefined ? undefined : identityOf(rootPid);
  }

  /** Ranks in their order, and after them the other processes. */
  get processes(): LiveProcess[] {
    const shown = [...this.entries.values()].flatMap((entry) => (entry.hasEnded ? [] : entry.shown));
    return shown.sort((a, b) => (a.rank ?? Infinity) - (b.rank ?? Infinity) || a.pid - b.pid);
  }

  /** Whether the tree that was asked for has ended. */
  get isOver(): boolean {
    return this.rootPid !== undefined && this.processes.length === 0 && identityOf(this.rootPid) !== this.rootIdentity;
  }

  /** Whether each process that can be watched has all its figures. */
  get isComplete(): boolean {
    const isPending = ({ shown, watch }: Entry): boolean =>
      shown.state === 'waking' || (shown.windowNs !== undefined && watch !== undefined && this.isNew(watch));
    return this.hasLooked && ![...this.entries.values()].some(isPending);
  }

  /** Runs until `signal` aborts it, and then lets all processes sleep. */
  async run(signal: AbortSignal): Promise<void> {
    const repeat = async (restMs: number, act: () => Promise<void>): Promise<void> => {
      while (!signal.aborted) {
        if (!this.isPaused) await act();
        await sleep(restMs, undefined, { signal }).catch(() => undefined);
      }
    };
    const stop = (): void => {
      void this.pause();
      this.inspector.close();
    };
    signal.addEventListener('abort', stop);
    await Promise.all([
      repeat(FINDING_MS, () => this.find()),
      repeat(POLL_MS, () => this.poll()),
      repeat(POLL_MS, () => this.inspect()),
    ]);
  }

  /** Starts new readings. Each covers the time since the last. */
  refresh(): void {
    for (const { watch } of this.entries.values()) watch?.refresh();
  }

  /** Lets all processes sleep until `resume`. */
  async pause(): Promise<void> {
    this.isPaused = true;
    const entries = [...this.entries.values()];
    for (const entry of entries) entry.release();
    await Promise.race([Promise.all(entries.map(({ waking }) => waking)), sleep(WAKING_MS, undefined, { ref: false })]);
  }

  resume(): void {
    this.isPaused = false;
  }

  private async find(): Promise<void> {
    // Ranks whose launcher has ended are no longer in its tree.
    const found = await findStandby(this.rootPid === undefined ? undefined : [this.rootPid, ...this.entries.keys()]);
    if (this.isPaused) return;
    // One that is awake stays until it has told us how it ended, and so whether its files are ours to remove.
    for (const [pid, { hasEnded, isAwake, waking }] of this.entries)
      if (hasEnded || !(isAwake || waking || found.some((target) => target.pid === pid))) this.entries.delete(pid);
    for (const target of found) getOrCreate(this.entries, target.pid, () => new Entry(target, this.demangle)).wake();
    this.hasLooked = true;
  }

  private async poll(): Promise<void> {
    for (const entry of this.entries.values()) await entry.poll();
  }

  private wantsLines({ watched }: Watch): boolean {
    return (this.chosenPid ?? watched.pid) === watched.pid;
  }

  private isNew(watch: Watch): boolean {
    const last = this.inspected.get(watch);
    return !last || (this.wantsLines(watch) && !last.hadLines);
  }

  private async inspect(): Promise<void> {
    const startMs = performance.now();
    const watches = [...this.entries.values()].flatMap(({ watch }) => watch ?? []);
    const ageMs = (watch: Watch): number => startMs - (this.inspected.get(watch)?.atMs ?? 0);
    const ready = watches.filter(({ hasReading }) => hasReading);
    const fresh = ready.filter((watch) => this.isNew(watch));
    const due = startMs < this.restUntilMs ? [] : ready.filter((watch) => ageMs(watch) >= this.intervalMs);
    // The chosen process has about every other turn.
    const urgency = (watch: Watch): number => ageMs(watch) * (this.wantsLines(watch) ? watches.length : 1);
    const watch = maxBy(fresh.length > 0 ? fresh : due, urgency);
    if (!watch) return;
    const hadLines = this.wantsLines(watch);
    const ids = watches.map(({ watched }) => watched.id);
    watch.onInspected(await this.inspector.ask({ watched: watch.watched, order: watch.order(hadLines), ids }));
    this.inspected.set(watch, { atMs: startMs, hadLines });
    this.restUntilMs = performance.now() + REST_RATIO * (performance.now() - startMs);
  }
}
