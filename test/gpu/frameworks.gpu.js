// Python frameworks on a real GPU. Each takes long to import, so they run side by side.
import assert from 'node:assert/strict';
import { cpSync } from 'node:fs';
import { join } from 'node:path';
import { before, describe, test } from 'node:test';
import { BUILD_FOLDER, buildExamples } from '../support/examples.js';
import { assertNoThreadIsLost } from '../support/expectations.js';
import { recorded, rowsOf, run } from '../support/run.js';

const inExamples = { cwd: BUILD_FOLDER, timeout: 150_000, env: { XLA_PYTHON_CLIENT_PREALLOCATE: 'false' } };

before(() => buildExamples([]));

describe('frameworks', { concurrency: true }, () => {
  for (const framework of ['jax', 'cupy', 'numba', 'torch-compile']) {
    test(`${framework} records`, async () => {
      const { stdout, stderr, report } = await recorded(['python', 'frameworks.py', framework], inExamples);
      assert.equal(stdout, 'value=1.4987\n', stderr);
      assert.ok(report.kernels[0].launches >= 50, stderr);
      assertNoThreadIsLost(report);
    });
  }

  test("the program's own torch.profiler gets its GPU events, and what ran before it is kept", async () => {
    const { codes, report, stderr } = await recorded(['python', 'frameworks.py', 'torch-profiler'], inExamples);
    assert.ok(codes.includes('own-profiler') && report.totals.kernelLaunches >= 150, stderr);
    assert.ok(Number(/kernels=(\d+)/.exec(stderr)?.[1]) >= 150, stderr);
  });
});

// CuPy loads its code before its first launch, where the CUDA runtime does so within it.
describe('a parent and its child on one GPU', () => {
  const CHILD = "subprocess.run([sys.executable, 'frameworks.py', 'cupy'], check=True)";
  const WORK = 'values = cupy.zeros(1 << 24); [cupy.cos(values) for _ in range(50)]; float(values[0])';
  const recordSteps = (...steps) =>
    recorded(['python', '-c', ['import cupy, subprocess, sys', ...steps].join('\n')], inExamples);
  const kernelNamed = (report, prefix) => report.kernels.find(({ name }) => name.startsWith(prefix));

  test('the one that comes second keeps its timeline', async () => {
    const { codes, report, status, stderr } = await recordSteps(WORK, CHILD);
    assert.deepEqual([status, kernelNamed(report, 'cupy_sin')?.launches], [0, 50], stderr);
    assert.ok(codes.includes('sampling-taken'), stderr);
  });

  test('a parent that gave way is sampled once its child has ended', async () => {
    const { report, stderr } = await recordSteps('cupy.cuda.runtime.free(0)', CHILD, WORK);
    assert.ok(kernelNamed(report, 'cupy_sin').samples > 0 && kernelNamed(report, 'cupy_cos').samples > 0, stderr);
  });
});

test('four ranks give one report that finds the slowed one', async () => {
  const launcher = ['python', '-m', 'torch.distributed.run', '--nproc-per-node', '4'];
  const { report, stderr } = await recorded([...launcher, 'ranks.py', '2'], inExamples);
  const { ranks, straggler } = report.job;
  assert.deepEqual([ranks.map(({ rank }) => rank), straggler?.rank], [[0, 1, 2, 3], 2], stderr);
  for (const { rank } of ranks.filter(({ samples }) => samples === 0))
    assert.match(report.warnings.join('\n'), new RegExp(`^Ranks? [\\d, and]*${rank}.*(sampl|counters)`, 'm'));
});

test("a training run has torch.profiler's launches, tied to operators, and its libraries are named", async () => {
  const [{ path, report }, peer] = await Promise.all([
    recorded(['python', 'train.py', 'plain', 'large'], inExamples),
    run(['python', 'train.py', 'kineto', 'large'], inExamples),
  ]);
  if (process.env.SAVE_FIXTURES) cpSync(path, join(process.env.SAVE_FIXTURES, 'train.hotwarp'), { recursive: true });
  // torch.profiler starts after five steps of warm-up.
  const measured = `
    SELECT count(*) FROM kernels JOIN calls USING (process, correlation)
    WHERE calls.start_ns >= (SELECT start_ns FROM ranges WHERE name = 'step' ORDER BY start_ns OFFSET 5 LIMIT 1)`;
  assert.deepEqual(await rowsOf(path, measured), [[Number(/kernels=(\d+)/.exec(peer.stdout)[1])]]);
  assert.ok(report.origins.knownShare >= 0.9, `${report.origins.knownShare}`);
  assert.ok(report.origins.operators.some(({ name }) => /Backward|backward/.test(name)));
  assert.match(report.warnings.join(), /libtorch_cuda\.so/);
  assert.doesNotMatch(report.warnings.join(), /-lineinfo/);
});

test('--deep finishes on a training run, whose libraries load code between measured launches', async () => {
  const { path, report, stderr } = await recorded(['python', 'train.py', 'plain', 'large'], {
    ...inExamples,
    timeout: 75_000,
    flags: ['--deep'],
  });
  if (process.env.SAVE_FIXTURES)
    cpSync(path, join(process.env.SAVE_FIXTURES, 'deep-train.hotwarp'), { recursive: true });
  assert.equal(report.completeness.ended, 'exited', stderr);
  assert.equal(report.kernels[0].verdict.basis, 'counters');
  assert.ok(report.kernels.some(({ roofline }) => roofline?.precision === 'tensor'));
});
