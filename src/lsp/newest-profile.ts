/** Finds the profile that an editor should show. */
import { readdir, stat } from 'node:fs/promises';
import { join } from 'node:path';
import { maxBy } from '../base/collections.ts';
import { layout } from '../profile/layout.ts';

export interface FoundProfile {
  path: string;
  modifiedMs: number;
}

const DEEPEST_FOLDER = 3;
/** The search is repeated every few seconds, so it must stay cheap in a huge tree. */
const MOST_FOLDERS = 2000;
const SKIPPED_FOLDERS = /^(\.|node_modules$|site-packages$|__pycache__$|CMakeFiles$)/;

/** A recording gets its manifest when it is finished. */
async function finishedProfile(path: string): Promise<FoundProfile | undefined> {
  const status = await stat(layout.manifest(path)).catch(() => undefined);
  return status ? { path, modifiedMs: status.mtimeMs } : undefined;
}

/** Searches breadth first, so that the limit on folders cuts off the deepest. */
export async function newestProfile(roots: readonly string[]): Promise<FoundProfile | undefined> {
  const folders = roots.map((path) => ({ path, depth: 0 }));
  const profiles: FoundProfile[] = [];
  for (const { path, depth } of folders) {
    for (const entry of await readdir(path, { withFileTypes: true }).catch(() => [])) {
      const entryPath = join(path, entry.name);
      const profile = entry.name.endsWith('.hotwarp') ? await finishedProfile(entryPath) : undefined;
      if (profile) profiles.push(profile);
      else if (
        entry.isDirectory() &&
        depth < DEEPEST_FOLDER &&
        folders.length < MOST_FOLDERS &&
        !SKIPPED_FOLDERS.test(entry.name)
      )
        folders.push({ path: entryPath, depth: depth + 1 });
    }
  }
  return maxBy(profiles, ({ modifiedMs }) => modifiedMs);
}

/** A profile that the user named, in any format that opens. */
export async function namedProfile(path: string): Promise<FoundProfile | undefined> {
  const finished = await finishedProfile(path);
  if (finished) return finished;
  const status = await stat(path).catch(() => undefined);
  return status ? { path, modifiedMs: status.mtimeMs } : undefined;
}
