/** A file as people really have it: perhaps gzipped, perhaps UTF-16, perhaps cut off. */

import { createReadStream, statSync } from 'node:fs';
import { stripVTControlCharacters } from 'node:util';
import { constants, createGunzip } from 'node:zlib';
import { HotwarpError, messageOf } from '../base/errors.ts';
import { formatBytes } from '../base/format.ts';
import { LIMITS } from '../base/limits.ts';

export interface Line {
  text: string;
  number: number;
  /** The file ends before this line does. */
  isUnfinished: boolean;
}

const CHUNK_BYTES = 256 * 1024;
/** Enough to get past a program's own output above a table. */
const HEAD_BYTES = 4 * 2 ** 20;

function encodingOf(start: Buffer): string {
  if (start[0] === 0xff && start[1] === 0xfe) return 'utf-16le';
  if (start[0] === 0xfe && start[1] === 0xff) return 'utf-16be';
  // Without a byte order mark, UTF-16 shows in the zero that each ASCII character has beside it.
  const hasZerosFrom = (first: number): boolean =>
    [0, 2, 4, 6].every((step) => start[first + step] === 0 && start[1 - first + step] > 0);
  if (hasZerosFrom(1)) return 'utf-16le';
  return hasZerosFrom(0) ? 'utf-16be' : 'utf-8';
}

export class InputFile {
  readonly size: number;
  isCompressed = false;
  /** Why decompression stopped early, if it did. */
  damage?: string;
  /** How far the latest pass has come, from 0 to 1. */
  progress = 0;

  constructor(readonly path: string) {
    this.size = statSync(path).size;
  }

  async isGzipped(): Promise<boolean> {
    const [magic] = await createReadStream(this.path, { end: 1 }).toArray();
    return magic?.[0] === 0x1f && magic[1] === 0x8b;
  }

  async *bytes(): AsyncGenerator<Buffer> {
    this.isCompressed = await this.isGzipped();
    const file = createReadStream(this.path, { highWaterMark: CHUNK_BYTES });
    // Flushing, and not finishing, hands over all that a cut-off stream holds.
    const unzipped = this.isCompressed
      ? file.pipe(createGunzip({ chunkSize: CHUNK_BYTES, finishFlush: constants.Z_SYNC_FLUSH }))
      : undefined;
    file.on('error', (error) => unzipped?.destroy(error));
    let length = 0;
    try {
      for await (const chunk of unzipped ?? file) {
        this.progress = file.bytesRead / this.size;
        length += chunk.length;
        if (length > Math.max(LIMITS.freelyUnpackedBytes, LIMITS.packingRatio * file.bytesRead))
          throw new HotwarpError(
            `It unpacks to over ${LIMITS.packingRatio} times its size, which no profile does. If you trust it, unpack it with gunzip`,
          );
        yield chunk;
      }
      if (unzipped && !(await this.hasTrailerFor(length))) this.damage = 'it is cut off';
    } catch (error) {
      if (!unzipped || error instanceof HotwarpError || (error as NodeJS.ErrnoException).syscall) throw error;
      this.damage = messageOf(error);
    } finally {
      file.destroy();
    }
  }

  /** gzip ends with the length of what it holds, or of its last member. */
  private async hasTrailerFor(unpackedBytes: number): Promise<boolean> {
    const trailer = Buffer.concat(await createReadStream(this.path, { start: Math.max(0, this.size - 4) }).toArray());
    return trailer.length >= 4 && trailer.readUInt32LE() <= unpackedBytes;
  }

  /** The content as UTF-8 with no byte order mark. */
  async *utf8(): AsyncGenerator<Buffer> {
    let decoder: InstanceType<typeof TextDecoder> | undefined;
    for await (const chunk of this.bytes()) {
      const isFirst = decoder === undefined;
      decoder ??= new TextDecoder(encodingOf(chunk));
      if (decoder.encoding !== 'utf-8') yield Buffer.from(decoder.decode(chunk, { stream: true }));
      else yield isFirst && chunk.toString('hex', 0, 3) === 'efbbbf' ? chunk.subarray(3) : chunk;
    }
  }

  async head(): Promise<string> {
    const chunks: Buffer[] = [];
    for await (const chunk of this.utf8()) {
      chunks.push(chunk);
      if (chunks.length * CHUNK_BYTES >= HEAD_BYTES) break;
    }
    return withoutColours(withPlainSpaces(Buffer.concat(chunks).toString())).replace(/\r\n?/g, '\n');
  }

  /** Lines come in batches, since awaiting each would be most of the cost. node:readline has no limit on a line's length. */
  async *lines(): AsyncGenerator<Line[]> {
    const decoder = new TextDecoder();
    let rest = '';
    let lineCount = 0;
    let endsInReturn = false;
    for await (const chunk of this.utf8()) {
      const text = withPlainSpaces(decoder.decode(chunk, { stream: true }));
      // A long line is not searched again for each of its chunks.
      const continuesLine = !endsInReturn && !/[\r\n]/.test(text);
      endsInReturn = text === '' ? endsInReturn : text.endsWith('\r');
      const texts = continuesLine ? [rest + text] : (rest + text).split(/(?<!\r)\r*\n|\r(?=[^\r\n])/);
      rest = texts.pop() ?? '';
      if (rest.length > LIMITS.lineBytes)
        throw new HotwarpError(
          `Line ${lineCount + texts.length + 1} is longer than the limit of ${formatBytes(LIMITS.lineBytes)}`,
        );
      if (lineCount > Math.max(LIMITS.freelyUnpackedLines, this.progress * this.size))
        throw new HotwarpError(
          'It unpacks to more lines than it has bytes, which no profile does. If you trust it, unpack it with gunzip',
        );
      yield texts.map((line, index) => ({
        text: withoutColours(line),
        number: lineCount + index + 1,
        isUnfinished: false,
      }));
      lineCount += texts.length;
    }
    if (rest)
      yield [
        {
          text: withoutColours(rest).replace(/(?<!\r)\r+$/, ''),
          number: lineCount + 1,
          isUnfinished: !rest.endsWith('\r'),
        },
      ];
  }
}

/** Text that has been through a web page or a spreadsheet has no-break spaces and their like, and zero-width ones. */
function withPlainSpaces(text: string): string {
  return text.replace(/[\u00a0\u2000-\u200a\u202f\u205f\u3000]/g, ' ').replace(/[\u200b\u2060\ufeff]/g, '');
}

/** Logs copied from a terminal or a CI job have colour codes. */
function withoutColours(text: string): string {
  return text.includes('\x1b') ? stripVTControlCharacters(text) : text;
}
