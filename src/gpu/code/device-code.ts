/** Finds the device code in whatever file holds it. */

import { HotwarpError } from '../../base/errors.ts';
import type { ByteSource } from '../../binary/byte-source.ts';
import { Elf } from '../../binary/elf.ts';
import { FAT_BINARY_MAGIC, fatBinariesIn, type Image } from '../../binary/fat-binary.ts';
import { ptxTarget } from '../ptx/facts.ts';
import { Cubin } from './cubin.ts';

const CUDA_MACHINE = 190;
const FAT_SECTIONS = ['.nv_fatbin', '__nv_relfatbin'];
const HEAD_BYTES = 8192;

export interface DeviceCode {
  /** The images of each source file. */
  units: Iterable<Image[]>;
  /** The executable, library or object around them. */
  host?: Elf;
}

function inElf(source: ByteSource): DeviceCode {
  const elf = new Elf(source);
  const read = (): Uint8Array => source.read(0, source.size);
  if (elf.machine === CUDA_MACHINE)
    return { units: [[{ kind: 'cubin', architecture: new Cubin(read(), String).architecture, suffix: '', read }]] };
  const section = FAT_SECTIONS.map((name) => elf.section(name)).find(Boolean);
  return { host: elf, units: section ? fatBinariesIn(source, section.offset, section.offset + section.size) : [] };
}

export function deviceCodeIn(source: ByteSource): DeviceCode {
  const head = Buffer.from(source.read(0, HEAD_BYTES));
  const text = head.toString('latin1');
  if (text.startsWith('\x7fELF')) return inElf(source);
  // Static libraries and Windows programs are searched from end to end.
  if (head.subarray(0, FAT_BINARY_MAGIC.length).equals(FAT_BINARY_MAGIC) || /^(!<arch>\n|MZ)/.test(text))
    return { units: fatBinariesIn(source) };
  const target = ptxTarget(text);
  if (target) return { units: [[{ kind: 'ptx', ...target, read: () => source.read(0, source.size) }]] };
  throw new HotwarpError(source.size === 0 ? 'It is empty' : 'It is no executable, library, fat binary, cubin or PTX');
}
