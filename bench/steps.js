// Shows that finding steps is linear in the launches, from ranges and from the pattern. Usage: steps.js [launches...]
import { rmSync } from 'node:fs';
import { join } from 'node:path';
import { lanesOf } from '../dist/analysis/steps/lanes.js';
import { stepsSummary } from '../dist/analysis/steps/steps.js';
import { overheadOf } from '../dist/analysis/utilization/overhead.js';
import { SourceRoots } from '../dist/profile/source-files.js';
import { ProfileStore } from '../dist/profile/store.js';
import { HOTWARP } from '../test/support/examples.js';
import { scratchFolder } from '../test/support/run.js';
import { timeCommand, verdict } from './measure.js';
import { writeSyntheticSpool } from './synthetic-spool.js';

const MOST_GROWTH = 1.5;
const BASES = { range: {}, pattern: { ranges: 'false' } };

/** Processor time, which other programs on the machine disturb less than they do wall time. */
async function secondsToFind(path, conditions) {
  const whole = await ProfileStore.open([path], new SourceRoots());
  // A narrowed store has nothing stored. The tables that every report needs anyway are made before the clock starts.
  const store = whole.narrowed(conditions);
  await Promise.all([lanesOf(store), overheadOf(store), store.cutIntoPeriods()]);
  const before = process.cpuUsage();
  const steps = await stepsSummary(store);
  const { user, system } = process.cpuUsage(before);
  store.close();
  whole.close();
  return { steps, seconds: (user + system) / 1e6 };
}

const sizes = process.argv.length > 2 ? process.argv.slice(2).map(Number) : [1e5, 3e5, 1e6, 3e6, 1e7];
const costsUs = { range: [], pattern: [] };
for (const launches of sizes) {
  const folder = scratchFolder();
  const [spool, path] = ['run.spool', 'run.hotwarp'].map((name) => join(folder, name));
  writeSyntheticSpool(spool, 2 * launches);
  const { status, stderr } = await timeCommand([...HOTWARP, 'import', spool, '-o', path]);
  if (status !== 0) throw new Error(stderr);
  for (const [basis, conditions] of Object.entries(BASES)) {
    const { steps, seconds } = await secondsToFind(path, conditions);
    const costUs = (seconds * 1e6) / launches;
    costsUs[basis].push(costUs);
    console.log(
      `${launches} launches: ${steps.count} steps by ${steps.basis}, ${seconds.toFixed(2)} s, ${costUs.toFixed(2)} µs a launch`,
    );
  }
  rmSync(folder, { recursive: true });
}
for (const [basis, costs] of Object.entries(costsUs))
  verdict(
    `${basis}: cost of a launch in the longest run over the cheapest`,
    costs.at(-1) / Math.min(...costs),
    MOST_GROWTH,
  );
