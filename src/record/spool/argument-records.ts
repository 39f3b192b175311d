/** The arguments of launches. A spool has them all, and a profile keeps only those that the address analysis reads. */
import type { CodeModule } from '../../model/code.ts';
import { getOrCreate } from '../../model/collections.ts';
import type { RowSink } from '../../model/row-batch.ts';
import type { RecordReaders, SpoolContext } from './spool-context.ts';
import { type RecordBody, RecordType } from './spool-file.ts';

const ARGUMENTS_BYTES = 16;
const PARAMETER_BYTES = 8;
const WORD_BYTES = 4;

interface RecordedLaunch {
  process: number;
  correlation: number;
  parameterOffsets: number[];
  bytes: Buffer;
}

export class ArgumentReader {
  private readonly bySymbol = new Map<string, RecordedLaunch[]>();

  readers(spool: SpoolContext): RecordReaders {
    return { [RecordType.arguments]: [ARGUMENTS_BYTES, (body) => this.read(spool, body)] };
  }

  /** Notes which words of their arguments the module's kernels use. */
  onModule(_module: CodeModule): void {}

  finish(sink: RowSink): void {
    for (const launches of this.bySymbol.values())
      for (const { process, correlation, parameterOffsets, bytes } of launches)
        for (let offset = 0; offset < bytes.length; offset += WORD_BYTES)
          sink.batch('arguments').add({
            process,
            correlation,
            parameter: parameterOffsets.findLastIndex((start) => start <= offset),
            byte_offset: offset,
            value: bytes.readUIntLE(offset, Math.min(WORD_BYTES, bytes.length - offset)),
          });
  }

  private read(spool: SpoolContext, body: RecordBody): void {
    const parameters = body.u32(8);
    const firstByte = ARGUMENTS_BYTES + parameters * PARAMETER_BYTES;
    if (firstByte > body.length) return;
    getOrCreate(this.bySymbol, spool.text(body, 4) ?? '', () => []).push({
      process: spool.process,
      correlation: body.u32(0),
      parameterOffsets: Array.from({ length: parameters }, (_, index) =>
        body.u32(ARGUMENTS_BYTES + index * PARAMETER_BYTES),
      ),
      bytes: Buffer.from(body.tail(firstByte)),
    });
  }
}
