/** A link in a stranger's profile could lead anywhere, and a pipe could keep us waiting for ever. */
import { lstatSync, readdirSync, readFileSync } from 'node:fs';
import { join } from 'node:path';
import { HotwarpError } from '../base/errors.ts';
import { formatBytes } from '../base/format.ts';
import { LIMITS } from '../base/limits.ts';

/** Tables are two deep. */
const DEEPEST_FOLDER = 4;

export function readPlainBytes(path: string): Buffer {
  const status = lstatSync(path);
  if (!status.isFile()) throw new Error('it is not a plain file');
  if (status.size > LIMITS.documentBytes)
    throw new Error(`it is over the limit of ${formatBytes(LIMITS.documentBytes)}`);
  return readFileSync(path);
}

export function readPlainFile(path: string): string {
  return new TextDecoder().decode(readPlainBytes(path));
}

/** The profile's own folder may be reached by a link, but nothing within it. */
export function refuseLinks(folder: string, depth = 0): void {
  for (const entry of readdirSync(folder, { withFileTypes: true })) {
    const path = join(folder, entry.name);
    // We read nothing else that a user keeps there.
    if (depth === 0 && !['tables', 'code', 'sources'].includes(entry.name)) continue;
    if (entry.isDirectory() && depth < DEEPEST_FOLDER) refuseLinks(path, depth + 1);
    else if (!entry.isFile())
      throw new HotwarpError(
        `${path} is not a plain file, and could lead outside the profile. If you trust its links, open a copy made with cp -rL.`,
      );
  }
}
