import { formatCount } from '../../../base/format.ts';
import { WARP_SIZE } from '../../../gpu/hardware.ts';
import { arrayWords } from '../../kernels/access-wording.ts';
import type { ModelledCode } from '../../kernels/model/model-launch.ts';
import type { Traffic } from '../../kernels/model/traffic.ts';
import type { Cycles } from '../../kernels/model/workload.ts';
import { heaviest, type KernelRule, withCode } from './kernel-rule.ts';

const RETRY_LOOP_INSTRUCTIONS = 16;
const FEWEST_TURNS = 2;

/** A float's atomic in shared memory is a loop that tries until it wins. */
function retryLoopOf(
  { at }: Traffic,
  { flow, execution, sampled }: ModelledCode,
): { body: Set<number>; tries: number } | undefined {
  if (!sampled.program.instructions[at].comparesAndSwaps) return undefined;
  for (const [head, tails] of flow.tailsByHead) {
    if (head > at || tails[0] < at || tails[0] - head > RETRY_LOOP_INSTRUCTIONS) continue;
    const entry = flow.predecessors[head].find((before) => !tails.includes(before));
    if (entry !== undefined)
      return { body: flow.bodyOf(head), tries: execution.executed[at] / execution.executed[entry] };
  }
  return undefined;
}

/** How many times over the lanes of a request take turns. */
function turnsOf(own: Traffic, code: ModelledCode): number {
  const retries = retryLoopOf(own, code)?.tries ?? 1;
  return own.space === 'shared' ? Math.max(retries, (own.cycles.l1 ?? 0) / (own.ifIdeal.l1 ?? 1)) : retries;
}

export const atomicContention: KernelRule = {
  id: 'atomic-contention',
  cause: 'atomic-contention',
  needs: 'samples',
  propose: withCode((code, subject) => {
    const { blockThreads } = subject.model.workload.shape;
    const contended = code.traffic.filter(
      (own) =>
        own.action === 'atomic' &&
        (turnsOf(own, code) >= FEWEST_TURNS || (own.cycles.atomics ?? 0) > (own.cycles.l2 ?? 0)),
    );
    const worst = heaviest(contended, subject);
    if (!worst) return undefined;
    const factors = new Map<number, number | Cycles>();
    for (const own of contended) {
      const lanes = code.execution.lanes[own.at] ?? WARP_SIZE;
      const turns = turnsOf(own, code);
      const fewer =
        turns >= FEWEST_TURNS
          ? turns
          : Math.max(2, (blockThreads * lanes) / WARP_SIZE) * Math.max(1, code.execution.serial[own.at]);
      const body = turns >= FEWEST_TURNS ? retryLoopOf(own, code)?.body : undefined;
      for (const at of body ?? [own.at]) factors.set(at, 1 / fewer);
    }
    const { sums, span, hasUnknown } = worst.derived ?? {};
    const array = arrayWords(subject.patternOf(worst));
    const addresses = span && !hasUnknown ? (span[1] - span[0]) / worst.bytes : undefined;
    const turns = turnsOf(worst, code);
    const places = addresses === 1 ? 'one address' : `at most ${formatCount(addresses ?? 0)} addresses`;
    return {
      change: { factors },
      at: worst.at,
      isGuess: !worst.basis && turns < FEWEST_TURNS,
      summary:
        worst.space === 'global' && addresses && sums
          ? `${subject.name} makes ${formatCount(Math.round(sums.lanes))} atomics a launch on ${places} of ${array}, where they take turns.`
          : turns >= FEWEST_TURNS
            ? `In ${subject.name}, a warp's atomic on ${array} takes about ${Math.round(turns)} turns, because its threads meet at the same words.`
            : `${subject.name} waits for its atomics on ${array} far longer than they take on different addresses.`,
      advice:
        'Add up within the thread, warp or block first (__shfl_down_sync, cub::BlockReduce), and make one atomic of that.',
      evidence: {
        addresses: worst.space === 'global' ? addresses : undefined,
        turns: turns >= FEWEST_TURNS ? turns : undefined,
      },
    };
  }),
};
