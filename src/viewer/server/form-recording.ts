/** One recording that was started from the form. */

import { type ChildProcess, fork } from 'node:child_process';
import { setTimeout as sleep } from 'node:timers/promises';
import { stripVTControlCharacters } from 'node:util';
import { messageOf } from '../../base/errors.ts';
import { packageFile } from '../../base/package-files.ts';
import type { Ending } from '../../profile/manifest.ts';
import type { ProfileId, RecordingRequest, RecordingState } from '../protocol/session.ts';
import { readForm } from './form-command.ts';
import type { RecorderCommand, RecorderMessage } from './recording-process.ts';

const KEPT_OUTPUT_CHARACTERS = 64_000;
/** Output may still be on its way when the recorder ends, but a child that runs on holds the pipe open for good. */
const LAST_OUTPUT_MS = 300;

export class FormRecording {
  private readonly startMs = performance.now();
  private readonly recorder: ChildProcess;
  private output = '';
  private hasStarted = false;
  private ending?: Ending;
  private isCancelled = false;
  private result?: { profile?: ProfileId; error?: string; endMs: number };

  constructor(request: RecordingRequest, open: (path: string) => Promise<ProfileId>) {
    const { command, folder, variables } = readForm(request);
    this.recorder = fork(packageFile('dist/viewer/server/recording-process.js'), {
      cwd: folder,
      execArgv: [],
      stdio: ['ignore', 'pipe', 'pipe', 'ipc'],
      detached: true,
    });
    for (const stream of [this.recorder.stdout, this.recorder.stderr])
      stream?.setEncoding('utf8').on('data', (text: string) => {
        this.output = (this.output + text).slice(-KEPT_OUTPUT_CHARACTERS);
      });
    let outcome: { path: string } | { error: string } | undefined;
    this.recorder.on('message', (message: RecorderMessage) => {
      if ('pid' in message) this.hasStarted = true;
      else if ('ending' in message) this.ending = message.ending;
      else outcome = message;
    });
    this.recorder.on('error', ({ message }) => this.finish({ error: message }));
    const outputEnded = new Promise((resolve) => this.recorder.stdout?.on('close', resolve));
    this.recorder.on('disconnect', async () => {
      await Promise.race([outputEnded, sleep(LAST_OUTPUT_MS)]);
      const wasStopped = this.isCancelled && !this.hasStarted;
      outcome ??= { error: wasStopped ? 'Cancelled before the program started.' : 'The recorder died.' };
      try {
        this.finish('path' in outcome ? { profile: await open(outcome.path) } : outcome);
      } catch (error) {
        this.finish({ error: messageOf(error) });
      }
    });
    const env = { ...process.env, PWD: folder, ...variables };
    this.recorder.send({ command, options: { ...request.switches, env } } satisfies RecorderCommand);
  }

  get isOver(): boolean {
    return this.result !== undefined;
  }

  state(): RecordingState {
    const { profile, error, endMs = performance.now() } = this.result ?? {};
    // As on a terminal, a carriage return starts its line again.
    const output = stripVTControlCharacters(this.output)
      .split(/\r?\n/)
      .map((line) => line.split('\r').findLast(Boolean) ?? '')
      .join('\n');
    return {
      phase: this.phase(),
      elapsedMs: endMs - this.startMs,
      isCancelled: this.isCancelled,
      output,
      ending: this.ending,
      profile,
      error,
    };
  }

  /** Stops the program and its children. What was recorded so far is still saved. */
  cancel(): void {
    if (this.isOver || this.isCancelled) return;
    this.isCancelled = true;
    // The callback takes the error of a recorder that has just ended.
    this.recorder.send('cancel' satisfies RecorderCommand, () => {});
  }

  private phase(): RecordingState['phase'] {
    if (this.result) return this.result.error ? 'failed' : 'done';
    if (!this.hasStarted) return 'preparing';
    return this.ending ? 'saving' : 'running';
  }

  private finish(result: { profile?: ProfileId; error?: string }): void {
    this.result ??= { ...result, endMs: performance.now() };
  }
}
