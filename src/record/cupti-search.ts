import { existsSync, readFileSync, realpathSync } from 'node:fs';
import { machine } from 'node:os';
import { join } from 'node:path';
import { maxBy } from '../base/collections.ts';
import { cudaRoots, type Environment, entriesMatching, pathList, withWheels } from '../base/search-paths.ts';

export interface CuptiHeaders {
  folders: string[];
  /** CUPTI_API_VERSION: 18 to 28 for CUDA 12, and 130000 for 13.0. */
  version: number;
}

export interface CuptiSearch {
  /** The libraries, best first. The collector still prefers one that the program has loaded. */
  libraries: string[];
  headers?: CuptiHeaders;
}

const CUPTI_12 = 18;
const TARGETS = [`targets/${machine()}-linux`, 'targets/sbsa-linux'];
const LIBRARY_FOLDERS = [
  'extras/CUPTI/lib64',
  'lib64',
  'lib',
  'lib/cupti',
  `lib/${machine()}-linux-gnu`,
  ...TARGETS.map((target) => `${target}/lib`),
  '.',
];
const INCLUDE_FOLDERS = ['extras/CUPTI/include', 'include', ...TARGETS.map((target) => `${target}/include`)];
/** CUDA 12's wheels and extras/CUPTI keep the driver's header elsewhere. */
const DRIVER_INCLUDE_FOLDERS = [...INCLUDE_FOLDERS, '../cuda_runtime/include', '../../include'];

function headersIn(root: string): CuptiHeaders[] {
  const folderWith = (folders: string[], header: string): string | undefined =>
    folders.map((folder) => join(root, folder)).find((folder) => existsSync(join(folder, header)));
  const cupti = folderWith(INCLUDE_FOLDERS, 'cupti_version.h');
  const driver = folderWith(DRIVER_INCLUDE_FOLDERS, 'cuda.h');
  if (!cupti || !driver) return [];
  const version = Number(
    /#define\s+CUPTI_API_VERSION\s+(\d+)/.exec(readFileSync(join(cupti, 'cupti_version.h'), 'utf8'))?.[1],
  );
  return version >= CUPTI_12 ? [{ folders: [cupti, driver], version }] : [];
}

/** Finds CUPTI in toolkits, pip wheels and conda environments, or only where HOTWARP_CUPTI says. */
export function findCupti(env: Environment, program?: string): CuptiSearch {
  const roots =
    env.HOTWARP_CUPTI === undefined ? cudaRoots(env, program) : pathList(env.HOTWARP_CUPTI).flatMap(withWheels);
  const libraries = new Map<string, string>();
  for (const folder of roots.flatMap((root) => LIBRARY_FOLDERS.map((inner) => join(root, inner)))) {
    for (const path of entriesMatching(folder, /^libcupti\.so\.1[2-9]$/))
      if (existsSync(path) && !libraries.has(realpathSync(path))) libraries.set(realpathSync(path), path);
  }
  return { libraries: [...libraries.values()], headers: maxBy(roots.flatMap(headersIn), ({ version }) => version) };
}
