import { expect, test } from 'vitest';
import { verdictOf } from '../dist/analysis/kernels/verdict.js';

const boundOf = (shares) => {
  const stalls = Object.entries(shares).map(([stall, share]) => ({ stall, share }));
  return verdictOf({ samples: 10_000, stalls, causes: [{ cause: 'latency', share: 0.9 }] }).bound;
};

test('waiting at barriers is compute only where tensor cores work meanwhile', () => {
  expect(boundOf({ barrier: 0.4, warpgroup_arrive: 0.2, selected: 0.1, long_scoreboard: 0.3 })).toBe('compute');
  expect(boundOf({ barrier: 0.6, selected: 0.1, long_scoreboard: 0.3 })).toBe('latency');
});
