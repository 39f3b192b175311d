import { HotwarpError } from '../base/errors.ts';
import { Cursor } from './cursor.ts';

const SHORTEST_MATCH = 4;
/** So a damaged size allocates no more than the block could fill. */
const MOST_BYTES_PER_BYTE = 256;

/** One raw LZ4 block, as fat binaries hold them. Packages for LZ4 want its frame format, or a native build. */
export function decompressLz4(block: Uint8Array, size: number): Uint8Array {
  const input = new Cursor(block, 'Compressed code');
  const output = new Uint8Array(Math.min(size, block.length * MOST_BYTES_PER_BYTE));
  const lengthFrom = (nibble: number): number => {
    let length = nibble;
    for (let more = nibble === 15 ? 255 : 0; more === 255; length += more) more = input.u8();
    return length;
  };
  let filled = 0;
  while (filled < size) {
    const token = input.u8();
    const literals = input.take(lengthFrom(token >> 4)).subarray(0, size - filled);
    output.set(literals, filled);
    filled += literals.length;
    if (filled === size || input.atEnd) break;
    const distance = input.u16();
    if (distance === 0 || distance > filled)
      throw new HotwarpError(`Compressed code is damaged at byte ${input.offset}`);
    for (const end = Math.min(size, filled + lengthFrom(token & 15) + SHORTEST_MATCH); filled < end; filled++)
      output[filled] = output[filled - distance];
  }
  return output.subarray(0, filled);
}
