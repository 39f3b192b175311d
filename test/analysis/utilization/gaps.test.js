import { expect, test } from 'vitest';
import { reportOf } from '../../support/run.js';
import { MS, SpoolBuilder, US } from '../../support/spool-builder.js';

test.for([
  ['may be compilation before the first launch of an OpenCL kernel', 'opencl', 'second', false],
  ['is unseen work before a later launch', 'opencl', 'first', true],
  ['is unseen work in CUDA, which compiles within a call', 'cuda', 'second', true],
])('a wait for an idle GPU %s', async ([, api, nextKernel, isUnseen]) => {
  const [launch, wait] =
    api === 'cuda' ? ['cudaLaunchKernel', 'cudaDeviceSynchronize'] : ['clEnqueueNDRangeKernel', 'clFinish'];
  const spool = new SpoolBuilder({ gpus: 0 });
  spool.fact({ kind: 'device', id: 0, api, name: 'Test GPU' });
  spool.call(launch, MS, MS + US, { correlation: 1 });
  spool.call(launch, MS + US, MS + 2 * US, { correlation: 2 });
  spool.call(wait, MS + 2 * US, 61 * MS, { correlation: 3 });
  spool.kernel('first', 2 * MS, 3 * MS, { correlation: 1 });
  spool.kernel(nextKernel, 60 * MS, 61 * MS, { correlation: 2 });
  const { notices } = await reportOf(spool.save());
  expect(notices.some(({ code }) => code === 'unseen-work')).toBe(isUnseen);
});
