/** Finds each kernel's code, and the samples that belong to it. */

import { getOrCreate, groupBy, unique } from '../../base/collections.ts';
import type { Place } from '../../base/format.ts';
import type { CompiledFile } from '../../binary/dwarf-lines.ts';
import type { CodeModule, CodeSection } from '../../gpu/code/module.ts';
import type { SassMetricRow } from '../../gpu/sass-metrics.ts';
import type { KernelIdentity } from '../kernels/summaries.ts';
import { reachableSections } from './program.ts';
import type { SampleSum } from './samples.ts';
import { shareSections } from './shared-sections.ts';
import { timeOfSections } from './time-weights.ts';

export interface KernelCode {
  module: CodeModule;
  /** The kernel's own comes first. `fraction` is the kernel's part of the section's samples. */
  sections: { code: CodeSection; samples: SampleSum[]; fraction: number; counts: SassMetricRow[] }[];
  /** Where this is PTX: the machine code that the kernel runs without probes, if that was recorded. */
  compiled?: KernelCode;
}

function codeInModule(
  module: CodeModule,
  kernels: Map<string, KernelIdentity[]>,
  samples: SampleSum[],
  counts: SassMetricRow[],
): [string, KernelCode][] {
  const samplesBySymbol = groupBy(samples, ({ symbol }) => symbol);
  const samplesOf = ({ symbol }: CodeSection): SampleSum[] => samplesBySymbol.get(symbol) ?? [];
  const calledByName = new Set(module.sections.flatMap(({ calls }) => calls.map(({ symbol }) => symbol)));
  const indirectTargets = module.sections
    .filter(({ isKernel, symbol }) => !isKernel && !calledByName.has(symbol))
    .map(({ symbol }) => symbol);
  const launched = module.sections.flatMap((section) =>
    (kernels.get(section.symbol) ?? []).map((kernel) => ({
      ...kernel,
      sections: reachableSections(module, section, indirectTargets),
    })),
  );
  const isLinked = module.sections.some(({ isKernel }) => !isKernel);
  const cycles = timeOfSections(
    new Map(module.sections.map((section) => [section, isLinked ? samplesOf(section) : []])),
  );
  const countsByKernel = groupBy(counts, ({ name }) => name);
  const fractions = shareSections(launched, (section) => cycles.get(section) ?? 0);
  return launched.map(({ name, sections }, index) => [
    name,
    {
      module,
      sections: sections.map((code) => ({
        code,
        samples: samplesOf(code),
        fraction: fractions[index].get(code) ?? 1,
        counts: (countsByKernel.get(name) ?? []).filter(({ symbol }) => symbol === code.symbol),
      })),
    },
  ]);
}

/** By kernel name. A compiled copy that was never sampled is left out when another was. */
export function findKernelCode(
  modules: CodeModule[],
  kernels: KernelIdentity[],
  samples: SampleSum[],
  counts: SassMetricRow[] = [],
): Map<string, KernelCode[]> {
  const countsByModule = groupBy(counts, ({ module }) => module);
  const kernelsBySymbol = groupBy(kernels, ({ symbol }) => symbol);
  const samplesByModule = groupBy(samples, ({ module }) => module);
  const found = new Map<string, KernelCode[]>();
  for (const module of modules) {
    for (const [name, code] of codeInModule(
      module,
      kernelsBySymbol,
      samplesByModule.get(module.id) ?? [],
      countsByModule.get(module.id) ?? [],
    ))
      getOrCreate(found, name, () => []).push(code);
  }
  for (const [name, variants] of found) {
    const sampled = variants.filter(({ sections }) =>
      sections.some((section) => section.samples.length + section.counts.length > 0),
    );
    for (const own of sampled)
      if (own.sections[0].code.isPtx) own.compiled = variants.find(({ sections }) => !sections[0].code.isPtx);
    found.set(name, sampled.length > 0 ? sampled : variants.slice(0, 1));
  }
  return found;
}

export function sourceFilesOf(variants: KernelCode[]): string[] {
  const pathsOf = ({ module, sections }: KernelCode): string[] =>
    sections.flatMap(({ code }) => code.frames.map(({ file }) => module.files[file]?.path ?? ''));
  return unique(variants.flatMap(pathsOf)).filter(Boolean);
}

/** The line of the kernel's first instruction, which is its heading. */
export function definitionOf(files: CompiledFile[], { frames, frameOf }: CodeSection): Place | undefined {
  const heading = frameOf.map((index) => frames[index]).find((frame) => frame && frame.caller === undefined);
  const file = heading && files[heading.file]?.path;
  return file ? { file, line: heading.line } : undefined;
}
