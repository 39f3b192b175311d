/**
 * A folder of derived tables, inside a profile or in the cache.
 *
 *   values-KEY.bin     a map from each table's name to its gzipped value, in V8's serialisation
 *   NAME-KEY.parquet   a relation, whose digest is the value of that name
 *
 * KEY stands for the profile's content and for the code that derived the tables, so stale files are never found. Gzip's
 * checksum and the digests expose damage. Whatever cannot be read counts as missing, and is computed again.
 */

import { randomUUID } from 'node:crypto';
import {
  accessSync,
  closeSync,
  constants,
  existsSync,
  lstatSync,
  openSync,
  readdirSync,
  readFileSync,
  readSync,
  renameSync,
  rmSync,
  writeFileSync,
} from 'node:fs';
import { dirname, join } from 'node:path';
import { deserialize, serialize } from 'node:v8';
import { gunzipSync, gzipSync } from 'node:zlib';
import { cacheFolder } from '../../base/cache.ts';
import { once } from '../../base/collections.ts';
import { digestOf } from '../../base/digest.ts';
import { LIMITS } from '../../base/limits.ts';
import { packageFile } from '../../base/package-files.ts';
import { makeFolders } from '../../base/paths.ts';
import { layout } from '../layout.ts';
import type { StoredProfile } from '../merge.ts';
import { readPlainBytes } from '../plain-files.ts';
import { TABLE_NAMES } from '../tables.ts';
import { partsOf } from '../views.ts';

/** A Parquet file ends with the size and the range of each column, and a gzip file with its checksum. */
const FINGERPRINTED_TAIL_BYTES = 16_384;
const MOST_CACHED_PROFILES = 256;

/** The build writes this digest of the analyses' source. */
const codeDigest = once((): string => readFileSync(packageFile('dist/command/analysis-digest.txt'), 'utf8'));

/** Modification times would not survive a copy, and reading every byte would take seconds. */
function fingerprintOf(path: string): string {
  const status = lstatSync(path, { throwIfNoEntry: false });
  if (!status?.isFile()) return 'absent';
  const tail = Buffer.alloc(Math.min(status.size, FINGERPRINTED_TAIL_BYTES));
  const file = openSync(path, 'r');
  try {
    readSync(file, tail, 0, tail.length, status.size - tail.length);
  } finally {
    closeSync(file);
  }
  return `${status.size} ${digestOf(tail)}`;
}

export function keyOfProfile(profile: StoredProfile): string {
  const { folder, manifest } = profile;
  const files = [
    ...TABLE_NAMES.flatMap((table) => partsOf(profile, table)),
    ...manifest.modules.map((id) => layout.code(folder, id)),
    ...manifest.sources.map(({ path }) => layout.source(folder, path)),
  ];
  return digestOf(JSON.stringify([codeDigest(), manifest, files.map(fingerprintOf)]));
}

/** Derived tables only save time, so failing to read or write one is never an error. */
function attempt<Result>(action: () => Result): Result | undefined {
  try {
    return action();
  } catch {
    return undefined;
  }
}

function pruneCache(root: string): void {
  const entries = readdirSync(root).map((name) => join(root, name));
  const modifiedMs = new Map(entries.map((path) => [path, lstatSync(path).mtimeMs]));
  entries.sort((a, b) => Number(modifiedMs.get(b)) - Number(modifiedMs.get(a)));
  for (const path of entries.slice(MOST_CACHED_PROFILES)) rmSync(path, { recursive: true, force: true });
}

export class DerivedFolder {
  private readonly unsaved = new Map<string, Uint8Array>();
  private readonly saved = once((): Map<string, Uint8Array> => this.readValues());

  private constructor(
    private readonly path: string,
    private readonly key: string,
    private readonly isInCache: boolean,
  ) {}

  /** Absent for a profile that was written without one, which must stay as it is. */
  static inProfile(folder: string, key: string): DerivedFolder | undefined {
    const path = layout.derived(folder);
    return attempt(() => lstatSync(path).isDirectory()) ? new DerivedFolder(path, key, false) : undefined;
  }

  /** For one profile, or several that are opened as one. */
  static inCache(folders: string[], key: string): DerivedFolder | undefined {
    const root = attempt(() => join(cacheFolder(process.env), 'derived'));
    return root === undefined ? undefined : new DerivedFolder(join(root, digestOf(folders.join('\0'))), key, true);
  }

  get isWritable(): boolean {
    const isGranted = attempt(() => {
      accessSync(this.path, constants.W_OK);
      return true;
    });
    return this.isInCache || isGranted === true;
  }

  /** The serialised value. */
  read(name: string): Uint8Array | undefined {
    const packed = this.saved().get(name);
    return packed && attempt(() => gunzipSync(packed, { maxOutputLength: LIMITS.documentBytes }));
  }

  /** The path of a relation's file, if it is there and whole. */
  findRelation(name: string): string | undefined {
    const path = this.relationPath(name);
    const digest = this.read(name);
    const isWhole = digest && attempt(() => deserialize(digest) === digestOf(readPlainBytes(path)));
    return isWhole ? path : undefined;
  }

  /** It reaches the disk with `save`. */
  add(name: string, serialised: Uint8Array): void {
    this.unsaved.set(name, serialised);
  }

  async addRelation(name: string, writeTo: (path: string) => Promise<unknown>): Promise<void> {
    const partial = this.partialPath();
    try {
      this.make();
      await writeTo(partial);
      this.add(name, serialize(digestOf(readPlainBytes(partial))));
      renameSync(partial, this.relationPath(name));
    } catch {
      attempt(() => rmSync(partial, { force: true }));
    }
  }

  save(): void {
    if (this.unsaved.size === 0) return;
    const partial = this.partialPath();
    attempt(() => {
      this.make();
      // Another process may have added tables since this one read the file.
      const values = this.readValues();
      for (const [name, serialised] of this.unsaved) values.set(name, gzipSync(serialised, { level: 1 }));
      writeFileSync(partial, serialize(values), { flag: 'wx' });
      renameSync(partial, this.valuesPath);
      this.removeStale();
    });
    attempt(() => rmSync(partial, { force: true }));
    this.unsaved.clear();
  }

  private get valuesPath(): string {
    return join(this.path, `values-${this.key}.bin`);
  }

  private relationPath(name: string): string {
    return join(this.path, `${name}-${this.key}.parquet`);
  }

  private partialPath(): string {
    return join(this.path, `${randomUUID()}-${this.key}.partial`);
  }

  private readValues(): Map<string, Uint8Array> {
    const values: unknown = attempt(() => deserialize(readPlainBytes(this.valuesPath)));
    return values instanceof Map ? values : new Map();
  }

  /** A profile's own folder is never made again: the profile may have been removed or renamed. */
  private make(): void {
    if (!this.isInCache || existsSync(this.path)) return;
    makeFolders(this.path, 0o700);
    attempt(() => pruneCache(dirname(this.path)));
  }

  private removeStale(): void {
    const isStale = (name: string): boolean => layout.derivedFileName.test(name) && !name.includes(this.key);
    for (const name of readdirSync(this.path).filter(isStale)) rmSync(join(this.path, name), { force: true });
  }
}
