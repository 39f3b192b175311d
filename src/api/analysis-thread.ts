/** One thread of an AnalysisPool. */
import { parentPort } from 'node:worker_threads';
import { analyseKernel } from '../analysis/kernels/kernel-report.ts';
import type { PostedJob } from './analysis-pool.ts';

parentPort?.on('message', ({ summary, inputs, sources }: PostedJob) => {
  const { report } = analyseKernel(summary, { ...inputs, sourceOf: (path) => sources.get(path) ?? [] });
  parentPort?.postMessage(report);
});
