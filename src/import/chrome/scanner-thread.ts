/** Answers each slice of a trace with its tape, or with undefined if the scanner refuses it. */

import { parentPort } from 'node:worker_threads';
import { EventScanner } from './event-scanner.ts';

const scanner = new EventScanner();

parentPort?.on('message', (slice: Uint8Array) => {
  const tape = scanner.scan(Buffer.from(slice.buffer, slice.byteOffset, slice.length));
  parentPort?.postMessage(tape, tape ? [tape.codes.buffer, tape.values.buffer] : []);
});
