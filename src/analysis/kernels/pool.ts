/** Analyses kernels on other threads. A framework's run has hundreds, which take seconds on one. */

import { availableParallelism } from 'node:os';
import { serialize } from 'node:v8';
import { Worker } from 'node:worker_threads';
import { packageFile } from '../../base/package-files.ts';
import { sourceFilesOf } from '../attribution/kernel-code.ts';
import type { KernelInputs } from './kernel-report.ts';
import type { KernelSummary } from './summaries.ts';
import type { KernelReport } from './types.ts';

export interface AnalysisJob {
  summary: KernelSummary;
  inputs: KernelInputs;
}

/** A job as it crosses to a thread, which no function can. */
export interface PostedJob {
  summary: KernelSummary;
  inputs: Omit<KernelInputs, 'sourceOf'>;
  sources: Map<string, ReturnType<KernelInputs['sourceOf']>>;
}

/** Every thread is offered every job, and the first that is free claims it. So none waits while this thread is busy. */
export interface JobOffer {
  index: number;
  claims: Uint8Array;
  /** A serialised PostedJob, in shared memory. */
  bytes: Uint8Array;
}

export interface JobResult {
  index: number;
  report: KernelReport;
}

/** With fewer rows of samples, the analysis is over before the threads have warmed up. */
const LEAST_SAMPLE_ROWS = 10_000;
const MOST_THREADS = 10;
/** The queries need the others. */
const SPARED_CORES = 2;
/** The analysis makes many short-lived objects. */
const YOUNG_GENERATION_MB = 96;

function sharedBytesOf({ summary, inputs: { sourceOf, ...inputs } }: AnalysisJob): Uint8Array {
  const sources = new Map(sourceFilesOf(inputs.code).map((path) => [path, sourceOf(path)]));
  const serialised = serialize({ summary, inputs, sources } satisfies PostedJob);
  const bytes = new Uint8Array(new SharedArrayBuffer(serialised.length));
  bytes.set(serialised);
  return bytes;
}

export class AnalysisPool {
  private readonly workers: Worker[];
  private readonly failure: Promise<never>;

  constructor(threads: number) {
    const options = { execArgv: [], resourceLimits: { maxYoungGenerationSizeMb: YOUNG_GENERATION_MB } };
    this.workers = Array.from(
      { length: threads },
      () => new Worker(packageFile('dist/analysis/kernels/pool-thread.js'), options),
    );
    this.failure = new Promise((_, reject) => {
      for (const worker of this.workers) worker.on('error', reject);
    });
    this.failure.catch(() => undefined);
  }

  /** There is no pool where threads would gain nothing. */
  static forSamples(sampleRows: number): AnalysisPool | undefined {
    const threads = Math.min(MOST_THREADS, availableParallelism() - SPARED_CORES);
    return threads > 1 && sampleRows >= LEAST_SAMPLE_ROWS ? new AnalysisPool(threads) : undefined;
  }

  /** Jobs are begun in their order, and the reports come in the same. */
  async analyse(jobs: AnalysisJob[]): Promise<KernelReport[]> {
    const reports: KernelReport[] = [];
    const done = new Promise<void>((resolve) => {
      let left = jobs.length;
      const onResult = ({ index, report }: JobResult): void => {
        reports[index] = report;
        if (--left === 0) resolve();
      };
      for (const worker of this.workers) worker.on('message', onResult);
      if (left === 0) resolve();
    });
    const claims = new Uint8Array(new SharedArrayBuffer(jobs.length));
    for (const [index, job] of jobs.entries()) {
      const offer: JobOffer = { index, claims, bytes: sharedBytesOf(job) };
      for (const worker of this.workers) worker.postMessage(offer);
    }
    await Promise.race([done, this.failure]);
    return reports;
  }

  close(): void {
    for (const worker of this.workers) worker.terminate();
  }
}
