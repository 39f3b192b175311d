// What reports say of programs in Python, whose start-up is long and whose kernels are made as they run.

import { expect, test } from 'vitest';
import { hotwarp, reportOf } from '../../support/run.js';
import { MS, SpoolBuilder, US } from '../../support/spool-builder.js';

const [IMPORTING, LOADING] = [1, 2];
const LOOP_START_NS = 2000 * MS;

/** An upload, two seconds of imports, and then a loop that waits 9 ms for each batch. */
function training() {
  const importer = ['_call_with_frames_removed', '_load_unlocked', '_find_and_load'];
  const spool = new SpoolBuilder()
    .stack(
      IMPORTING,
      importer.map((name, line) => ['<frozen importlib._bootstrap>', name, line]),
    )
    .stack(LOADING, [['/home/user/train.py', 'load_batch', 12]])
    .copy(1 << 20, 0, MS)
    .computing(IMPORTING, MS, LOOP_START_NS);
  for (let step = 0; step < 20; step++) {
    const [atNs, correlation] = [LOOP_START_NS + step * 10 * MS, step + 1];
    spool.call('cudaLaunchKernel', atNs - 10 * US, atNs - 5 * US, { correlation });
    spool.kernel('step', atNs, atNs + MS, { correlation }).computing(LOADING, atNs + MS, atNs + 10 * MS);
  }
  return spool.save();
}

test("the importer's frames are one, named import", async () => {
  const { host } = await reportOf(training());
  expect(host.callTree.map(({ name, children }) => [name, children.length])).toEqual([
    ['import', 0],
    ['load_batch', 0],
  ]);
});

test('idle time between kernels is not blamed on what the host did before the first', async () => {
  const { idle, findings } = await reportOf(training());
  expect(idle[0].cause.function).toBe('import');
  expect(findings.find(({ rule }) => rule === 'idle-gpu')).toMatchObject({ file: '/home/user/train.py', line: 12 });
});

test("a narrowed report gives its own CPU time, and not the whole run's", async () => {
  const { stdout } = await hotwarp(['report', training(), '--from', '2s']);
  expect(stdout).toMatch(/Host CPU +1\d\d ms/);
});

test.for([
  ['/home/user/model.py', []],
  ['/home/user/model.cpp', ['no-code-for-gpu']],
])('PTX for kernels launched from %s and from nowhere known gives %j', async ([file, rules]) => {
  const spool = new SpoolBuilder().stack(1, [[file, 'run', 3]]).cacheLoad(0, 5 * MS);
  spool.call('cuLaunchKernel', 6 * MS, 6 * MS + US, { correlation: 1, stack: 1 });
  spool.kernel('fusion_1', 7 * MS, 8 * MS, { correlation: 1 }).kernel('fusion_2', 8 * MS, 9 * MS);
  expect((await reportOf(spool.save())).findings.map(({ rule }) => rule)).toEqual(rules);
});
