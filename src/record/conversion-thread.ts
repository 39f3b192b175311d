/** The thread that converts spools while the program runs, and then takes the steps that it is asked for. */

import { on } from 'node:events';
import { constants, getPriority, setPriority } from 'node:os';
import { setTimeout as sleep } from 'node:timers/promises';
import { type MessagePort, parentPort, workerData } from 'node:worker_threads';
import { messageOf } from '../base/errors.ts';
import { type ConverterAnswer, type ConverterRequest, LocalConverter } from './conversion.ts';

const REST_MS = 200;

const port = parentPort as MessagePort;
const requests = on(port, 'message');
const programEnded = new AbortController();
port.once('message', () => programEnded.abort());

// On Linux this holds for the calling thread alone.
setPriority(Math.max(getPriority(), constants.priority.PRIORITY_BELOW_NORMAL));
const converter = await LocalConverter.open(workerData);
try {
  while (!programEnded.signal.aborted) {
    await converter.catchUp();
    await sleep(REST_MS, undefined, { signal: programEnded.signal }).catch(() => undefined);
  }
  for await (const [request] of requests) {
    const { step, argument } = request as ConverterRequest;
    if (step === 'close') break;
    const answer: ConverterAnswer = await converter[step](argument as never).then(
      (value) => ({ value }),
      (error) => ({ error: messageOf(error) }),
    );
    port.postMessage(answer);
  }
} finally {
  await converter.close();
}
