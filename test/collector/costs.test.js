// The collector asks CUPTI for what slows launches only when it must. The benchmark has the times.

import { describe, expect, test } from 'vitest';
import { recordFake } from '../support/fake-cuda.js';
import { rowsOf } from '../support/run.js';
import { hasFakes } from '../support/tools.js';

const SLOW_HANDOVER = { FAKE_HANDOVER_MS: '10' };

async function costsOf(steps, options) {
  return JSON.parse((await recordFake(`init ${steps} costs`, options)).stdout);
}

describe.skipIf(!hasFakes)('what slows launches', () => {
  test('buffers are flushed at every poll of a quiet program, and seldom in a busy one', async () => {
    // With a chosen period, there is one handover to each poll.
    const flags = ['--sampling-period', '1024'];
    const quiet = await costsOf('launch:k:1 sleep:50 '.repeat(20), { flags });
    const busy = await costsOf('launch:k:2100 sleep:10 '.repeat(80), { flags });
    expect(quiet.flushes).toBeGreaterThanOrEqual(quiet.handovers * 0.9);
    expect(busy.flushes).toBeGreaterThan(0);
    expect(busy.flushes).toBeLessThan(busy.handovers * 0.7);
  });

  test('samples that are slow to fetch are fetched seldom, unless a period or a window needs them', async () => {
    const handoversPerFlush = async (...flags) => {
      const { handovers, flushes } = await costsOf('sleep:1200', { env: SLOW_HANDOVER, flags });
      return handovers / flushes;
    };
    expect(await handoversPerFlush()).toBeLessThan(0.5);
    expect(await handoversPerFlush('--sampling-period', '1024')).toBeGreaterThan(0.8);
    expect(await handoversPerFlush('--duration', '1m')).toBeGreaterThan(0.8);
  });

  test.for(['sleep:1000 raise:9', 'crash'])('and a death loses none of them: %s', async (death) => {
    const { path } = await recordFake(`init sleep:200 sample:k:0:70 ${death}`, { env: SLOW_HANDOVER });
    expect(await rowsOf(path, 'SELECT sum(samples)::INT FROM samples')).toEqual([[70]]);
  });
});
