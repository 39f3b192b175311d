/** Finding the source files that code names, and telling whether they are still what was compiled. */

import { type Dirent, readdirSync, readFileSync, realpathSync, statSync } from 'node:fs';
import { basename, join } from 'node:path';
import { getOrCreate, maxBy } from '../base/collections.ts';
import { HotwarpError } from '../base/errors.ts';
import { LIMITS } from '../base/limits.ts';
import type { SourceInfo } from './manifest.ts';

export interface FoundSource {
  bytes: Uint8Array;
  state: 'current' | 'newer';
}

type Compiled = Omit<SourceInfo, 'state'>;

const MAX_SEARCHED_ENTRIES = 200_000;
/** A recording can name any path, so only what looks like source is read. The C++ library's headers have no suffix. */
const SOURCE_NAME =
  /\.(cu|cuh|cl|c|cc|cpp|cxx|h|hh|hpp|hxx|inl|inc|ipp|tpp|ptx|py|jl|rs|cuf|f|f\d\d|for)$|\/include\/.*\/\w+$/i;

function readAnyVersion(path: string, compiled: Compiled): FoundSource | undefined {
  try {
    const status = statSync(path);
    // A link's own name says nothing of what it leads to.
    if (!SOURCE_NAME.test(realpathSync(path)) || !status.isFile() || status.size > LIMITS.sourceBytes) return undefined;
    const isNewer =
      status.size !== (compiled.compiledBytes ?? status.size) ||
      Math.floor(status.mtimeMs / 1000) > (compiled.compiledModifiedS ?? Infinity);
    return { bytes: readFileSync(path), state: isNewer ? 'newer' : 'current' };
  } catch {
    return undefined;
  }
}

/** The file at a path that anyone may have named. Only who has seen it knows its size and the second it was saved. */
export function readSource(path: string, compiled: Compiled): FoundSource | undefined {
  try {
    const { size, mtimeMs } = statSync(path);
    const isSame = size === compiled.compiledBytes && Math.floor(mtimeMs / 1000) === compiled.compiledModifiedS;
    return isSame ? readAnyVersion(path, compiled) : undefined;
  } catch {
    return undefined;
  }
}

export function sharedTailLength(a: string, b: string): number {
  const [left, right] = [a, b].map((path) => path.split(/[\\/]/).reverse());
  const different = left.findIndex((part, index) => part !== right[index]);
  return different < 0 ? left.length : different;
}

/** Folders that the user names, to which source files have moved. */
export class SourceRoots {
  private pathsByName?: Map<string, string[]>;

  constructor(
    private readonly roots: readonly string[] = [],
    private readonly trustsPaths = false,
  ) {
    for (const root of roots) {
      if (!statSync(root, { throwIfNoEntry: false })?.isDirectory())
        throw new HotwarpError(`The source root ${root} is not a folder.`);
    }
  }

  get isEmpty(): boolean {
    return this.roots.length === 0;
  }

  /** For a recording made on this host: its files are read where it says that they are, even if they have changed. */
  trustingPaths(): SourceRoots {
    return new SourceRoots(this.roots, true);
  }

  /** Among the files with the same name, finds the one whose path ends most like the original, then one of the right size. */
  find(compiled: Compiled): FoundSource | undefined {
    const named = this.trustsPaths ? readAnyVersion(compiled.path, compiled) : undefined;
    if (named) return named;
    this.pathsByName ??= this.index();
    const isRightSize = (path: string): boolean => statSync(path).size === compiled.compiledBytes;
    const best = maxBy(
      this.pathsByName.get(basename(compiled.path)) ?? [],
      (path) => 2 * sharedTailLength(path, compiled.path) + Number(isRightSize(path)),
    );
    return best === undefined ? undefined : readAnyVersion(best, compiled);
  }

  private index(): Map<string, string[]> {
    const pathsByName = new Map<string, string[]>();
    const folders = [...this.roots];
    let seen = 0;
    for (const folder of folders) {
      if (seen > MAX_SEARCHED_ENTRIES) break;
      for (const entry of listOrNothing(folder)) {
        seen += 1;
        const path = join(folder, entry.name);
        if (entry.isFile()) getOrCreate(pathsByName, entry.name, () => []).push(path);
        else if (entry.isDirectory() && !/^(\.|node_modules$)/.test(entry.name)) folders.push(path);
      }
    }
    return pathsByName;
  }
}

function listOrNothing(folder: string): Dirent[] {
  try {
    return readdirSync(folder, { withFileTypes: true });
  } catch {
    return [];
  }
}

/** Splits a file as editors save it into lines, numbered as a compiler numbers them. */
export function sourceLines(bytes: Uint8Array): string[] {
  const encoding = bytes[0] === 0xff && bytes[1] === 0xfe ? 'utf-16le' : 'utf-8';
  let text: string;
  try {
    text = new TextDecoder(encoding, { fatal: true }).decode(bytes);
  } catch {
    text = Buffer.from(bytes).toString('latin1');
  }
  return text.split(/\r\n|\n|\r/);
}

export interface SourceText {
  path: string;
  state: SourceInfo['state'];
  lines: string[];
}
