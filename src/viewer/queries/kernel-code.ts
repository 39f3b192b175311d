/** Gathers all that the source view shows of one kernel. */

import { addDisassembly } from '../../analysis/attribution/disassembly.ts';
import { programSourceOf } from '../../analysis/build/programs.ts';
import type { AnalysedKernel } from '../../analysis/kernels/kernel-report.ts';
import { unique } from '../../base/collections.ts';
import type { ProfileStore } from '../../profile/store.ts';
import type { KernelCode } from '../protocol/queries.ts';

const OPENCL_PROGRAM = 'program.cl';

async function openClSource(store: ProfileStore, name: string): Promise<Partial<KernelCode>> {
  const text = await programSourceOf(store, name);
  if (text === undefined) return {};
  const lines = text.split(/\r?\n/);
  const line =
    lines.findIndex((text) =>
      text
        .split(/\bvoid\s+/)
        .slice(1)
        .some((rest) => rest.split(/\W/)[0] === name),
    ) + 1;
  return {
    sources: [{ path: OPENCL_PROGRAM, state: 'current', lines }],
    definedAt: line > 0 ? { file: OPENCL_PROGRAM, line } : undefined,
  };
}

export async function kernelCode(store: ProfileStore, kernel: AnalysedKernel): Promise<KernelCode> {
  const { name, lines = [], definedAt } = kernel.report;
  const listings = kernel.attribution?.listings() ?? [];
  const lacks = await addDisassembly(store, new Map([[kernel, listings]]));
  const places = [
    ...lines,
    definedAt,
    ...listings.flatMap(({ instructions }) => instructions.map(({ place }) => place)),
  ];
  const files = unique(places.flatMap((place) => place?.file ?? []));
  return {
    sources: files.map((file) => store.source(file)),
    definedAt,
    ...(files.length === 0 ? await openClSource(store, name) : {}),
    listings,
    callTree: kernel.attribution?.callTree,
    warnings: lacks.map(({ text }) => text),
  };
}
