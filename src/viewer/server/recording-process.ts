/** Makes one recording for the viewer. As a process of its own, it has the program's folder and output. */

import { randomUUID } from 'node:crypto';
import { resolve } from 'node:path';
import { messageOf } from '../../base/errors.ts';
import { listed } from '../../base/format.ts';
import type { Ending } from '../../profile/manifest.ts';
import { type RecordOptions, record } from '../../record/record.ts';
import { ProcessTree } from './process-tree.ts';

export type RecorderCommand = { command: string[]; options: RecordOptions } | 'cancel';
export type RecorderMessage = { pid: number } | { ending: Ending } | { path: string } | { error: string };

const MARKER = { name: 'HOTWARP_FORM_RECORDING', value: randomUUID() };

const progress = { hasStarted: false, isCancelled: false };
let treeEnded: Promise<void> | undefined;

function sendToViewer(message: RecorderMessage): Promise<unknown> {
  return new Promise((sent) => process.send?.(message, undefined, {}, sent));
}

const print = (message: string): void => console.error(`hotwarp: ${message}`);

async function endTree(): Promise<void> {
  const survivors = await new ProcessTree(`${MARKER.name}=${MARKER.value}`).end();
  if (survivors.length > 0) print(`These processes could not be ended: ${listed(survivors.map(String))}.`);
}

function cancel(): void {
  progress.isCancelled = true;
  if (progress.hasStarted) treeEnded ??= endTree();
  // This ends us and any compiler. If the program is just starting we survive it, and `onStarted` cancels again.
  else process.kill(-process.pid, 'SIGTERM');
}

async function makeRecording(command: string[], options: RecordOptions): Promise<void> {
  try {
    const { path } = await record(command, {
      ...options,
      env: { ...options.env, [MARKER.name]: MARKER.value },
      printsToTerminal: true,
      onProgress: print,
      onStarted: (pid) => {
        progress.hasStarted = true;
        sendToViewer({ pid });
        if (progress.isCancelled) cancel();
      },
      // A child that is slow to end may still be recording.
      onEnded: async (ending) => {
        await treeEnded;
        await sendToViewer({ ending });
      },
    });
    await treeEnded;
    await sendToViewer({ path: resolve(path) });
  } catch (error) {
    await sendToViewer({ error: messageOf(error) });
  }
  process.off('disconnect', cancel);
  if (process.connected) process.disconnect();
}

process.on('message', (order: RecorderCommand) =>
  order === 'cancel' ? cancel() : makeRecording(order.command, order.options),
);
// Without its viewer, nobody could see the program or stop it.
process.on('disconnect', cancel);
