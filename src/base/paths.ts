import { existsSync, mkdirSync } from 'node:fs';
import { dirname, isAbsolute, resolve } from 'node:path';

/** Whether text came from bytes that are not UTF-8. As a path it then names another file. */
export function isMisdecoded(text: string): boolean {
  return text.includes('\ufffd');
}

/** A working folder whose name is not UTF-8 is reached through /proc. Such a path holds only for this process. */
export function absolutePath(path: string): string {
  if (isAbsolute(path) || !isMisdecoded(process.cwd())) return resolve(path);
  return `/proc/${process.pid}/cwd/${path}`;
}

/** Node's recursive mkdir never returns where a folder exists and yet refuses with ENOENT, as /proc does. */
export function makeFolders(path: string, mode?: number): void {
  if (existsSync(path)) return;
  if (dirname(path) !== path) makeFolders(dirname(path), mode);
  try {
    mkdirSync(path, { mode });
  } catch (error) {
    if (!existsSync(path)) throw error;
  }
}
