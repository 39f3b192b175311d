import { ptxBuildOf } from '../../binary/ptx-facts.ts';
import type { Attribution } from '../../model/attribution.ts';
import type { KernelBuild } from '../../model/build.ts';
import { maxBy } from '../../model/collections.ts';
import type { MetricValue } from '../../model/kernel-figures.ts';
import type { DeviceInfo } from '../../model/manifest.ts';
import type { KernelReport } from '../../model/report.ts';
import { Origin, originOf } from '../../model/source-origin.ts';
import type { KernelSummary } from '../../model/summaries.ts';
import { baseName } from '../../model/units.ts';
import { attribute } from '../attribution/attribute.ts';
import type { SourceLookup } from '../attribution/inferred-callers.ts';
import { definitionOf, type KernelCode, sourceFilesOf } from '../attribution/kernel-code.ts';
import { buildOf } from '../build-facts.ts';
import {
  type Counters,
  clockHzOf,
  kernelOccupancy,
  memoryLevels,
  rooflineOf,
  settingOf,
  sharesOfPeak,
  smBalanceOf,
} from './kernel-figures.ts';
import { verdictOf } from './verdict.ts';

/** A kernel, with all that is known of its code. */
export interface AnalysedKernel {
  report: KernelReport;
  code: KernelCode[];
  attribution?: Attribution;
}

export interface KernelInputs {
  shortName: string;
  code: KernelCode[];
  device?: DeviceInfo;
  counters: Counters;
  metrics?: MetricValue[];
  sourceOf: SourceLookup;
}

const LAUNCH_NS = 2000;

function libraryOf(code: KernelCode[]): string | undefined {
  const loadedBy = maxBy(code, ({ sections }) => sections[0].samples.length)?.module.loadedBy;
  return loadedBy && originOf(loadedBy) !== Origin.user ? baseName(loadedBy) : undefined;
}

function buildOfCode({ module, sections }: KernelCode, lineInfo: boolean): KernelBuild | undefined {
  const all = sections.map(({ code }) => code);
  if (all[0].isPtx) return { ...ptxBuildOf(all.flatMap(({ assembly }) => assembly).join('\n'), false), lineInfo };
  return all[0].assembly ? undefined : buildOf(module, all);
}

function codeFigures(code: KernelCode[], attribution: Attribution, sourceOf: SourceLookup): Partial<KernelReport> {
  const lineInfo = sourceFilesOf(code).length > 0;
  const { samples, stalls, functions, lines, causes, counts, instructionMix, preciseMaths, basis } = attribution;
  for (const line of lines) line.text = sourceOf(line.file)[line.line - 1]?.trim();
  // Compilers that run inside a library, as Triton's does, load the user's own code.
  const library = lineInfo ? undefined : libraryOf(code);
  return {
    lineInfo,
    definedAt: definitionOf(code[0].module.files, code[0].sections[0].code),
    library,
    build: library ? undefined : buildOfCode(code[0].compiled ?? code[0], lineInfo),
    ...(stalls.length > 0 && {
      ...(basis === 'samples' ? { samples, stalls } : { sharesFromCounts: true }),
      functions,
      ...(lineInfo ? { lines } : { instructions: attribution.hotInstructions }),
      causes,
      preciseMaths,
      counts,
      instructionMix,
    }),
  };
}

/** Patched code runs many times slower, so what the counts predict is nearer the truth. */
function estimatedTimes(
  summary: KernelSummary,
  cycles: number,
  device: DeviceInfo | undefined,
): Partial<KernelSummary> {
  const meanNs = Math.round(Math.min(summary.meanNs ?? Infinity, LAUNCH_NS + (cycles / clockHzOf(device)) * 1e9));
  return { timing: 'estimated', meanNs, totalNs: meanNs * summary.launches };
}

export function analyseKernel(summary: KernelSummary, inputs: KernelInputs): AnalysedKernel {
  const { shortName, code, device, counters, metrics, sourceOf } = inputs;
  const { name, ...figures } = summary;
  const [occupancy, shares] = [kernelOccupancy(summary, device, counters), sharesOfPeak(counters)];
  const attribution =
    code.length > 0 ? attribute(name, code, settingOf(summary, device, occupancy, shares), sourceOf) : undefined;
  const report: KernelReport = {
    name,
    shortName,
    ...figures,
    ...(summary.timing === 'disturbed' &&
      attribution?.modelledCycles &&
      estimatedTimes(summary, attribution.modelledCycles, device)),
    ...(attribution && codeFigures(code, attribution, sourceOf)),
    occupancy,
    sharesOfPeak: shares,
    memoryLevels: memoryLevels(counters, attribution),
    roofline: rooflineOf(counters, attribution, device),
    smBalance: smBalanceOf(counters),
    metrics,
  };
  const verdict = verdictOf(report, device);
  return { report: Object.assign(report, { bound: verdict?.bound, verdict }), code, attribution };
}
