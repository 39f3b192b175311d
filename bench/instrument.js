// What --instrument costs on zoo.cu. It needs a GPU and nvcc, and ncu for the comparison. Usage: node bench/instrument.js [rounds]

import { rmSync } from 'node:fs';
import { join } from 'node:path';
import { findProgram } from '../dist/base/search-paths.js';
import { BUILD_FOLDER, buildExamples, HOTWARP } from '../test/support/examples.js';
import { rowsOf, scratchFolder } from '../test/support/run.js';
import { interleaved, timeCommand, verdict } from './measure.js';

const rounds = Number(process.argv[2] ?? 3);
const [profile, cache] = [join(scratchFolder(), 'zoo.hotwarp'), scratchFolder()];

async function secondsOf(command, env) {
  const { status, seconds, stderr } = await timeCommand(command, { cwd: BUILD_FOLDER, env, timeout: 120_000 });
  if (status !== 0) throw new Error(`${command.join(' ')} failed:\n${stderr}`);
  return seconds;
}

const instrumented = (repeats, env) =>
  secondsOf([...HOTWARP, '-f', '-o', profile, '--instrument', './zoo', String(repeats)], {
    HOTWARP_CACHE: cache,
    ...env,
  });

/** With neither the rewriter's answers nor the driver's machine code at hand. */
function firstRun() {
  rmSync(join(cache, 'probed'), { recursive: true, force: true });
  return instrumented(1, { CUDA_CACHE_DISABLE: '1' });
}

await buildExamples(['zoo']);
await instrumented(5);
const slowdowns = await rowsOf(
  profile,
  'SELECT name, max(disturbed_ns) / median(duration_ns) FROM kernels GROUP BY name ORDER BY name',
);
if (slowdowns.length !== 8 || slowdowns.some(([, ratio]) => !ratio)) throw new Error('Not every kernel was probed.');
console.log('Probed launch against the others:');
for (const [name, ratio] of slowdowns) console.log(`  ${ratio.toFixed(2)}  ${name}`);
verdict('geometric mean', slowdowns.reduce((product, [, ratio]) => product * ratio, 1) ** (1 / slowdowns.length), 5);

console.log('Seconds for the whole of ./zoo 1:');
const { first, cached, ncu } = await interleaved(rounds, {
  first: firstRun,
  cached: () => instrumented(1),
  ncu:
    findProgram('ncu', process.env) &&
    (() => secondsOf(['ncu', '--set', 'full', '--clock-control', 'none', './zoo', '1'])),
});
verdict('first run against ncu --set full', first / ncu, 0.25);
verdict('later runs against ncu --set full', cached / ncu, 0.25);
