import { sumOf } from '../../../base/collections.ts';
import { formatShare } from '../../../base/format.ts';
import type { InstructionIndex } from '../../attribution/program.ts';
import { limiterOf } from '../../kernels/limiter.ts';
import { executedIn, type KernelRule, waitingAt, withCode } from './kernel-rule.ts';

/** With twice the work in flight, half of the waiting is left. */
const REMAINING_SHARE = 0.5;
/** If the model gives less of the time than this, it does not know what the warps wait for. */
const EXPLAINED = 0.5;

export const latency: KernelRule = {
  id: 'latency',
  isGeneral: true,
  needs: 'samples',
  propose: withCode((code, { name, model }) => {
    const waitingOf = (instruction: InstructionIndex): number => waitingAt(model, instruction);
    const loads = new Set(code.traffic.filter(({ space }) => space !== 'shared').map(({ instruction }) => instruction));
    const memoryShare = sumOf(loads, waitingOf) / sumOf(executedIn(code), waitingOf);
    const isForMemory = memoryShare >= 0.5;
    const waiting = executedIn(code).filter((instruction) => loads.has(instruction) === isForMemory);
    if (!limiterOf(model).isFarFromLimits || !(model.explained >= EXPLAINED)) return undefined;
    return {
      change: { latency: REMAINING_SHARE },
      instruction: waiting.reduce(
        (most, instruction) => (waitingOf(instruction) > waitingOf(most) ? instruction : most),
        waiting[0],
      ),
      summary: `${name} leaves the GPU's units idle: its warps spend ${formatShare(isForMemory ? memoryShare : 1 - memoryShare)} of their time waiting for ${isForMemory ? 'loads, few at a time' : 'one result after another'}.`,
      advice: isForMemory
        ? 'Keep more loads in flight: unroll the loop, and issue independent loads before using any.'
        : 'Give each thread independent work to overlap: unroll, and split long chains of dependent operations.',
      evidence: { memoryShare },
    };
  }),
};
