/** Finds the PTX from which a kernel was made, in whatever the program gave the driver. */

import { maxBy } from '../../base/collections.ts';
import { HotwarpError } from '../../base/errors.ts';
import { inMemory } from '../../binary/byte-source.ts';
import { Elf } from '../../binary/elf.ts';
import { FAT_BINARY_MAGIC, fatBinariesIn, type Image, runsOn } from '../../binary/fat-binary.ts';
import { Cubin } from '../../gpu/code/cubin.ts';
import { ptxTarget } from '../../gpu/ptx/facts.ts';
import { linesFromDirectives, linesFromMachineCode, type PtxLines } from '../../gpu/ptx/lines.ts';
import { type PtxModule, parsePtx } from '../../gpu/ptx/syntax.ts';

export interface FoundPtx {
  module: PtxModule;
  lines: PtxLines;
}

export interface WantedKernel {
  symbol: string;
  /** The virtual architecture of the code that runs: 90 for compute_90. Other PTX may be other code. */
  architecture: number;
  /** The GPU's architecture: 90 for sm_90. */
  gpu: number;
}

/** Options that change results and leave no trace in the PTX. */
const CHANGES_ROUNDING = /(^| )(-g|--device-debug|(-O|--opt-level)[ =]?0|--?fmad[ =]false)( |$)/;
const FUSIBLE = /\bmul(\.ftz)?\.b?f\d+/;

function defines(text: string, symbol: string): boolean {
  return [...text.matchAll(/\.entry\s+([\w$%]+)/g)].some(([, name]) => name === symbol);
}

function inText(bytes: Uint8Array, symbol: string): { text: string; kernelPtx: FoundPtx } | undefined {
  const [text] = new TextDecoder().decode(bytes).split('\0', 1);
  if (!ptxTarget(text) || !defines(text, symbol)) return undefined;
  const module = parsePtx(text);
  return { text, kernelPtx: { module, lines: linesFromDirectives(module) } };
}

/** A cubin with line information keeps its PTX. */
function inCubin(bytes: Uint8Array, symbol: string): ReturnType<typeof inText> {
  const text = new Elf(bytes).sections
    .filter(({ name }) => name.startsWith('.nv_debug_ptx_txt'))
    .map((section) => new TextDecoder().decode(section.bytes).replaceAll('\0', '\n'))
    .find((ptx) => defines(ptx, symbol));
  if (text === undefined) return undefined;
  return { text, kernelPtx: { module: parsePtx(text), lines: linesFromMachineCode(new Cubin(bytes, String), symbol) } };
}

function partsOf(image: Buffer, { architecture, gpu }: WantedKernel): { ptx?: Uint8Array; cubin?: Uint8Array } {
  if (image.toString('latin1', 0, 4) === '\x7fELF') return { cubin: image };
  if (!image.subarray(0, FAT_BINARY_MAGIC.length).equals(FAT_BINARY_MAGIC)) return { ptx: image };
  const [images = []] = fatBinariesIn(inMemory(image));
  const best = (isWanted: (candidate: Image) => boolean): Image | undefined =>
    maxBy(
      images.filter((candidate) => runsOn(candidate, gpu) && isWanted(candidate)),
      (candidate) => 2 * candidate.architecture + candidate.suffix.length,
    );
  const cubin = best(({ kind }) => kind === 'cubin');
  const ptx = best(
    (candidate) =>
      candidate.kind === 'ptx' &&
      candidate.architecture === architecture &&
      candidate.suffix === (cubin ?? candidate).suffix,
  );
  return { ptx: ptx?.read(), cubin: cubin?.read() };
}

export function findPtx(image: Buffer, kernel: WantedKernel): FoundPtx {
  const { ptx, cubin } = partsOf(image, kernel);
  const { text, kernelPtx } = (ptx && inText(ptx, kernel.symbol)) ?? (cubin && inCubin(cubin, kernel.symbol)) ?? {};
  if (!text || !kernelPtx) throw new HotwarpError('the program holds no PTX for this GPU. Compile with -lineinfo');
  const options = (cubin && new Cubin(cubin, String).notes.compilerOptions) ?? '';
  if (/^[ \t]*\.target.*\bdebug\b/m.test(text) || (CHANGES_ROUNDING.test(options) && FUSIBLE.test(text)))
    throw new HotwarpError(
      'an optimised copy could round otherwise. Compile with -lineinfo, without -G, and without -O0 or -fmad=false for ptxas',
    );
  return kernelPtx;
}
