// Each export beside the conversion of the same spool. Usage: export.js [millions of events...]

import { rmSync } from 'node:fs';
import { join } from 'node:path';
import { HOTWARP } from '../test/support/examples.js';
import { scratchFolder } from '../test/support/run.js';
import { timeWithMemory, verdict } from './measure.js';
import { writeSyntheticSpool } from './synthetic-spool.js';

const MOST_MEGABYTES = 1000;
const MOST_OVER_CONVERSION = 2;

for (const millions of process.argv.length > 2 ? process.argv.slice(2).map(Number) : [2.5, 10]) {
  const folder = scratchFolder();
  const [spool, profile, output] = ['run.spool', 'run.hotwarp', 'exported'].map((name) => join(folder, name));
  writeSyntheticSpool(spool, millions * 1e6);
  console.log(`${millions} million events`);
  const conversion = await timeWithMemory('convert', [...HOTWARP, 'import', spool, '-o', profile]);
  for (const format of ['chrome', 'csv', 'folded', 'pprof', 'html']) {
    const command = [...HOTWARP, 'export', profile, '--format', format, '-o', output];
    const { seconds, megabytes } = await timeWithMemory(format, command);
    verdict('time over conversion', seconds / conversion.seconds, MOST_OVER_CONVERSION);
    verdict('megabytes', megabytes, MOST_MEGABYTES);
    rmSync(output);
  }
  rmSync(folder, { recursive: true });
}
