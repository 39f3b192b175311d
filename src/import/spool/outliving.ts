/** Processes of a run that go on after its command has ended. */
import { existsSync, readdirSync, readFileSync, realpathSync } from 'node:fs';
import { hostname } from 'node:os';
import { basename } from 'node:path';
import { Setting } from '../../base/settings.generated.ts';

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

function liveWriterOf(spoolOrRing: string): number | undefined {
  const [, host, pid] = /^(.*)-(\d+)-\d+\.(?:spool|ring)$/.exec(basename(spoolOrRing)) ?? [];
  return host === hostname() && procFileContains(pid, 'maps', '/libhotwarp.so') ? Number(pid) : undefined;
}

export function isRecording(spoolOrRing: string): boolean {
  return liveWriterOf(spoolOrRing) !== undefined;
}

/** The processes of this host whose collector is writing into the folder. */
export function recordingProcesses(spoolFolder: string): number[] {
  return (existsSync(spoolFolder) ? readdirSync(spoolFolder) : []).flatMap((name) => liveWriterOf(name) ?? []);
}

/** The processes that would record into the folder if they came to use a GPU. It looks at every process of the host. */
export function inheritingProcesses(spoolFolder: string): number[] {
  const variable = Buffer.concat([Buffer.from(`${Setting.spool}=`), spoolVariableOf(spoolFolder), Buffer.alloc(1)]);
  const pids = readdirSync('/proc').filter((name) => /^\d+$/.test(name));
  return pids.filter((pid) => procFileContains(pid, 'environ', variable)).map(Number);
}
