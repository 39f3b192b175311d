/** Processes of a run that go on after its command has ended. */
import { existsSync, readdirSync, readFileSync, realpathSync } from 'node:fs';
import { hostname } from 'node:os';
import { basename } from 'node:path';
import { Setting } from '../../base/settings.generated.ts';
import { spoolsIn } from './spool-folder.ts';

export function procFileContains(pid: string | number, name: string, text: string | Buffer): boolean {
  try {
    return readFileSync(`/proc/${pid}/${name}`).includes(text);
  } catch {
    return false;
  }
}

/** The spool folder's real path, for the collector. It is bytes, since the folders above it may have any name. */
export function spoolVariableOf(spoolFolder: string): Buffer {
  return realpathSync.native(spoolFolder, 'buffer');
}

/** The processes of this host whose collector is writing into the folder. */
export function recordingProcesses(spoolFolder: string): number[] {
  return (existsSync(spoolFolder) ? spoolsIn(spoolFolder) : []).flatMap((path) => {
    const [, host, pid] = /^(.*)-(\d+)-\d+\.spool$/.exec(basename(path)) ?? [];
    return host === hostname() && procFileContains(pid, 'maps', '/libhotwarp.so') ? Number(pid) : [];
  });
}

/** The processes that would record into the folder if they came to use a GPU. It looks at every process of the host. */
export function inheritingProcesses(spoolFolder: string): number[] {
  const variable = Buffer.concat([Buffer.from(`${Setting.spool}=`), spoolVariableOf(spoolFolder), Buffer.alloc(1)]);
  const pids = readdirSync('/proc').filter((name) => /^\d+$/.test(name));
  return pids.filter((pid) => procFileContains(pid, 'environ', variable)).map(Number);
}
