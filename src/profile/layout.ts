/** Where things are inside a profile's folder. No name from a manifest is ever used as a path. */

import { join } from 'node:path';
import { digestOf } from '../base/digest.ts';
import type { TableName } from './tables.ts';

export const layout = {
  manifest: (profile: string): string => join(profile, 'manifest.json'),
  spools: (profile: string): string => join(profile, 'spool'),
  part: (profile: string, table: TableName, part: number): string =>
    join(profile, 'tables', table, `part-${String(part).padStart(5, '0')}.parquet`),
  derived: (profile: string): string => join(profile, 'derived'),
  derivedFileName: /^[\w.-]+-[\da-f]{24}\.(bin|parquet|partial)$/,
  codeFolder: (profile: string): string => join(profile, 'code'),
  code: (profile: string, module: string): string => join(profile, 'code', `${digestOf(module)}.json.gz`),
  disassembly: (profile: string, module: string, symbol: string): string =>
    join(profile, 'code', `${digestOf(`${module}\n${symbol}`)}.sass`),
  source: (profile: string, path: string): string => join(profile, 'sources', `${digestOf(path)}.txt`),
};
