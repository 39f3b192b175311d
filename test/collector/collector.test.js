// The real collector, inside a program that runs on the fake driver and CUPTI.

import { once } from 'node:events';
import { cpSync, existsSync, readdirSync } from 'node:fs';
import { readFile } from 'node:fs/promises';
import { join } from 'node:path';
import { describe, expect, test } from 'vitest';
import { ensureCollector } from '../../dist/record/collector-build.js';
import { findCupti } from '../../dist/record/cupti-search.js';
import { compileCubin } from '../support/cubins.js';
import { HOTWARP, ROOT } from '../support/examples.js';
import { FAKE_ENV, FAKE_PROGRAM, recordFake } from '../support/fake-cuda.js';
import { hotwarp, recorded, reportOf, rowsOf, run, scratchFolder } from '../support/run.js';
import { recordsOf, Type } from '../support/spool-records.js';
import { CACHE, cupti12Headers, FAKES, hasFakes, nvcc, nvdisasm, UNOPTIMISED } from '../support/tools.js';

describe.skipIf(!hasFakes)('the program is left as it is', () => {
  test('stdin, stdout, arguments and the exit status pass through', async () => {
    const script = 'cat; printf "[%s]" "$@"; exit 42';
    const result = await recorded(['sh', '-c', script, 'sh', '--force', 'a b', ''], { env: FAKE_ENV, input: 'in\n' });
    expect([result.stdout, result.status]).toEqual(['in\n[--force][a b][]', 42]);
  });

  test('further open descriptors reach the program', async () => {
    const output = join(scratchFolder(), 'p');
    const { stdout } = await run(['bash', '-c', '"$@" cat <(echo through)', 'bash', ...HOTWARP, '-o', output], {
      env: FAKE_ENV,
    });
    expect(stdout).toBe('through\n');
  });

  test.for(['SIGTERM', 'SIGINT'])('%s sent to hotwarp reaches the program, and ends both', async (signal) => {
    const path = join(scratchFolder(), 'p');
    const running = hotwarp(['-o', path, FAKE_PROGRAM, 'init', 'launch:k:1000', 'say:ready', 'sleep:30000'], {
      env: FAKE_ENV,
      detached: true,
    });
    await once(running.child.stdout, 'data');
    running.child.kill(signal);
    expect((await running).signal).toBe(signal);
    expect(await reportOf(path)).toMatchObject({
      totals: { kernelLaunches: 1000 },
      completeness: { ended: 'signal', signal },
    });
  });

  test('a handler that chains to ours does not get the program killed', async () => {
    const { stdout, status } = await recordFake('init chain:15 raise:15 say:alive');
    expect([stdout, status]).toEqual(['alive\n', 0]);
  });

  test('a program that closes every descriptor is still recorded', async () => {
    const { report } = await recordFake('init launch:k:5 sleep:150 close-all launch:k:5');
    expect(report.totals.kernelLaunches).toBe(10);
  });
});

describe.skipIf(!hasFakes)('nothing is lost when the program dies', () => {
  test.for([
    ['raise:2', { ended: 'signal', signal: 'SIGINT' }],
    ['raise:15', { ended: 'signal', signal: 'SIGTERM' }],
    ['crash', { ended: 'signal', signal: 'SIGSEGV' }],
    ['sleep:1000 raise:9', { ended: 'signal', signal: 'SIGKILL' }],
    ['sleep:1000 _exit:3', { ended: 'exited', exitStatus: 3 }],
    ['sleep:1000 kill-parent raise:9', { ended: 'unknown' }],
  ])('%s', async ([steps, completeness]) => {
    const { report } = await recordFake(`init launch:k:1000 call:cudaDeviceSynchronize:0 ${steps}`);
    expect(report).toMatchObject({ totals: { kernelLaunches: 1000 }, completeness });
  });

  test.for([
    ['crash', /killed by SIGSEGV/],
    ['sleep:1000 raise:9', /ended without notice/],
  ])('in a child: %s', async ([steps, told]) => {
    const { report } = await recorded(['sh', '-c', `${FAKE_PROGRAM} init launch:k:1000 ${steps}; true`], {
      env: FAKE_ENV,
    });
    expect(report.totals.kernelLaunches).toBe(1000);
    expect(report.warnings.join()).toMatch(told);
  });

  test("a crash in one of our threads is not passed off as the program's", async () => {
    const { report } = await recorded(['sh', '-c', `${FAKE_PROGRAM} init launch:k:3 sleep:5000; true`], {
      env: {
        ...FAKE_ENV,
        FAKE_NVML_CRASHES: '1',
        LD_LIBRARY_PATH: `${FAKE_ENV.LD_LIBRARY_PATH}:${FAKE_ENV.LD_LIBRARY_PATH}/nvml`,
      },
    });
    expect(report.warnings.join()).toMatch(/Process \d+ died of SIGSEGV in one of hotwarp's threads/);
  });

  test('a kernel that never ends delays the exit only briefly, and keeps those before it', async () => {
    const { report, codes } = await recordFake('init launch:k:3 hang:endless');
    expect([report.totals.kernelLaunches, report.completeness.untimed, codes]).toEqual([
      4,
      1,
      expect.arrayContaining(['untimed']),
    ]);
  });

  test('launches that a kill leaves inside CUPTI are counted as missing', async () => {
    const { report, stderr } = await recordFake('init launch:k:5 sleep:300 hang:endless launch:k:2 sleep:300 raise:9');
    expect(report.completeness.missingLaunches).toBe(3);
    expect(stderr).toContain('5 of 8 launches recorded');
  });

  test('a child that is forked during a handover of samples can launch, and is not recorded', async () => {
    // Handovers take longer than a poll, so the collector's thread is nearly always inside CUPTI.
    const options = { env: { FAKE_HANDOVER_MS: '500' }, flags: ['--sampling-period', '1024'] };
    const { stdout, report } = await recordFake('init launch:k:10 sleep:200 fork launch:k:1 say:launched', options);
    expect([stdout, report.totals.kernelLaunches]).toEqual(['launched\n', 10]);
  });

  test("a forked child does not write its parent's records again", async () => {
    expect((await recordFake('init launch:k:10 fork exit:0')).report.totals.kernelLaunches).toBe(10);
  });
});

describe.skipIf(!hasFakes)('what is recorded', () => {
  test("only the program's own calls, without the chatty ones, from any number of threads", async () => {
    const { report } = await recordFake('init call:cudaGetDevice:0 threads:16:5000 call:cudaMalloc:0');
    expect(report.api.map(({ name, calls }) => [name, calls]).sort()).toEqual([
      ['cudaLaunchKernel', 80_000],
      ['cudaMalloc', 1],
    ]);
    expect(report.totals.kernelLaunches).toBe(80_000);
  });

  test('NVTX ranges of every form, before CUDA starts and when left open', async () => {
    const { path } = await recordFake(
      'push:early pop init push:outer push-wide launch:k:2 pop pop push-in:lib:open launch:k:1',
    );
    expect(await rowsOf(path, 'SELECT name, domain, depth, unfinished FROM ranges ORDER BY start_ns')).toEqual([
      ['early', null, 0, false],
      ['outer', null, 0, false],
      ['grüß 世', null, 1, false],
      ['open', 'lib', 0, true],
    ]);
  });

  test.skipIf(!nvcc || !nvdisasm)('a profile keeps the operands that nvdisasm gave where it was recorded', async () => {
    const cubin = compileCubin('extern "C" __global__ void k(int* p) {\n  *p = 1;\n}', '-lineinfo');
    const { path } = await recordFake(`init module:${cubin.path} launch:k:1 sample:k:0:70`, {
      env: { HOTWARP_NVDISASM: nvdisasm },
    });
    const copy = join(scratchFolder(), 'copy.hotwarp');
    await hotwarp(['export', path, '-o', copy]);
    for (const profile of [path, copy]) {
      const { stdout } = await hotwarp(['sass', profile], { env: { HOTWARP_NVDISASM: '' } });
      expect(stdout).toMatch(/R1, c\[0x0\]/);
      expect(stdout).not.toMatch('nvdisasm');
    }
  });

  test.skipIf(!nvcc)('a module is written only once it is needed, and its samples get their line', async () => {
    const source = 'extern "C" __global__ void k(int* p) {\n  *p = 1;\n}';
    const [withLines, without] = [compileCubin(source, '-lineinfo'), compileCubin(source.replace(' k(', ' unused('))];
    const { path, report } = await recordFake(
      `init module:${without.path} module:${withLines.path} launch:k:1 sample:k:0:70 sample:k:0:50`,
      { flags: ['--keep-spool'] },
    );
    expect(report.kernels[0]).toMatchObject({ samples: 120, lines: [{ line: 1, share: 1 }] });
    expect((await run(['grep', '-rc', 'text.unused', join(path, 'spool')])).status).toBe(1);
  });
});

describe.skipIf(!hasFakes)('finding CUPTI and building', () => {
  test('the CUPTI that the program has loaded comes first', async () => {
    const own = join(scratchFolder(), 'libcupti.so.13');
    cpSync(join(FAKES, 'lib/libcupti.so.13'), own);
    const { path, report } = await recordFake(`dlopen:${own} init launch:k:3`, { flags: ['--keep-spool'] });
    expect(report.totals.kernelLaunches).toBe(3);
    expect((await run(['grep', '-rF', `"path":"${own}"`, join(path, 'spool')])).status).toBe(0);
  });

  test.skipIf(!cupti12Headers)(
    "ranks that start at once share one build, here against CUPTI 12's headers",
    async () => {
      const cache = scratchFolder();
      const env = { ...FAKE_ENV, ...UNOPTIMISED, HOTWARP_CACHE: cache, HOTWARP_CUPTI: join(ROOT, '.tools/cuda12') };
      const steps = `dlopen:${join(FAKES, 'lib/libcupti.so.13')} init launch:k:3`;
      const ranks = await Promise.all([0, 1, 2].map(() => recordFake(steps, { env })));
      expect(ranks.map(({ report }) => report.totals.kernelLaunches)).toEqual([3, 3, 3]);
      expect(ranks.filter(({ stderr }) => stderr.includes('Compiling'))).toHaveLength(1);
      expect(readdirSync(cache)).toHaveLength(1);
    },
  );

  test('a cached collector needs no compiler', async () => {
    const { library } = await ensureCollector(findCupti(FAKE_ENV).headers, {
      ...process.env,
      HOTWARP_CACHE: CACHE,
      PATH: '',
      CXX: '',
    });
    expect(existsSync(library)).toBe(true);
  });
});

test.skipIf(!hasFakes)('waits and events name their streams, unless the call failed', async () => {
  const calls = [
    'cudaEventRecord:0:50:20',
    'cudaEventRecord:0:51:0',
    'cudaStreamWaitEvent:0:21:50',
    'cudaStreamWaitEvent:0:2:51',
    'cudaEventSynchronize:0:51',
    'cudaStreamSynchronize:0:0',
    'cudaStreamSynchronize:0:1',
    'cudaStreamSynchronize:400:22',
    'cudaDeviceSynchronize:0',
  ];
  const { path } = await recordFake(['init', 'launch:k:1', ...calls.map((call) => `call:${call}`)].join(' '));
  const inOrder = (table, columns) =>
    rowsOf(path, `SELECT ${columns} FROM ${table} own JOIN calls USING (correlation) ORDER BY correlation`);
  expect(await inOrder('event_records', 'stream, event')).toEqual([
    [20, 1],
    [7, 2],
  ]);
  expect(await inOrder('waits', 'own.kind, context, stream, event')).toEqual([
    ['stream waits for event', 1, 21, 1],
    ['stream waits for event', 1, 13, 2],
    ['event', 1, null, 2],
    ['stream', 1, 13, null],
    ['stream', 1, 7, null],
    ['device', 1, null, null],
  ]);
});

test.skipIf(!hasFakes)("a large module on its way to a slow disk does not hold up the program's calls", async () => {
  const [program, pipe] = ['program', 'pipe.spool'].map((name) => join(scratchFolder(), name));
  const spool = readdirSync(join(ROOT, 'collector/core/spool')).flatMap((name) =>
    name.endsWith('.cpp') ? `core/spool/${name}` : [],
  );
  const sources = ['../test/programs/stalled_disk.cpp', ...spool, 'core/system.cpp', 'core/threads.cpp'];
  const built = await run(['g++', '-std=c++17', '-pthread', '-I.', ...sources, '-ldl', '-o', program], {
    cwd: join(ROOT, 'collector'),
  });
  expect(built.stderr).toBe('');
  const running = run([program, pipe], { timeout: 30_000 });
  await Promise.race([once(running.child.stdout, 'data'), running]);
  expect(running.child.signalCode).toBeNull();
  const records = recordsOf(await readFile(pipe));
  const sizesOf = (wanted) => records.filter(({ type }) => type === wanted).map(({ bytes }) => bytes.length);
  expect([sizesOf(Type.module), sizesOf(Type.call).length]).toEqual([[24 + (40 << 20) + 3], 1000]);
});
