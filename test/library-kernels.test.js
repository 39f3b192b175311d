// Advice must be something that the user can do.
import { expect, test } from 'vitest';
import { advise } from '../dist/analysis/advice/index.js';
import { fixture } from './support/fixtures.js';
import { reportOf } from './support/run.js';

const IN_CUB = { file: '/usr/local/cuda/include/cccl/cub/device/dispatch/kernels/radix_sort.cuh', line: 40 };

test.for([
  ['low-occupancy', []],
  ['register-spill', [expect.stringMatching(/^Give the library/)]],
])("%s asks for no edit to a kernel that a library's header defines", async ([fault, expected]) => {
  const { kernels, devices } = await reportOf(fixture(`slow-${fault}`));
  const adviceOn = (own) =>
    advise({ kernels: own, devices, hostBuilds: [] })
      .findings.filter(({ rule }) => rule === fault)
      .map(({ advice }) => advice);
  expect(adviceOn(kernels)).toEqual([expect.not.stringContaining('library')]);
  expect(adviceOn(kernels.map((kernel) => ({ ...kernel, definedAt: IN_CUB })))).toEqual(expected);
});
