// Runs with steps are compared over equally many of them.

import { expect, test } from 'vitest';
import { checkComparison, compare } from '../../../dist/index.js';
import { repeat, run } from '../../support/step-programs.js';
import { printed } from '../../support/traces.js';

const training = (count, { gemmUs = 3000, compilingUs = 0, extraLaunches = 0 } = {}) =>
  run((p) =>
    repeat(count, (index) => {
      p.launch('gemm', gemmUs);
      if (index === 0 && compilingUs) p.call('cuModuleLoadData', compilingUs);
      repeat(1 + extraLaunches, () => p.launch('update', 1000));
    }),
  ).save();

test.for([
  [20, 100],
  [100, 20],
])('%i steps and %i of the same program are alike', async ([before, after]) => {
  const comparison = await compare(training(before), training(after));
  expect(comparison).toMatchObject({ steps: { before, after, compared: 20 }, causes: [] });
  expect(comparison.times.step).toMatchObject({ beforeNs: 4e6, afterNs: 4e6, trend: 'same' });
  expect(comparison.warnings.map(({ code }) => code)).toEqual(['steps-only']);
  expect(checkComparison(comparison).outcome).toBe('pass');
});

test('a shorter run with slower steps is a regression, in the kernel that changed', async () => {
  const comparison = await compare(training(100), training(20, { gemmUs: 5000 }));
  expect(comparison.headline).toMatch(
    /^Over 20 steps of each, B is 50% slower\. The median step takes 4.00 ms → 6.00 ms\./,
  );
  expect(comparison.causes[0].kernels).toEqual(['gemm']);
  expect(checkComparison(comparison).outcome).toBe('regression');
});

test('more launches in each step are found in runs of different lengths', async () => {
  const { causes } = await compare(training(50), training(20, { extraLaunches: 1 }));
  expect(causes[0]).toMatchObject({ kind: 'launch-count', summary: expect.stringContaining('20 → 40') });
});

test('a long warm-up is left out, and the warning says so', async () => {
  const comparison = await compare(training(20), training(20, { gemmUs: 1000, compilingUs: 900_000 }));
  expect(comparison).toMatchObject({
    steps: { compared: 19 },
    times: { step: { trend: 'faster' }, work: { trend: 'faster' } },
  });
  expect(comparison.warnings[0].text).toMatch(/^Warm-up takes 0 ns in A and 901 ms in B/);
});

test('runs of one length are compared whole, with their median steps', async () => {
  const comparison = await compare(training(20), training(20, { gemmUs: 5000 }));
  expect([comparison.steps.compared, comparison.times.step.deltaNs, comparison.warnings]).toEqual([undefined, 2e6, []]);
});

test('--whole compares the totals', async () => {
  const sides = [training(20), training(40)];
  expect(await printed('diff', ...sides)).toMatch(/Median step .* 20 steps/);
  expect(await printed('diff', ...sides, '--whole')).toMatch(
    /^B is 2.0× slower\. B launches gemm and update more often/,
  );
});
