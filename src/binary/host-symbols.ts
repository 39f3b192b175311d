/** Names and lines for addresses in the host's executables and libraries. */

import { execFile } from 'node:child_process';
import { statSync } from 'node:fs';
import type { HostBuild } from '../model/build.ts';
import { FileSource } from './byte-source.ts';
import { Elf, type ElfSection } from './elf.ts';
import { hostBuildOf } from './host-build.ts';

export interface HostLocation {
  symbol?: string;
  file?: string;
  line?: number;
}

export interface HostObject {
  path: string;
  buildId: string;
  /** Whether it ran on this host. A spool from elsewhere could name any file, and must know its build id. */
  isLocal: boolean;
}

const SYMBOL_BYTES = 24;
const [FUNCTION, INDIRECT_FUNCTION] = [2, 10];
const LONGEST_SYMBOL = 2048;
const BUILD_ID_OFFSET = 16;
const ADDR2LINE_LIMITS = { timeout: 20_000, maxBuffer: 256 * 2 ** 20 };

/** A framework's library has half a million symbols, so only the names of those that hold an address are read. */
function symbolsAt(file: FileSource, table: ElfSection, names: ElfSection, sorted: number[]): Map<number, string> {
  const found = new Map<number, string>();
  const view = new DataView(table.bytes.buffer, table.bytes.byteOffset, table.bytes.length);
  for (let at = 0; at + SYMBOL_BYTES <= view.byteLength; at += SYMBOL_BYTES) {
    const type = view.getUint8(at + 4) & 15;
    if (type !== FUNCTION && type !== INDIRECT_FUNCTION) continue;
    const start = view.getUint32(at + 8, true) + view.getUint32(at + 12, true) * 2 ** 32;
    const end = start + view.getUint32(at + 16, true);
    let low = 0;
    let high = sorted.length;
    while (low < high) {
      const middle = (low + high) >> 1;
      if (sorted[middle] < start) low = middle + 1;
      else high = middle;
    }
    if (!(sorted[low] < end)) continue;
    const bytes = file.read(names.offset + view.getUint32(at, true), LONGEST_SYMBOL);
    const name = bytes.toString('latin1', 0, bytes.includes(0) ? bytes.indexOf(0) : undefined).replace(/@.*/, '');
    // Of several names for one function, the shortest tends to be the public one.
    for (; sorted[low] < end; low++)
      if (name.length < (found.get(sorted[low])?.length ?? Infinity)) found.set(sorted[low], name);
  }
  return found;
}

/** Undefined unless the file is still the one that ran. */
function readSymbols(
  { path, buildId, isLocal }: HostObject,
  addresses: number[],
): { symbols: Map<number, string>; hasLines: boolean } | undefined {
  let file: FileSource | undefined;
  try {
    if (!statSync(path).isFile()) return undefined;
    file = new FileSource(path);
    const elf = new Elf(file);
    const ownId = Buffer.from(elf.section('.note.gnu.build-id')?.bytes.subarray(BUILD_ID_OFFSET) ?? []);
    const table = elf.section('.symtab') ?? elf.section('.dynsym');
    if (!table || !(buildId ? ownId.toString('hex') === buildId : isLocal)) return undefined;
    const sorted = addresses.toSorted((a, b) => a - b);
    return {
      symbols: symbolsAt(file, table, elf.sections[table.link], sorted),
      hasLines: elf.section('.debug_line') !== undefined,
    };
  } catch {
    return undefined;
  } finally {
    file?.close();
  }
}

/** For each address, its function and those that it is inlined into. Nothing where addr2line is not installed. */
async function readLines(path: string, addresses: number[]): Promise<HostLocation[][]> {
  const output = await new Promise<string>((resolve) => {
    // It would otherwise ask servers for the debug information of whatever a spool names.
    const options = { ...ADDR2LINE_LIMITS, env: { ...process.env, DEBUGINFOD_URLS: '' } };
    const child = execFile('addr2line', ['-afi', `--exe=${path}`], options, (failure, text) =>
      resolve(failure ? '' : text),
    );
    child.stdin?.on('error', () => undefined).end(addresses.map((address) => `${address.toString(16)}\n`).join(''));
  });
  const answers = output.split(/^0x[0-9a-f]+\n/m).slice(1);
  return answers.map((answer) =>
    [...answer.matchAll(/^(.*)\n(.*):(\d+|\?).*$/gm)].map(([, symbol, file, line]) => ({
      symbol: symbol === '??' ? undefined : symbol,
      ...(Number(line) > 0 ? { file, line: Number(line) } : {}),
    })),
  );
}

export function readHostBuild(path: string): HostBuild | undefined {
  const file = new FileSource(path);
  try {
    return hostBuildOf(path, new Elf(file));
  } catch {
    return undefined;
  } finally {
    file.close();
  }
}

/** Each address's locations, innermost first. Undefined if the object is gone or has been rebuilt. */
export async function locateAddresses(
  object: HostObject,
  addresses: number[],
  wantsLines: boolean,
): Promise<HostLocation[][] | undefined> {
  const found = readSymbols(object, addresses);
  if (!found) return undefined;
  const lines = wantsLines && found.hasLines ? await readLines(object.path, addresses) : [];
  return addresses.map((address, index) =>
    lines[index]?.[0]?.file ? lines[index] : [{ symbol: found.symbols.get(address) }],
  );
}
