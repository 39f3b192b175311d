// Advice must be something that the user can do.
import { readFileSync, writeFileSync } from 'node:fs';
import { expect, test } from 'vitest';
import { fixture } from '../../support/fixtures.js';
import { reportOf } from '../../support/run.js';

/** Records have sizes, so the toolkit's folder is as long as the one that it replaces. */
function asIfFromToolkit(path) {
  const text = readFileSync(path, 'latin1').replaceAll('/tmp/hotwarp-examples', '/opt/cuda/include/cub');
  writeFileSync(path, text, 'latin1');
  return path;
}

test.for([
  ['low-occupancy', []],
  ['register-spill', [expect.stringMatching(/^Give the library/)]],
  ['bank-conflict', []],
])("%s asks for no edit to a kernel that a library's header defines", async ([fault, expected]) => {
  const adviceOn = async (path) =>
    (await reportOf(path)).findings.filter(({ rule }) => rule === fault).map(({ advice }) => advice);
  expect(await adviceOn(fixture(`slow-${fault}`))).toEqual([expect.not.stringContaining('library')]);
  expect(await adviceOn(asIfFromToolkit(fixture(`slow-${fault}`)))).toEqual(expected);
});
