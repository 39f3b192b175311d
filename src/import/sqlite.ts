/** Opens a SQLite file, and hands it to the reader of its schema. */

import { createWriteStream, mkdtempSync, rmSync } from 'node:fs';
import { tmpdir } from 'node:os';
import { join } from 'node:path';
import { pipeline } from 'node:stream/promises';
import { HotwarpError, messageOf } from '../base/errors.ts';
import type { Importer } from './importer.ts';
import { readNsysDatabase } from './nsys/database.ts';
import { readNvprofDatabase } from './nvprof/database.ts';
import { Tables } from './sqlite-tables.ts';
import type { Trace } from './trace.ts';

export async function readDatabase(path: string, trace: Trace): Promise<string> {
  let tables: Tables | undefined;
  try {
    tables = await Tables.open(path, trace);
    if (tables.has('StringIds')) return await readNsysDatabase(tables, trace);
    if (tables.has('StringTable')) return await readNvprofDatabase(tables, trace);
    throw new HotwarpError('It is a SQLite database, but not one of nvprof or Nsight Systems');
  } catch (error) {
    if (
      error instanceof HotwarpError ||
      !/malformed|not a database|corrupt|sqlite/i.test(`${messageOf(error)} ${(error as { code?: string }).code}`)
    )
      throw error;
    throw new HotwarpError(`The database is damaged or cut off (${messageOf(error)})`);
  } finally {
    tables?.close();
  }
}

export async function inScratchFolder<Result>(use: (folder: string) => Promise<Result>): Promise<Result> {
  const folder = mkdtempSync(join(tmpdir(), 'hotwarp-import-'));
  return use(folder).finally(() => rmSync(folder, { recursive: true, force: true }));
}

export const sqliteDatabase: Importer = {
  detect: (head) => head.startsWith('SQLite format 3\0'),
  read: ({ file }, trace) =>
    file.isCompressed
      ? inScratchFolder(async (folder) => {
          await pipeline(file.bytes(), createWriteStream(join(folder, 'database')));
          return readDatabase(join(folder, 'database'), trace);
        })
      : readDatabase(file.path, trace),
};
