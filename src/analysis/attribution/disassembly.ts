/** Adds operands to SASS listings, from the disassembly that the profile keeps or else from nvdisasm. */

import { messageOf } from '../../base/errors.ts';
import { findCudaTool } from '../../base/search-paths.ts';
import { disassemble } from '../../gpu/sass/nvdisasm.ts';
import { keptDisassembly } from '../../profile/kept-disassembly.ts';
import type { Notice } from '../../profile/manifest.ts';
import type { ProfileStore } from '../../profile/store.ts';
import type { AnalysedKernel } from '../kernels/kernel-report.ts';
import type { Listing } from './types.ts';

export const NO_NVDISASM: Notice = {
  code: 'no-nvdisasm',
  text: 'nvdisasm was not found, so SASS shows opcodes without operands. Lines, functions and causes are not affected.',
};

function setTexts(listing: Listing, texts: Map<number, string>): void {
  for (const instruction of listing.instructions) instruction.text = texts.get(instruction.pc);
}

async function addText(nvdisasm: string, { code }: AnalysedKernel, listing: Listing): Promise<void> {
  const variant = code.find(({ module }) => module.id === listing.module);
  const section = variant?.sections.find(({ code: { symbol } }) => symbol === listing.symbol);
  if (variant && section) setTexts(listing, await disassemble(nvdisasm, section.code.machineCode, variant.module));
}

/** Gives the kernels' instructions their operands, or says why it could not. */
export async function addDisassembly(store: ProfileStore, listings: Map<AnalysedKernel, Listing[]>): Promise<Notice[]> {
  const nvdisasm = findCudaTool('nvdisasm', process.env);
  const queue: { kernel: AnalysedKernel; listing: Listing }[] = [];
  for (const [kernel, kernelListings] of listings) {
    if (kernel.code[0]?.sections[0].code.assembly) continue;
    for (const listing of kernelListings) {
      const kept = keptDisassembly(store, listing.module, listing.symbol);
      if (kept) setTexts(listing, kept);
      else queue.push({ kernel, listing });
    }
  }
  if (!nvdisasm) return queue.length > 0 ? [NO_NVDISASM] : [];
  let failure: unknown;
  const worker = async (): Promise<void> => {
    for (let job = queue.pop(); job; job = queue.pop()) {
      await addText(nvdisasm, job.kernel, job.listing).catch((error) => {
        failure = error.stderr || error;
      });
    }
  };
  await Promise.all([worker(), worker(), worker(), worker()]);
  if (failure === undefined) return [];
  const reason = messageOf(failure).trim().split('\n')[0];
  return [
    { code: 'nvdisasm-failed', text: `${nvdisasm} could not read some code, which shows without operands: ${reason}` },
  ];
}
