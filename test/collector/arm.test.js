// Runs the prebuilt collector for aarch64 under QEMU's user mode, with glibc 2.17 and the fake driver.
import { cpSync, readdirSync, readFileSync, writeFileSync } from 'node:fs';
import { dirname, join, resolve } from 'node:path';
import { beforeAll, describe, expect, test } from 'vitest';
import { findProgram } from '../../dist/base/search-paths.js';
import { launch } from '../../dist/record/launch.js';
import { crossTool, outputOf, runTool, TOOLCHAIN } from '../../scripts/release/tools.js';
import { ROOT } from '../support/examples.js';
import { canRelease, prebuiltCollector } from '../support/release.js';
import { reportOf, rowsOf, run, scratchFolder } from '../support/run.js';
import { cuptiHeaders, FAKE_CUPTI_SOURCES } from '../support/tools.js';

const QEMU = findProgram('qemu-aarch64', process.env);
if (!QEMU && process.env.CI) throw new Error('CI needs qemu-aarch64.');
const COMPILER = crossTool('aarch64', 'g++');
const SIGNED = '-mbranch-protection=pac-ret';

describe.skipIf(!canRelease || !QEMU)('on Arm', () => {
  const folder = scratchFolder();
  const kit = join(folder, 'kit');
  // QEMU's own way of signing pointers is far quicker than the architecture's.
  const emulator = [QEMU, '-cpu', 'max,pauth-impdef=on', '-L', join(TOOLCHAIN, 'aarch64-conda-linux-gnu/sysroot')];
  const env = {
    HOTWARP_CUPTI_LIBRARIES: join(folder, 'libcupti.so.13'),
    FAKE_MACHINE: String(process.pid),
  };

  function compile(sources, output, ...flags) {
    const includes = [...cuptiHeaders.folders, join(ROOT, 'collector')].flatMap((include) => ['-isystem', include]);
    const paths = [sources].flat().map((source) => resolve(ROOT, 'test', source));
    const common = ['-std=c++17', '-pthread', SIGNED, ...includes, ...paths];
    return runTool([COMPILER, ...common, ...flags, '-ldl', '-o', join(folder, output)]);
  }

  async function recordOnArm(program, steps = [], variables = {}) {
    const spools = scratchFolder();
    const command = [join(kit, 'record'), spools, ...emulator, join(folder, program), ...steps];
    return { ...(await run(command, { env: { ...env, ...variables } })), spools, report: await reportOf(spools) };
  }

  beforeAll(async () => {
    env.LD_LIBRARY_PATH = `${folder}:${dirname(outputOf([COMPILER, '-print-file-name=libstdc++.so.6']))}`;
    cpSync(await prebuiltCollector('aarch64'), kit, { recursive: true });
    writeFileSync(join(kit, 'record'), readFileSync(join(ROOT, 'collector/tools/record.sh')), { mode: 0o755 });
    const library = (sources, name) => compile(sources, name, '-shared', '-fPIC', `-Wl,-soname,${name}`);
    await library('fakes/fake_driver.cpp', 'libcuda.so.1');
    await Promise.all([
      library(FAKE_CUPTI_SOURCES, 'libcupti.so.13'),
      compile('fakes/fake_program.cpp', 'program', '-g', join(folder, 'libcuda.so.1')),
      compile('programs/host_split.cpp', 'host_split', '-O2'),
      compile('programs/unwinding.cpp', 'unwinding', '-O1', '-rdynamic'),
    ]);
  }, 600_000);

  test('launches, ranges and the lines that launched them are recorded', async () => {
    const steps = 'init push:step launch:k:5 threads:4:100 pop call:cudaDeviceSynchronize:0 exit:3';
    const { status, stderr, spools, report } = await recordOnArm('program', steps.split(' '));
    expect(status, stderr).toBe(3);
    expect(report.kernels.map(({ name, launches }) => [name, launches]).sort()).toEqual([
      ['k', 5],
      ['threaded', 400],
    ]);
    expect(await rowsOf(spools, 'SELECT name FROM ranges')).toEqual([['step']]);
    const sites =
      "SELECT DISTINCT parse_filename(file) FROM calls JOIN stacks USING (process, stack) WHERE kind = 'launch'";
    expect((await rowsOf(spools, sites)).flat()).toEqual([expect.stringMatching(/^fake_\w+\.(cpp|h)$/)]);
  });

  test('what came before a crash is kept', async () => {
    const { signal, report } = await recordOnArm('program', ['init', 'launch:k:7', 'crash']);
    expect([signal, report.totals.kernelLaunches]).toEqual(['SIGSEGV', 7]);
  });

  // QEMU has no perf events, so these are the timer's samples.
  test('host samples have whole stacks, through signed return addresses', async () => {
    const { report } = await recordOnArm('host_split', [], { HOTWARP_LOAD_AT_START: join(kit, 'libhotwarp.so') });
    const calledBy = (wanted, nodes = report.host.callTree) =>
      nodes.flatMap(({ name, children }) =>
        name === wanted ? children.map((child) => child.name) : calledBy(wanted, children),
      );
    expect(calledBy('helper')).toEqual(['seventy', 'ten']);
    expect(calledBy('main')).toEqual(expect.arrayContaining(['seventy', 'twenty']));
  });

  test('stacks are walked from a leaf, and from a blocked thread, whose link register is unknown', async () => {
    const { stdout, stderr } = await run([...emulator, join(folder, 'unwinding')], { env });
    expect(
      stdout
        .replace(/ main .*/g, ' main')
        .trim()
        .split('\n'),
      stderr,
    ).toEqual([
      'own: caller growing roomy main',
      'running: leaf caller growing roomy main',
      'blocked: leaf growing roomy main',
    ]);
  });

  // QEMU's user mode cannot give a program such pages.
  test('every segment is aligned for pages of 64 kB', () => {
    const files = readdirSync(kit).filter((name) => !['record', 'label.json'].includes(name));
    const headers = outputOf([crossTool('aarch64', 'readelf'), '--wide', '--program-headers', ...files], { cwd: kit });
    expect(new Set([...headers.matchAll(/^ *LOAD .* (\w+)$/gm)].map(([, bytes]) => Number(bytes)))).toEqual(
      new Set([65536]),
    );
  });

  test('the launcher starts a program and tells how it ended', async () => {
    const launcher = join(folder, 'launcher');
    const words = [...emulator, join(kit, 'launcher')].map((word) => `'${word}'`).join(' ');
    writeFileSync(launcher, `#!/bin/bash\nexec ${words} "$@"\n`, { mode: 0o755 });
    const ending = await launch({ launcher, command: ['/bin/sh', '-c', 'exit $STATUS'], env: { STATUS: '7' } });
    expect(ending).toEqual({ how: 'exited', status: 7 });
  });
});
