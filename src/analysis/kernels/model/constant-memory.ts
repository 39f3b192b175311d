/** What reads of constant memory demand. It serves a warp one address at a time. */

import { WARP_SIZE } from '../../../gpu/hardware.ts';
import { SM_CYCLES } from '../../../gpu/performance.ts';
import { NO_REGISTER } from '../../../gpu/sass/decode.ts';
import type { InstructionIndex, Program } from '../../attribution/program.ts';
import type { AddressAnalysis } from '../addresses/analyse-addresses.ts';
import type { BoundedAccess } from './calibration.ts';
import type { Execution } from './execution.ts';

/** One instruction's reads at an index that each thread gives, over the launch. */
export interface ConstantRead extends BoundedAccess {
  /** The number of different addresses in a request, on average. Absent if the index is not known. */
  addresses?: number;
}

function isIndexed(program: Program, analysis: AddressAnalysis | undefined, instruction: InstructionIndex): boolean {
  const { kind, mnemonic, sources } = program.instructions[instruction];
  if (analysis?.slice) return analysis.slice.operations[instruction]?.constantIndex !== undefined;
  return kind === 'constant' && mnemonic.startsWith('ld.const') && sources[0] !== NO_REGISTER;
}

export function constantReadsOf(program: Program, execution: Execution, analysis?: AddressAnalysis): ConstantRead[] {
  return execution.executed.flatMap((requests, instruction): ConstantRead[] => {
    if (!(requests > 0) || !isIndexed(program, analysis, instruction)) return [];
    const { sums } = analysis ?? {};
    const isKnown = sums && sums.executed[instruction] > 0 && !Number.isNaN(sums.constantAddresses[instruction]);
    const addresses = isKnown ? sums.constantAddresses[instruction] / sums.executed[instruction] : undefined;
    const cyclesFor = (count: number): BoundedAccess['cycles'] => ({
      address: requests * count * SM_CYCLES.constantAddress,
    });
    const ifScattered = isKnown ? undefined : cyclesFor(execution.lanes[instruction] ?? WARP_SIZE);
    return [{ instruction, requests, addresses, cycles: cyclesFor(addresses ?? 1), ifScattered }];
  });
}
