// Fuzzes our parsers with damaged copies of our own fixtures, and keeps a file for each distinct finding.
// Usage: node scripts/fuzz.js [--seconds 600] [--seed 1] [--output .tools/fuzz] [TARGET...]
//        node scripts/fuzz.js --replay FILE

import { mkdirSync } from 'node:fs';
import { basename, join } from 'node:path';
import { parseArgs } from 'node:util';
import { Fuzzer } from '../test/fuzz/fuzzer.js';
import { TARGETS } from '../test/fuzz/targets.js';
import { TOOLS } from '../test/support/tools.js';

const { values, positionals } = parseArgs({
  allowPositionals: true,
  options: {
    seconds: { type: 'string', default: '600' },
    seed: { type: 'string', default: '1' },
    output: { type: 'string', default: join(TOOLS, 'fuzz') },
    replay: { type: 'string' },
  },
});
const chosen = positionals.length > 0 ? positionals : Object.keys(TARGETS);
const targets = values.replay ? [basename(values.replay).split('.')[0]] : chosen;
if (!targets.every((name) => name in TARGETS)) throw new Error(`The targets are ${Object.keys(TARGETS).join(', ')}.`);

const fuzzer = new Fuzzer();
const isFinding = (kind) => kind !== 'read' && kind !== 'refused';

async function fuzz(target, seconds) {
  await fuzzer.seedsOf(target);
  const endMs = Date.now() + 1000 * seconds;
  const counts = { files: 0, read: 0, refused: 0, findings: 0 };
  const known = new Set();
  for (; Date.now() < endMs; counts.files++) {
    const { kind, detail = '', save } = await fuzzer.run(target, values.seed, counts.files);
    counts[isFinding(kind) ? 'findings' : kind] += 1;
    const summary = `${detail.split('\n')[0].slice(0, 150)} ${/at .*dist\/.*/.exec(detail)?.[0] ?? ''}`;
    // Crashes at one place are one finding. Hangs have no place, so all are kept.
    const identity = detail ? summary.replace(/\d+/g, '') : counts.files;
    if (!isFinding(kind) || known.has(identity)) continue;
    known.add(identity);
    const path = join(values.output, `${target}.${values.seed}.${counts.files}`);
    mkdirSync(values.output, { recursive: true });
    save(path);
    console.log(`${path}: ${kind} ${summary}`);
  }
  if (counts.findings > 0) process.exitCode = 1;
  return counts;
}

if (values.replay) {
  const { kind, detail = '' } = await fuzzer.read(targets[0], values.replay);
  console.log(kind, detail);
  process.exitCode = isFinding(kind) ? 1 : 0;
} else {
  const results = {};
  for (const target of targets) results[target] = await fuzz(target, values.seconds / targets.length);
  console.table(results);
}
fuzzer.close();
