/** Compiles the collector on first use, since CUPTI's headers cannot ship with us. */

import { execFile } from 'node:child_process';
import { createHash } from 'node:crypto';
import { existsSync, readdirSync, readFileSync, rmSync, statSync, writeFileSync } from 'node:fs';
import { availableParallelism, machine } from 'node:os';
import { dirname, join } from 'node:path';
import { promisify } from 'node:util';
import { buildOnce, cacheFolder } from '../base/cache.ts';
import { groupBy } from '../base/collections.ts';
import { HotwarpError, messageOf } from '../base/errors.ts';
import { packageFile } from '../base/package-files.ts';
import { type Environment, findProgram, searchPathOf } from '../base/search-paths.ts';
import type { CuptiHeaders } from './cupti-search.ts';

export interface Collector {
  library: string;
  /** The little that goes into every process. */
  stub: string;
  /** Starts the program, and samples processes that have not used a GPU. */
  launcher: string;
  /** Poses as an OpenCL vendor, to get into loaders that have no layers. */
  openClShim: string;
  /** A small program that asks the CUDA driver what it has. */
  probe: string;
  /** One that asks CUPTI about a chip's counters. */
  metrics: string;
}

const SOURCES = packageFile('collector');
const COMPILERS = ['g++', 'c++', 'clang++'];
const COMPILE_FLAGS = ['-std=c++17', '-O2', '-fPIC', '-fvisibility=hidden', '-pthread', '-Wall', '-Wextra'];
/** Loaders may close us, but our threads and exit handlers stay. */
const LIBRARY_FLAGS = [
  '-shared',
  '-Wl,-z,nodelete',
  '-Wl,-z,defs',
  '-Wl,-soname,libhotwarp.so',
  `-Wl,--version-script=${join(SOURCES, 'exports.map')}`,
];
/** Programs from conda often bring an older C++ library than the compiler's. */
const STATIC_RUNTIME = ['-static-libstdc++', '-static-libgcc'];
const WITHOUT_CUPTI = 'cuda/without_cupti.cpp';
const PROGRAMS = ['probe', 'metrics'];
const SHIM = 'icd';
const STUB = 'preload';
const LAUNCHER = 'launcher';
const LAUNCHER_UNITS = [LAUNCHER, 'core', 'spool', 'host'];
/** Each library, symbol lookup and mapping of the stub's is paid for by every process. */
const STUB_FLAGS = ['-shared', '-Wl,--as-needed', '-Wl,-z,noseparate-code', '-Wl,-z,norelro'];

export function findCompiler(env: Environment): string | undefined {
  return (env.CXX ? [env.CXX, ...COMPILERS] : COMPILERS).map((name) => findProgram(name, env)).find(Boolean);
}

function sourceFiles(): string[] {
  const names = readdirSync(SOURCES, { recursive: true, encoding: 'utf8' });
  return names.filter((name) => statSync(join(SOURCES, name)).isFile()).sort();
}

function extraFlags(env: Environment): string[] {
  return (env.HOTWARP_CXXFLAGS ?? '').split(/\s+/).filter(Boolean);
}

/** Hosts that share a home folder may differ in their C library. */
function systemIdentity(): string {
  return machine() + (existsSync('/etc/os-release') ? readFileSync('/etc/os-release', 'utf8') : '');
}

function cacheKey(headers: CuptiHeaders | undefined, env: Environment): string {
  const hash = createHash('sha256').update(
    JSON.stringify([systemIdentity(), headers?.version, COMPILE_FLAGS, extraFlags(env)]),
  );
  for (const name of sourceFiles()) hash.update(name).update(readFileSync(join(SOURCES, name)));
  return hash.digest('hex').slice(0, 16);
}

async function compile(
  folder: string,
  headers: CuptiHeaders | undefined,
  compiler: string,
  env: Environment,
): Promise<void> {
  const run = async (...flags: string[]): Promise<void> => {
    await promisify(execFile)(compiler, [...COMPILE_FLAGS, ...extraFlags(env), ...flags], {
      cwd: folder,
      env: { ...env, PATH: searchPathOf(env) },
    });
  };
  const includes = [
    `-I${SOURCES}`,
    `-I${join(SOURCES, 'cuda/fallback-include')}`,
    ...(headers?.folders.flatMap((include) => ['-isystem', include]) ?? ['-DHOTWARP_WITHOUT_CUPTI']),
  ];
  const isWanted = (name: string): boolean => !name.startsWith('cuda/') || (name === WITHOUT_CUPTI) === !headers;
  // One unit for each folder: most of the time goes into parsing the same headers.
  const byFolder = groupBy(
    sourceFiles().filter((name) => name.endsWith('.cpp') && isWanted(name)),
    (name) => dirname(name).replaceAll('/', '-'),
  );
  const units = [...byFolder].sort((a, b) => a[1].length - b[1].length).map(([unit]) => unit);
  const objectOf = (unit: string): string => `${unit}.o`;
  const queue = [...units];
  const worker = async (): Promise<void> => {
    for (let unit = queue.pop(); unit; unit = queue.pop()) {
      writeFileSync(
        join(folder, `${unit}.cpp`),
        (byFolder.get(unit) ?? []).map((name) => `#include "${name}"\n`).join(''),
      );
      await run(...includes, '-c', `${unit}.cpp`, '-o', objectOf(unit));
    }
  };
  const outcomes = await Promise.allSettled(Array.from({ length: availableParallelism() }, worker));
  for (const outcome of outcomes) if (outcome.status === 'rejected') throw outcome.reason;

  // Some distributions package the static C++ library apart.
  const link = (...flags: string[]): Promise<void> =>
    run(...flags, ...STATIC_RUNTIME, '-ldl').catch(() => run(...flags, '-ldl'));
  await Promise.all([
    link(
      ...LIBRARY_FLAGS,
      ...units.filter((unit) => ![SHIM, STUB, LAUNCHER, ...PROGRAMS].includes(unit)).map(objectOf),
      '-o',
      'libhotwarp.so',
    ),
    link(...STUB_FLAGS, objectOf(STUB), '-o', 'libhotwarp-preload.so'),
    link(...LAUNCHER_UNITS.map(objectOf), '-o', LAUNCHER),
    ...PROGRAMS.map((program) => link(objectOf(program), '-o', program)),
  ]);
  await link('-shared', objectOf(SHIM), 'libhotwarp.so', '-Wl,-rpath,$ORIGIN', '-o', 'libhotwarp-icd.so');
  for (const unit of units) for (const name of [objectOf(unit), `${unit}.cpp`]) rmSync(join(folder, name));
}

export async function ensureCollector(
  headers: CuptiHeaders | undefined,
  env: Environment,
  onProgress?: (message: string) => void,
): Promise<Collector> {
  const folder = join(cacheFolder(env), `collector-${cacheKey(headers, env)}`);
  await buildOnce(folder, async (scratch) => {
    const compiler = findCompiler(env);
    if (!compiler) {
      throw new HotwarpError(
        'No C++ compiler was found, and the collector must be compiled once. Install g++ or clang++, or set CXX.',
      );
    }
    onProgress?.('Compiling the collector. This happens once.');
    await compile(scratch, headers, compiler, env).catch((error) => {
      const output = (error.stderr || messageOf(error)).trim().split('\n').slice(0, 12).join('\n');
      throw new HotwarpError(
        `${compiler} could not compile the collector, which needs C++17. Set CXX to another compiler.\n${output}`,
      );
    });
  });
  return {
    library: join(folder, 'libhotwarp.so'),
    stub: join(folder, 'libhotwarp-preload.so'),
    launcher: join(folder, LAUNCHER),
    openClShim: join(folder, 'libhotwarp-icd.so'),
    probe: join(folder, 'probe'),
    metrics: join(folder, 'metrics'),
  };
}
