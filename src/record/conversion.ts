/** Turns a run's spools into its profile, mostly while the program is still running. */

import { statSync } from 'node:fs';
import { Worker } from 'node:worker_threads';
import { sumOf } from '../base/collections.ts';
import { packageFile } from '../base/package-files.ts';
import { loadDemangler } from '../binary/demangle.ts';
import { RunReader } from '../import/spool/run-reader.ts';
import { spoolsIn } from '../import/spool/spool-folder.ts';
import { layout } from '../profile/layout.ts';
import type { ProfileFacts } from '../profile/manifest.ts';
import { SourceRoots } from '../profile/source-files.ts';
import { ProfileWriter } from '../profile/writer.ts';

export interface ConversionOrder {
  folder: string;
  sourceRoots?: string[];
  originEpochNs?: bigint;
}

/** The steps of a conversion, in their order. */
export interface Converter {
  readRest(spools: string[]): Promise<ProfileFacts>;
  /** The profile can then be opened. */
  save(facts: ProfileFacts): Promise<void>;
  /** Waits for the disk. */
  flush(): Promise<void>;
  close(): Promise<void>;
}

export type ConverterRequest = { step: keyof Converter; argument?: unknown };
export type ConverterAnswer = { value?: unknown; error?: string };

/** Smaller spools are converted in a few hundredths of a second, and are not worth a thread. */
const WORTH_A_THREAD_BYTES = 2 ** 20;
const SIZE_POLL_MS = 250;

export class LocalConverter implements Converter {
  private constructor(
    private readonly folder: string,
    private readonly writer: ProfileWriter,
    private readonly reader: RunReader,
  ) {}

  static async open({ folder, sourceRoots, originEpochNs }: ConversionOrder): Promise<LocalConverter> {
    const demangle = await loadDemangler();
    const writer = await ProfileWriter.open(folder, new SourceRoots(sourceRoots).trustingPaths());
    return new LocalConverter(folder, writer, new RunReader(writer, demangle, originEpochNs));
  }

  catchUp(): Promise<void> {
    return this.reader.catchUp(spoolsIn(layout.spools(this.folder)));
  }

  readRest(spools: string[]): Promise<ProfileFacts> {
    return this.reader.finish(spools);
  }

  save(facts: ProfileFacts): Promise<void> {
    return this.writer.finish(facts);
  }

  flush(): Promise<void> {
    return this.writer.flush();
  }

  async close(): Promise<void> {
    this.reader.close();
    this.writer.close();
  }
}

/** A thread keeps up with the spools at low priority, and leaves this one free to pass signals on. */
class ThreadConverter implements Converter {
  private readonly worker: Worker;
  private readonly died: Promise<ConverterAnswer>;

  constructor(order: ConversionOrder) {
    // The options of a program that calls us, such as --input-type, need not suit the thread.
    this.worker = new Worker(packageFile('dist/record/conversion-thread.js'), { workerData: order, execArgv: [] });
    this.died = new Promise((resolve) => {
      this.worker.on('error', ({ message }: Error) => resolve({ error: message }));
      this.worker.on('exit', () => resolve({ error: 'the converting thread has ended' }));
    });
  }

  readRest(spools: string[]): Promise<ProfileFacts> {
    return this.ask({ step: 'readRest', argument: spools });
  }

  save(facts: ProfileFacts): Promise<void> {
    return this.ask({ step: 'save', argument: facts });
  }

  flush(): Promise<void> {
    return this.ask({ step: 'flush' });
  }

  async close(): Promise<void> {
    this.worker.postMessage({ step: 'close' } satisfies ConverterRequest);
    await this.died;
  }

  private async ask<Value>(request: ConverterRequest): Promise<Value> {
    const answered = new Promise<ConverterAnswer>((resolve) => this.worker.once('message', resolve));
    this.worker.postMessage(request);
    const { value, error } = await Promise.race([answered, this.died]);
    if (error !== undefined) throw new Error(error);
    return value as Value;
  }
}

function spoolBytesIn(folder: string): number {
  try {
    return sumOf(spoolsIn(layout.spools(folder)), (path) => statSync(path).size);
  } catch {
    // The program may have removed the folder. Finishing the profile tells of that.
    return 0;
  }
}

/** Call it as the program starts, and the function that it returns once the program has ended. */
export function startConversion(order: ConversionOrder): () => Promise<Converter> {
  // Loading takes a few tenths of a second, which the program's own start-up hides. The report needs it too.
  const local = LocalConverter.open(order);
  local.catch(() => undefined);
  let thread: ThreadConverter | undefined;
  const watch = setInterval(() => {
    if (spoolBytesIn(order.folder) < WORTH_A_THREAD_BYTES) return;
    clearInterval(watch);
    thread = new ThreadConverter(order);
    local.then((unused) => unused.close()).catch(() => undefined);
  }, SIZE_POLL_MS).unref();
  return async () => {
    clearInterval(watch);
    return thread ?? local;
  };
}
