/** Names and lines for addresses in the host's executables and libraries. */

import { execFile } from 'node:child_process';
import { FileSource } from './byte-source.ts';
import { Elf, type ElfSection, STT_FUNC } from './elf.ts';
import { type HostBuild, hostBuildOf } from './host-build.ts';

export interface HostLocation {
  symbol?: string;
  file?: string;
  line?: number;
}

export interface HostObject {
  path: string;
  buildId: string;
  /** Whether the object ran on this host. A spool from elsewhere could name any file, and must know its build id. */
  isLocal: boolean;
}

const SYMBOL_BYTES = 24;
const STT_GNU_IFUNC = 10;
const LONGEST_SYMBOL = 2048;
const BUILD_ID_OFFSET = 16;
const ADDR2LINE_LIMITS = { timeout: 20_000, maxBuffer: 256 * 2 ** 20 };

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

/** Undefined if the file cannot be read, or is not what it should be. */
function withFile<Result>(path: string, use: (file: FileSource) => Result): Result | undefined {
  let file: FileSource | undefined;
  try {
    file = new FileSource(path);
    return use(file);
  } catch {
    return undefined;
  } finally {
    file?.close();
  }
}

export function readHostBuild(path: string): HostBuild | undefined {
  return withFile(path, (file) => hostBuildOf(path, new Elf(file)));
}

/** The functions of one object. A framework's library has half a million, so names are read only when they are asked for. */
export class HostSymbols {
  private readonly starts: Float64Array;
  private readonly ends: Float64Array;
  private readonly nameOffsets: Uint32Array;

  private constructor(
    private readonly path: string,
    { bytes }: ElfSection,
    private readonly namesOffset: number,
    private readonly hasLines: boolean,
  ) {
    const view = new DataView(bytes.buffer, bytes.byteOffset, bytes.length);
    const count = Math.floor(bytes.length / SYMBOL_BYTES);
    this.starts = new Float64Array(count);
    this.ends = new Float64Array(count);
    this.nameOffsets = new Uint32Array(count);
    for (let symbol = 0, offset = 0; symbol < count; symbol++, offset += SYMBOL_BYTES) {
      const type = view.getUint8(offset + 4) & 15;
      if (type !== STT_FUNC && type !== STT_GNU_IFUNC) continue;
      this.starts[symbol] = view.getUint32(offset + 8, true) + view.getUint32(offset + 12, true) * 2 ** 32;
      this.ends[symbol] = this.starts[symbol] + view.getUint32(offset + 16, true);
      this.nameOffsets[symbol] = view.getUint32(offset, true);
    }
  }

  /** Undefined unless the file is still the one that ran. */
  static read({ path, buildId, isLocal }: HostObject): HostSymbols | undefined {
    return withFile(path, (file) => {
      const elf = new Elf(file);
      const fileBuildId = Buffer.from(elf.section('.note.gnu.build-id')?.bytes.subarray(BUILD_ID_OFFSET) ?? []);
      const table = elf.section('.symtab') ?? elf.section('.dynsym');
      if (!table || !(buildId ? fileBuildId.toString('hex') === buildId : isLocal)) return undefined;
      return new HostSymbols(path, table, elf.sections[table.link].offset, elf.section('.debug_line') !== undefined);
    });
  }

  /** Each address's locations, innermost first. Undefined if the object has gone meanwhile. */
  async locate(addresses: number[], wantsLines: boolean): Promise<HostLocation[][] | undefined> {
    const names = withFile(this.path, (file) =>
      this.namesAt(
        file,
        addresses.toSorted((a, b) => a - b),
      ),
    );
    if (!names) return undefined;
    const lines = wantsLines && this.hasLines ? await readLines(this.path, addresses) : [];
    return addresses.map((address, index) =>
      lines[index]?.[0]?.file ? lines[index] : [{ symbol: names.get(address) }],
    );
  }

  private namesAt(file: FileSource, sorted: number[]): Map<number, string> {
    const { starts, ends } = this;
    const names = new Map<number, string>();
    for (let symbol = 0; symbol < starts.length; symbol++) {
      let low = 0;
      let high = ends[symbol] > sorted[0] ? sorted.length : 0;
      if (high === 0) continue;
      while (low < high) {
        const middle = (low + high) >> 1;
        if (sorted[middle] < starts[symbol]) low = middle + 1;
        else high = middle;
      }
      if (low === sorted.length || sorted[low] >= ends[symbol]) continue;
      const bytes = file.read(this.namesOffset + this.nameOffsets[symbol], LONGEST_SYMBOL);
      const name = bytes.toString('latin1', 0, bytes.includes(0) ? bytes.indexOf(0) : undefined).replace(/@.*/, '');
      // Of several names for one function, the shortest tends to be the public one.
      for (; sorted[low] < ends[symbol]; low++)
        if (name.length < (names.get(sorted[low])?.length ?? Infinity)) names.set(sorted[low], name);
    }
    return names;
  }
}
