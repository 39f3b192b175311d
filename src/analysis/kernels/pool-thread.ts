/** One thread of an AnalysisPool. */

import { deserialize } from 'node:v8';
import { parentPort } from 'node:worker_threads';
import { analyseKernel } from './kernel-report.ts';
import type { JobOffer, JobResult, PostedJob } from './pool.ts';

parentPort?.on('message', ({ index, claims, bytes }: JobOffer) => {
  if (Atomics.exchange(claims, index, 1) === 1) return;
  const { summary, inputs, sources }: PostedJob = deserialize(Buffer.from(bytes));
  const { report } = analyseKernel(summary, { ...inputs, sourceOf: (path) => sources.get(path) ?? [] });
  parentPort?.postMessage({ index, report } satisfies JobResult);
});
