/** Where CUDA's tools and libraries get installed. */
import { accessSync, constants, readdirSync, realpathSync, statSync } from 'node:fs';
import { homedir } from 'node:os';
import { delimiter, dirname, join } from 'node:path';
import { unique } from './collections.ts';
import { absolutePath } from './paths.ts';

export type Environment = Readonly<Record<string, string | undefined>>;

export function isExecutable(path: string): boolean {
  try {
    accessSync(path, constants.X_OK);
    return statSync(path).isFile();
  } catch {
    return false;
  }
}

export function pathList(value: string | undefined): string[] {
  return (value ?? '').split(delimiter).filter(Boolean);
}

/** With no PATH, the C library searches the system's folders. */
export function searchPathOf(env: Environment): string {
  return env.PATH ?? '/usr/bin:/bin';
}

export function findProgram(name: string, env: Environment): string | undefined {
  const candidates = name.includes('/') ? [name] : pathList(searchPathOf(env)).map((folder) => join(folder, name));
  return candidates.map(absolutePath).find(isExecutable);
}

/** Those of a folder's entries that match, newest version first. */
export function entriesMatching(folder: string, pattern: RegExp): string[] {
  try {
    const names = readdirSync(folder).filter((name) => pattern.test(name));
    const version = (name: string): string => name.replace(/\d+/g, (digits) => digits.padStart(8, '0'));
    return names.sort((a, b) => (version(a) < version(b) ? 1 : -1)).map((name) => join(folder, name));
  } catch {
    return [];
  }
}

function prefixOf(executable: string | undefined): string[] {
  return executable ? [dirname(dirname(executable))] : [];
}

/** A prefix, and the places inside its Python packages that hold parts of CUDA. */
export function withWheels(prefix: string): string[] {
  const packages = entriesMatching(join(prefix, 'lib'), /^python3/).flatMap((python) =>
    entriesMatching(python, /^(site|dist)-packages$/),
  );
  const wheels = packages.flatMap((folder) => entriesMatching(join(folder, 'nvidia'), /^(cu\d+|cuda_cupti)$/));
  return [...wheels, prefix, ...packages.map((folder) => join(folder, 'triton/backends/nvidia'))];
}

/** Folders laid out like a toolkit. The program's own environment comes first, since it may load from there later. */
export function cudaRoots(env: Environment, program?: string): string[] {
  const nvcc = findProgram('nvcc', env);
  const environments = [
    ...prefixOf(program ? findProgram(program, env) : undefined),
    env.VIRTUAL_ENV,
    env.CONDA_PREFIX,
  ];
  const toolkits = [
    env.CUDA_HOME,
    env.CUDA_PATH,
    env.CUDA_ROOT,
    ...prefixOf(nvcc ? realpathSync(nvcc) : undefined),
    '/usr/local/cuda',
    ...entriesMatching('/usr/local', /^cuda-\d/),
    '/opt/cuda',
  ];
  const others = [
    ...pathList(env.LD_LIBRARY_PATH).map(dirname),
    ...prefixOf(findProgram('python3', env)),
    join(homedir(), '.local'),
    '/usr/local',
    '/usr',
  ];
  return unique([...environments, ...toolkits, ...others].flatMap((prefix) => (prefix ? withWheels(prefix) : [])));
}

/** A tool of the toolkit. Its variable, such as HOTWARP_NVDISASM, overrides the search. */
export function findCudaTool(name: string, env: Environment): string | undefined {
  const chosen = env[`HOTWARP_${name.toUpperCase()}`];
  if (chosen !== undefined) return findProgram(chosen, env);
  const inRoots = (): string | undefined =>
    cudaRoots(env)
      .map((root) => join(root, 'bin', name))
      .find(isExecutable);
  return findProgram(name, env) ?? inRoots();
}
