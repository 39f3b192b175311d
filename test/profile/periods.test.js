// A long run is queried one period at a time, which must change no figure.

import { join } from 'node:path';
import { afterEach, expect, test, vi } from 'vitest';
import { writeSyntheticSpool } from '../../bench/synthetic-spool.js';
import { ProfileStore } from '../../dist/profile/store.js';
import { fixture } from '../support/fixtures.js';
import { reportOf, scratchFolder } from '../support/run.js';

const { periods } = ProfileStore.prototype;
afterEach(() => vi.restoreAllMocks());

function twoRanks() {
  const folder = scratchFolder();
  for (const pid of [1, 2]) writeSyntheticSpool(join(folder, `${pid}.spool`), 4000, { pid, host: `host-${pid}` });
  return folder;
}

test.for([
  ['two ranks with ranges and four streams', twoRanks],
  ...['launches-graph', 'mended-copy-overlap', 'slow-idle-gpu', 'slow-needless-waits', 'slow-allocation-churn'].map(
    (name) => [name, () => fixture(name)],
  ),
])('%s', async ([, make]) => {
  const path = make();
  const figuresOf = ({ totals, devices, ranges, usage, gaps, idle }) => ({
    totals,
    devices,
    ranges,
    usage,
    gaps,
    idle,
  });
  const atOnce = figuresOf(await reportOf(path));
  let cut;
  vi.spyOn(ProfileStore.prototype, 'periods').mockImplementation(async function () {
    cut = await periods.call(this, (this.rowCount('kernels') + this.rowCount('copies')) / 5);
    return cut;
  });
  expect(figuresOf(await reportOf(path))).toEqual(atOnce);
  expect(cut.length).toBeGreaterThan(3);
});
