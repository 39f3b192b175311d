import { formatCount } from '../../../base/format.ts';
import { WARP_SIZE } from '../../../gpu/hardware.ts';
import type { InstructionIndex } from '../../attribution/program.ts';
import { arrayWords } from '../../kernels/access-wording.ts';
import type { ModelledCode } from '../../kernels/model/model-launch.ts';
import type { Traffic } from '../../kernels/model/traffic.ts';
import type { Cycles } from '../../kernels/model/workload.ts';
import { heaviest, type KernelRule, withCode } from './kernel-rule.ts';

const RETRY_LOOP_INSTRUCTIONS = 16;
const LEAST_SERIALIZATION = 2;

/** A float's atomic in shared memory is a loop that tries until it wins. */
function retryLoopOf(
  { instruction }: Traffic,
  { flow, execution, sampled }: ModelledCode,
): { body: Set<InstructionIndex>; tries: number } | undefined {
  if (!sampled.program.instructions[instruction].comparesAndSwaps) return undefined;
  for (const [head, tails] of flow.tailsByHead) {
    if (head > instruction || tails[0] < instruction || tails[0] - head > RETRY_LOOP_INSTRUCTIONS) continue;
    const entry = flow.predecessors[head].find((before) => !tails.includes(before));
    if (entry !== undefined)
      return { body: flow.bodyOf(head), tries: execution.executed[instruction] / execution.executed[entry] };
  }
  return undefined;
}

/** How many passes a request takes because its lanes meet: retries of its loop, or wavefronts over the ideal. */
function serializationOf(access: Traffic, code: ModelledCode): number {
  const retries = retryLoopOf(access, code)?.tries ?? 1;
  return access.space === 'shared' ? Math.max(retries, (access.cycles.l1 ?? 0) / (access.ifIdeal.l1 ?? 1)) : retries;
}

export const atomicContention: KernelRule = {
  id: 'atomic-contention',
  cause: 'atomic-contention',
  needs: 'samples',
  propose: withCode((code, subject) => {
    const { blockThreads } = subject.model.workload.shape;
    const contended = code.traffic.filter(
      (access) =>
        access.action === 'atomic' &&
        (serializationOf(access, code) >= LEAST_SERIALIZATION ||
          (access.cycles.atomics ?? 0) > (access.cycles.l2 ?? 0)),
    );
    const worst = heaviest(contended, subject);
    if (!worst) return undefined;
    const factors = new Map<InstructionIndex, number | Cycles>();
    for (const access of contended) {
      const lanes = code.execution.lanes[access.instruction] ?? WARP_SIZE;
      const serialization = serializationOf(access, code);
      const reduction =
        serialization >= LEAST_SERIALIZATION
          ? serialization
          : Math.max(2, (blockThreads * lanes) / WARP_SIZE) *
            Math.max(1, code.execution.criticalRuns[access.instruction]);
      const body = serialization >= LEAST_SERIALIZATION ? retryLoopOf(access, code)?.body : undefined;
      for (const instruction of body ?? [access.instruction]) factors.set(instruction, 1 / reduction);
    }
    const { sums, span, hasUnknown } = worst.derived ?? {};
    const array = arrayWords(subject.patternOf(worst));
    const addresses = span && !hasUnknown ? (span[1] - span[0]) / worst.bytes : undefined;
    const serialization = serializationOf(worst, code);
    const places = addresses === 1 ? 'one address' : `at most ${formatCount(addresses ?? 0)} addresses`;
    let summary = `${subject.name} waits for its atomics on ${array} far longer than they take on different addresses.`;
    if (worst.space === 'global' && addresses && sums)
      summary = `${subject.name} makes ${formatCount(Math.round(sums.lanes))} atomics a launch on ${places} of ${array}, where they take turns.`;
    else if (serialization >= LEAST_SERIALIZATION)
      summary = `In ${subject.name}, a warp's atomic on ${array} takes about ${Math.round(serialization)} turns, because its threads meet at the same words.`;
    return {
      change: { factors },
      instruction: worst.instruction,
      isGuess: !worst.basis && serialization < LEAST_SERIALIZATION,
      summary,
      advice:
        'Add up within the thread, warp or block first (__shfl_down_sync, cub::BlockReduce), and make one atomic of that.',
      evidence: {
        addresses: worst.space === 'global' ? addresses : undefined,
        turns: serialization >= LEAST_SERIALIZATION ? serialization : undefined,
      },
    };
  }),
};
