// Builds the examples for the GPU suite and the benchmark.

import { execFile } from 'node:child_process';
import { cpSync, existsSync, mkdirSync, readdirSync, readFileSync, statSync, writeFileSync } from 'node:fs';
import { machine, tmpdir } from 'node:os';
import { join } from 'node:path';
import { fileURLToPath } from 'node:url';
import { promisify } from 'node:util';

export const ROOT = fileURLToPath(new URL('../..', import.meta.url));
export const HOTWARP = [process.execPath, join(ROOT, 'bin/hotwarp.js')];
/** Recordings name their source files, so they are built where the path says nothing about the machine. */
export const BUILD_FOLDER = join(tmpdir(), 'hotwarp-examples');

const RELEASE = ['-O3', '-lineinfo'];
const BUILDS = {
  zoo: [...RELEASE, 'zoo.cu'],
  'zoo-no-lines': ['-O3', 'zoo.cu'],
  'zoo-debug': ['-G', 'zoo.cu'],
  menagerie: [...RELEASE, 'menagerie.cu'],
  launches: ['-O3', 'launches.cu'],
  'launches-on-demand': ['-O3', 'launches_on_demand.cu'],
  serving: [...RELEASE, 'serving.cu'],
  mishaps: [...RELEASE, 'mishaps.cu'],
  calls: [...RELEASE, 'calls.cu'],
  'calls-rdc': [...RELEASE, '-rdc=true', 'calls.cu', 'calls_library.cu'],
  'calls-debug': ['-G', 'calls.cu'],
  faults: [...RELEASE, 'faults.cu'],
  nested: [...RELEASE, '-rdc=true', 'nested.cu'],
  branches: [...RELEASE, 'branches.cu'],
  builds: [...RELEASE, 'builds.cu'],
  'builds-debug': ['-G', 'builds.cu'],
  'builds-fast': [...RELEASE, '-ftz=true', '-prec-div=false', '-prec-sqrt=false', 'builds.cu'],
  'builds-spilling': [...RELEASE, '-maxrregcount=32', 'builds.cu'],
  'builds-old': [...RELEASE, '-gencode=arch=compute_75,code=compute_75', 'builds.cu'],
  'builds-strided': [...RELEASE, 'strided/builds.cu'],
  capturable: [...RELEASE, 'capturable.cu', '-lcuda'],
  matmul: [...RELEASE, 'matmul.cu'],
  opencl: ['-O2', '-g', 'opencl.cpp', '-lOpenCL'],
};

export async function buildExamples(names = Object.keys(BUILDS)) {
  mkdirSync(BUILD_FOLDER, { recursive: true });
  cpSync(join(ROOT, 'examples'), BUILD_FOLDER, { recursive: true, preserveTimestamps: true });
  mkdirSync(join(BUILD_FOLDER, 'strided'), { recursive: true });
  const edited = `// An edit that moves every line.\n${readFileSync(join(BUILD_FOLDER, 'builds.cu'), 'utf8').replace('STRIDE = 1', 'STRIDE = 33')}`;
  if (!existsSync(join(BUILD_FOLDER, 'builds-strided'))) writeFileSync(join(BUILD_FOLDER, 'strided/builds.cu'), edited);
  const architecture = `-arch=${process.env.CUDA_ARCH ?? 'native'}`;
  const inputs = readdirSync(join(ROOT, 'examples')).map((name) => statSync(join(ROOT, 'examples', name)).mtimeMs);
  const isBuilt = (name) =>
    statSync(join(BUILD_FOLDER, name), { throwIfNoEntry: false })?.mtimeMs > Math.max(...inputs);
  const build = (name) =>
    promisify(execFile)(
      'nvcc',
      [...(BUILDS[name].join().includes('-gencode') ? [] : [architecture]), ...BUILDS[name], '-o', name],
      { cwd: BUILD_FOLDER },
    );
  await Promise.all(names.filter((name) => !isBuilt(name)).map(build));
}

/** The folder of each OpenCL loader here. NVIDIA's has no layers. */
export function openClLoaders() {
  const folders = { 'ocl-icd': `/usr/lib/${machine()}-linux-gnu`, "NVIDIA's loader": '/usr/local/cuda/lib64' };
  return Object.fromEntries(Object.entries(folders).filter(([, folder]) => existsSync(join(folder, 'libOpenCL.so.1'))));
}

/** The variables that give a program NVIDIA's OpenCL, which containers leave unregistered. */
export function nvidiaOpenCl(loaderFolder) {
  const vendors = join(BUILD_FOLDER, 'vendors/');
  mkdirSync(vendors, { recursive: true });
  writeFileSync(join(vendors, 'nvidia.icd'), 'libnvidia-opencl.so.1\n');
  const libraryPath = [loaderFolder, process.env.LD_LIBRARY_PATH].filter(Boolean).join(':');
  return { OCL_ICD_VENDORS: vendors, PLATFORM: 'NVIDIA', LD_LIBRARY_PATH: libraryPath };
}
