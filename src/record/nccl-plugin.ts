/** Whether NCCL may be told to load the collector as its profiler plug-in, of which it takes only one. */

import { readFileSync } from 'node:fs';
import { homedir } from 'node:os';
import { basename, join } from 'node:path';
import type { Environment } from '../base/search-paths.ts';

function namesPlugin(file: string): boolean {
  try {
    return /^NCCL_PROFILER_PLUGIN=./m.test(readFileSync(file, 'utf8'));
  } catch {
    return false;
  }
}

/** Our variable would override NCCL's configuration files. The collector itself gives way to an installed plug-in. */
export function hasOwnNcclPlugin(env: Environment): boolean {
  const named = env.NCCL_PROFILER_PLUGIN;
  if (named) return !basename(named).startsWith('libhotwarp');
  return [env.NCCL_CONF_FILE || join(env.HOME || homedir(), '.nccl.conf'), '/etc/nccl.conf'].some(namesPlugin);
}
