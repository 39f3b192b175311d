// Prints whatif's tables in docs/benchmarks.md from the saved H100 recordings, and the files that HOTWARP_SAMPLES names.

import { readdirSync, readFileSync } from 'node:fs';
import { join } from 'node:path';
import { HotwarpError } from '../dist/index.js';
import { ROOT } from '../test/support/examples.js';
import { fixture } from '../test/support/fixtures.js';
import { MENDINGS, predictPair } from '../test/support/pairs.js';
import { withProfile } from '../test/support/run.js';

const printRow = (...cells) => console.log(`| ${cells.join(' | ')} |`);
const ms = (ns) => (ns / 1e6).toFixed(ns < 1e6 ? 2 : 1);
const percent = (error) => `${error <= -0.0005 ? '-' : error >= 0.0005 ? '+' : ''}${Math.abs(100 * error).toFixed(1)}%`;

function compared(predictedNs, measuredNs) {
  if (predictedNs === undefined) return ['', ''];
  const error = predictedNs / measuredNs - 1;
  return [ms(predictedNs), Math.abs(error) > 0.1 ? `**${percent(error)}**` : percent(error)];
}

/** Absent for a file with no timeline. */
async function replayOf(path) {
  try {
    return (await withProfile(path, (profile) => profile.whatif([{ kind: 'speed-up-kernels', factor: 1 }]))).replay;
  } catch (error) {
    if (!(error instanceof HotwarpError)) throw error;
  }
}

printRow('Pair', 'Change', 'Slow', 'Fixed', 'Predicted', 'Error', 'Simulation error');
for (const name of Object.keys(MENDINGS)) {
  const { change, slowNs, measuredNs, predictedNs, replay } = await predictPair(name);
  const changeText = change
    ? `${change.kind}${change.factor ? ` ${Number(change.factor.toPrecision(3))}` : ''}`
    : 'none fits';

  printRow(
    `\`${name}\``,
    changeText,
    ms(slowNs),
    ms(measuredNs),
    ...compared(predictedNs, measuredNs),
    replay ? percent(replay.error) : '',
  );
}

const samples = process.env.HOTWARP_SAMPLES;
const timelines = [
  ...readdirSync(join(ROOT, 'test/fixtures/h100'))
    .map((file) => file.replace('.spool.gz', ''))
    .map((name) => [name, fixture(name)]),
  ...Object.keys(samples ? JSON.parse(readFileSync(join(samples, 'expected.json'), 'utf8')) : {}).map((name) => [
    name,
    join(samples, name),
  ]),
];
console.log();
printRow('Timeline', 'Work', 'Inferred', 'Span', 'Simulated', 'Error');
for (const [name, path] of timelines) {
  const replay = await replayOf(path);
  // Without calls the recorded gaps are kept, so a match would prove nothing.
  if (!replay?.calls) continue;
  const { work, inferredDependencies, polls, recordedSpanNs, replayedSpanNs, error } = replay;
  printRow(name, work, inferredDependencies + polls, ms(recordedSpanNs), ms(replayedSpanNs), percent(error));
}
