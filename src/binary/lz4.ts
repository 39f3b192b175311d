import { HotwarpError } from '../base/errors.ts';
import { Cursor } from './cursor.ts';

const SHORTEST_MATCH = 4;
/** No block unpacks to more, so a damaged size cannot cause a huge allocation. */
const MOST_BYTES_PER_BYTE = 256;

/**
 * Unpacks one raw LZ4 block, as fat binaries hold them. The package lz4js returns garbage for a damaged one, with no error.
 *
 *   token | more literal length | literals | match distance (2 bytes) | more match length | token | ...
 *
 * The token's two nibbles are the two lengths. One of 15 goes on in further bytes, up to the first that is not 255.
 */
export function decompressLz4(block: Uint8Array, size: number): Uint8Array {
  const input = new Cursor(block, 'Compressed code');
  const output = new Uint8Array(Math.min(size, block.length * MOST_BYTES_PER_BYTE));
  const lengthFrom = (nibble: number): number => {
    if (nibble < 15) return nibble;
    let length = nibble;
    let more: number;
    do {
      more = input.u8();
      length += more;
    } while (more === 255);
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
    const matchEnd = Math.min(size, filled + lengthFrom(token & 15) + SHORTEST_MATCH);
    // A match may overlap its own output, so it is copied byte by byte.
    for (; filled < matchEnd; filled++) output[filled] = output[filled - distance];
  }
  return output.subarray(0, filled);
}
