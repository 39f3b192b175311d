/** The arguments of launches. A spool has them all, and a profile keeps only those that the address analysis reads. */

import { Program, reachableSections } from '../../analysis/attribution/program.ts';
import { type ArgumentUse, argumentUseOf } from '../../analysis/kernels/addresses/slice.ts';
import { getOrCreate, unique } from '../../base/collections.ts';
import type { CodeModule } from '../../gpu/code/module.ts';
import type { RowSink } from '../../profile/row-batch.ts';
import { Arguments, Parameter, RecordType } from './records.generated.ts';
import type { SpoolContext } from './spool-context.ts';
import type { RecordBody, RecordReaders } from './spool-file.ts';

const WORD_BYTES = 4;

interface RecordedLaunch {
  process: number;
  correlation: number;
  parameterOffsets: number[];
  bytes: Buffer;
}

export class ArgumentReader {
  private readonly bySymbol = new Map<string, RecordedLaunch[]>();
  /** What each kernel reads of its arguments, by symbol and then by module. */
  private readonly uses = new Map<string, Map<string, ArgumentUse>>();

  readers(spool: SpoolContext): RecordReaders {
    return { [RecordType.arguments]: (body) => this.read(spool, body) };
  }

  /** Notes which words of their arguments the module's kernels use. */
  onModule(module: CodeModule): void {
    for (const kernel of module.sections.filter(({ symbol }) => this.bySymbol.has(symbol))) {
      const byModule = getOrCreate(this.uses, kernel.symbol, () => new Map());
      getOrCreate(byModule, module.id, () => argumentUseOf(new Program(module, reachableSections(module, kernel, []))));
    }
  }

  finish(sink: RowSink): void {
    for (const [symbol, byModule] of this.uses) {
      const uses = [...byModule.values()];
      const words = new Set(uses.flatMap((use) => use.words));
      const arrays = unique(uses.flatMap((use) => use.arrays));
      for (const { process, correlation, parameterOffsets, bytes } of this.bySymbol.get(symbol) ?? []) {
        const parameterAt = (offset: number): number => parameterOffsets.findLastIndex((start) => start <= offset);
        const isIndexed = (offset: number): boolean =>
          arrays.some((first) => first <= offset && parameterAt(first) === parameterAt(offset));
        for (let offset = 0; offset < bytes.length; offset += WORD_BYTES) {
          if (!words.has(offset) && !isIndexed(offset)) continue;
          const value = bytes.readUIntLE(offset, Math.min(WORD_BYTES, bytes.length - offset));
          sink
            .batch('arguments')
            .add({ process, correlation, parameter: parameterAt(offset), byte_offset: offset, value });
        }
      }
    }
  }

  private read(spool: SpoolContext, body: RecordBody): void {
    const parameters = body.u32(Arguments.parameters);
    const firstByte = Arguments.SIZE + parameters * Parameter.SIZE;
    if (firstByte > body.length) return;
    getOrCreate(this.bySymbol, spool.text(body, Arguments.kernel) ?? '', () => []).push({
      process: spool.process,
      correlation: body.u32(Arguments.correlation),
      parameterOffsets: Array.from({ length: parameters }, (_, index) =>
        body.u32(Arguments.SIZE + index * Parameter.SIZE + Parameter.offset),
      ),
      bytes: Buffer.from(body.tail(firstByte)),
    });
  }
}
