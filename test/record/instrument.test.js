// --instrument from end to end: the real collector and rewriter, on fake drivers whose GPU is an interpreter.

import { execFileSync } from 'node:child_process';
import { readdirSync, readFileSync, writeFileSync } from 'node:fs';
import { join } from 'node:path';
import { beforeAll, describe, expect, test } from 'vitest';
import { ROOT } from '../support/examples.js';
import { FAKE_ENV, FAKE_PROGRAM, recordFake } from '../support/fake-cuda.js';
import { fixture } from '../support/fixtures.js';
import { OPENCL_ENV, recordOpenCl } from '../support/opencl.js';
import {
  agreesWithDeep,
  countsAreAsBuilt,
  missedMarks,
  raggedLoopHasOneThread,
} from '../support/probe-expectations.js';
import { assembled, clang, deviceCode, openClZoo, PROBED_KERNELS } from '../support/ptx-builds.js';
import { hotwarp, reportOf, rowsOf, run, scratchFolder, unwrapped, withProfile } from '../support/run.js';
import { hasFakes, hasOpenCl, nvcc } from '../support/tools.js';

const FAKE_GPU = `'${process.execPath}' '${join(ROOT, 'test/fakes/fake_gpu.js')}'`;
const FLAGS = ['--instrument', '--no-children'];

const whyNot = ({ notices }) => notices.find(({ code }) => code === 'not-probed')?.text;
const launch = (kernel, how = 'plain', blocks = 2) => `run:${how}:${kernel}:${blocks}:64:1:1:50000`;

function instrumented(steps, { flags = [], env } = {}) {
  return recordFake(['init', ...steps].join(' '), {
    flags: [...FLAGS, ...flags],
    env: { FAKE_GPU, FAKE_H100: '1', ...env },
  });
}

describe.skipIf(!hasFakes || !nvcc)('zoo.cu, launched twice as on an H100', () => {
  let zoo;
  beforeAll(async () => {
    const { fatbin, cubin } = await deviceCode('examples/zoo.cu');
    const shapes = 'SELECT symbol, grid_x, block_x, block_y, 0, avg(duration_ns)::INT FROM kernels GROUP BY ALL';
    const launches = (await rowsOf(fixture('zoo'), shapes)).map((row) => `run:plain:${row.join(':')}`);
    zoo = await instrumented([`module:${cubin}`, `load:runtime:${fatbin}`, ...launches, ...launches, 'copy']);
  });

  test('every first line is the marked one, with its cause', () => {
    expect(missedMarks(zoo.report)).toEqual([]);
    raggedLoopHasOneThread(zoo.report);
    expect(zoo.report.findings.map(({ rule }) => rule)).toEqual(
      expect.arrayContaining([
        'accidental-fp64',
        'atomic-contention',
        'bank-conflict',
        'divergence',
        'uncoalesced-access',
      ]),
    );
  });

  test('its counts are those that --deep measured on an H100', async () =>
    agreesWithDeep(zoo.report, await reportOf(fixture('deep-zoo'))));

  test('its listings say that they are PTX, and sampled ones do not', async () => {
    const isPtx = async (path) => (await withProfile(path, (profile) => profile.sass())).kernels[0].listings[0].isPtx;
    expect([await isPtx(zoo.path), await isPtx(fixture('zoo'))]).toEqual([true, undefined]);
  });

  test("times are those of the launches without probes, and the collector's copies are not the program's", async () => {
    const real = new Map((await reportOf(fixture('zoo'))).kernels.map(({ name, meanNs }) => [name, meanNs]));
    for (const kernel of zoo.report.kernels) {
      expect(kernel).toMatchObject({ launches: 2, disturbed: 1, registers: 32, sharesFromCounts: true });
      expect(kernel.meanNs).toBeCloseTo(real.get(kernel.name), -1);
    }
    expect([zoo.report.totals.memcpyCount, zoo.report.sampling, zoo.codes]).toEqual([1, undefined, ['instrumented']]);
    const probed = 'SELECT count(*), count(duration_ns), count(disturbed_ns) FROM kernels WHERE pass = 3';
    expect(await rowsOf(zoo.path, probed)).toEqual([[8, 0, 8]]);
  });

  test('lines, functions and sass show histograms, cycles and PTX', async () => {
    const shown = async (command, kernel) =>
      unwrapped((await hotwarp([command, zoo.path, '--kernels', kernel])).stdout);
    expect(await shown('lines', 'ragged_loop')).toMatch(
      /active threads: 1 in 100% .* loop: \S+ warp cycles by the clock, 9\d%/,
    );
    expect(await shown('functions', 'two_steps')).toMatch(
      /costly_step .* self: \S+ warp cycles by the clock, (8[5-9]|90)%/,
    );
    expect(await shown('sass', 'strided_read')).toMatch(/ld\.global\.f32 %f\d+, \[%rd\d+\] .*33\.6M sectors/);
  });
});

describe.skipIf(!hasFakes || !nvcc)('the CUDA collector', () => {
  let [code, load] = [];
  beforeAll(async () => {
    code = await deviceCode(PROBED_KERNELS);
    load = `module:${code.cubin} load:runtime:${code.fatbin}`;
  });

  test('counts are as built, and a kernel that only ran probed has an estimated time', async () => {
    const kernels = ['predicated', 'staircase', 'patterns', 'any_space', 'straggler'];
    const { report, stderr } = await instrumented([load, ...kernels.map((kernel) => launch(kernel))]);
    countsAreAsBuilt(report);
    expect(report.kernels.map(({ timing, registers }) => [timing, registers])).toEqual(
      Array(5).fill(['estimated', 32]),
    );
    expect(unwrapped(stderr)).toMatch(/~\d.* was probed, so the times are estimated from counts/);
  });

  test('code may be PTX or a cubin, in memory or a file, and a launch may be extended', async () => {
    const { stdout, report } = await instrumented([
      load,
      ...[`load:memory:${code.ptx}`, launch('predicated'), `load:memory:${code.cubin}`, launch('staircase')],
      ...[`load:file:${code.fatbin}`, launch('fused', 'extended')],
    ]);
    expect(stdout).toBe('probed predicated\nprobed staircase\nprobed fused\n');
    expect(report.kernels.map(({ lines }) => lines[0].file)).toEqual(Array(3).fill(join(ROOT, PROBED_KERNELS)));
  });

  test("one launch of each size is probed, within --kernels, and sees the program's variables", async () => {
    const sizes = [2, 3, 2000, 2000].map((blocks) => launch('variables', 'plain', blocks));
    const { stdout } = await instrumented([load, launch('fused'), ...sizes], { flags: ['--kernels', 'variab'] });
    const both = 'probed variables sees tally has weights\noriginal variables\n';
    expect(stdout).toBe(`original fused\n${both}${both}`);
  });

  test('whatever the driver or the rewriter refuses, the kernel runs as it was, and the report says why', async () => {
    const cases = [
      ['compile', 'predicated', 'the probed copy did not compile (ptxas fatal: no)'],
      ['fit', 'staircase', 'a block of the probed copy would not fit'],
      ['variable', 'variables', 'finding weights failed'],
      ['launch', 'fused', 'launching the probed copy failed'],
      ['swap', 'patterns', 'the probes counted nothing'],
      ['nothing', 'recursive', 'recursion'],
    ];
    const steps = cases.flatMap(([step, kernel]) => [`refuse:${step}`, launch(kernel), launch(kernel, 'plain', 2000)]);
    const { stdout, report } = await instrumented([load, ...steps]);
    expect(stdout).toBe(cases.map(([, kernel]) => `original ${kernel}\n`.repeat(2)).join(''));
    for (const [, kernel, reason] of cases) expect(report.warnings.join()).toContain(`${kernel}, because ${reason}`);
    expect(report.kernels).toMatchObject(cases.map(() => ({ launches: 2, totalNs: 100_000 })));
  });

  test('a cubin without PTX, a cooperative launch, what runs beside it and a capture are left alone', async () => {
    const bare = await assembled('.version 8.0\n.target sm_90\n.address_size 64\n.visible .entry bare() { ret; }');
    const { stdout, report } = await instrumented(
      [
        `module:${bare} load:file:${bare}`,
        launch('bare'),
        load,
        launch('fused', 'cooperative'),
        launch('staircase'),
        'capture',
        launch('patterns'),
      ],
      { env: { FAKE_REFUSE: 'ending' } },
    );
    expect(stdout).toBe('original bare\noriginal fused\noriginal staircase\ncaptured patterns\n');
    expect(report.warnings.join()).toMatch(/bare, because the program holds no PTX/);
    expect(report.warnings.join()).toMatch(/fused, because all blocks of a cooperative launch/);
    expect(report.warnings.join()).toMatch(/staircase, because every launch ran beside/);
  });

  test.for([
    ['setInterval(() => {}, 1000);', 'took too long'],
    ['process.stdout.write("half an ans");', 'the rewriter did not run'],
  ])('a rewriter that does %s costs only the probes', async ([script, reason]) => {
    const [folder, rewriter] = [scratchFolder(), join(scratchFolder(), 'rewriter.js')];
    writeFileSync(rewriter, script);
    const variables = JSON.parse(
      (await hotwarp(['env', '--instrument', '--json', '-o', folder], { env: FAKE_ENV })).stdout,
    );
    const limit = reason === 'took too long' ? { HOTWARP_REWRITE_MS: '200' } : {};
    const env = { ...FAKE_ENV, ...variables, HOTWARP_REWRITER: rewriter, ...limit };
    expect((await run([FAKE_PROGRAM, 'init', ...load.split(' '), launch('fused')], { env })).stdout).toBe(
      'original fused\n',
    );
    expect(whyNot(await reportOf(folder))).toContain(reason);
  });

  test('an answer is kept, and used again', async () => {
    const env = { HOTWARP_CACHE: scratchFolder() };
    const ask = () =>
      execFileSync(
        process.execPath,
        [join(ROOT, 'dist/record/instrument/rewriter.js'), 'cuda', 'fused', '90', '90', '64'],
        { env, input: readFileSync(code.fatbin), encoding: 'utf8' },
      );
    expect(ask()).toContain('__hotwarp_counters');
    const [kept] = readdirSync(join(env.HOTWARP_CACHE, 'probed'));
    writeFileSync(join(env.HOTWARP_CACHE, 'probed', kept), 'from the cache');
    expect(ask()).toBe('from the cache');
  });

  test('without --instrument nothing is probed, and it is offered where sampling is denied', async () => {
    const env = { ...FAKE_ENV, FAKE_FAIL: 'cuptiPCSamplingEnable=35' };
    const { stdout, stderr } = await recordFake(`init ${load} ${launch('fused')}`, { env });
    expect(stdout).toBe('original fused\n');
    for (const text of [stderr, (await hotwarp(['doctor'], { env })).stdout])
      expect(unwrapped(text)).toContain('For lines without counters, record with --instrument.');
    expect((await instrumented([load, launch('fused')], { env })).codes).not.toContain('counters-denied');
  });

  test('it cannot be combined with --deep', async () => {
    const { status, stderr } = await hotwarp(['--instrument', '--deep', 'true'], {
      env: FAKE_ENV,
      cwd: scratchFolder(),
    });
    expect([status, unwrapped(stderr)]).toEqual([2, expect.stringContaining('cannot be combined with --deep')]);
  });
});

describe.skipIf(!hasOpenCl || !clang)('the OpenCL collector', () => {
  const folder = scratchFolder();
  const zoo = (repeats, sizeLog2) => [
    join(folder, 'zoo'),
    join(ROOT, 'examples/zoo.cl'),
    String(repeats),
    String(sizeLog2),
  ];
  const asNvidia = async (sizeLog2) => ({
    OPENCL_LAYERS: join(folder, 'layer.so'),
    FAKE_GPU,
    FAKE_PTX: await openClZoo(2 ** sizeLog2),
  });
  let checksums;
  beforeAll(async () => {
    const compile = (source, ...flags) =>
      execFileSync('g++', ['-std=c++17', '-Wall', '-Wextra', '-Werror', join(ROOT, source), ...flags], { cwd: folder });
    compile('examples/zoo_opencl.cpp', '-O1', '-lOpenCL', '-o', 'zoo');
    compile('test/fakes/fake_nvidia_opencl.cpp', '-shared', '-fPIC', '-Wl,-Bsymbolic', '-o', 'layer.so');
    checksums = (await run(zoo(2, 14), { env: OPENCL_ENV })).stdout;
    expect(new Set(checksums.match(/ \w{16}$/gm)).size).toBe(8);
  });

  test("every first line of zoo.cl is the marked one, in the program's own text", async () => {
    const { report, codes } = await recordOpenCl(zoo(1, 25), {
      flags: FLAGS,
      env: { ...(await asNvidia(25)), FAKE_IDLE: '1' },
    });
    expect(missedMarks(report)).toEqual([]);
    raggedLoopHasOneThread(report);
    expect(report.kernels[0].lines[0].file).toMatch(/^program-\w+\.cl$/);
    expect(report.programs).toMatchObject([{ options: '-DN=33554432' }]);
    expect(codes).not.toContain('opencl-no-lines');
  });

  test('the copy gets the arguments of the kernel, within --kernels', async () => {
    const options = { flags: [...FLAGS, '--kernels', '/^s/'], env: await asNvidia(14) };
    const { stdout, path } = await recordOpenCl(zoo(2, 14), options);
    expect(stdout).toBe(checksums);
    const probed = await rowsOf(
      path,
      'SELECT name, count(*) FILTER (disturbed) AS n FROM kernels GROUP BY name HAVING n > 0 ORDER BY name',
    );
    expect(probed).toEqual([
      ['stream_copy', 1],
      ['strided_read', 1],
    ]);
  });

  test.for([
    ['compile', 'did not compile'],
    ['launch', 'launching the probed copy failed with OpenCL error -5'],
  ])('when the runtime refuses to %s, kernels run as they were', async ([FAKE_REFUSE, reason]) => {
    const { stdout, report } = await recordOpenCl(zoo(2, 14), {
      flags: FLAGS,
      env: { ...(await asNvidia(14)), FAKE_REFUSE },
    });
    expect([stdout, whyNot(report)]).toEqual([checksums, expect.stringContaining(reason)]);
    expect(report.kernels.filter(({ disturbed }) => disturbed)).toEqual([]);
  });

  test("so they do on another vendor's runtime, where it is offered for NVIDIA's", async () => {
    const { stdout, report } = await recordOpenCl(zoo(2, 14), { flags: FLAGS });
    expect([stdout, whyNot(report)]).toEqual([checksums, expect.stringContaining("only NVIDIA's OpenCL gives PTX")]);
    expect(unwrapped((await recordOpenCl(zoo(1, 14))).stderr)).toContain("On NVIDIA's GPUs, record with --instrument.");
  });
});
