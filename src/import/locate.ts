/** Works out what a path holds, and converts whatever is not yet a finished profile. */

import { createWriteStream, existsSync, readdirSync, statSync } from 'node:fs';
import { basename, join } from 'node:path';
import { pipeline } from 'node:stream/promises';
import { sumOf } from '../base/collections.ts';
import { HotwarpError } from '../base/errors.ts';
import { layout } from '../profile/layout.ts';
import { readManifest } from '../profile/manifest-file.ts';
import type { SourceRoots } from '../profile/source-files.ts';
import { ProfileWriter } from '../profile/writer.ts';
import { canImport, importFiles } from './importers.ts';
import { InputFile } from './input-file.ts';
import { definitionsIn, ringsIn } from './ring/ring-folder.ts';
import { assembleRings } from './ring/stored-rings.ts';
import { convertSpools } from './spool/convert.ts';
import { wasRecordedHere } from './spool/facts.ts';
import { type RunFile, readRunFile } from './spool/run-file.ts';
import { SPOOL_MAGIC } from './spool/spool-file.ts';
import { spoolsIn } from './spool/spool-folder.ts';

export type Input =
  | { profile: string }
  | { spools: string[]; run?: RunFile }
  | { rings: string[]; run?: RunFile }
  | { foreign: string[] };

const DEEPEST_FOLDER = 3;
const MOST_FOLDERS = 1024;

async function isSpool(path: string): Promise<boolean> {
  for await (const chunk of new InputFile(path).bytes())
    return chunk.toString('latin1', 0, SPOOL_MAGIC.length) === SPOOL_MAGIC;
  return false;
}

async function isRing(folder: string): Promise<boolean> {
  const definitions = definitionsIn(folder);
  return statSync(definitions, { throwIfNoEntry: false })?.isFile() === true && isSpool(definitions);
}

/** A spool is read at chosen offsets, so a gzipped one is unpacked first. */
async function unpackedSpools(paths: string[], newFolder: () => string): Promise<string[]> {
  const unpacked: string[] = [];
  for (const path of paths) {
    const file = new InputFile(path);
    if (await file.isGzipped()) {
      const copy = join(newFolder(), basename(path, '.gz'));
      await pipeline(file.bytes(), createWriteStream(copy));
      unpacked.push(copy);
    } else unpacked.push(path);
  }
  return unpacked;
}

function spoolsOrPackedIn(folder: string): string[] {
  const plain = spoolsIn(folder);
  const packed = readdirSync(folder).filter((name) => name.endsWith('.spool.gz'));
  const onlyPacked = packed.map((name) => join(folder, name)).filter((path) => !plain.includes(path.slice(0, -3)));
  return [...plain, ...onlyPacked.sort()];
}

/** A ring stays in a finished profile if it was asked for, or if its process outlived the command. */
function ringProfileIn(folder: string, rings: string[], run?: RunFile): Input[] {
  if (!existsSync(layout.manifest(folder))) return [{ rings, run }];
  if (!run) return [{ profile: folder }, { rings }];
  return readManifest(folder).notices.some(({ code }) => code === 'still-running')
    ? [{ rings, run }]
    : [{ profile: folder }];
}

function profileIn(folder: string): Input[] {
  const spoolFolder = layout.spools(folder);
  const spools = existsSync(spoolFolder) ? spoolsOrPackedIn(spoolFolder) : undefined;
  const run = readRunFile(spoolFolder);
  const rings = spools ? ringsIn(spoolFolder) : [];
  if (rings.length > 0) return ringProfileIn(folder, rings, run);
  if (!existsSync(layout.manifest(folder))) return spools ? [{ spools, run }] : [];
  if (!spools?.length) return [{ profile: folder }];
  const { spoolBytes = Infinity } = readManifest(folder);
  const bytes = sumOf(spools, (path) => statSync(path).size);
  if (run || bytes === spoolBytes) return bytes > spoolBytes ? [{ spools, run }] : [{ profile: folder }];
  // Without the run file, the converted spools have gone, and these are of processes that outlived the command.
  return [{ profile: folder }, { spools }];
}

function inputsIn(folder: string): Input[] {
  const itself = profileIn(folder);
  if (itself.length > 0) return itself;
  const inner = readdirSync(folder)
    .sort()
    .map((name) => join(folder, name))
    .flatMap((path) => (statSync(path, { throwIfNoEntry: false })?.isDirectory() ? profileIn(path) : []));
  const [spools, rings, run] = [spoolsOrPackedIn(folder), ringsIn(folder), readRunFile(folder)];
  return [...inner, ...(spools.length > 0 ? [{ spools, run }] : []), ...(rings.length > 0 ? [{ rings, run }] : [])];
}

/** The files of other profilers in a folder or, where it has none, in the folders below, as JAX leaves them. */
async function foreignFilesIn(folder: string, depth = 0): Promise<string[]> {
  const files: string[] = [];
  const inner: string[] = [];
  for (const name of readdirSync(folder).sort()) {
    const path = join(folder, name);
    const status = name.startsWith('.') ? undefined : statSync(path, { throwIfNoEntry: false });
    if (status?.isDirectory()) inner.push(path);
    else if (status?.isFile() && (await canImport(path))) files.push(path);
  }
  for (const path of files.length === 0 && depth < DEEPEST_FOLDER ? inner.slice(0, MOST_FOLDERS) : [])
    files.push(...(await foreignFilesIn(path, depth + 1)));
  return files;
}

export async function locate(paths: readonly string[]): Promise<Input[]> {
  const inputs: Input[] = [];
  const spools: string[] = [];
  const rings: string[] = [];
  const foreign: string[] = [];
  for (const path of paths) {
    const status = statSync(path, { throwIfNoEntry: false });
    if (!status) throw new HotwarpError(`${path} does not exist. To record a profile: hotwarp ./app`);
    if (status.isFile()) {
      ((await isSpool(path)) ? spools : foreign).push(path);
      continue;
    }
    if (!status.isDirectory())
      throw new HotwarpError(`${path} is a pipe or a device. Save what it gives to a file first.`);
    if (await isRing(path)) {
      rings.push(path);
      continue;
    }
    const ours = inputsIn(path);
    const others = ours.length > 0 ? [] : await foreignFilesIn(path);
    if (ours.length + others.length === 0)
      throw new HotwarpError(`${path} is not a hotwarp profile, and holds no profiles or spools.`);
    inputs.push(...ours);
    foreign.push(...others);
  }
  if (spools.length > 0) inputs.push({ spools });
  if (rings.length > 0) inputs.push({ rings });
  if (foreign.length > 0) inputs.push({ foreign });
  return inputs;
}

async function spoolsOf(input: Input, newFolder: () => string): Promise<string[]> {
  if (!('rings' in input)) return 'spools' in input ? unpackedSpools(input.spools, newFolder) : [];
  const spools = assembleRings(input.rings, newFolder());
  if (spools.length === 0) throw new HotwarpError(`${input.rings[0]} has no records.`);
  return spools;
}

/** Returns the folder of a finished profile. Spools are only read, since a program may still be writing them. */
export async function ensureProfile(
  input: Input,
  newFolder: () => string,
  sourceRoots: SourceRoots,
  onProgress?: (message: string) => void,
): Promise<string> {
  if ('profile' in input) return input.profile;
  const folder = newFolder();
  const spools = await spoolsOf(input, newFolder);
  const isLocal = !('foreign' in input) && spools.every(wasRecordedHere);
  const writer = await ProfileWriter.open(folder, isLocal ? sourceRoots.trustingPaths() : sourceRoots);
  try {
    await writer.finish(
      await ('foreign' in input
        ? importFiles(input.foreign, writer, onProgress)
        : convertSpools(spools, input.run, writer, 'rings' in input ? input.rings : input.spools)),
    );
  } finally {
    writer.close();
  }
  return folder;
}
