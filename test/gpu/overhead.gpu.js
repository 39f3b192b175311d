// Our own cost on a real GPU is told apart from the program's.
import assert from 'node:assert/strict';
import { before, test } from 'node:test';
import { BUILD_FOLDER, buildExamples } from '../support/examples.js';
import { recorded } from '../support/run.js';
import { MS } from '../support/spool-builder.js';

const inExamples = { cwd: BUILD_FOLDER, timeout: 120_000 };
const recordZoo = async (...flags) => (await recorded(['./zoo'], { ...inExamples, flags: ['-q', ...flags] })).report;
const hostRulesOf = ({ findings }) => findings.filter(({ kernel }) => !kernel).map(({ rule }) => rule);

before(() => buildExamples(['zoo', 'launches']));

for (const flags of [[], ['--deep'], ['--instrument'], ['--no-sampling']]) {
  test(`no set-up or measuring is reported as a launch call: ${flags.join() || 'by default'}`, async (context) => {
    const { api, overhead, totals, notices } = await recordZoo(...flags);
    const { totalNs } = api.find(({ name }) => name === 'cudaLaunchKernel');
    context.diagnostic(`launch calls ${totalNs} ns, overhead ${JSON.stringify(overhead)}`);
    assert.ok(totalNs < 10 * MS);
    assert.equal(totals.kernelLaunches, 160);
    assert.ok(!notices.some(({ code }) => code === 'clock-skew'));
  });
}

test('20 runs with --deep have no finding on the host that the default run lacks', async () => {
  const usual = hostRulesOf(await recordZoo());
  for (let round = 0; round < 20; round++)
    assert.deepEqual(
      hostRulesOf(await recordZoo('--deep')).filter((rule) => !usual.includes(rule)),
      [],
    );
});

test('a child has its lines though its parent made a context first', async () => {
  const parent = `import ctypes, subprocess
driver = ctypes.CDLL("libcuda.so.1")
driver.cuInit(0)
driver.cuDevicePrimaryCtxRetain(ctypes.byref(ctypes.c_void_p()), 0)
subprocess.run("./zoo", check=True)`;
  const { report, codes } = await recorded(['python3', '-c', parent], inExamples);
  assert.deepEqual([report.totals.kernelLaunches, codes], [160, []]);
  assert.ok(report.kernels.every(({ samples }) => samples > 0));
});
