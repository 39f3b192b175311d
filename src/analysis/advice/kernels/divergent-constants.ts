import { maxBy } from '../../../base/collections.ts';
import { SM_CYCLES } from '../../../gpu/performance.ts';
import type { ConstantRead } from '../../kernels/model/constant-memory.ts';
import { blockWords, type KernelRule, withCode } from './kernel-rule.ts';

/** A read is divergent if a warp asks for this many addresses on average. */
const DIVERGENT = 1.5;

export const divergentConstants: KernelRule = {
  id: 'divergent-constants',
  cause: 'divergent-constants',
  needs: 'samples',
  propose: withCode((code, subject) => {
    const { name, model, kernel } = subject;
    const cyclesOf = ({ instruction }: ConstantRead): number => model.workload.demands.get(instruction)?.address ?? 0;
    // Where the index is not known, this is what the counters or the launch's time imply.
    const addressesOf = (read: ConstantRead): number =>
      read.addresses ?? cyclesOf(read) / read.requests / SM_CYCLES.constantAddress;
    const divergent = code.constantReads.filter((read) => addressesOf(read) >= DIVERGENT);
    const worst = maxBy(divergent, cyclesOf);
    if (!worst) return undefined;
    const addresses = worst.addresses && Number(worst.addresses.toFixed(1));
    const threads = `${blockWords(subject).thread}s`;
    return {
      change: { factors: new Map(divergent.map((read) => [read.instruction, { address: 1 / addressesOf(read) }])) },
      instruction: worst.instruction,
      isGuess: addresses === undefined && model.basis !== 'counters',
      summary: addresses
        ? `In ${name}, a warp's ${threads} read constant memory at ${addresses} different addresses, which it serves one at a time.`
        : `${name} reads constant memory as slowly as if a warp's ${threads} asked for different addresses, which it serves one at a time.`,
      advice: `Keep the table in ${kernel.api === 'opencl' ? '__local or __global' : 'shared or global'} memory, or let all ${threads} of a warp read the same element.`,
      evidence: { addressesPerRequest: addresses },
    };
  }),
};
