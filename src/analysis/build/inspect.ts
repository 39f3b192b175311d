/** How the kernels in a file were built. It needs no GPU, and no toolkit. */

import { statSync } from 'node:fs';
import { maxBy, unique } from '../../base/collections.ts';
import { HotwarpError } from '../../base/errors.ts';
import type { Place } from '../../base/format.ts';
import { FileSource } from '../../binary/byte-source.ts';
import { type Demangler, loadDemangler } from '../../binary/demangle.ts';
import { type Image, runsOn, targetOf } from '../../binary/fat-binary.ts';
import { type HostBuild, hostBuildOf } from '../../binary/host-build.ts';
import type { InspectedKernel, KernelBuild } from '../../gpu/code/build.ts';
import { Cubin } from '../../gpu/code/cubin.ts';
import { deviceCodeIn } from '../../gpu/code/device-code.ts';
import { ptxKernels } from '../../gpu/ptx/facts.ts';
import type { Finding } from '../advice/finding.ts';
import { advise, rankFindings } from '../advice/index.ts';
import { missingCodeFinding } from '../advice/no-code-for-gpu.ts';
import { definitionOf } from '../attribution/kernel-code.ts';
import { describeMiss, matchingKernels } from '../kernels/filter.ts';
import { shortNames } from '../kernels/names.ts';
import { buildOf } from './build-facts.ts';

export interface InspectOptions {
  /** A substring or /regex/ of a kernel's name or source file. */
  kernels?: string;
  /** The GPU to judge by: 90 for sm_90. Without it, each kernel's newest code is read. */
  architecture?: number;
  onProgress?: (message: string) => void;
}

interface FoundKernel {
  symbol: string;
  build: KernelBuild;
  files: string[];
  definedAt?: Place;
}

const PROGRESS_EVERY_MS = 5000;

function cubinKernels(bytes: Uint8Array, demangle: Demangler): FoundKernel[] {
  const cubin = new Cubin(bytes, demangle);
  const { notes, files } = cubin;
  return cubin.kernels.map((symbol) => {
    const reached = new Set([symbol]);
    const sections = [];
    for (const reachedSymbol of reached) {
      const section = cubin.section(reachedSymbol);
      if (section) sections.push(section);
      for (const call of section?.calls ?? []) reached.add(call.symbol);
    }
    const paths = unique(sections.flatMap(({ frames }) => frames.map(({ file }) => files[file]?.path)));
    return {
      symbol,
      build: buildOf(notes, sections),
      files: paths.filter(Boolean),
      definedAt: definitionOf(files, sections[0]),
    };
  });
}

/** What the driver would load: machine code that fits, else PTX. Libraries hold gigabytes, so the rest stays packed. */
function bestOf(images: Image[], architecture: number | undefined): Image | undefined {
  const preferenceOf = (image: Image): number => {
    const runs = architecture === undefined || runsOn(image, architecture);
    return (runs ? 2000 : 0) + (image.kind === 'cubin' ? 1000 : 0) + image.architecture;
  };
  return maxBy(images, preferenceOf);
}

async function inspectFile(file: FileSource, options: InspectOptions): Promise<Inspection> {
  const demangle = await loadDemangler();
  const { units, host: hostElf } = deviceCodeIn(file);
  const kernels: (FoundKernel & { images: Image[]; architectures: string[] })[] = [];
  let lastProgressMs = Date.now();
  for (const images of units) {
    const best = bestOf(images, options.architecture);
    if (!best) continue;
    const architectures = unique([best, ...images].map(targetOf));
    for (const image of images.filter((candidate) => targetOf(candidate) === targetOf(best)))
      for (const kernel of image.kind === 'ptx' ? ptxKernels(image.read()) : cubinKernels(image.read(), demangle))
        kernels.push({ ...kernel, images, architectures });
    if (Date.now() - lastProgressMs < PROGRESS_EVERY_MS) continue;
    options.onProgress?.(`${kernels.length} kernels so far`);
    lastProgressMs = Date.now();
  }
  if (kernels.length === 0)
    throw new HotwarpError(
      'It has no CUDA kernels. If it loads them from a library, inspect that. OpenCL builds show in a recording',
    );

  const names = shortNames(unique(kernels.map(({ symbol }) => demangle(symbol))));
  const all = kernels.map((kernel) => ({
    ...kernel,
    name: demangle(kernel.symbol),
    shortName: names.get(demangle(kernel.symbol)) ?? '',
    symbols: [kernel.symbol],
  }));
  const wanted = options.kernels === undefined ? undefined : matchingKernels(all, options.kernels);
  if (wanted?.size === 0) throw new HotwarpError(describeMiss(all, options.kernels ?? ''));
  const chosen = all.filter(({ name }) => wanted?.has(name) ?? true);
  const host = hostElf && hostBuildOf(file.path, hostElf);
  const reports = chosen.map(({ name, shortName, build, definedAt }) => ({
    name,
    shortName,
    build,
    definedAt,
    lineInfo: true,
    launches: 0,
    untimed: 0,
  }));
  const { findings } = advise({ kernels: reports, devices: [], hostBuilds: host ? [host] : [] });
  return {
    kernels: chosen.map(
      ({ name, shortName, symbol, architectures, build, files }): InspectedKernel => ({
        name,
        shortName,
        symbol,
        architectures,
        ...build,
        files,
      }),
    ),
    host,
    findings: rankFindings([...missingCodeFinding(chosen, options.architecture), ...findings]),
  };
}

export async function inspect(path: string, options: InspectOptions = {}): Promise<Inspection> {
  const status = statSync(path, { throwIfNoEntry: false });
  if (!status?.isFile())
    throw new HotwarpError(`Cannot inspect ${path}: ${status ? 'it is not a file' : 'it does not exist'}.`);
  const file = new FileSource(path);
  try {
    return await inspectFile(file, options);
  } catch (error) {
    throw error instanceof HotwarpError
      ? new HotwarpError(`Cannot inspect ${path}. ${error.message.replace(/\.$/, '')}.`)
      : error;
  } finally {
    file.close();
  }
}

/** The shape of `inspect --json`. */
export interface Inspection {
  kernels: InspectedKernel[];
  host?: HostBuild;
  findings: Finding[];
}
