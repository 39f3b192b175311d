// Advice must be something that the user can do.
import { readFileSync, writeFileSync } from 'node:fs';
import { expect, test } from 'vitest';
import { userKernels } from '../../../dist/analysis/advice/rule.js';
import { fixture } from '../../support/fixtures.js';
import { reportOf } from '../../support/run.js';

/** Records have sizes, so the toolkit's folder is as long as the one that it replaces. */
function asIfFromToolkit(path) {
  const text = readFileSync(path, 'latin1').replaceAll('/tmp/hotwarp-examples', '/opt/cuda/include/cub');
  writeFileSync(path, text, 'latin1');
  return path;
}

test.for([
  ['low-occupancy', []],
  ['register-spill', [expect.stringMatching(/^Give the library/)]],
  ['bank-conflict', []],
])("%s asks for no edit to a kernel that a library's header defines", async ([fault, expected]) => {
  const adviceOn = async (path) =>
    (await reportOf(path)).findings.filter(({ rule }) => rule === fault).map(({ advice }) => advice);
  expect(await adviceOn(fixture(`slow-${fault}`))).toEqual([expect.not.stringContaining('library')]);
  expect(await adviceOn(asIfFromToolkit(fixture(`slow-${fault}`)))).toEqual(expected);
});

// These two are of examples/ml/triton_kernels.py on an H200, where a step took 1.52 ms and, with num_stages=3, 1.18 ms.
const adviceByKernel = async (path) =>
  Object.fromEntries((await reportOf(path)).findings.map(({ kernel, advice }) => [kernel, advice]));

test("Triton's kernels get Triton's remedies, and a pipelined product is left alone", async () => {
  expect(await adviceByKernel(fixture('triton-kernels'))).toEqual({
    attn_kernel: expect.stringContaining('num_stages=3'),
    colsoftmax_kernel: expect.stringContaining('tl.arange'),
  });
  expect(Object.keys(await adviceByKernel(fixture('triton-pipelined')))).toEqual(['colsoftmax_kernel']);
});

test('the Triton kernels of torch.compile and of packages get no advice', async () => {
  const path = fixture('triton-kernels');
  writeFileSync(path, readFileSync(path, 'latin1').replaceAll('colsoftmax_kernel', 'triton_red_fused0'), 'latin1');
  expect(Object.keys(await adviceByKernel(path))).toEqual(['attn_kernel']);
  const definedIn = (file) => ({ name: 'attn_kernel', lineInfo: true, definedAt: { file, line: 1 } });
  const kernels = ['/venv/lib/site-packages/engine/attention.py', '/home/user/attention.py'].map(definedIn);
  expect(userKernels({ kernels })).toEqual([kernels[1]]);
});
