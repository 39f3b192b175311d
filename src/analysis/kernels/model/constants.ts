/** What reads of constant memory demand. It serves a warp one address at a time. */

import { WARP_SIZE } from '../../../gpu/hardware.ts';
import { SM_CYCLES } from '../../../gpu/performance.ts';
import { NO_REGISTER } from '../../../gpu/sass/decode.ts';
import type { Program } from '../../attribution/program.ts';
import type { AddressAnalysis } from '../addresses/analyse-addresses.ts';
import type { Bounded } from './calibration.ts';
import type { Execution } from './execution.ts';

/** One instruction's reads at an index that each thread gives, over the launch. */
export interface ConstantRead extends Bounded {
  /** The different addresses of a request, on average. Absent if the index is not known. */
  addresses?: number;
}

function isIndexed(program: Program, analysis: AddressAnalysis | undefined, at: number): boolean {
  const { kind, mnemonic, sources } = program.instructions[at];
  if (analysis?.slice) return analysis.slice.operations[at]?.constantIndex !== undefined;
  return kind === 'constant' && mnemonic.startsWith('ld.const') && sources[0] !== NO_REGISTER;
}

export function constantReadsOf(program: Program, execution: Execution, analysis?: AddressAnalysis): ConstantRead[] {
  return execution.executed.flatMap((requests, at): ConstantRead[] => {
    if (!(requests > 0) || !isIndexed(program, analysis, at)) return [];
    const { sums } = analysis ?? {};
    const isKnown = sums && sums.executed[at] > 0 && !Number.isNaN(sums.constantAddresses[at]);
    const addresses = isKnown ? sums.constantAddresses[at] / sums.executed[at] : undefined;
    const cyclesFor = (count: number): Bounded['cycles'] => ({ address: requests * count * SM_CYCLES.constantAddress });
    const ifScattered = isKnown ? undefined : cyclesFor(execution.lanes[at] ?? WARP_SIZE);
    return [{ at, requests, addresses, cycles: cyclesFor(addresses ?? 1), ifScattered }];
  });
}
