/**
 * The program that the collector runs for each launch that it wants probed. It gets the loaded code on standard input,
 * and answers with fields that each end in a NUL, as collector/backends/instrument/rewriter.h describes.
 */

import { createHash } from 'node:crypto';
import { existsSync, readdirSync, readFileSync, renameSync, statSync, writeFileSync } from 'node:fs';
import { dirname, join } from 'node:path';
import { fileURLToPath } from 'node:url';
import { parseKernelFilter } from '../../analysis/kernels/filter.ts';
import { cacheFolder } from '../../base/cache.ts';
import { messageOf } from '../../base/errors.ts';
import { makeFolders } from '../../base/paths.ts';
import { Setting } from '../../base/settings.generated.ts';
import type { GpuApi } from '../../gpu/device.ts';

const HERE = dirname(fileURLToPath(import.meta.url));

async function answerFor(image: Buffer, [api, symbol, architecture, gpu, blockThreads]: string[]): Promise<unknown[]> {
  // These are imported late, since a cached answer needs neither.
  const [{ findPtx }, { rewriteKernel }] = await Promise.all([import('./find-ptx.ts'), import('./rewrite.ts')]);
  try {
    const kernelPtx = findPtx(image, { symbol, architecture: Number(architecture), gpu: Number(gpu) });
    const probed = rewriteKernel(kernelPtx, { api: api as GpuApi, symbol, blockThreads: Number(blockThreads) });
    const { counters, copies, globals, constants, ptx, plan } = probed;
    return ['', counters, copies, globals.join(' '), constants.join(' '), ptx, JSON.stringify(plan)];
  } catch (error) {
    return [messageOf(error)];
  }
}

/** A part of the cache's key, which changes with the code that does the rewriting. */
function rewriterVersion(): unknown[] {
  return [HERE, join(HERE, '../../binary')].flatMap((folder) =>
    readdirSync(folder).map((name) => statSync(join(folder, name)).mtimeMs),
  );
}

async function cachedAnswer(image: Buffer, request: string[]): Promise<Buffer> {
  const key = createHash('sha256')
    .update(JSON.stringify([rewriterVersion(), request]))
    .update(image);
  const path = join(cacheFolder(process.env), 'probed', key.digest('hex').slice(0, 32));
  if (existsSync(path)) return readFileSync(path);
  const answer = Buffer.from((await answerFor(image, request)).map((field) => `${field}\0`).join(''));
  try {
    makeFolders(dirname(path));
    writeFileSync(`${path}.${process.pid}`, answer);
    renameSync(`${path}.${process.pid}`, path);
  } catch {
    // A full disk only costs the next run some time.
  }
  return answer;
}

/** For CUDA the collector has chosen already. */
function isChosen(image: Buffer, [api, symbol]: string[], filter: string | undefined): boolean {
  if (api === 'cuda' || !filter) return true;
  const files = [...image.toString().matchAll(/^[ \t]*\.file\s+\d+\s+"(.*)"/gm)].map(([, path]) => path);
  return [symbol, ...files].some(parseKernelFilter(filter));
}

const image = readFileSync(0);
const request = process.argv.slice(2);
writeFileSync(
  1,
  isChosen(image, request, process.env[Setting.filter]) ? await cachedAnswer(image, request) : 'unseen\0',
);
