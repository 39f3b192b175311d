// Records every example on a real GPU. SAVE_FIXTURES=FOLDER also keeps the recordings, for test/fixtures/h100.
import assert from 'node:assert/strict';
import { cpSync, readFileSync, rmSync } from 'node:fs';
import { join } from 'node:path';
import { before, test } from 'node:test';
import { BUILD_FOLDER, buildExamples, nvidiaOpenCl, openClLoaders, ROOT } from '../support/examples.js';
import { assertNoThreadIsLost, RECORDINGS } from '../support/expectations.js';
import { saveFixture } from '../support/fixtures.js';
import { hotwarp, recorded, rowsOf, run, withProfile } from '../support/run.js';

const inExamples = { cwd: BUILD_FOLDER, timeout: 120_000 };

function keep(name, path, folder) {
  saveFixture(name, path, folder);
  rmSync(join(path, 'spool'), { recursive: true });
  // The toolkit's headers are not ours to publish.
  const isOurs = (file) => !file.endsWith('.txt') || !readFileSync(file, 'utf8').includes('NVIDIA Corporation');
  if (name === 'zoo') cpSync(path, join(folder, 'zoo-h100.hotwarp'), { recursive: true, filter: isOurs });
}

before(() => buildExamples());

test('doctor finds that the timeline and sampling work', async () => {
  const { checks } = JSON.parse((await hotwarp(['doctor', '--json'])).stdout);
  for (const subject of ['CUDA timeline', 'Source lines'])
    assert.equal(checks.find((check) => check.subject === subject)?.status, 'ok');
});

for (const [name, { command, flags = [], checks }] of Object.entries(RECORDINGS)) {
  test(name, async () => {
    const { path, report } = await recorded(command, { ...inExamples, flags: ['--keep-spool', ...flags] });
    if (process.env.SAVE_FIXTURES) keep(name, path, process.env.SAVE_FIXTURES);
    assertNoThreadIsLost(report);
    for (const check of checks) await withProfile(path, check);
  });
}

test('200,000 launches are all counted, plain and in a graph', async () => {
  for (const form of [[], ['graph']]) {
    const { report, stdout } = await recorded(['./launches', '200000', ...form], inExamples);
    assert.match(stdout, /kernels=200001 /);
    assert.equal(report.totals.kernelLaunches, 200_001);
  }
});

for (const [command, ended] of [
  ['./mishaps kill-both', 'unknown'],
  ['./mishaps _exit', 'exited'],
  ['./mishaps signal 2', 'signal'],
  ['./mishaps signal 15', 'signal'],
]) {
  test(`${command}`, async () => {
    const { report } = await recorded(command.split(' '), inExamples);
    assert.deepEqual([report.totals.kernelLaunches, report.completeness.ended], [1000, ended]);
  });
}

test('a short period gives a tiny kernel its line', async () => {
  const { report } = await recorded(['./mishaps', 'tiny'], { ...inExamples, flags: ['--sampling-period', '32'] });
  assert.match(report.kernels[0].lines[0].file, /mishaps\.cu$/);
});

for (const defaultStream of ['legacy', 'per-thread']) {
  test(`waits name the streams and context of the kernels, with the ${defaultStream} default stream`, async () => {
    const source = join(ROOT, 'test/programs/waits.cu');
    await run(['nvcc', '-arch=native', `--default-stream=${defaultStream}`, source, '-o', 'waits'], inExamples);
    const { path } = await recorded(['./waits'], inExamples);
    const links = `
      SELECT kind, event, (
        SELECT string_agg(name[4:-3], ' ' ORDER BY name) FROM kernels
        WHERE context = own.context AND (stream = own.stream OR own.kind = 'device'))
      FROM (FROM waits UNION ALL BY NAME SELECT *, 'record' AS kind FROM event_records) own ORDER BY correlation`;
    const shared = defaultStream === 'per-thread' ? 'default threads_own' : undefined;
    assert.deepEqual(await rowsOf(path, links), [
      ['record', 1, 'first'],
      ['stream waits for event', 1, 'second'],
      ['stream', null, 'second'],
      ['stream', null, shared ?? 'default'],
      ['stream', null, shared ?? 'threads_own'],
      ['event', 1, null],
      ['device', null, 'default first second threads_own'],
    ]);
  });
}

test('two processes with the same stream and correlation numbers stay apart', async () => {
  const { path, report } = await recorded(['sh', '-c', './mishaps graph; ./mishaps graph'], inExamples);
  assert.deepEqual([report.totals.kernelLaunches, report.devices.length, report.job.ranks.length], [30, 1, 2]);
  const perTrack = 'SELECT count(*) FROM kernels JOIN calls USING (process, correlation) GROUP BY process, stream';
  assert.deepEqual(await rowsOf(path, perTrack), [[15], [15]]);
});

for (const [loader, folder] of Object.entries(openClLoaders())) {
  test(`OpenCL times are the program's own through ${loader}`, async () => {
    const options = { ...inExamples, env: nvidiaOpenCl(folder) };
    const bare = await run(['./opencl'], options);
    const { stdout, report } = await recorded(['./opencl'], options);
    assert.equal(stdout.split(' ')[0], bare.stdout.split(' ')[0]);
    assert.match(report.devices[0].name, /NVIDIA/);
    const { launches, totalNs } = report.kernels.find(({ name }) => name === 'relax');
    assert.deepEqual([launches, totalNs], [101, Number(/relax_ns=(\d+)/.exec(stdout)[1])]);
  });
}
