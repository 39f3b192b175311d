// The steps, operators, modules and advice of the scripts in examples/ml, beside what the scripts measure themselves.
// SAVE_FIXTURES=FOLDER keeps each profile and its script's output, and ML_RECORDINGS=FOLDER judges such kept ones again.
import assert from 'node:assert/strict';
import { mkdirSync, readFileSync, writeFileSync } from 'node:fs';
import { join } from 'node:path';
import { before, test } from 'node:test';
import { printed } from '../../bench/measure.js';
import { sumOf } from '../../dist/base/collections.js';
import { buildExamples, HOTWARP } from '../support/examples.js';
import { ML_FAULTS, ML_RUNS, startHeldScript } from '../support/ml-runs.js';
import { hotwarp, reportOf, scratchFolder, withProfile } from '../support/run.js';

const folder = process.env.ML_RECORDINGS ?? join(process.env.SAVE_FIXTURES ?? scratchFolder(), 'ml');
const PEER = 'ml/vit.py --steps 5 --prof';
const finishers = new Map();

const pathOf = (name) => join(folder, `${name}.hotwarp`);
const outputOf = (name) => ({ stdout: readFileSync(join(folder, `${name}.txt`), 'utf8'), stderr: '' });
const figureOf = (name, figure) => printed(figure)(outputOf(name));

async function finish(name) {
  const result = await finishers.get(name)?.();
  if (result) writeFileSync(join(folder, `${name}.txt`), `${result.stdout}\n${result.stderr}`);
}

function assertWithin(share, ours, theirs, context) {
  context.diagnostic(`${ours.toPrecision(4)} against ${theirs.toPrecision(4)}`);
  assert.ok(Math.abs(ours / theirs - 1) <= share, `${ours} is not within ${share} of ${theirs}`);
}

before(async () => {
  if (process.env.ML_RECORDINGS) return;
  mkdirSync(folder, { recursive: true });
  const start = async (name, script, wrapper) =>
    finishers.set(name, await startHeldScript(script, wrapper, join(folder, `${name}.gate`)));
  await Promise.all([buildExamples([]), hotwarp(['doctor'])]);
  const recording = (name) => [...HOTWARP, '-f', '--keep-spool', '-o', pathOf(name)];
  await Promise.all([
    start('peer', PEER, []),
    ...Object.entries(ML_RUNS).map(([name, [script]]) => start(name, script, recording(name))),
  ]);
  await finish('peer');
});

for (const [name, [, count, figure, averaged]] of Object.entries(ML_RUNS))
  test(`${name} has the steps that it measures`, async (context) => {
    await finish(name);
    const { steps, list } = await withProfile(pathOf(name), (profile) => profile.steps());
    const stepNs = averaged ? sumOf(list.slice(-averaged), ({ durationNs }) => durationNs) / averaged : steps.medianNs;
    assertWithin(0.03, steps.count, count, context);
    assertWithin(0.03, stepNs / 1e6, figureOf(name, figure), context);
  });

for (const [rule, slow, fixed, figure] of ML_FAULTS)
  test(`${slow} has ${rule}, and ${fixed} has not`, async (context) => {
    const [before, after] = await Promise.all([slow, fixed].map((name) => reportOf(pathOf(name))));
    const finding = before.findings.slice(0, 3).find((candidate) => candidate.rule === rule);
    assert.ok(finding, JSON.stringify(before.findings));
    assert.ok(!after.findings.some((other) => other.rule === rule && other.kernel === finding.kernel));
    if (!figure) return;
    // A saving is that of the bare program, and the scripts timed themselves while they were recorded.
    const bareMs = (name, { steps }) => figureOf(name, figure) - steps.typical.partsNs.overhead / 1e6;
    const [estimated, measured] = [finding.savingPerStepNs / 1e6, bareMs(slow, before) - bareMs(fixed, after)];
    context.diagnostic(`${estimated.toPrecision(3)} ms a step against ${measured.toPrecision(3)}`);
    assert.ok(estimated <= 1.5 * measured && measured <= 1.5 * estimated);
  });

test("the ViT's costliest operators take what torch.profiler says", async (context) => {
  const { operatorTotals, steps } = await reportOf(pathOf('vit'));
  const peer = JSON.parse(/^self_device_us_a_step=(.*)$/m.exec(outputOf('peer').stdout)[1]);
  for (const { name, kernelTimeNs, memoryTimeNs = 0 } of operatorTotals.byName.slice(0, 8))
    assertWithin(0.05, (kernelTimeNs + memoryTimeNs) / steps.count / 1e3, peer[name], context);
});

test('modules own the forward and backward passes', async (context) => {
  for (const name of ['vit', 'resnet', 'vit-compiled']) {
    const { passesShare } = (await reportOf(pathOf(name))).moduleCoverage;
    context.diagnostic(`${name} ${passesShare}`);
    assert.ok(passesShare >= 0.95);
  }
});

test("the compiled ViT's kernels have the model's lines", async () => {
  const { operators } = await reportOf(pathOf('vit-compiled'));
  assert.ok(operators.some(({ category, file }) => category === 'compiled' && file?.includes('/timm/')));
});
