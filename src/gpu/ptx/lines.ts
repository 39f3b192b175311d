/** Where in the source each PTX instruction comes from. */

import { getOrCreate, Tally } from '../../base/collections.ts';
import type { CompiledFile } from '../../binary/dwarf-lines.ts';
import type { Cubin } from '../code/cubin.ts';
import type { Frame, FrameIndex } from '../code/module.ts';
import type { PtxModule, Statement } from './syntax.ts';

/** A module's line table. The names of inlined functions in it are still mangled. */
export interface PtxLines {
  files: CompiledFile[];
  /** `frameOf` has an index into `frames`, or -1, for each instruction of the body. */
  of(symbol: string, body: Statement[]): { frames: Frame[]; frameOf: FrameIndex[] };
}

const FILE = /^\.file\s+(\d+)\s+"(.*?)"(?:\s+"(.*?)")?(?:\s*,\s*(\d+)\s*,\s*(\d+))?/;
const LOCATION =
  /^\.loc\s+((\d+)\s+(\d+)\s+\d+)(?:\s*,\s*function_name\s+([\w$.]+)(?:\s*\+\s*(\d+))?\s*,\s*inlined_at\s+(\d+\s+\d+\s+\d+))?/;

/** Reads the text at a label of the string section, which lists its bytes. */
function debugStrings({ declarations }: PtxModule): (label: string, offset: number) => string | undefined {
  const bytes: number[] = [];
  const starts = new Map([['.debug_str', 0]]);
  const section = declarations.find(({ text }) => /^\.section\s+\.debug_str\b/.test(text))?.text ?? '';
  for (const [, label, list] of section.matchAll(/(?<![\w$])([\w$]+):|\.b8\s+([\d, ]+)/g)) {
    if (label) starts.set(label, bytes.length);
    else for (const byte of list.split(',')) bytes.push(Number(byte));
  }
  const all = Buffer.from(bytes);
  return (label, offset) => {
    const start = (starts.get(label) ?? NaN) + offset;
    return start < all.length ? all.toString('utf8', start, all.indexOf(0, start)) : undefined;
  };
}

export function linesFromDirectives(module: PtxModule): PtxLines {
  const files: CompiledFile[] = [];
  const indices = new Map<string, number>();
  for (const { text } of module.declarations) {
    const [, number, first, name, modifiedS, bytes] = FILE.exec(text) ?? [];
    const path = name === undefined ? first : `${first}/${name}`;
    const file = { path, modifiedS: Number(modifiedS) || undefined, bytes: Number(bytes) || undefined };
    if (number) indices.set(number, files.push(file) - 1);
  }
  const stringAt = debugStrings(module);
  return {
    files,
    of(_, body) {
      const frames: Frame[] = [];
      const frameOf: number[] = [];
      const known = new Map<string, number>();
      const lastAt = new Map<string, number>();
      const add = (frame: Frame): FrameIndex => getOrCreate(known, JSON.stringify(frame), () => frames.push(frame) - 1);
      const frameAt = (position: string): Frame => {
        const [file, line] = position.split(/\s+/);
        return { file: indices.get(file) ?? -1, line: Number(line) };
      };
      const keyOf = (position: string): string => position.split(/\s+/).join();
      let current = -1;
      for (const { kind, text } of body) {
        if (kind === 'instruction') frameOf.push(current);
        const [, position, , line, label, offset = 0, callSite] = LOCATION.exec(text) ?? [];
        if (!position) continue;
        const caller = callSite ? (lastAt.get(keyOf(callSite)) ?? add(frameAt(callSite))) : undefined;
        const frame = add({ ...frameAt(position), inlined: label && stringAt(label, Number(offset)), caller });
        lastAt.set(keyOf(position), frame);
        // Line 0 is code that the compiler made up, which is best left with what precedes it.
        if (line !== '0') current = frame;
      }
      return { frames, frameOf };
    },
  };
}

/**
 * The PTX that a cubin keeps has blank lines in place of its `.loc`s. The instructions between two blanks share a
 * place, which is that of the machine code made from them.
 */
export function linesFromMachineCode(cubin: Cubin, kernel: string): PtxLines {
  return {
    files: cubin.files,
    of(symbol, body) {
      const { frames = [], frameOf = [], ptxLineOf = [] } = cubin.section(symbol) ?? cubin.section(kernel) ?? {};
      const runOfLine = new Map<number, Tally<number>>();
      let run = new Tally<number>();
      for (const { kind, lead, line } of body) {
        if (/\n\s*\n/.test(lead)) run = new Tally();
        if (kind === 'instruction') runOfLine.set(line, run);
      }
      for (const [index, line] of ptxLineOf.entries())
        if (frameOf[index] >= 0) runOfLine.get(line)?.add(frameOf[index], 1);
      // What left no machine code goes with the instruction before it, but after a label with the next.
      const filled: FrameIndex[] = [];
      let last: FrameIndex | undefined;
      let unplaced = 0;
      for (const { kind, line } of body) {
        if (kind === 'label') last = undefined;
        if (kind !== 'instruction') continue;
        last = runOfLine.get(line)?.largest() ?? last;
        filled.push(last ?? filled.at(-1) ?? -1);
        if (last === undefined) continue;
        filled.fill(last, unplaced);
        unplaced = filled.length;
      }
      return { frames, frameOf: filled };
    },
  };
}
