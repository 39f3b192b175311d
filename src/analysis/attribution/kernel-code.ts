/** Finds each kernel's code, and the samples that belong to it. */

import { getOrCreate, groupBy, sumOf, Tally, unique } from '../../base/collections.ts';
import type { Place } from '../../base/format.ts';
import type { CompiledFile } from '../../binary/dwarf-lines.ts';
import type { CodeModule, CodeSection } from '../../gpu/code/module.ts';
import type { SassMetricRow } from '../../gpu/sass-metrics.ts';
import type { KernelIdentity } from '../kernels/summaries.ts';
import { reachableSections } from './program.ts';
import type { SampleSum } from './samples.ts';
import { timeOfSections } from './time-weights.ts';

export interface KernelCode {
  module: CodeModule;
  /** The kernel's own section comes first. `fraction` is the kernel's part of a section's samples. */
  sections: { code: CodeSection; samples: SampleSum[]; fraction: number; sassMetrics: SassMetricRow[] }[];
  /** Where this is PTX: the machine code that the kernel runs without probes, if that was recorded. */
  compiled?: KernelCode;
}

/** Whether the code has any PC samples or SASS metrics. */
export function isMeasured({ sections }: KernelCode): boolean {
  return sections.some(({ samples, sassMetrics }) => samples.length + sassMetrics.length > 0);
}

function codeInModule(
  module: CodeModule,
  kernels: Map<string, KernelIdentity[]>,
  samples: SampleSum[],
  sassMetrics: SassMetricRow[],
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
  const metricsByKernel = groupBy(sassMetrics, ({ name }) => name);
  const fractions = shareSections(launched, (section) => cycles.get(section) ?? 0);
  return launched.map(({ name, sections }, index) => [
    name,
    {
      module,
      sections: sections.map((code) => ({
        code,
        samples: samplesOf(code),
        fraction: fractions[index].get(code) ?? 1,
        sassMetrics: (metricsByKernel.get(name) ?? []).filter(({ symbol }) => symbol === code.symbol),
      })),
    },
  ]);
}

/** Each kernel's compilations, by its name. One that was never sampled is left out when another was. */
export function findKernelCode(
  modules: CodeModule[],
  kernels: KernelIdentity[],
  samples: SampleSum[],
  sassMetrics: SassMetricRow[] = [],
): Map<string, KernelCode[]> {
  const metricsByModule = groupBy(sassMetrics, ({ module }) => module);
  const kernelsBySymbol = groupBy(kernels, ({ symbol }) => symbol);
  const samplesByModule = groupBy(samples, ({ module }) => module);
  const codeByKernel = new Map<string, KernelCode[]>();
  for (const module of modules) {
    for (const [name, code] of codeInModule(
      module,
      kernelsBySymbol,
      samplesByModule.get(module.id) ?? [],
      metricsByModule.get(module.id) ?? [],
    ))
      getOrCreate(codeByKernel, name, () => []).push(code);
  }
  for (const [name, variants] of codeByKernel) {
    const sampled = variants.filter(isMeasured);
    for (const compilation of sampled)
      if (compilation.sections[0].code.isPtx)
        compilation.compiled = variants.find(({ sections }) => !sections[0].code.isPtx);
    codeByKernel.set(name, sampled.length > 0 ? sampled : variants.slice(0, 1));
  }
  return codeByKernel;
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

export interface SectionUser<Section> {
  /** What the kernel's samples should add up to, in any unit. */
  schedulerNs: number;
  sections: Section[];
}

const FITTING_ROUNDS = 30;

/**
 * With -rdc or -G, kernels share one copy of a function, and its samples do not say who called. This shares them out by
 * iterative proportional fitting: kernels split each section by their weights, and each weight is then scaled by how
 * far the kernel's total is from its measured time. It returns each kernel's fraction of each of its sections.
 */
export function shareSections<Section>(
  kernels: SectionUser<Section>[],
  cyclesOf: (section: Section) => number,
): Map<Section, number>[] {
  const users = new Tally<Section>();
  for (const { sections } of kernels) for (const section of sections) users.add(section, 1);
  const isShared = (section: Section): boolean => (users.get(section) ?? 0) > 1 && cyclesOf(section) > 0;
  const sharing = kernels.filter(({ sections }) => sections.some(isShared));
  const allCycles = sumOf(new Set(sharing.flatMap(({ sections }) => sections)), cyclesOf);
  const cyclesPerNs = allCycles / (sumOf(sharing, ({ schedulerNs }) => schedulerNs) || 1);
  const targetCycles = kernels.map(({ schedulerNs, sections }) => {
    const ownCycles = sumOf(sections, (section) => (isShared(section) ? 0 : cyclesOf(section)));
    return Math.max(schedulerNs * cyclesPerNs - ownCycles, schedulerNs * cyclesPerNs * 0.01, 1);
  });

  let weights = targetCycles;
  let fractions: Map<Section, number>[] = [];
  for (let round = 0; round < (sharing.length > 0 ? FITTING_ROUNDS : 1); round++) {
    const totals = new Tally<Section>();
    for (const [index, { sections }] of kernels.entries())
      for (const section of sections) totals.add(section, weights[index]);
    fractions = kernels.map(
      ({ sections }, index) =>
        new Map(sections.map((section) => [section, weights[index] / (totals.get(section) ?? 1)])),
    );
    weights = fractions.map((kernelFractions, index) => {
      const assignedCycles = sumOf(kernelFractions, ([section, fraction]) =>
        isShared(section) ? fraction * cyclesOf(section) : 0,
      );
      return assignedCycles > 0 ? (weights[index] * targetCycles[index]) / assignedCycles : weights[index];
    });
  }
  return fractions;
}
