// Records builds.cu in several builds on a real GPU, and compares the recordings.
import assert from 'node:assert/strict';
import { join } from 'node:path';
import { before, test } from 'node:test';
import { checkComparison, compare } from '../../dist/library/compare.js';
import { assertCause, BUILD_CHANGES } from '../support/build-changes.js';
import { BUILD_FOLDER, buildExamples } from '../support/examples.js';
import { hotwarp, scratchFolder } from '../support/run.js';

const PAIRS = 10;
const recordings = new Map();

/** @param {string[]} command */
async function record(...command) {
  const path = join(scratchFolder(), 'p.hotwarp');
  const { status, stderr } = await hotwarp(['-o', path, ...command], { cwd: BUILD_FOLDER, timeout: 120_000 });
  assert.equal(status, 0, stderr);
  return path;
}

/** @param {string} build */
async function recordingOf(build) {
  if (!recordings.has(build)) recordings.set(build, await record(`./${build}`));
  return recordings.get(build);
}

before(() => buildExamples([...new Set(BUILD_CHANGES.flatMap(({ a, b }) => [a, b]))]));

for (const change of BUILD_CHANGES) {
  test(`diff names ${change.kind} first`, async () => {
    assertCause(await compare(await recordingOf(change.a), await recordingOf(change.b)), change);
  });
}

test('of ten pairs of identical runs, check passes at least nine and fails none', async (context) => {
  const outcomes = [];
  for (let pair = 0; pair < PAIRS; pair++) {
    const { outcome, comparison } = checkComparison(await compare(await record('./builds'), await record('./builds')));
    context.diagnostic(`${outcome}: ${comparison.headline}`);
    outcomes.push(outcome);
  }
  assert.ok(!outcomes.includes('regression'), outcomes.join());
  assert.ok(outcomes.filter((outcome) => outcome === 'pass').length >= PAIRS - 1, outcomes.join());
});

test('check catches a tenth more work in three of four kernels', async () => {
  const { status, stdout } = await hotwarp(['check', await recordingOf('builds'), await record('./builds', '110')]);
  assert.equal(status, 1, stdout);
  assert.match(stdout, /FAIL +normalise is/);
  assert.doesNotMatch(stdout, /FAIL +gather/);
});
