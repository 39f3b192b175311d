// A short run of scripts/kills.js.
import { expect, test } from 'vitest';
import { killedRecordings } from '../support/kills.js';
import { FAKES, hasOpenCl } from '../support/tools.js';

test.skipIf(!hasOpenCl)('a kill in recording or conversion leaves every launch that was spooled', async () => {
  const problems = [];
  for await (const { problem } of killedRecordings(FAKES, 2, 1)) problems.push(problem);
  expect(problems).toEqual([undefined, undefined]);
});
