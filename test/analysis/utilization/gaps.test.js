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

test('the GPU runs dry once after a wait, though short work then leaves another gap at once', async () => {
  const spool = new SpoolBuilder();
  for (let round = 0; round < 500; round++) {
    const at = (us) => (round * 30 + us) * US;
    const [first, second, wait] = [1, 2, 3].map((call) => ({ correlation: 3 * round + call }));
    spool.call('cudaLaunchKernel', at(0), at(2), first).kernel('clear', at(2), at(3), first);
    spool.call('cudaLaunchKernel', at(2), at(6), second).kernel('solve', at(7), at(17), second);
    spool.call('cudaStreamSynchronize', at(7), at(29), wait);
  }
  const { findings } = await reportOf(spool.save());
  expect(findings.find(({ rule }) => rule === 'needless-waits').evidence.waits).toBe(499);
});
