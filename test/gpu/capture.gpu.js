// Captures launches on a real GPU, and reruns them. SAVE_FIXTURES=FOLDER keeps the captures.
import assert from 'node:assert/strict';
import { readFileSync, writeFileSync } from 'node:fs';
import { join } from 'node:path';
import { before, test } from 'node:test';
import { printed } from '../../bench/measure.js';
import { mapFewAtOnce } from '../../dist/capture/chunks.js';
import { BUILD_FOLDER, buildExamples } from '../support/examples.js';
import { hotwarp, run, scratchFolder, unwrapped } from '../support/run.js';

const folder = process.env.SAVE_FIXTURES ?? scratchFolder();
const inExamples = { cwd: BUILD_FOLDER, timeout: 100_000 };
const sourceOf = (name) => readFileSync(join(BUILD_FOLDER, name), 'utf8');
const pathOf = (filter) => join(folder, `${filter.replace(/\W+/g, '-')}.capture`);
/** Starting processes takes far longer than their kernels do, so several can share the GPU. */
const AT_ONCE = 6;

const capture = (filter, command, launch = 2) =>
  hotwarp(
    ['capture', '-f', '--kernels', filter, '--launch', String(launch), '-o', pathOf(filter), ...command],
    inExamples,
  );

async function tried(filter, ...words) {
  const { status, stdout, stderr } = await hotwarp(['try', pathOf(filter), '--json', ...words], inExamples);
  assert.equal(status, 0, `${filter}: ${stderr}`);
  return JSON.parse(stdout);
}

const isNear = ({ baseline }) => Math.abs(baseline.medianNs / baseline.programNs - 1) <= 0.05;

async function rerun([filter, command, launch]) {
  const { status, stdout, stderr } = await capture(filter, command, launch);
  assert.equal(status, 0, `${filter}: ${stderr}`);
  return { ...(await tried(filter, '--no-profiles')), stdout };
}

/** Those whose time is off for no measured reason are done again, with the GPU to themselves. */
async function checkReruns(context, cases, { retries = true } = {}) {
  const outcomes = await mapFewAtOnce(cases, (each) => rerun(each).catch((error) => error), AT_ONCE);
  const problems = [];
  for (const [index, first] of outcomes.entries()) {
    const trial =
      first instanceof Error || isNear(first) || /Timed as it was there/.test(first.warnings) || !retries
        ? first
        : await rerun(cases[index]);
    const { baseline, cache, warnings } = trial;
    if (!baseline || baseline.output === 'different') problems.push(trial.message ?? `${cases[index][0]}: ${warnings}`);
    else if (!isNear(trial) && !warnings.some((warning) => /than in the program\. \w/.test(warning)))
      problems.push(cases[index][0]);
    if (baseline)
      context.diagnostic(
        `${cases[index][0]} ${baseline.output} ${baseline.medianNs}/${baseline.programNs} ${cache} ${warnings}`,
      );
  }
  assert.deepEqual(problems, []);
  return outcomes;
}

function edited(name, file, from, to) {
  const text = sourceOf(file);
  assert.ok(text.includes(from));
  const path = join(scratchFolder(), name);
  writeFileSync(path, text.replace(from, to));
  return path;
}

before(() => Promise.all([buildExamples(['zoo', 'faults', 'capturable']), hotwarp(['doctor'])]));

test('memory of every kind is captured, and the program is unharmed', async (context) => {
  const filters = [
    ...['through_pointers', 'through_variables', 'from_one', 'in_clusters', 'through_tensor_map', 'cooperating'],
    ...['float_atomics', 'appending', 'scaled<0>', 'scaled<1>', 'scaled<2>', 'scaled<3>'],
  ];
  const bare = await run(['./capturable'], inExamples);
  assert.equal(bare.status, 0, bare.stdout);
  const trials = await checkReruns(
    context,
    filters.map((filter) => [filter, ['./capturable']]),
    { retries: false },
  );
  for (const { stdout } of trials) assert.equal(stdout, bare.stdout);
});

test('what cannot run alone is refused by name', async () => {
  const refusals = { through_texture: /uses textures/, waiting: /polls memory/, 'scaled<4>': /only in CUDA graphs/ };
  await Promise.all(
    Object.entries(refusals).map(async ([filter, reason]) => {
      const { status, stdout, stderr } = await capture(filter, ['./capturable'], 1);
      assert.deepEqual([status, stdout.match(/cudaSuccess/g).length > 10], [2, true]);
      assert.match(unwrapped(stderr), reason);
    }),
  );
});

test('a baseline that is not repeatable sets the tolerance', async () => {
  const wrongSum = edited('wrong.cu', 'capturable.cu', 'in[threadIndex()] / 7', 'in[threadIndex()] / 6');
  const wrongList = edited(
    'wrong.cu',
    'capturable.cu',
    '% N] = threadIndex()',
    '% N] = threadIndex() + (threadIndex() == 33)',
  );
  const trials = await Promise.all([
    tried('float_atomics', 'capturable.cu', wrongSum, '--no-profiles'),
    tried('appending', 'capturable.cu', wrongList, '--no-profiles'),
  ]);
  for (const { baseline, variants } of trials)
    assert.deepEqual([baseline.isRepeatable, ...variants.map(({ output }) => output)], [false, 'close', 'different']);
});

test("zoo.cu's kernels rerun as they ran", async (context) => {
  const names = [...sourceOf('zoo.cu').matchAll(/__global__ void (\w+)/g)].map(([, name]) => name);
  await checkReruns(
    context,
    names.map((name) => [name, ['./zoo', '8']]),
  );
});

test('wrong variants are never identical, though all the captured data is zero', async (context) => {
  const variantOf = (name, body) => edited(`${name}.cu`, 'zoo.cu', 'out[i] = in[i];', body);
  const expected = {
    'zoo.cu': 'identical',
    [variantOf('idle', '')]: 'different',
    [variantOf('half', 'if (i % 2) out[i] = in[i];')]: 'different',
    [variantOf('unread', 'out[i] = {0, 0, 0, 0};')]: 'different',
    [variantOf('one', 'out[i] = in[i]; if (i == 12345) out[i].y += 1;')]: 'different',
    [variantOf('spoiling', 'out[i] = in[i]; if (i == 7) const_cast<float4*>(in)[0].x = 1;')]: 'different',
    [variantOf('far', 'out[i] = in[i]; if (i == 0) out[1ll << 32] = in[0];')]: 'failed',
    [variantOf('broken', 'out[i] = missing;')]: 'failed',
    [variantOf('slow', 'for (const long long start = clock64(); i == 0 && clock64() - start < 6e9;) {}')]: 'failed',
    [variantOf('restyled', 'out[i] = __ldg(in + i);')]: 'identical',
  };
  const { variants } = await tried('stream_copy', ...Object.keys(expected), '--no-profiles', '--timeout', '0.5s');
  for (const { name, output, reason } of variants) context.diagnostic(`${name} ${output} ${reason}`);
  assert.deepEqual(
    variants.map(({ output }) => output),
    Object.values(expected),
  );
});

test('an unchanged source is never called faster', async (context) => {
  const { variants } = await tried('strided_read', ...Array(20).fill('zoo.cu'), '--no-profiles');
  context.diagnostic(variants.map(({ speedup }) => speedup.toFixed(3)).join(' '));
  assert.ok(variants.every(({ change, speedupRange }) => change === 'same' && speedupRange[0] < 1.02));
});

test("a fix takes its finding out of the variant's profile", async () => {
  const padded = edited('padded.cu', 'zoo.cu', 'tile[TILE][TILE]', 'tile[TILE][TILE + 1]');
  const [variant] = (await tried('column_sums', padded)).variants;
  assert.deepEqual([variant.output, variant.change], ['identical', 'faster']);
  assert.ok(variant.findingsGone.includes('bank-conflict'), JSON.stringify(variant));
});

const faults = () =>
  [...sourceOf('fault_kernels.cuh').matchAll(/\{"([\w-]+)",.*?(\w+)<Form><<</gs)].map(([, fault, kernel]) => ({
    fault,
    kernel,
  }));
const FORMS = { slow: 'Slow', mended: 'Mended', healthy: 'Healthy' };

test("faults.cu's kernels rerun as they ran", async (context) => {
  const cases = faults().flatMap(({ fault, kernel }) =>
    Object.entries(FORMS).map(([form, type]) => [`${kernel}<${type}>`, ['./faults', fault, form]]),
  );
  await checkReruns(context, [...cases, ['iterate', ['./faults', 'needless-waits']]]);
});

test('the speed-up of a mended kernel is that of its whole program', async (context) => {
  const argumentsOf = (filter) =>
    JSON.parse(readFileSync(join(pathOf(filter), 'capture.json'))).arguments.filter(({ value }) => value.length < 16);
  const pairs = faults()
    .map(({ fault, kernel }) => ({ fault, slow: `${kernel}<Slow>`, mended: `${kernel}<Mended>` }))
    .filter(({ slow, mended }) => JSON.stringify(argumentsOf(slow)) === JSON.stringify(argumentsOf(mended)));
  // One at a time, as the whole programs run: another process's turn on the GPU leaves a short kernel's caches cold.
  const trials = await mapFewAtOnce(pairs, ({ slow, mended }) => tried(slow, pathOf(mended), '--no-profiles'), 1);
  const problems = [];
  for (const [index, { fault }] of pairs.entries()) {
    const wholeMs = async (form) => printed('ms')(await run(['./faults', fault, form], inExamples));
    const whole = (await wholeMs('slow')) / (await wholeMs('mended'));
    const [{ speedup, output, medianNs }] = trials[index].variants;
    context.diagnostic(`${fault} ${speedup?.toFixed(2)} against ${whole.toFixed(2)}, ${output}, ${medianNs} ns`);
    if (!(Math.abs(speedup / whole - 1) <= 0.05)) problems.push(fault);
  }
  assert.deepEqual(problems, []);
});

test("Triton's and PyTorch's kernels rerun as they ran", async (context) => {
  const train = ['python', 'train.py', 'plain', 'large'];
  const cases = [
    ['/^softmax$/', ['python', 'softmax.py'], 5],
    ['vectorized_layer_norm_kernel', train, 30],
    ['/nvjet|gemm/', train, 200],
    ['multi_tensor_apply_kernel', train, 100],
  ];
  for (const each of cases) await checkReruns(context, [each], { retries: false });
});
