import { expect, test } from 'vitest';
import { UNNAMED_INLINE } from '../../../dist/analysis/attribution/stacks.js';
import { lineExplanation } from '../../../dist/analysis/kernels/wording.js';

test.for([
  ['expf', 'inside expf()'],
  [UNNAMED_INLINE, 'inside inlined code'],
])('a line whose time is in %s says "%s"', ([within, text]) => {
  expect(lineExplanation({ stalls: [], within })).toEqual([text]);
});
