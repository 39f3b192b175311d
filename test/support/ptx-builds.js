// Device code for the tests of --instrument. Compiling takes most of their time, so what is built is kept.

import { execFileSync } from 'node:child_process';
import { createHash } from 'node:crypto';
import { mkdirSync, readdirSync, readFileSync, writeFileSync } from 'node:fs';
import { dirname, join } from 'node:path';
import { buildOnce } from '../../dist/base/cache.js';
import { findCudaTool, findProgram } from '../../dist/base/search-paths.js';
import { findPtx } from '../../dist/record/instrument/find-ptx.js';
import { rewriteKernel } from '../../dist/record/instrument/rewrite.js';
import { ROOT } from './examples.js';
import { nvcc, TOOLS } from './tools.js';

const BUILDS = join(TOOLS, 'ptx');
export const PROBED_KERNELS = 'test/programs/probed_kernels.cu';

/** PoCL brings one. */
export const clang = ['', ...Array.from({ length: 12 }, (_, index) => `-${index + 14}`)]
  .map((suffix) => findProgram(`clang${suffix}`, process.env))
  .find(Boolean);
if (!clang && process.env.CI) throw new Error('CI needs clang.');

/** Resolves to a folder that `build` has filled. */
async function kept(inputs, build) {
  const folder = join(BUILDS, createHash('sha256').update(JSON.stringify(inputs)).digest('hex').slice(0, 16));
  mkdirSync(BUILDS, { recursive: true });
  await buildOnce(folder, async (scratch) => build(scratch));
  return folder;
}

/** Resolves to the paths of a source file's `ptx`, `cubin` and `fatbin`. */
export async function deviceCode(source, ...flags) {
  const path = join(ROOT, source);
  const command = ['-O3', '-lineinfo', '-arch=sm_90', '-fatbin', '--keep', ...flags, path];
  const folder = await kept([nvcc, command, readFileSync(path, 'utf8')], (cwd) => execFileSync(nvcc, command, { cwd }));
  const made = (kind) => readdirSync(folder).find((name) => name.endsWith(`.${kind}`));
  return Object.fromEntries(['ptx', 'cubin', 'fatbin'].map((kind) => [kind, join(folder, made(kind))]));
}

/** Resolves to the path of zoo.cl as PTX, with its text named as NVIDIA's compiler names it. */
export async function openClZoo(size) {
  const [source, builtIns] = ['examples/zoo.cl', 'test/programs/opencl_builtins.h'].map((path) => join(ROOT, path));
  const flags = '-target nvptx64-nvidia-nvcl -march=sm_80 -O3 -cl-no-stdinc -nogpulib -gline-directives-only -S -o -';
  const command = [...flags.split(' '), `-DN=${size}`, '-include', builtIns, source];
  const folder = await kept(
    [clang, command, readFileSync(source, 'utf8'), readFileSync(builtIns, 'utf8')],
    (scratch) => {
      const text = execFileSync(clang, command, { encoding: 'utf8' });
      writeFileSync(join(scratch, 'zoo.ptx'), text.replace(/(\.file\s+1 ).*/, '$1"/somewhere/<kernel>"'));
    },
  );
  return join(folder, 'zoo.ptx');
}

/** Resolves to the cubin's path, or fails with what ptxas said. */
export async function assembled(ptx) {
  const ptxas = findCudaTool('ptxas', { PATH: dirname(nvcc) });
  const folder = await kept([ptxas, ptx], (cwd) => {
    writeFileSync(join(cwd, 'code.ptx'), ptx);
    execFileSync(ptxas, ['-arch=sm_90a', 'code.ptx', '-o', 'code.cubin'], { cwd, stdio: 'pipe' });
  });
  return join(folder, 'code.cubin');
}

export function kernelsIn(ptx) {
  return [...String(ptx).matchAll(/\.entry\s+([\w$]+)/g)].map(([, symbol]) => symbol);
}

export function rewritten(image, symbol, launch = {}) {
  const found = findPtx(Buffer.from(image), { symbol, architecture: 90, gpu: 90, ...launch });
  return rewriteKernel(found, { api: 'cuda', symbol, blockThreads: 256, ...launch });
}
