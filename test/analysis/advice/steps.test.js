// Each fault of a training loop is played in a slow and a fixed form, and the saving is held to their difference.
import { join } from 'node:path';
import { expect, test } from 'vitest';
import { STEP_RULES } from '../../../dist/analysis/advice/steps/index.js';
import { loopOf } from '../../../dist/analysis/advice/steps/loop.js';
import { SourceRoots } from '../../../dist/profile/source-files.js';
import { ProfileStore } from '../../../dist/profile/store.js';
import { hotwarp, reportOf, scratchFolder, unwrapped } from '../../support/run.js';
import { MS, US } from '../../support/spool-builder.js';
import { SCRIPT, TorchRun } from '../../support/torch-run.js';

const STEPS = 40;
const PACKAGES = '/usr/lib/python3/site-packages';
const model = (run) => run.elementwise(10, 50, 200 * US);
const product = (type, m, k, n) => ({
  name: 'aten::mm',
  inputs: [
    { type, shape: [m, k] },
    { type, shape: [k, n] },
  ],
});
const loader = (kind, line) => (run, isSlow) => {
  run.range(`enumerate(DataLoader)#_${kind}DataLoaderIter.__next__`, () =>
    run.compute(line, isSlow ? 40 * MS : 10 * US),
  );
  model(run);
};
const waiting = (outermost, route) => (run, isSlow) => {
  model(run);
  if (isSlow) run.copy(20, outermost, 4, 2 * US, route);
  run.compute(21, 3 * MS);
};
const compiling = (file) => (run, isSlow, number) => {
  if (isSlow && number % 8 === 7) run.compute(30, 300 * MS, [[`${PACKAGES}/${file}`, 'compile', 1]]);
  model(run);
};
const optimizer = (name) => (run, isSlow) => {
  model(run);
  run.range(`Optimizer.step#${name}.step`, () =>
    isSlow ? run.elementwise(40, 100, 50 * US, 'aten::addcdiv_') : run.elementwise(40, 1, 2 * MS, 'aten::_fused_adam_'),
  );
};

const FAULTS = [
  [
    'needless-waits',
    20,
    /once a step, for \.item\(\) or float\(\) in train/,
    waiting('aten::item', { isDownload: true }),
  ],
  ['needless-waits', 20, /if x:.*torch\.where/, waiting('aten::is_nonzero', { isDownload: true })],
  ['needless-waits', 20, /\.cpu\(\)/, waiting('aten::to', { isDownload: true })],
  ['needless-waits', 20, /blocking \.to\(device\).*non_blocking=True/, waiting('aten::to')],
  ['data-loader', 5, /has no workers.*num_workers to 4 /, loader('SingleProcess', 5)],
  ['data-loader', 6, /workers cannot keep up.* (3\.9|4\.0) times as many/, loader('MultiProcessing', 6)],
  ['recompilation', 30, /^torch\.compile .* 5 steps .*dynamic=True/, compiling('torch/_dynamo/convert_frame.py')],
  ['recompilation', 30, /^Triton .*tl\.constexpr/, compiling('triton/compiler/compiler.py')],
  ['unfused-optimizer', 40, /one tensor at a time: 100 kernels.*AdamW\(…, fused=True\)/, optimizer('AdamW')],
  [
    'launch-bound',
    10,
    /kernels \(2\.00 µs on average\) .* 500 a step.*reduce-overhead/,
    (run, isSlow) => (isSlow ? run.elementwise(10, 500, 2 * US) : run.elementwise(10, 10, 150 * US)),
  ],
  [
    'idle-gpu',
    50,
    /while that is computing in train/,
    (run, isSlow) => {
      run.compute(50, isSlow ? 30 * MS : US);
      model(run);
    },
  ],
  [
    'allocation-churn',
    61,
    /cudaFree.*empty_cache/,
    (run, isSlow) => {
      if (isSlow) run.allocate(60, 1e8);
      const allocated = run.correlation;
      model(run);
      if (isSlow) run.release(61, allocated, 1e8);
    },
  ],
  [
    'pageable-copies',
    70,
    /uploads 50\.0 MB from pageable.*pin_memory=True/,
    (run, isSlow) => {
      run.copy(70, 'aten::to', 50e6, isSlow ? 6 * MS : MS, { isBlocking: false, isPinned: !isSlow });
      model(run);
    },
  ],
  [
    'tensor-cores-unused',
    80,
    /fp32 without tensor cores.*set_float32_matmul_precision/,
    (run, isSlow) => {
      const kernel = isSlow ? 'sm80_xmma_gemm_f32f32_f32f32_f32_nn_n_ffma' : 'sm90_xmma_gemm_f32f32_tf32f32_f32_nn_n';
      run.launch(80, kernel, isSlow ? 22 * MS : 4 * MS, product('f32', 8192, 8192, 8192));
      model(run);
    },
  ],
  [
    'tensor-cores-unused',
    80,
    /size of 8,191, which is no multiple of 8.*Pad that size to 8,192/,
    (run, isSlow) => {
      const kernel = `cutlass_75_tensorop_bf16_s1688gemm_bf16_128x128_tn_align${isSlow ? 1 : 8}`;
      run.launch(80, kernel, isSlow ? 11 * MS : 2 * MS, product('bf16', 8192, 8192, isSlow ? 8191 : 8192));
      model(run);
    },
  ],
];

const play = (step, isSlow) => TorchRun.play(STEPS, (run, number) => step(run, isSlow, number));
const findingsOf = async ({ path }) => (await reportOf(path)).findings;

test.for(FAULTS)('%s at line %d says %s', async ([rule, line, words, step]) => {
  const [slow, fixed] = [play(step, true), play(step, false)];
  const [first] = await findingsOf(slow);
  expect(first).toMatchObject({ rule, file: SCRIPT, line });
  expect(`${first.summary} ${first.advice}`).toMatch(words);
  const ratio = first.savingPerStepNs / (slow.stepNs - fixed.stepNs);
  expect(Math.max(ratio, 1 / ratio)).toBeLessThan(1.5);
  expect((await findingsOf(fixed)).map((finding) => finding.rule)).not.toContain(rule);
});

test('memory that grows with each step is a leak, and memory that settles is none', async () => {
  const growing = (until) => (run, _, number) => {
    if (number < until) run.allocate(90, 2e8);
    model(run);
  };
  const [leak] = await findingsOf(play(growing(STEPS)));
  expect(leak).toMatchObject({ rule: 'memory-leak', line: 90 });
  expect(leak.summary).toMatch(/grows by (19\d|20\d) MB a step.* full after 3\d\d more/);
  expect(await findingsOf(play(growing(12)))).toEqual([]);
});

test('where earlier memory is unknown, small growth is no leak, and large growth gets no forecast', async () => {
  const growing = (bytes) => (run, _, number) => {
    if (number === 0) run.spool.fact({ kind: 'late-start' });
    run.allocate(90, bytes);
    model(run);
  };
  const [leak] = await findingsOf(play(growing(2e8)));
  expect(leak.summary).toMatch(/grows by (19\d|20\d) MB a step[^.]*train\.py:90\)?\.$/);
  expect(await findingsOf(play(growing(2e6)))).toEqual([]);
});

test('start-up is not judged, however much it waits and allocates', async () => {
  const { path } = TorchRun.play(STEPS, (run, number) => {
    for (let turn = 0; number === 0 && turn < 30; turn++) {
      run.elementwise(2, 1, 10 * US, 'aten::normal_');
      run.copy(2, 'aten::item', 4, US, { isDownload: true });
      run.compute(2, 20 * MS);
    }
    model(run);
  });
  expect((await reportOf(path)).findings).toEqual([]);
});

test('a saving that is large for a step and under a millisecond in all is no finding', async () => {
  const step = (run) => {
    run.elementwise(10, 2, 5 * US);
    run.compute(11, 120 * US);
  };
  expect(await reportOf(TorchRun.play(5, step).path)).toMatchObject({ steps: { count: 5 }, findings: [] });
  expect(await findingsOf(TorchRun.play(50, step))).toMatchObject([{ rule: 'idle-gpu' }]);
});

test('a run without steps is advised only on what is worth a hundredth of it', async () => {
  const after = (setUpNs) =>
    TorchRun.play(1, (run) => {
      run.launch(1, 'void at::native::first_kernel()', US);
      run.compute(2, setUpNs, [[`${PACKAGES}/triton/compiler/compiler.py`, 'compile', 1]]);
      for (let index = 0; index < 8; index++) {
        run.launch(3, 'void at::native::second_kernel()', 10 * US);
        run.compute(4, 2 * MS);
      }
    });
  expect(await findingsOf(after(10 * MS))).toMatchObject([{ rule: 'idle-gpu' }]);
  const { stdout } = await hotwarp(['report', after(5000 * MS).path]);
  expect(unwrapped(stdout)).toContain('No advice: this run has no steps, and no known change would save much of it.');
});

test.for([
  ['fails among the layers of its first pass has no steps', 1, false, undefined],
  ['fails after it has waited for its loop keeps its steps', 1, true, 12],
  ['ends well keeps its steps', 0, false, 12],
])('a program that %s', async ([, status, waits, count]) => {
  const run = new TorchRun();
  for (let layer = 0; layer < 12; layer++)
    for (const kernel of ['norm', 'gemm_qkv', 'attention', 'gemm_out']) run.launch(5, kernel, 20 * US);
  if (waits) run.copy(6, 'aten::item', 4, US, { isDownload: true });
  expect((await reportOf(run.spool.save(scratchFolder(), status))).steps?.count).toBe(count);
});

test("a closure's model is not taken for the optimiser's work", async () => {
  const withClosure = (run) =>
    run.range('Optimizer.step#AdamW.step', () => {
      for (let layer = 0; layer < 50; layer++)
        run.launch(10, `void at::native::k${layer}()`, 200 * US, { name: 'aten::mul', inputs: [], module: 'Net' });
      run.elementwise(40, 1, 100 * US, 'aten::_fused_adamw_');
    });
  expect(await findingsOf(play(withClosure))).toEqual([]);
});

test("JAX's waits are read from its samples, and advised on in its words", async () => {
  const inJax = (name) => [[`${PACKAGES}/jax/_src/array.py`, name, 1]];
  const { path } = TorchRun.play(STEPS, (run) => {
    run.sleepUntil(33, run.hostNs + 5 * MS, inJax('jax::DevicePutWithSharding'));
    run.copy(33, undefined, 30e6, 700 * US, { isBlocking: false, isPinned: true });
    model(run);
    run.sleepUntil(34, run.gpuNs, inJax('ArrayImpl._value'));
  });
  const profile = join(scratchFolder(), 'jax.hotwarp');
  await hotwarp(['import', path, '-o', profile]);
  const store = await ProfileStore.open([profile], new SourceRoots());
  const loop = await loopOf(store, 'jax', [], () => [{ timeNs: STEPS * 5 * MS }]).finally(() => store.close());
  const findings = STEP_RULES.flatMap(({ id, check }) =>
    check({ loop, devices: [] }).map((draft) => ({ id, ...draft })),
  );
  expect(findings.map(({ id, line }) => [id, line])).toEqual([
    ['needless-waits', 34],
    ['pageable-copies', 33],
  ]);
  expect(findings.map(({ savingPerStepNs }) => Math.round(savingPerStepNs / MS))).toEqual([5, 6]);
  expect(findings[1].advice).toContain('jax.device_put');
});

test('the first screen gives the saving for a step', async () => {
  const { stdout } = await hotwarp(['report', play(loader('SingleProcess', 5), true).path]);
  expect(stdout).toMatch(/up to \d\d\.\d ms\n.* a step\n/);
  expect(unwrapped(stdout)).toContain('for the DataLoader');
});
