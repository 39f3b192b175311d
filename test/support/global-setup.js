// Builds the fake CUDA installation and the collector before any test runs.

import { execFile } from 'node:child_process';
import { createHash } from 'node:crypto';
import {
  chmodSync,
  existsSync,
  mkdirSync,
  mkdtempSync,
  readdirSync,
  readFileSync,
  rmSync,
  symlinkSync,
  writeFileSync,
} from 'node:fs';
import { tmpdir } from 'node:os';
import { basename, join, resolve } from 'node:path';
import { promisify } from 'node:util';
import { ensureCollector } from '../../dist/record/collector-build.js';
import { ROOT } from './examples.js';
import { CACHE, cuptiHeaders, FAKE_CUPTI_SOURCES, FAKES, hasFakes, hasOpenCl } from './tools.js';

/** Fills `folder` with the fake libraries and the test programs. */
export async function buildFakes(folder, ...extraFlags) {
  const includes = cuptiHeaders.folders.flatMap((include) => ['-isystem', include]);
  const common = ['-std=c++17', '-Wall', '-Wextra', '-Werror', '-pthread', ...includes, ...extraFlags];
  const pathsOf = (sources) => [sources].flat().map((source) => resolve(ROOT, 'test/fakes', source));
  const compile = (sources, output, ...flags) =>
    promisify(execFile)('g++', [...common, ...pathsOf(sources), ...flags, '-ldl', '-o', output], {
      cwd: folder,
    });
  const compileLibrary = (sources, name) =>
    compile(sources, `lib/${name}`, '-shared', '-fPIC', `-Wl,-soname,${basename(name)}`);
  mkdirSync(join(folder, 'lib/nvml'), { recursive: true });
  symlinkSync(cuptiHeaders.folders[0], join(folder, 'include'));
  await Promise.all([
    compileLibrary('fake_driver.cpp', 'libcuda.so.1'),
    compileLibrary(FAKE_CUPTI_SOURCES, 'libcupti.so.13'),
    compileLibrary('fake_nvml.cpp', 'nvml/libnvidia-ml.so.1'),
  ]);
  await Promise.all([
    compile('fake_program.cpp', 'program', '-g', 'lib/libcuda.so.1'),
    compile('fake_program.cpp', 'program.so', '-shared', '-fPIC', 'lib/libcuda.so.1'),
    compile('fake_nccl.cpp', 'nccl', 'lib/libcuda.so.1'),
    compile('fake_torch_kernels.cpp', 'torch_kernels.so', '-shared', '-fPIC'),
    compile('../programs/host_split.cpp', 'host_split', '-O2'),
    compile('../programs/observer.cpp', 'observer'),
    extraFlags.length === 0 && compile('../programs/observer.cpp', 'observer-tsan', '-fsanitize=thread'),
    hasOpenCl && compile('../programs/opencl_cases.cpp', 'opencl_cases', '-O2', '-g', '-lOpenCL'),
    hasOpenCl && compile('../programs/opencl_launches.cpp', 'opencl_launches', '-O2', '-lOpenCL'),
    hasOpenCl && compile('../programs/opencl_loop.cpp', 'opencl_loop', '-O1', '-g', '-lOpenCL'),
    hasOpenCl && compile('../../examples/opencl.cpp', 'opencl', '-O2', '-g', '-lOpenCL'),
  ]);
}

export default async function setup() {
  // Workers are stopped before they can remove their scratch folders. One test runs as another user.
  const scratch = mkdtempSync(join(tmpdir(), 'hotwarp-tests-'));
  chmodSync(scratch, 0o1777);
  process.env.TMPDIR = scratch;
  if (hasFakes) await buildShared();
  return () => rmSync(scratch, { recursive: true, force: true });
}

/** Builds the fakes again only if what they are made from has changed. */
async function refreshFakes() {
  const hash = createHash('sha256').update(JSON.stringify([cuptiHeaders, hasOpenCl]));
  for (const folder of ['test/fakes', 'test/programs', 'test/support', 'examples']) {
    for (const name of readdirSync(join(ROOT, folder), { recursive: true }).sort())
      if (/(\.cpp|\.c|\.h|global-setup\.js)$/.test(name)) hash.update(readFileSync(join(ROOT, folder, name)));
  }
  const stamp = join(FAKES, `built-${hash.digest('hex')}`);
  if (existsSync(stamp)) return;
  rmSync(FAKES, { recursive: true, force: true });
  await buildFakes(FAKES);
  writeFileSync(stamp, '');
}

async function buildShared() {
  await Promise.all([refreshFakes(), ensureCollector(cuptiHeaders, { ...process.env, HOTWARP_CACHE: CACHE })]);
}
